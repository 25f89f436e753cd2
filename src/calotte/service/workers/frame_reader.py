"""Reads a live source into a short queue, which drops its oldest frame when it is full."""

import threading
from collections import deque
from typing import NamedTuple, override

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.service.storage.run_clock import read_steady_time
from calotte.service.workers.background_thread import BackgroundThread
from calotte.sources.drivers.live import LiveSource, SensorLostError

MAX_QUEUED_FRAMES = 8  # Absorbs a scheduling delay, and still bounds the latency.


class ReceivedFrame(NamedTuple):
    frame: Frame
    camera: Camera | None  # As reported by the source.
    arrival_time: float  # From `read_steady_time`.


class SourceEndedError(InputError):
    """The source has delivered its last frame."""


def _is_permanent_error(error: Exception) -> bool:
    """Return whether reconnecting cannot help: the input is invalid or has ended."""
    return isinstance(error, InputError) and not isinstance(error, SensorLostError)


class FrameReader(BackgroundThread):
    """Reconnects after a failure, unless it is permanent: that stops the thread and sets `fatal_error`.

    With `is_failure_fatal`, every failure is fatal, and so is the end of the source.
    """

    retry_delay_s = 2.0
    join_timeout_s = 1.0  # A blocking read from the source cannot be interrupted.

    def __init__(self, source: LiveSource, *, is_failure_fatal: bool = False) -> None:
        super().__init__()
        self.source = source
        self.fatal_error: InputError | None = None
        self._is_failure_fatal = is_failure_fatal
        self.received_count = 0
        self.dropped_count = 0
        self._queue: deque[ReceivedFrame] = deque(maxlen=MAX_QUEUED_FRAMES)
        self._frame_available = threading.Condition()

    @property
    def queued_count(self) -> int:
        return len(self._queue)

    def pop_frame(self, timeout_s: float) -> ReceivedFrame | None:
        """Remove and return the oldest queued frame, or return None after `timeout_s`."""
        with self._frame_available:
            has_frame = self._frame_available.wait_for(lambda: self._queue, timeout_s)
            return self._queue.popleft() if has_frame else None

    @override
    def _run_iteration(self) -> float:
        camera, frames = self.source.open_connection()
        for frame in frames:
            if self.is_stopping:
                return 0.0
            self.last_error = ""
            self._push_frame(ReceivedFrame(frame, camera, read_steady_time()))
        raise SourceEndedError("the source has ended.")

    def _push_frame(self, received: ReceivedFrame) -> None:
        with self._frame_available:
            self.received_count += 1
            if len(self._queue) == MAX_QUEUED_FRAMES:
                self.dropped_count += 1
            self._queue.append(received)
            self._frame_available.notify()

    @override
    def _format_error(self, error: Exception) -> str:
        message = super()._format_error(error)
        return message if _is_permanent_error(error) else f"{message.removesuffix('.')}. Reconnecting."

    @override
    def _record_error(self, error: Exception) -> None:
        if self.is_stopping:  # At shutdown, the process that writes the frames may end first.
            return
        if self._is_failure_fatal:
            cause = super()._format_error(error).removesuffix(".")
            self.fatal_error = InputError(f"{self.source.name}: {cause}. Check the program that writes the frames.")
        elif _is_permanent_error(error) and not isinstance(error, SourceEndedError):
            self.fatal_error = InputError(str(error))
        else:
            super()._record_error(error)
        if self.fatal_error or _is_permanent_error(error):
            self._stop_requested.set()
