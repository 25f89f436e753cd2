"""Upright foreground regions that no detected head explains. Lengths are metres, in the floor frame."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import compute_depth_tolerance
from calotte.detection.floor_view import FloorView, read_depth, unproject_to_floor
from calotte.detection.ground import estimate_ground
from calotte.kernel import inline_kernel, kernel

GRID_CELL_COUNT = 4000
MAX_SPHERICAL_CELL_RAD = 0.02
MAX_CELL_SIZE_M = 0.25  # At a greater range, a body covers too few cells.
MIN_FOREGROUND_OFFSET_M = 0.15  # beyond the background's tolerance
MAX_FLOOR_Z_M = 0.3
# Of a region's top above the ground: from a child's shoulders to a tall adult's umbrella.
MIN_TOP_HEIGHT_M = 0.7
MAX_TOP_HEIGHT_M = 2.6
TOP_TO_HEAD_M = 0.2
BODY_RADIUS_M = 0.33
TOP_THICKNESS_M = 0.3  # The centroid of this layer is a region's position.
MIN_AREA_M2 = 0.03
MAX_SLOPE_DISTANCE_M = 0.15  # A point this near to a higher one lies on its slope, and is no peak.
MAX_PEAK_COUNT = 96

# The columns of a point, and of a region. For a region, Z is its top.
X, Y, Z, AREA = range(4)
GROUND_Z = 3


@kernel
def find_regions(frame: FloorView, background: FloorView, head_centers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the regions (n, 4) around the peaks of the foreground that are clear of `head_centers` (m, 3)."""
    points = _collect_foreground(frame, background)
    is_pending = np.ones(len(points), np.bool_)
    for center in head_centers:
        _exclude_body(points, is_pending, center[X], center[Y])
    regions = np.empty((MAX_PEAK_COUNT, 4))
    region_count = 0
    for _ in range(MAX_PEAK_COUNT):
        peak = -1
        for i in range(len(points)):
            if is_pending[i] and (peak < 0 or points[i, Z] > points[peak, Z]):
                peak = i
        if peak < 0:
            break
        x, y, top_z = points[peak, X], points[peak, Y], points[peak, Z]
        if not _is_on_slope(points, peak):
            x, y, _ = _compute_top_centroid(points, x, y, top_z)
            x, y, area = _compute_top_centroid(points, x, y, top_z)
            if area >= MIN_AREA_M2:
                ground_z = estimate_ground(frame, background, x, y, top_z - TOP_TO_HEAD_M)
                ground_z = 0.0 if math.isnan(ground_z) else ground_z
                if MIN_TOP_HEIGHT_M < top_z - ground_z < MAX_TOP_HEIGHT_M:
                    region = regions[region_count]
                    region[X], region[Y], region[Z], region[GROUND_Z] = x, y, top_z, ground_z
                    region_count += 1
        is_pending[peak] = False
        _exclude_body(points, is_pending, x, y)
    return regions[:region_count]


@kernel
def _collect_foreground(frame: FloorView, background: FloorView) -> NDArray[np.float64]:
    """Return the points (n, 4) of a coarse grid that are off the floor and off the background."""
    row_count, column_count = frame.depth.shape
    cell_angle = math.sqrt(row_count * column_count / (frame.fx * frame.fy * GRID_CELL_COUNT))
    if frame.is_spherical:
        cell_angle = min(cell_angle, MAX_SPHERICAL_CELL_RAD)
    row_stride, column_stride = max(round(cell_angle * frame.fy), 1), max(round(cell_angle * frame.fx), 1)
    cell_solid_angle = row_stride * column_stride / (frame.fx * frame.fy)
    max_depth = MAX_CELL_SIZE_M / cell_angle
    has_background = background.depth.size > 0 and background.is_spherical == frame.is_spherical

    points = np.empty(((row_count // row_stride + 1) * (column_count // column_stride + 1), 4))
    point_count = 0
    for row in range(0, row_count, row_stride):
        background_row = math.floor((row - frame.cy) / frame.fy * background.fy + background.cy)
        for column in range(0, column_count, column_stride):
            depth = read_depth(frame, row, column)
            if not 0 < depth < max_depth:
                continue
            background_column = math.floor((column - frame.cx) / frame.fx * background.fx + background.cx)
            if has_background and _is_static(background, background_row, background_column, depth):
                continue
            x, y, z = unproject_to_floor(frame, float(column), float(row), depth)
            # Without a background, other levels would add the ceiling and all stairs.
            if abs(z) > MAX_FLOOR_Z_M if has_background else MIN_TOP_HEIGHT_M - TOP_THICKNESS_M < z < MAX_TOP_HEIGHT_M:
                points[point_count, X], points[point_count, Y], points[point_count, Z] = x, y, z
                points[point_count, AREA] = cell_solid_angle * depth * depth
                point_count += 1
    return points[:point_count]


@inline_kernel
def _is_static(background: FloorView, top: int, left: int, depth: float) -> bool:
    """Return whether `depth` is within the static depths of the 2x2 cells from (`top`, `left`).

    A depth behind them is not static: a new background holds whoever was in the first frame.
    """
    min_depth, max_depth = math.inf, 0.0
    for row in range(max(top, 0), min(top + 2, background.depth.shape[0])):
        for column in range(max(left, 0), min(left + 2, background.depth.shape[1])):
            static_depth = read_depth(background, row, column)
            if static_depth > 0:
                min_depth, max_depth = min(min_depth, static_depth), max(max_depth, static_depth)
    tolerance = compute_depth_tolerance(depth, 0.0) + MIN_FOREGROUND_OFFSET_M
    return min_depth - tolerance < depth < max_depth + tolerance


@kernel
def _exclude_body(points: NDArray[np.float64], is_pending: NDArray[np.bool_], x: float, y: float) -> None:
    for i in range(len(points)):
        is_pending[i] &= (points[i, X] - x) ** 2 + (points[i, Y] - y) ** 2 > BODY_RADIUS_M**2


@kernel
def _is_on_slope(points: NDArray[np.float64], index: int) -> bool:
    x, y, z = points[index, X], points[index, Y], points[index, Z]
    for i in range(len(points)):
        if points[i, Z] > z and (points[i, X] - x) ** 2 + (points[i, Y] - y) ** 2 < MAX_SLOPE_DISTANCE_M**2:
            return True
    return False


@kernel
def _compute_top_centroid(points: NDArray[np.float64], x: float, y: float, top_z: float) -> tuple[float, float, float]:
    """Return the x, the y and the area of the top layer within BODY_RADIUS_M of (x, y)."""
    x_sum = y_sum = area = 0.0
    for i in range(len(points)):
        is_near = (points[i, X] - x) ** 2 + (points[i, Y] - y) ** 2 < BODY_RADIUS_M**2
        if is_near and 0 <= top_z - points[i, Z] < TOP_THICKNESS_M:
            x_sum += points[i, AREA] * points[i, X]
            y_sum += points[i, AREA] * points[i, Y]
            area += points[i, AREA]
    return x_sum / area, y_sum / area, area
