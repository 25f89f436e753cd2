"""Low-resolution point grids of a fixed sensor's images, and the parts of them that move."""

from collections.abc import Sequence

import numpy as np

from calotte.calibration.field_of_view import compute_scene_depth_limit
from calotte.calibration.planes import Float64Array
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.resampling import resample_image

GRID_CELL_COUNT = 12_000
INVALID_DEPTH_M = 100.0  # Invalid pixels are treated as distant.
BACKGROUND_QUANTILE = 0.6  # of a pixel's depths over time
MIN_FOREGROUND_OFFSET_M = 0.3
MIN_FOREGROUND_DEPTH_LIMIT_M = 6.5


class GridSequence:
    """`depths` (n_images, rows, columns) is in metres, and `background` (rows, columns) is the static scene."""

    def __init__(self, images: Sequence[DepthImage]) -> None:
        stride = max(round(np.sqrt(images[0].depth.size / GRID_CELL_COUNT)), 1)
        grid = images[0].downsample_by(stride)
        depths = np.array([resample_image(image, grid.intrinsics, grid.depth.shape).to_meters() for image in images])
        self.intrinsics = grid.intrinsics
        self._max_foreground_depth_m = compute_scene_depth_limit(depths[0], MIN_FOREGROUND_DEPTH_LIMIT_M)
        self.depths = np.where(depths > 0, depths, np.float32(INVALID_DEPTH_M))
        self.background = np.sort(self.depths, axis=0)[int(BACKGROUND_QUANTILE * len(images))]
        self.rays = self.intrinsics.unproject_image(np.ones(self.background.shape))
        # Some sensors have a border without depth, which is outside the field of view.
        has_depth = depths.any(axis=0)
        self._has_row = has_depth.any(axis=1)
        self._has_column = has_depth.any(axis=0)

    def compute_foreground_fractions(self) -> Float64Array:
        """Return the fraction of each image that is in front of the background."""
        max_depths = np.minimum(self.background - MIN_FOREGROUND_OFFSET_M, self._max_foreground_depth_m)
        return np.mean(self.depths < max_depths, axis=(1, 2))

    def get_points(self, image_index: int) -> Float64Array:
        """Return the valid points (n, 3) of an image, in the optical frame."""
        depths = self.depths[image_index].reshape(-1, 1)
        return np.compress(depths[:, 0] < INVALID_DEPTH_M, self.rays.reshape(-1, 3) * depths, axis=0)

    def find_cell(self, point: Float64Array) -> tuple[int, int] | None:
        """Return the row and the column that `point` projects to, or None outside the field of view."""
        if point[2] <= 0:
            return None
        column, row = np.rint(self.intrinsics.project_points(point)).astype(int).tolist()
        is_inside = 0 <= row < len(self._has_row) and 0 <= column < len(self._has_column)
        return (row, column) if is_inside and self._has_row[row] and self._has_column[column] else None

    def is_foreground(self, point: Float64Array) -> bool:
        """Return whether the background is behind `point`, at its cell and at the adjacent cells."""
        if (cell := self.find_cell(point)) is None:
            return False
        row, column = cell
        neighborhood = self.background[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        return bool(neighborhood.min() > point[2] + MIN_FOREGROUND_OFFSET_M)
