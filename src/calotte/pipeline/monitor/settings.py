"""Test the settings against frames that show activity, for as long as the run lasts."""

import heapq
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter

from calotte.calibration.diagnosis import Diagnosis, diagnose_settings
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.frame import Frame
from calotte.pipeline.sensor import SensorResult

SAMPLE_FRAME_COUNT = 8
MIN_ACTIVE_FRAME_COUNT = 4
MIN_FOREGROUND_FRACTION = 0.004
HIGH_CONFIDENCE_SCORE = 0.9
MIN_EXPLAINED_FRACTION = 0.2  # of the active frames: those with a high-confidence head
MIN_INTERVAL_S = 8.0
MAX_INTERVAL_S = 600.0
MAX_UNEXPLAINED_INTERVAL_S = 120.0
PROBLEM_INTERVAL_S = 30.0


class SettingsCheck:
    """A diagnosis is slow, so each one that passes lengthens the interval to the next.

    A wrong setting silences the detector, so activity that no head explains has its own, shorter interval.
    """

    def __init__(self, site: Site, *, is_mount_estimated: bool) -> None:
        self._site = site
        self._is_mount_estimated = is_mount_estimated
        self._interval_s = MIN_INTERVAL_S
        self._unexplained_interval_s = MIN_INTERVAL_S
        self._pending_samples: deque[list[Callable[[], Frame]]] = deque(maxlen=1)  # shared between threads
        self._busiest_frames: list[tuple[float, Callable[[], Frame]]] = []
        self._has_run = False
        self.diagnosis: Diagnosis | None = None
        self._start_window()

    def add_result(self, result: SensorResult, foreground_fraction: float, step_s: float) -> None:
        if result.load_frame is None:
            return
        self._elapsed_s += step_s
        if foreground_fraction > MIN_FOREGROUND_FRACTION:
            self._active_count += 1
            self._explained_count += bool(result.heads) and result.heads[0].score > HIGH_CONFIDENCE_SCORE
        entries = [(foreground_fraction, result.load_frame), *self._busiest_frames]
        self._busiest_frames = heapq.nlargest(SAMPLE_FRAME_COUNT, entries, key=itemgetter(0))
        if self._is_due():
            self.end_window()

    def end_window(self) -> None:
        """Queue a diagnosis of the busiest frames since the last one."""
        if self._has_run and self._active_count < MIN_ACTIVE_FRAME_COUNT:
            return
        self._pending_samples.append([load_frame for _, load_frame in self._busiest_frames])
        if self._is_unexplained():
            self._unexplained_interval_s = min(2 * self._unexplained_interval_s, MAX_UNEXPLAINED_INTERVAL_S)
        elif self._active_count >= MIN_ACTIVE_FRAME_COUNT:
            self._unexplained_interval_s = MIN_INTERVAL_S
            self._interval_s = min(4 * self._interval_s, MAX_INTERVAL_S)
        self._has_run = True
        self._start_window()

    def diagnose_pending_frames(self) -> None:
        """Run a queued diagnosis. This is slow."""
        if not self._pending_samples:
            return
        frames = []
        for load_frame in self._pending_samples.pop():
            with suppress(InputError):  # A file may have gone since it was first read.
                frames.append(load_frame())
        if frames:
            self.diagnosis = diagnose_settings(frames, self._site, is_mount_estimated=self._is_mount_estimated)

    def _start_window(self) -> None:
        self._elapsed_s = 0.0
        self._active_count = 0
        self._explained_count = 0
        self._busiest_frames = []

    def _is_unexplained(self) -> bool:
        return self._explained_count < MIN_EXPLAINED_FRACTION * self._active_count

    def _is_due(self) -> bool:
        interval_s = self._unexplained_interval_s if self._is_unexplained() else self._interval_s
        return self._elapsed_s >= (min(interval_s, PROBLEM_INTERVAL_S) if self.diagnosis else interval_s)
