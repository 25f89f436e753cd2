"""Records when and why counting is impaired."""

from collections.abc import Callable, Mapping
from typing import override

from calotte.service.storage.run_clock import read_steady_time
from calotte.service.storage.runs import STOPPED_CAUSE
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.event_writer import EventWriter

POLL_INTERVAL_S = 1.0
MIN_SUSPEND_DURATION_S = 10.0  # A longer delay between two polls means that the process was not running.
SUSPEND_MESSAGE = "The computer or the service was suspended."
DELIVERY_PROBLEM_KEYS = frozenset({"storage", "mqtt"})  # These delay events, and do not impair counting.


class OutageRecorder(BackgroundThread):
    """Polls `find_problems`, which returns the messages of /health by key."""

    initial_delay_s = POLL_INTERVAL_S  # Until the first frame, `no_frames` is reported without being an outage.

    def __init__(self, writer: EventWriter, find_problems: Callable[[], Mapping[str, str]]) -> None:
        super().__init__()
        self._writer = writer
        self._find_problems = find_problems
        self._poll_time: float | None = None

    @override
    def _run_iteration(self) -> float:
        now = read_steady_time()
        start = now - POLL_INTERVAL_S if self._poll_time is None else self._poll_time
        self._poll_time = now
        messages = {key: text for key, text in self._find_problems().items() if key not in DELIVERY_PROBLEM_KEYS}
        if now - start > MIN_SUSPEND_DURATION_S:
            messages = {STOPPED_CAUSE: SUSPEND_MESSAGE}
        elif self._writer.is_discarding:
            messages["storage"] = self._writer.last_error
        self._writer.extend_outages(messages, start, now)
        return POLL_INTERVAL_S
