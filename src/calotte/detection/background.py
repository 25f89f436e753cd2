"""The static scene in front of a fixed sensor."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Camera, Intrinsics
from calotte.geometry.mount import Mount
from calotte.geometry.projection import project_point
from calotte.kernel import kernel

# A cell must have shown no head for this long before detection skips it.
MIN_STATIC_TIME_S = 4.0
# Less than a head's diameter, so that a head in front of a surface never matches that surface.
SKIP_TOLERANCE_M = 0.08
MIN_STRUCTURE_HEIGHT_M = 0.2


class BackgroundCells(NamedTuple):
    """Float32 arrays (rows, columns) over a coarse grid of the image."""

    depth: NDArray[np.float32]  # metres; 0 where the static scene is unknown
    noise: NDArray[np.float32]  # the mean absolute deviation of the depth, in metres
    valid_fraction: NDArray[np.float32]  # of the recent frames
    static_time: NDArray[np.float32]  # seconds for which the depth was confirmed, up to a limit

    def copy_arrays(self) -> BackgroundCells:
        return BackgroundCells(*(array.copy() for array in self))


@dataclass(frozen=True, eq=False)
class Background:
    """An immutable model of the room without its people. `calotte.learn_background` creates one."""

    cells: BackgroundCells
    intrinsics: Intrinsics  # of the grid
    camera: Camera  # with which it was learned
    mount: Mount

    def compute_floor_points(self) -> NDArray[np.float64]:
        """Return each cell's point (rows, columns, 3) in the floor frame, NaN where the depth is unknown."""
        depth = np.where(self.cells.depth > 0, self.cells.depth, np.nan)
        return self.mount.to_floor(self.intrinsics.unproject_image(depth))

    def find_changed_cells(self, other: Background) -> NDArray[np.bool_]:
        """Return the mask of the cells whose depth in `other`, on the same grid, is not the same surface."""
        return _find_changed_cells(self.cells.depth, self.cells.noise, other.cells.depth)

    def remove_static_points(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return those of `points` (n, 3), in the optical frame, that do not lie on the static scene."""
        return _remove_static_points(points, self.cells.depth, self.cells.static_time, self.intrinsics)


@kernel
def compute_depth_tolerance(depth: float, noise: float) -> float:
    """Return the metres by which a measurement may differ from a cell's `depth` and still be the same surface."""
    return min(0.03 + 0.004 * depth * depth + 3 * noise, 0.6)


@kernel
def _find_changed_cells(
    depth: NDArray[np.float32], noise: NDArray[np.float32], other_depth: NDArray[np.float32]
) -> NDArray[np.bool_]:
    is_changed = np.empty(depth.shape, np.bool_)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            tolerance = compute_depth_tolerance(depth[row, column], noise[row, column])
            is_changed[row, column] = abs(other_depth[row, column] - depth[row, column]) >= tolerance
    return is_changed


@kernel
def _remove_static_points(
    points: NDArray[np.float64], depth: NDArray[np.float32], static_time: NDArray[np.float32], intrinsics: Intrinsics
) -> NDArray[np.float64]:
    remaining = np.empty_like(points)
    remaining_count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        u, v, point_depth = project_point(intrinsics, x, y, z)
        left, top = math.floor(u), math.floor(v)
        is_matched = False
        for row in range(max(top, 0), min(top + 2, depth.shape[0])):
            for column in range(max(left, 0), min(left + 2, depth.shape[1])):
                is_static = static_time[row, column] >= MIN_STATIC_TIME_S
                is_matched |= is_static & (abs(depth[row, column] - point_depth) < SKIP_TOLERANCE_M)
        remaining[remaining_count, 0], remaining[remaining_count, 1], remaining[remaining_count, 2] = x, y, z
        remaining_count += not is_matched
    return remaining[:remaining_count]
