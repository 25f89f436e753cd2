"""Tell a sensor that has moved from furniture that has, by comparing a reference background with the current scene."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.registration import Registration, register_backgrounds
from calotte.detection.background import MIN_STRUCTURE_HEIGHT_M, Background

MIN_REFERENCE_TIME_S = 2.0
MIN_COMPARED_CELL_COUNT = 200
MIN_STRUCTURE_CELL_COUNT = 40
MIN_SUSPECT_FRACTION = 0.1  # of the structure's cell count; a smaller change is not examined

# A change of the whole view.
MAX_CHANGED_FRACTION = 0.7
MIN_WALL_HEIGHT_M = 1.4
MIN_WALL_FRACTION = 0.015  # of the compared cells
MIN_STRUCTURE_EXTENT_M = 1.5
MAX_CHANGED_WALL_FRACTION = 0.8
MIN_CHANGED_STRUCTURE_FRACTION = 0.6
MIN_DIRECTION_FRACTION = 0.1  # of the changed cells that come nearer, and that recede

# A change of the height or the tilt.
FLOOR_INLIER_DISTANCE_M = 0.05
MIN_FLOOR_INLIER_FRACTION = 0.6
MAX_FLOOR_ROTATION_DEG = 3.5
MAX_FLOOR_SHIFT_M = 0.12

# A motion on the floor plan.
MIN_MOVED_STRUCTURE_FRACTION = 0.15
MIN_SUPPORT_GAIN = 0.12
MIN_CONSISTENCY = 0.75
MIN_EXTENT_M = 1.5


class SceneChange:
    """How the current static `scene` differs from the `reference`, over the cells that both know."""

    def __init__(self, reference: Background, scene: Background) -> None:
        self._reference = reference
        self._scene = scene
        self._is_compared = (reference.cells.static_time >= MIN_REFERENCE_TIME_S) & (scene.cells.depth > 0)
        self._is_changed = self._is_compared & reference.find_changed_cells(scene)
        self.changed_count = int(self._is_changed.sum())

    def is_suspect(self) -> bool:
        """Return whether enough has changed to call `has_sensor_moved`, which is slow."""
        if self.changed_count <= MIN_SUSPECT_FRACTION * MIN_STRUCTURE_CELL_COUNT:
            return False
        structure_count = int(np.sum(self._reference_points[..., 2] > MIN_STRUCTURE_HEIGHT_M))
        has_enough_cells = int(self._is_compared.sum()) >= MIN_COMPARED_CELL_COUNT
        return has_enough_cells and self.changed_count > MIN_SUSPECT_FRACTION * structure_count

    def has_sensor_moved(self) -> bool:
        if self._has_view_changed() or self._has_floor_moved():
            return True
        if self._changed_structure_fraction < MIN_MOVED_STRUCTURE_FRACTION:
            return False
        registration = register_backgrounds(self._reference, self._scene)
        return registration is not None and _is_sensor_motion(registration)

    @cached_property
    def _reference_points(self) -> NDArray[np.float64]:
        return self._reference.compute_floor_points()

    @cached_property
    def _is_structure(self) -> NDArray[np.bool_]:
        return self._is_compared & (self._reference_points[..., 2] > MIN_STRUCTURE_HEIGHT_M)

    @property
    def _changed_structure_fraction(self) -> float:
        return int(np.sum(self._is_changed & self._is_structure)) / max(int(self._is_structure.sum()), 1)

    def _has_view_changed(self) -> bool:
        """Return whether most of the image has changed, or structure all over the room, and nearly all that is tall."""
        if self._is_changed[self._is_compared].mean() > MAX_CHANGED_FRACTION:
            return True
        # A shutter or a curtain only hides the room or only reveals it.
        nearer_fraction = np.mean((self._scene.cells.depth < self._reference.cells.depth)[self._is_changed])
        if not MIN_DIRECTION_FRACTION < nearer_fraction < 1 - MIN_DIRECTION_FRACTION:
            return False
        is_wall = self._is_compared & (self._reference_points[..., 2] > MIN_WALL_HEIGHT_M)
        if is_wall[self._is_compared].mean() < MIN_WALL_FRACTION:
            return False
        if self._changed_structure_fraction < MIN_CHANGED_STRUCTURE_FRACTION:
            return False
        extent_m = math.dist(*np.percentile(self._reference_points[self._is_structure, :2], [5, 95], axis=0))
        return extent_m > MIN_STRUCTURE_EXTENT_M and bool(self._is_changed[is_wall].mean() > MAX_CHANGED_WALL_FRACTION)

    def _has_floor_moved(self) -> bool:
        """Return whether the cells that showed the floor now show another plane."""
        is_floor = self._is_compared & (np.abs(self._reference_points[..., 2]) < MIN_STRUCTURE_HEIGHT_M)
        if is_floor.sum() < MIN_COMPARED_CELL_COUNT:
            return False
        old_plane, _ = _fit_height_plane(self._reference_points[is_floor])
        new_plane, inlier_fraction = _fit_height_plane(self._scene.compute_floor_points()[is_floor])
        x_slope, y_slope, shift_m = new_plane - old_plane
        rotation_deg = math.degrees(math.atan(math.hypot(x_slope, y_slope)))
        has_moved = rotation_deg > MAX_FLOOR_ROTATION_DEG or abs(shift_m) > MAX_FLOOR_SHIFT_M
        return bool(has_moved) and inlier_fraction > MIN_FLOOR_INLIER_FRACTION


def _fit_height_plane(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Fit z = a x + b y + c robustly. Return (a, b, c), and the fraction of `points` on that plane."""
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    weights = np.ones(len(points))
    for scale_m in np.geomspace(10 * FLOOR_INLIER_DISTANCE_M, FLOOR_INLIER_DISTANCE_M / 2, 12):
        weighted = design.T * weights
        plane = np.linalg.lstsq(weighted @ design, weighted @ points[:, 2])[0]
        residuals = design @ plane - points[:, 2]
        weights = 1 / (1 + (residuals / scale_m) ** 2) ** 2
    return plane, float(np.mean(np.abs(residuals) < FLOOR_INLIER_DISTANCE_M))


def _is_sensor_motion(registration: Registration) -> bool:
    """Return whether one rigid motion of the whole room explains the scene clearly better than none."""
    return (
        registration.support > registration.identity_support + MIN_SUPPORT_GAIN
        and registration.consistency > MIN_CONSISTENCY
        and registration.extent_m > MIN_EXTENT_M
    )
