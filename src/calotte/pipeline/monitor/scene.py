"""Faults that show against the background: a partly covered sensor, a hidden line, a sensor that has moved."""

import math
from collections import deque
from collections.abc import Sequence

from calotte.calibration.field_of_view import FieldOfView
from calotte.calibration.visibility import RegionVisibility
from calotte.config.site import Site
from calotte.counting.events import RegionKey
from calotte.detection.background import Background
from calotte.detection.background_learner import BackgroundLearner
from calotte.detection.results import Head
from calotte.geometry.depth_image import DepthImage
from calotte.pipeline.monitor.cover import find_covered_cells
from calotte.pipeline.monitor.motion import SceneChange

COMPARISON_INTERVAL_S = 3.0
REFERENCE_LAG = 3  # comparisons; a change takes that long to show, and the reference must predate it
MAX_REFERENCE_HOLD_S = 30.0  # while a change is examined
OBSTACLE_INTERVAL_S = 60.0
MIN_RANGE_GROWTH = 1.05
MIN_VISIBLE_FRACTION = 0.7  # of a line or zone
MAX_COVERED_FRACTION = 0.2  # of the image
BLOCKED_DELAY_S = 9.0
MIN_RECHECK_INTERVAL_S = 6.0
MAX_RECHECK_INTERVAL_S = 300.0
RECHECK_CHANGE = 0.25  # A changed area that grows or shrinks by this fraction is examined again.
MOTION_CONFIRMATION_COUNT = 2


