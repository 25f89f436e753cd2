"""Runs the slow sensor checks, and the first calibration, outside the frame processor's thread."""

from typing import override

from calotte.errors import InputError
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.calibrator import calibrate_sensor
from calotte.service.workers.frame_processor import FrameProcessor

RECHECK_INTERVAL_S = 2.5
CHECK_INTERVAL_S = 0.5


class SensorChecker(BackgroundThread):
    """Attempts a calibration until the site has a mount. From then on, runs the monitor's periodic checks."""

    initial_delay_s = RECHECK_INTERVAL_S  # The monitor has to collect frames first.
    retry_delay_s = RECHECK_INTERVAL_S

    def __init__(self, processor: FrameProcessor) -> None:
        super().__init__()
        self.calibration_status = "Searching for the floor."
        self._processor = processor

    @override
    def _run_iteration(self) -> float:
        if self._processor.site.mount is None:
            self._attempt_calibration()
            delay_s = RECHECK_INTERVAL_S
        else:
            self._processor.monitor.run_pending_checks()
            delay_s = CHECK_INTERVAL_S
        self._processor.site_store.save_missing_camera()
        self.last_error = ""
        return delay_s

    def _attempt_calibration(self) -> None:
        try:
            calibrate_sensor(self._processor, may_replace_mount=False)
        except InputError as error:  # Normal until the floor is visible, so it is not logged.
            self.calibration_status = f"Nothing is counted yet: {error}"

    @override
    def _format_error(self, error: Exception) -> str:
        return f"The sensor check failed: {super()._format_error(error)}"
