"""A sensor's status over a whole run, for `count` and `serve` alike."""

import math

from calotte.calibration.diagnosis import Diagnosis
from calotte.config.site import Site
from calotte.counting.events import RegionKey
from calotte.detection.background import Background
from calotte.detection.background_learner import BackgroundLearner
from calotte.pipeline.monitor.scene import SceneCheck
from calotte.pipeline.monitor.settings import SettingsCheck
from calotte.pipeline.monitor.stream import MAX_TRACKABLE_STEP_S, StreamCheck
from calotte.pipeline.sensor import SAMPLE_INTERVAL_S, SensorResult

MAX_SAMPLE_STEP_S = 1.0
# While one of these problems lasts, no count can be trusted.
_DISABLING_PROBLEM_KEYS = {"moved", "settings"}


class SensorMonitor:
    """Takes each `SensorResult` in frame order, learns the background, and holds all state on the sensor's status.

    Call `run_pending_checks` after each result, or every second or so from another thread: it returns at once unless
    a slow check is due.

    Parameters
    ----------
    background : Background, optional
        From an earlier run, so that a sensor that moved in between is noticed. It is ignored unless it was learned
        with the camera and the mount of `site`.
    check : bool
        Whether to diagnose the settings.
    is_mount_estimated : bool
        Whether the mount came from the floor in these frames, and so follows any error in the other settings.
    """

    def __init__(
        self, site: Site, *, background: Background | None = None, check: bool = True, is_mount_estimated: bool = False
    ) -> None:
        self._site = site
        self._checks_settings = check
        self._stream = StreamCheck()
        self._last_time: float | None = None
        self._time_since_sample_s = SAMPLE_INTERVAL_S
        self._settings = SettingsCheck(site, is_mount_estimated=is_mount_estimated)
        self._scene: SceneCheck | None = None
        if background and (background.camera, background.mount) == (site.camera, site.mount):
            self._scene = SceneCheck(site, BackgroundLearner(background))
        self._visible_fractions: dict[RegionKey, float] = {}
        self.problems: dict[str, str] = {}  # a message with cause and remedy, by its key in /health
        self.step_s = 0.0  # from the previous frame to the last

    @property
    def background(self) -> Background | None:
        """The room as it was before any unconfirmed move of the sensor. None without a mount or a usable frame."""
        return self._scene.background if self._scene else None

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The setting that the frames contradict, if any."""
        return self._settings.diagnosis

    @property
    def coverage(self) -> dict[RegionKey, float]:
        """The fraction of each line and zone on which people were counted during the last `step_s`. Absent is 0."""
        return self._visible_fractions if self._stream.is_frame_usable and self.step_s <= MAX_TRACKABLE_STEP_S else {}

    def update_site(self, site: Site) -> None:
        """Check against `site` from now on. A new mount or camera starts a new background."""
        has_sensor_changed = (site.mount, site.camera) != (self._site.mount, self._site.camera)
        self._site = site
        if has_sensor_changed:
            self.reset_background()
        elif self._scene:
            self._scene.update_regions(site)
        self._update_status()

    def reset_background(self) -> None:
        """Accept the current view, as after a calibration."""
        self._scene = None
        self._settings = SettingsCheck(self._site, is_mount_estimated=False)
        self._update_status()

    def add_result(self, result: SensorResult, time: float) -> None:
        """`time` is the repaired time of the result's `SiteUpdate`. A frame's own timestamp may repeat or decrease."""
        if result.measurements is None:
            return
        self.step_s = 0.0 if self._last_time is None else max(time - self._last_time, 0.0)
        self._last_time = time
        max_step_s = self._scene.regions.max_step_s if self._scene else math.inf
        self._stream.add_frame(result.measurements, self.step_s, max_step_s)
        self._time_since_sample_s += self.step_s
        if result.load_frame and self._time_since_sample_s > 0:
            if self._stream.is_frame_usable:
                self._add_sample(
                    result, min(self._time_since_sample_s, MAX_SAMPLE_STEP_S), result.measurements.max_depth_m
                )
            self._time_since_sample_s = 0.0
            self._update_status()

    def run_pending_checks(self) -> None:
        """Run the slow checks that are due. `problems` shows their outcome after the next sampled frame."""
        if scene := self._scene:
            scene.examine_pending_change()
        self._settings.diagnose_pending_frames()

    def finish_checks(self) -> None:
        """Check what is left at the end of a recording."""
        if self._checks_settings and not self.problems:
            self._settings.end_window()
        self.run_pending_checks()
        self._update_status()

    def _add_sample(self, result: SensorResult, step_s: float, max_depth_m: float) -> None:
        site = self._site
        if site.mount is None or result.grid_image is None:
            return
        if self._scene is None:
            self._scene = SceneCheck(site, BackgroundLearner.from_grid(result.grid_image, site.camera, site.mount))
        self._scene.is_merged = result.is_merged
        foreground_fraction = self._scene.add_image(result.grid_image, result.heads, step_s, max_depth_m)
        if self._checks_settings and not self._scene.is_view_unconfirmed:
            self._settings.add_result(result, foreground_fraction, step_s)

    def _update_status(self) -> None:
        problems = (self._scene.get_problems() if self._scene else {}) | self._stream.get_problems()
        if diagnosis := self.diagnosis:
            problems["moved" if diagnosis.is_mount_error else "settings"] = diagnosis.message
        self.problems = problems
        self._visible_fractions = {}
        if self._scene and not problems.keys() & _DISABLING_PROBLEM_KEYS:
            self._visible_fractions = self._scene.visibility
