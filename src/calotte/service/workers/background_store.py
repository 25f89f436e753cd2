"""Carries a live sensor's background from one run of the service to the next."""

import logging
import time
from collections.abc import Callable
from copy import replace
from pathlib import Path
from typing import override

from calotte.calibration.background_file import save_background
from calotte.config.site import Site
from calotte.detection.background import Background
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.service.workers.background_thread import BackgroundThread

logger = logging.getLogger("calotte")

POLL_INTERVAL_S = 0.5
FIRST_SAVE_DELAY_S = 15.0
SAVE_INTERVAL_S = 600.0  # An SD card tolerates a limited number of writes.


def adapt_background(background: Background, site: Site, frame: Frame) -> Background | None:
    """Return a stored `background` for the resolved `site`, or None if the geometry has been reconfigured since."""

    def normalize_camera(camera: Camera) -> Camera:
        depth_scale = camera.depth_scale or frame.get_depth_scale()
        return replace(camera, width=None, height=None, fps=None, depth_scale=depth_scale)

    if background.mount == site.mount and normalize_camera(background.camera) == normalize_camera(site.camera):
        return replace(background, camera=site.camera)
    logger.info("The stored background is for another mount or camera. A new background replaces it.")
    return None


class BackgroundSaver(BackgroundThread):
    """Saves a monitor's background at once, after FIRST_SAVE_DELAY_S, every SAVE_INTERVAL_S, and at the stop.

    A calibration starts a new monitor, so the file never lags behind the site file for long.
    """

    def __init__(self, path: Path, get_monitor: Callable[[], SensorMonitor]) -> None:
        super().__init__()
        self._path = path
        self._get_monitor = get_monitor
        self._monitor: SensorMonitor | None = None
        self._save_time = 0.0
        self._saved_background: Background | None = None

    @override
    def _run_iteration(self) -> float:
        monitor = self._get_monitor()
        now = time.monotonic()
        is_new_monitor = monitor is not self._monitor
        if monitor.background and (is_new_monitor or now >= self._save_time):
            self._monitor = monitor
            self._save_time = now + (FIRST_SAVE_DELAY_S if is_new_monitor else SAVE_INTERVAL_S)
            self._flush_pending_work()
        return POLL_INTERVAL_S

    @override
    def _flush_pending_work(self) -> None:
        background = self._get_monitor().background
        if background and background is not self._saved_background:
            save_background(background, self._path)
            self._saved_background = background
            self.last_error = ""

    @override
    def _format_error(self, error: Exception) -> str:
        cause = super()._format_error(error)
        return f"Cannot save the background ({cause}). Check the free space and the permissions."
