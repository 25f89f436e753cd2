"""The local ground: the height of the surface under a head, such as a stair, a ramp or a platform.

Vertical probes on a circle around the head are traced upwards until they are in front of the measured depth. A plane
through the surface that they meet gives the ground at the center. Lengths are metres, heights z in the floor frame.
"""

import math
from copy import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.floor_view import FloorView, measure_point
from calotte.detection.results import Head
from calotte.kernel import kernel

PROBE_COUNT = 16
BACKGROUND_PROBE_RADIUS_M = 0.2
FRAME_PROBE_RADIUS_M = 0.4  # A frame shows the person too, so its probes must be clear of the body.
PROBE_STEP_M = 0.05
# Clearance is the height of a head's center above the ground.
MIN_CLEARANCE_M = 0.5
MAX_CLEARANCE_M = 2.15
MIN_STANDING_CLEARANCE_M = 1.1  # Someone who sits on furniture or leans over it has less.
MAX_HIT_OFFSET_M = 0.2  # from a probe to the surface behind it, horizontally or vertically
MAX_RESIDUAL_M = 0.15  # of a probe from the plane; stairs deviate by half a step
MAX_SLOPE = 0.9
MIN_PROBE_COUNT = 8
MIN_FLOOR_PROBE_COUNT = 7
MIN_LOW_CLEARANCE_PROBE_COUNT = 12  # Desks on both sides of an aisle give fewer.
MAX_CONTRADICTION_COUNT = 1  # of probes that see empty space below the plane
FLOOR_TOLERANCE_M = 0.12  # Ground within this distance of z = 0 is the floor.

_COSINES = np.cos(2 * np.pi * np.arange(PROBE_COUNT) / PROBE_COUNT)
_SINES = np.sin(2 * np.pi * np.arange(PROBE_COUNT) / PROBE_COUNT)


class _Probe(NamedTuple):
    surface_z: float  # NaN if the ground is not visible
    max_ground_z: float  # the lowest point that is seen to be empty; infinite if there is none


def add_ground(heads: list[Head], frame: FloorView, background: FloorView) -> list[Head]:
    """Return `heads` with their `ground_z`."""
    centers = np.array([head.center for head in heads]).reshape(-1, 3)
    ground_z = _estimate_grounds(frame, background, centers).tolist()
    return [head if math.isnan(z) else replace(head, ground_z=z) for head, z in zip(heads, ground_z, strict=True)]


@kernel
def estimate_ground(frame: FloorView, background: FloorView, x: float, y: float, z: float) -> float:
    """Return the ground's z under a head at (x, y, z), by `background` or else by `frame`. NaN if neither shows it."""
    ground_z = _probe_circle(background, x, y, z, BACKGROUND_PROBE_RADIUS_M) if background.depth.size else math.nan
    if math.isnan(ground_z):
        ground_z = _probe_circle(frame, x, y, z, FRAME_PROBE_RADIUS_M)
    return 0.0 if abs(ground_z) < FLOOR_TOLERANCE_M else ground_z


@kernel
def _estimate_grounds(frame: FloorView, background: FloorView, centers: NDArray[np.float64]) -> NDArray[np.float64]:
    ground_z = np.empty(len(centers))
    for i in range(len(centers)):
        ground_z[i] = estimate_ground(frame, background, centers[i, 0], centers[i, 1], centers[i, 2])
    return ground_z


