"""Measure the body below each head: its axis and its lowest point. Vectors are in the optical frame."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from calotte.calibration.foreground import INVALID_DEPTH_M, GridSequence
from calotte.calibration.mount_fit import make_tangents
from calotte.calibration.planes import Float64Array

# A drop is a distance below the head's center.
BODY_RADIUS_M = 0.35
SURFACE_OFFSET_M = 0.135  # from the visible surface to the axis, horizontally
AXIS_DROP_EDGES_M = (0.3, 0.5, 0.7, 0.9, 1.1)  # of the slices whose centroids define the axis
MIN_AXIS_SLICE_COUNT = 3
MIN_POINT_COUNT = 4  # of a slice, and of the feet
MAX_AXIS_DEPRESSION_SINE = 0.8  # From steeper above, the shoulders occlude the body.

STRIDE_RADIUS_M = 0.45
MIN_FOOT_DROP_M = 0.95
MAX_FOOT_DROP_M = 2.05
FOOT_BAND_M = 0.1
FOOT_CLEARANCE_M = 0.12  # The view must extend this far below a foot.
MISSING_SOLE_M = 0.09  # Against invalid depth, a sensor loses this much of the feet.
MAX_ISOLATED_FOOT_RANGE_M = 4.5  # Beyond this range it may lose the lower legs too.
MAX_FOOT_DEPRESSION_SINE = 0.9  # From steeper above, the body occludes its feet.

UNKNOWN = np.full(3, np.nan)


class Bodies(NamedTuple):
    heads: Float64Array  # (n, 3)
    axes: Float64Array  # (n, 3) upward unit vectors; NaN if too little of the body is visible
    feet: Float64Array  # (n, 3) on the floor at the feet; NaN if they are occluded or outside the image


def measure_bodies(grids: GridSequence, heads_by_image: Mapping[int, Float64Array], up: Float64Array) -> Bodies:
    """Measure the bodies below the head centers (n, 3) of each image. `up` may be about 15 degrees off."""
    tangents = make_tangents(up)
    rows = []
    for image_index, heads in heads_by_image.items():
        points = grids.get_points(image_index)
        x, y = tangents @ points.T
        for head in heads:
            head_x, head_y = tangents @ head
            near_points = np.compress((x - head_x) ** 2 + (y - head_y) ** 2 < STRIDE_RADIUS_M**2, points, axis=0)
            axis = _measure_axis(head, near_points, up)
            foot = _find_foot(near_points, (head - near_points) @ up)
            rows.append((head, axis, _project_to_floor(grids, image_index, foot, up)))
    return Bodies(*np.reshape(rows, (-1, 3, 3)).transpose(1, 0, 2))


def _measure_axis(head: Float64Array, points: Float64Array, up: Float64Array) -> Float64Array:
    """Return the direction of the line through `head` that best fits the centroids of the body's slices."""
    if -head @ up > MAX_AXIS_DEPRESSION_SINE * np.linalg.norm(head):
        return UNKNOWN
    horizontal_ray = head - (head @ up) * up
    offsets = points + SURFACE_OFFSET_M * horizontal_ray / np.linalg.norm(horizontal_ray) - head
    drops = offsets @ -up
    is_body = np.sum(offsets**2, axis=1) - drops**2 < BODY_RADIUS_M**2
    slice_indices = np.digitize(drops, AXIS_DROP_EDGES_M) * is_body
    slices = [offsets[slice_indices == index] for index in range(1, len(AXIS_DROP_EDGES_M))]
    centroids = np.array([points.mean(axis=0) for points in slices if len(points) >= MIN_POINT_COUNT])
    if len(centroids) < MIN_AXIS_SLICE_COUNT:
        return UNKNOWN
    axis = (centroids @ up) @ centroids
    return axis / np.linalg.norm(axis)


def _find_foot(points: Float64Array, drops: Float64Array) -> Float64Array:
    """Return the mean of the lowest points. A mirror image extends beyond MAX_FOOT_DROP_M, and gives none."""
    if len(points) < MIN_POINT_COUNT:
        return UNKNOWN
    lowest_drop = np.sort(drops)[-MIN_POINT_COUNT]
    if not MIN_FOOT_DROP_M < lowest_drop < MAX_FOOT_DROP_M:
        return UNKNOWN
    return points[np.abs(drops - lowest_drop) < FOOT_BAND_M / 2].mean(axis=0)


def _project_to_floor(grids: GridSequence, image_index: int, foot: Float64Array, up: Float64Array) -> Float64Array:
    """Return the floor point at `foot`, or UNKNOWN if the body only ends at the image's border or at an occluder."""
    cell = grids.find_cell(foot - FOOT_CLEARANCE_M * up) if np.isfinite(foot[0]) else None
    if cell is None:
        return UNKNOWN
    depth = grids.depths[image_index][cell]
    if depth == INVALID_DEPTH_M:
        foot_range = np.linalg.norm(foot)
        is_reliable = foot_range < MAX_ISOLATED_FOOT_RANGE_M and -foot @ up < MAX_FOOT_DEPRESSION_SINE * foot_range
        return foot - MISSING_SOLE_M * up if is_reliable else UNKNOWN
    return foot if (grids.rays[cell] * depth - foot) @ up < FOOT_BAND_M / 2 else UNKNOWN