class SceneCheck:
    """Learns the background of `site`, which must have a mount, and compares the current scene with it."""

    def __init__(self, site: Site, learner: BackgroundLearner) -> None:
        self._learner = learner
        self._time_s = 0.0
        self._comparison_time_s = -math.inf
        self._snapshots = deque([learner.get_background()], maxlen=REFERENCE_LAG + 1)
        self._reference = self._snapshots[0]
        self._reference_time_s = 0.0
        self._pending_change: SceneChange | None = None
        self._examined_time_s = -math.inf
        self._examined_changed_count = 0
        self._motion_count = 0  # consecutive examinations that found a motion
        self._blocked_since_s: dict[RegionKey | None, float] = {}  # None is the whole image
        self.is_merged = False  # whether the latest frame is a cloud in which other sensors see behind obstacles
        self.visibility: dict[RegionKey, float] = {}
        self._view = FieldOfView(self.background.intrinsics, self.background.cells.depth > 0, 0.0)
        self.update_regions(site)

    @property
    def background(self) -> Background:
        return self._reference if self._motion_count else self._snapshots[-1]

    @property
    def is_view_unconfirmed(self) -> bool:
        """Whether the sensor may have moved or be partly covered, which would also contradict its settings."""
        return self._motion_count > 0 or self._pending_change is not None or None in self._blocked_since_s

    def update_regions(self, site: Site) -> None:
        self.regions = RegionVisibility(site, self._view, self.background.mount)
        self._site = site
        self._obstacle_time_s = -math.inf
        self._update_visibility(self._learner.get_current_scene())

    def add_image(self, grid_image: DepthImage, heads: Sequence[Head], step_s: float, max_depth_m: float) -> float:
        """Return the fraction of the view in the foreground. `max_depth_m` is the detector's limit for the frame."""
        grid_image = self._learner.align_image(grid_image)
        may_absorb = self._motion_count == 0 and None not in self._blocked_since_s
        foreground_count = self._learner.add_image(grid_image, heads, step_s, may_absorb=may_absorb)
        self._time_s += step_s
        if self._time_s - self._comparison_time_s >= COMPARISON_INTERVAL_S:
            self._comparison_time_s = self._time_s
            self._extend_view(FieldOfView.from_image(grid_image, max_depth_m))
            self._snapshots.append(self._learner.get_background())
            scene = self._learner.get_current_scene()
            self._update_visibility(scene)
            self._compare_scene(scene)
        return foreground_count / self._scanned_count

    def examine_pending_change(self) -> None:
        """Decide whether the sensor has moved, if the last comparison asks for that. This is slow."""
        if change := self._pending_change:
            max_count = MOTION_CONFIRMATION_COUNT + 1  # so that ending the problem takes two examinations too
            if change.has_sensor_moved():
                self._motion_count = max_count if self._motion_count else 1
            else:
                self._motion_count = MOTION_CONFIRMATION_COUNT if self._motion_count == max_count else 0
            self._examined_time_s = self._time_s
            self._examined_changed_count = change.changed_count
            self._pending_change = None

    def get_problems(self) -> dict[str, str]:
        problems = {}
        for region_key, since_s in self._blocked_since_s.items():
            if self._time_s - since_s >= BLOCKED_DELAY_S:
                problems["blocked"] = _describe_blockage(region_key)
        if self._motion_count >= MOTION_CONFIRMATION_COUNT:
            problems["moved"] = (
                "the view no longer matches the background, so the sensor has turned or shifted. "
                "Put it back, or calibrate it again."
            )
        return problems

    @property
    def _scanned_count(self) -> int:
        return max(int(self._view.is_scanned.sum()), 1)

    def _extend_view(self, view: FieldOfView) -> None:
        """The view never shrinks, since a cover also removes returns."""
        is_scanned = view.is_scanned | self._view.is_scanned
        if view.max_depth_m > MIN_RANGE_GROWTH * self._view.max_depth_m or is_scanned.sum() > self._scanned_count:
            self._view = FieldOfView(view.intrinsics, is_scanned, max(view.max_depth_m, self._view.max_depth_m))
            self.update_regions(self._site)

    def _update_visibility(self, scene: Background) -> None:
        if self._time_s - self._obstacle_time_s >= min(self._time_s / 2, OBSTACLE_INTERVAL_S):
            self._obstacle_time_s = self._time_s
            self.regions.update_obstacles(self.background)
        is_covered = find_covered_cells(
            self.background, scene, self._learner.find_invalid_cells(), self._view.is_scanned
        )
        self.visibility = self.regions.compute_visibility(None if self.is_merged else scene, is_covered)
        blocked_keys: list[RegionKey | None] = [
            key for key in self._site.region_keys if self.visibility.get(key, 0.0) < MIN_VISIBLE_FRACTION
        ]
        if is_covered.sum() > MAX_COVERED_FRACTION * self._scanned_count:
            blocked_keys.append(None)
        self._blocked_since_s = {key: self._blocked_since_s.get(key, self._time_s) for key in blocked_keys}

    def _compare_scene(self, scene: Background) -> None:
        """Queue an examination of a large change, and keep the reference from before the change meanwhile."""
        if None in self._blocked_since_s:  # A cover changes the view too.
            return
        change = SceneChange(self._reference, scene)
        is_suspect = change.is_suspect()
        if not is_suspect:
            self._motion_count = 0
        elif self._pending_change is None and self._is_examination_due(change):
            self._pending_change = change
        has_expired = self._time_s - self._reference_time_s > MAX_REFERENCE_HOLD_S
        if not is_suspect or (has_expired and self._motion_count == 0 and self._pending_change is None):
            self._reference = self._snapshots[0 if self._time_s > MAX_REFERENCE_HOLD_S / 2 else -1]
            self._reference_time_s = self._time_s

    def _is_examination_due(self, change: SceneChange) -> bool:
        elapsed_s = self._time_s - self._examined_time_s
        if 0 < self._motion_count <= MOTION_CONFIRMATION_COUNT or elapsed_s >= MAX_RECHECK_INTERVAL_S:
            return True
        count_difference = abs(change.changed_count - self._examined_changed_count)
        is_different = count_difference > RECHECK_CHANGE * self._examined_changed_count
        is_recent = self._time_s - self._reference_time_s <= MAX_REFERENCE_HOLD_S / 2
        return elapsed_s >= MIN_RECHECK_INTERVAL_S and (is_different or is_recent)


def _describe_blockage(region_key: RegionKey | None) -> str:
    if region_key is None:
        return "part of the sensor is covered. Remove the cover, and clean the sensor's window."
    kind, name = region_key
    return f"the sensor cannot see heads on much of the {kind} {name!r}. Clear the view, or move the {kind} into it."