@kernel
def _probe_circle(view: FloorView, x: float, y: float, z: float, radius: float) -> float:
    """Return the z at (x, y) of the plane through the surface on a circle, or NaN if too few probes agree."""
    surface_z, max_ground_z = np.empty(PROBE_COUNT), np.empty(PROBE_COUNT)
    floor_count = 0
    for i in range(PROBE_COUNT):
        surface_z[i], max_ground_z[i] = _trace_probe(view, x + radius * _COSINES[i], y + radius * _SINES[i], z)
        floor_count += abs(surface_z[i]) < FLOOR_TOLERANCE_M
        if floor_count == MIN_FLOOR_PROBE_COUNT:
            return 0.0

    while True:  # Each iteration discards the worst outlier.
        inlier_count, ground_z, x_rise, y_rise = _fit_plane(surface_z)
        if inlier_count < MIN_PROBE_COUNT:
            return math.nan
        worst_index, worst_residual, contradiction_count = -1, MAX_RESIDUAL_M, 0
        for i in range(PROBE_COUNT):
            plane_z = ground_z + x_rise * _COSINES[i] + y_rise * _SINES[i]
            contradiction_count += plane_z > max_ground_z[i] + MAX_RESIDUAL_M
            if abs(surface_z[i] - plane_z) > worst_residual:  # False for NaN.
                worst_index, worst_residual = i, abs(surface_z[i] - plane_z)
        if worst_index < 0:
            break
        surface_z[worst_index] = math.nan
    is_low_clearance = ground_z >= FLOOR_TOLERANCE_M and z - ground_z < MIN_STANDING_CLEARANCE_M
    if is_low_clearance and inlier_count < MIN_LOW_CLEARANCE_PROBE_COUNT:
        return math.nan
    is_walkable = math.hypot(x_rise, y_rise) < MAX_SLOPE * radius + MAX_RESIDUAL_M / 3
    return ground_z if is_walkable and contradiction_count <= MAX_CONTRADICTION_COUNT else math.nan


@kernel
def _fit_plane(surface_z: NDArray[np.float64]) -> tuple[int, float, float, float]:
    """Return the number of probes that are not NaN, and their least-squares z, x and y rise on the unit circle."""
    count = 0
    sum_x = sum_y = sum_z = sum_xx = sum_xy = sum_yy = sum_xz = sum_yz = 0.0
    for i in range(PROBE_COUNT):
        x, y, z = _COSINES[i], _SINES[i], surface_z[i]
        if not math.isnan(z):
            count += 1
            sum_x, sum_y, sum_z = sum_x + x, sum_y + y, sum_z + z
            sum_xx, sum_xy, sum_yy = sum_xx + x * x, sum_xy + x * y, sum_yy + y * y
            sum_xz, sum_yz = sum_xz + x * z, sum_yz + y * z
    xx, xy, yy = sum_xx - sum_x * sum_x / count, sum_xy - sum_x * sum_y / count, sum_yy - sum_y * sum_y / count
    xz, yz = sum_xz - sum_x * sum_z / count, sum_yz - sum_y * sum_z / count
    determinant = xx * yy - xy * xy
    x_rise, y_rise = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    return count, (sum_z - x_rise * sum_x - y_rise * sum_y) / count, x_rise, y_rise


@kernel
def _trace_probe(view: FloorView, x: float, y: float, head_z: float) -> _Probe:
    """Find the lowest two consecutive points of the vertical at (x, y) that are in front of the measured depth."""
    previous_z = math.nan  # of the surface behind the previous point; NaN if that point was not in front of it
    previous_offset = 0.0
    for step in range(round((MAX_CLEARANCE_M - MIN_CLEARANCE_M) / PROBE_STEP_M) + 2):
        z = head_z - MAX_CLEARANCE_M + step * PROBE_STEP_M
        depth_behind, surface_x, surface_y, surface_z = measure_point(view, x, y, z)
        if not depth_behind > 0:
            previous_z = math.nan
        elif math.isnan(previous_z):
            previous_z = surface_z
            previous_offset = max(math.hypot(surface_x - x, surface_y - y), abs(surface_z - z))
        elif step == 1:  # The depth is from a reflection or a drop.
            break
        else:
            is_hit = previous_offset < MAX_HIT_OFFSET_M
            return _Probe(previous_z if is_hit else math.nan, z - PROBE_STEP_M)
    return _Probe(math.nan, math.inf)
