"""Render a point cloud as a spherical range image, whose resolution follows the cloud's scan pattern.

Angles are radians. Azimuth is about the y axis, from z towards x, and elevation is positive towards y (down).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.projection import approximate_arctan2
from calotte.kernel import kernel

MIN_SPACING = math.radians(0.12)  # A higher resolution does not improve detection.
MAX_SPACING = math.radians(3)
POINTS_PER_CELL = 100
ASPECT_RATIOS = (1, 2, 4, 8, 16)  # of the vertical to the horizontal spacing
MIN_ASPECT_GAIN = 1.08  # in occupied pixels, for which a larger ratio is preferred
ROWS_PER_RING = 2  # With one row per ring, rings that are not evenly spaced would share rows.
MAX_FILLED_COLUMN_COUNT = 1
MAX_FILLED_ROW_COUNT = 3 * ROWS_PER_RING


class Directions(NamedTuple):
    """The measured points of a cloud in spherical coordinates, as arrays (n,)."""

    azimuths: NDArray[np.float32]
    elevations: NDArray[np.float32]
    ranges_mm: NDArray[np.uint16]


def render_range_image(points: NDArray[np.float32], scale: float) -> tuple[NDArray[np.uint16], Intrinsics]:
    """Z-buffer `points` (N, 3) of the optical frame, with `scale` in metres per unit.

    Return the ranges (H, W) in millimetres, and the intrinsics. The rows span the elevations of the cloud.
    """
    directions = _compute_directions(points, scale)
    column_spacing, ring_spacing = _estimate_spacings(directions)
    column_count = round(2 * math.pi / column_spacing)
    fx, fy = column_count / (2 * math.pi), ROWS_PER_RING / ring_spacing
    elevations = directions.elevations if len(directions.elevations) else np.zeros(1)
    cy = math.ceil(-elevations.min() * fy)
    row_count = cy + math.ceil(elevations.max() * fy) + 1
    ranges = _rasterize_directions(directions, fx, fy, cy, row_count, column_count)
    _fill_gaps(ranges, MAX_FILLED_COLUMN_COUNT)
    transposed = np.ascontiguousarray(ranges.T)
    _fill_gaps(transposed, MAX_FILLED_ROW_COUNT)
    return np.ascontiguousarray(transposed.T), Intrinsics(fx, fy, (column_count - 1) / 2, float(cy), True)


def _estimate_spacings(directions: Directions) -> tuple[float, float]:
    """Return the horizontal and the vertical angle between neighboring points.

    The density gives their product. Their ratio is that of the pixels of which the points occupy the most.
    """
    point_count = len(directions.azimuths)
    if point_count < POINTS_PER_CELL:
        return MAX_SPACING, MAX_SPACING
    spacing = math.sqrt(4 * math.pi / point_count)
    for _ in range(2):  # The first iteration adapts the cell size to the cloud.
        cell_size = max(spacing, MIN_SPACING) * math.sqrt(POINTS_PER_CELL)
        spacing = cell_size / math.sqrt(compute_median_cell_count(_count_points(directions, cell_size, cell_size)))
    spacing = min(max(spacing, MIN_SPACING), MAX_SPACING)

    best_spacings, best_count = (spacing, spacing), 0.0
    for aspect_ratio in ASPECT_RATIOS:
        spacings = spacing / math.sqrt(aspect_ratio), spacing * math.sqrt(aspect_ratio)
        occupied_count = float(np.count_nonzero(_count_points(directions, *spacings)))
        if occupied_count > MIN_ASPECT_GAIN * best_count:
            best_spacings, best_count = spacings, occupied_count
    return max(best_spacings[0], MIN_SPACING), min(best_spacings[1], MAX_SPACING)


def compute_median_cell_count(counts: NDArray[np.int32]) -> int:
    """Return the median, over the points, of the number of points in a point's cell."""
    sorted_counts = np.sort(counts, axis=None)
    cumulative_counts = np.cumsum(sorted_counts)
    return int(sorted_counts[np.searchsorted(cumulative_counts, cumulative_counts[-1] / 2)])


@kernel
def _compute_directions(points: NDArray[np.float32], scale: float) -> Directions:
    azimuths = np.empty(len(points), np.float32)
    elevations = np.empty(len(points), np.float32)
    ranges_mm = np.empty(len(points), np.uint16)
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        range_mm = math.sqrt(x * x + y * y + z * z) * scale * 1000 + 0.5
        if 1 <= range_mm < INVALID_DEPTH:  # False for NaN.
            azimuths[count] = approximate_arctan2(x, z)
            elevations[count] = approximate_arctan2(y, np.sqrt(x * x + z * z))
            ranges_mm[count] = int(range_mm)
            count += 1
    return Directions(azimuths[:count], elevations[:count], ranges_mm[:count])


@kernel
def _count_points(directions: Directions, cell_width: float, cell_height: float) -> NDArray[np.int32]:
    azimuths, elevations, _ = directions
    top, bottom = elevations[0], elevations[0]
    for elevation in elevations:
        top, bottom = min(top, elevation), max(bottom, elevation)
    counts = np.zeros((int((bottom - top) / cell_height) + 2, int(2 * math.pi / cell_width) + 2), np.int32)
    for i in range(len(azimuths)):
        counts[int((elevations[i] - top) / cell_height + 0.5), int((azimuths[i] + math.pi) / cell_width + 0.5)] += 1
    return counts


@kernel
def _rasterize_directions(
    directions: Directions, fx: float, fy: float, cy: int, row_count: int, column_count: int
) -> NDArray[np.uint16]:
    """Return the minimum range in each pixel, or 0 where no point falls."""
    azimuths, elevations, ranges_mm = directions
    ranges = np.zeros((row_count, column_count), np.uint16)
    for i in range(len(azimuths)):
        u = min(int((azimuths[i] + math.pi) * fx), column_count - 1)
        v = int(elevations[i] * fy + cy + 0.5)
        if ranges[v, u] == 0 or ranges_mm[i] < ranges[v, u]:
            ranges[v, u] = ranges_mm[i]
    return ranges


@kernel
def _fill_gaps(image: NDArray[np.uint16], max_length: int) -> None:
    """Fill each run of up to `max_length` zeros between two values of a row with the nearer one, or the smaller."""
    for row in image:
        previous = -1
        for column in range(len(row)):
            if row[column] == 0:
                continue
            if previous >= 0 and column - previous <= max_length + 1:
                left, right = row[previous], row[column]
                for i in range(previous + 1, column):
                    balance = 2 * i - previous - column
                    row[i] = left if balance < 0 or (balance == 0 and left < right) else right
            previous = column
