"""The report of /health, collected from the worker threads and the sensor monitor."""

from calotte.pipeline.monitor.stream import describe_low_frame_rate
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.service.workers.sensor_checker import SensorChecker
from calotte.workflows.recalibration import REDRAW_MESSAGE
from calotte.writers.records import Record

FRAME_TIMEOUT_S = 3.0


class HealthReporter:
    """Only reads the state of the workers. Any thread may call it."""

    def __init__(self, processor: FrameProcessor, checker: SensorChecker) -> None:
        self._processor = processor
        self._checker = checker
        self._threads_by_key: dict[str, BackgroundThread] = {"bad_frames": processor, "storage": processor.writer}

    def add_thread(self, problem_key: str, thread: BackgroundThread) -> None:
        """Report the last error of `thread` under `problem_key`."""
        self._threads_by_key[problem_key] = thread

    def find_problems(self) -> dict[str, str]:
        """Return the message of each current problem, by its key."""
        processor = self._processor
        problems = self._find_frame_timeout()
        if processor.site.mount is None:
            problems["no_mount"] = self._checker.last_error or self._checker.calibration_status
        elif check_error := self._checker.last_error:
            problems["settings"] = check_error
        if processor.needs_redraw:
            problems["redraw"] = REDRAW_MESSAGE
        problems |= processor.monitor.problems
        for problem_key, thread in self._threads_by_key.items():
            if message := thread.last_error:
                problems[problem_key] = message
        return {problem_key: format_sentence(message) for problem_key, message in problems.items()}

    def build_report(self) -> Record:
        problems = self.find_problems()
        return {
            "ok": not problems,
            "problems": problems,
            "frames": self._processor.processed_count,
            "dropped_frames": self._processor.reader.dropped_count,
            "waiting_events": self._processor.writer.pending_count,
            "lost_events": self._processor.writer.lost_count,
        }

    def _find_frame_timeout(self) -> dict[str, str]:
        processor = self._processor
        frame_age_s = processor.clock.frame_age_s
        if frame_age_s <= FRAME_TIMEOUT_S or processor.last_error:  # Frames that fail are reported as bad_frames.
            return {}
        if processor.snapshot and processor.reader.queued_count:
            return {"frame_rate": describe_low_frame_rate(frame_age_s)}  # Frames arrive, and are not processed.
        return {"no_frames": processor.reader.last_error or "No frames are arriving. Check the sensor and its cable."}


def format_sentence(message: str) -> str:
    """Add a final period, and capitalize the first word unless it is a path, an option or a key."""
    if message.partition(" ")[0].isalpha():
        message = message[0].upper() + message[1:]
    return message if message.endswith((".", "?")) else f"{message}."
