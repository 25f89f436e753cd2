"""The directions and the range that a sensor measures."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.range_limit import MIN_LIMIT_M
from calotte.geometry.camera import Intrinsics
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import is_valid_depth

MIN_DEPTH_M = 0.1
MIN_BLIND_SECTOR_DEG = 60  # A narrower sector without returns is a dark or distant surface.
FARTHEST_QUANTILE = 0.99
SCENE_DEPTH_RATIO = 1.5  # to the median depth
MAX_SCENE_DEPTH_M = 18.0


class FieldOfView(NamedTuple):
    """A spherical image spans 360 degrees, of which a solid-state or wall-mounted lidar scans only a part."""

    intrinsics: Intrinsics
    is_scanned: NDArray[np.bool_]  # (rows, columns)
    max_depth_m: float

    @classmethod
    def from_image(cls, image: DepthImage, max_depth_m: float) -> FieldOfView:
        """`max_depth_m` is the limit that the sensor's resolution and noise set. Its returns may end before that."""
        is_valid = is_valid_depth(image.depth)
        farthest_m = np.quantile(image.depth[is_valid], FARTHEST_QUANTILE) * image.scale if is_valid.any() else 0
        is_scanned = _find_scanned_pixels(is_valid) if image.intrinsics.is_spherical else np.ones_like(is_valid)
        return cls(image.intrinsics, is_scanned, min(max_depth_m, max(float(farthest_m), MIN_LIMIT_M)))

    def locate_points(self, points: NDArray[np.float64]) -> tuple[NDArray[np.bool_], tuple[np.ndarray, np.ndarray]]:
        """Return the mask of the `points` (n, 3) of the optical frame that are in view, and their rows and columns."""
        row_count, column_count = self.is_scanned.shape
        depths = self.intrinsics.compute_depths(points)
        is_in_range = (depths > MIN_DEPTH_M) & (depths < self.max_depth_m)
        pixels = self.intrinsics.project_points(np.where(is_in_range[:, None], points, (0.0, 0.0, 1.0)))
        columns, rows = np.floor(pixels + 0.5).astype(int).T
        if self.intrinsics.is_spherical:
            columns %= column_count
        is_inside = is_in_range & (rows >= 0) & (rows < row_count) & (columns >= 0) & (columns < column_count)
        cells = rows * is_inside, columns * is_inside
        return is_inside & self.is_scanned[cells], cells


def compute_scene_depth_limit(depths_m: np.ndarray, min_limit_m: float) -> float:
    """Return the depth beyond which a scene's points are too noisy to use: `min_limit_m`, or more for a distant one."""
    valid_depths = depths_m[depths_m > 0]
    median_m = float(np.median(valid_depths)) if len(valid_depths) else 0.0
    return max(min_limit_m, min(SCENE_DEPTH_RATIO * median_m, MAX_SCENE_DEPTH_M))


def _find_scanned_pixels(is_valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the mask of the rows that span the returns, without the widest sector that has none."""
    is_scanned = np.zeros_like(is_valid)
    rows, columns = np.flatnonzero(is_valid.any(axis=1)), np.flatnonzero(is_valid.any(axis=0))
    if len(rows) == 0:
        return is_scanned
    is_scanned[rows[0] : rows[-1] + 1] = True
    column_count = is_valid.shape[1]
    gaps = np.diff(columns, append=columns[0] + column_count)
    if gaps.max() > math.ceil(column_count * MIN_BLIND_SECTOR_DEG / 360):
        is_scanned[:, (columns[gaps.argmax()] + np.arange(1, gaps.max())) % column_count] = False
    return is_scanned
