"""Render solids to a noise-free depth image."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.geometry.mount import Mount
from calotte.kernel import kernel
from calotte.simulation.primitives import (
    BOX,
    CYLINDER,
    DROPOUT,
    ELLIPSOID,
    END,
    HALF_WIDTH,
    KIND,
    SIDE,
    START,
    Solids,
    transform_solids,
)

FAR_PLANE_M = 1e3  # the depth of a ray that hits no solid
NEAR_PLANE_M = 0.02
MIN_PROJECTED_DEPTH_M = 0.01
NO_HIT = -1

_UNIT_CUBE_CORNERS = np.array(list(product((-1, 1), repeat=3)), np.float64)


class SensorSolids(NamedTuple):
    """Solids in the optical frame. In its local frame, each is a unit ball, cylinder or cube."""

    kinds: NDArray[np.int64]
    centers: NDArray[np.float64]  # (n_solids, 3)
    semi_axes: NDArray[np.float64]  # (n_solids, 3, 3), as rows
    sensor_to_local: NDArray[np.float64]  # (n_solids, 3, 3): maps directions to the local frame
    local_origins: NDArray[np.float64]  # (n_solids, 3): the sensor's position in the local frame


def render_solids(
    solids: Solids, intrinsics: Intrinsics, shape: tuple[int, int], mount: Mount
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Cast one ray per pixel at `solids`, which are in the floor frame.

    Returns
    -------
    depth : ndarray of shape `shape`, metres, FAR_PLANE_M where the ray hits no solid
    hit_indices : ndarray of shape `shape`, the row of `solids` that each ray hits, or NO_HIT
    """
    kinds, centers, semi_axes, sensor_to_local, local_origins = to_sensor_solids(solids, mount)
    bounds = _compute_pixel_bounds(centers[:, None] + _UNIT_CUBE_CORNERS @ semi_axes, intrinsics, shape)
    depth = np.full(shape, FAR_PLANE_M, np.float32)
    hit_indices = np.full(shape, NO_HIT, np.int32)
    _intersect_rays(kinds, sensor_to_local, local_origins, bounds, intrinsics, depth, hit_indices)
    return depth, hit_indices


def to_sensor_solids(solids: Solids, mount: Mount) -> SensorSolids:
    """Transform `solids` from the floor frame to the optical frame of `mount`."""
    solids = transform_solids(solids, mount.rotation.T, -mount.height * mount.up)
    centers = (solids[:, START:END] + solids[:, END:SIDE]) / 2
    semi_axes = compute_semi_axes(solids)
    sensor_to_local = semi_axes / np.sum(semi_axes**2, axis=2, keepdims=True)
    local_origins = -(sensor_to_local @ centers[..., None])[..., 0]
    return SensorSolids(solids[:, KIND].astype(np.int64), centers, semi_axes, sensor_to_local, local_origins)


def compute_semi_axes(solids: Solids) -> NDArray[np.float64]:
    """Return the orthogonal semi-axes of each solid as rows, shape (n_solids, 3, 3): width, thickness, main axis."""
    main_axes = (solids[:, END:SIDE] - solids[:, START:END]) / 2
    # The offset keeps the cross product non-zero for a solid whose main axis is parallel to its SIDE.
    thickness_axes = np.cross(main_axes, solids[:, SIDE:HALF_WIDTH] + (1e-6, 2e-6, 3e-6))
    semi_axes = np.stack([np.cross(thickness_axes, main_axes), thickness_axes, main_axes], axis=1)
    semi_axes[:, :2] *= (solids[:, HALF_WIDTH:DROPOUT] / np.linalg.norm(semi_axes[:, :2], axis=2))[..., None]
    return semi_axes


@kernel
def _compute_pixel_bounds(
    corners: NDArray[np.float64], intrinsics: Intrinsics, shape: tuple[int, int]
) -> NDArray[np.int64]:
    """Return the bounding box (left, top, right, bottom) of each solid in the image, shape (n_solids, 4).

    `corners` (n_solids, 8, 3) are those of each solid's box, whose edges are clipped at MIN_PROJECTED_DEPTH_M.
    """
    height, width = shape
    bounds = np.zeros((len(corners), 4), np.int64)
    for solid_index in range(len(corners)):
        box = corners[solid_index]
        left, top, right, bottom = float(width), float(height), 0.0, 0.0
        for start in range(8):
            # The indices of an edge's corners differ in one bit.
            for end in (start ^ 1, start ^ 2, start ^ 4):
                start_z, end_z = box[start, 2], box[end, 2]
                if end_z <= MIN_PROJECTED_DEPTH_M and start_z <= MIN_PROJECTED_DEPTH_M:
                    continue
                z = max(start_z, MIN_PROJECTED_DEPTH_M)
                t = (z - start_z) / (end_z - start_z) if z > start_z else 0.0
                u = (box[start, 0] + t * (box[end, 0] - box[start, 0])) / z * intrinsics.fx + intrinsics.cx
                v = (box[start, 1] + t * (box[end, 1] - box[start, 1])) / z * intrinsics.fy + intrinsics.cy
                left, right = min(left, u), max(right, u + 1)
                top, bottom = min(top, v), max(bottom, v + 1)
        if max(left, 0) < min(right, width) and max(top, 0) < min(bottom, height):
            bounds[solid_index, 0], bounds[solid_index, 2] = int(max(left, 0)), int(min(right, width))
            bounds[solid_index, 1], bounds[solid_index, 3] = int(max(top, 0)), int(min(bottom, height))
    return bounds


@kernel
def _intersect_slab(origin: float, direction: float) -> tuple[float, float]:
    """Return the interval of t in which |origin + t * direction| <= 1."""
    t_lower = (-1 - origin) / direction
    t_upper = (1 - origin) / direction
    return min(t_lower, t_upper), max(t_lower, t_upper)


@kernel
def _solve_quadratic(a: float, b: float, c: float) -> tuple[float, float]:
    """Return the roots of a t^2 + 2 b t + c in ascending order, or an empty interval if they are not real."""
    discriminant = b * b - a * c
    root = math.sqrt(discriminant) if discriminant > 0 else -FAR_PLANE_M * a
    return (-b - root) / a, (-b + root) / a


@kernel
def intersect_unit_solid(
    kind: int, ox: float, oy: float, oz: float, dx: float, dy: float, dz: float
) -> tuple[float, bool]:
    """Return the t at which the ray o + t * d enters a unit solid, and whether it does so beyond NEAR_PLANE_M."""
    a = dx * dx + dy * dy
    b = dx * ox + dy * oy
    c = ox * ox + oy * oy - 1
    if kind == ELLIPSOID:
        t_enter, t_exit = _solve_quadratic(a + dz * dz, b + dz * oz, c + oz * oz)
    else:
        t_enter, t_exit = _intersect_slab(oz, dz)
        t_min, t_max = _solve_quadratic(a, b, c) if kind == CYLINDER else _intersect_slab(ox, dx)
        t_enter, t_exit = max(t_enter, t_min), min(t_exit, t_max)
        if kind == BOX:
            t_min, t_max = _intersect_slab(oy, dy)
            t_enter, t_exit = max(t_enter, t_min), min(t_exit, t_max)
    return t_enter, (t_enter < t_exit) & (t_enter > NEAR_PLANE_M)


@kernel
def _intersect_rays(
    kinds: NDArray[np.int64],
    sensor_to_local: NDArray[np.float64],
    local_origins: NDArray[np.float64],
    bounds: NDArray[np.int64],
    intrinsics: Intrinsics,
    depth: NDArray[np.float32],
    hit_indices: NDArray[np.int32],
) -> None:
    """Write the nearest hit of each ray to `depth` and `hit_indices`. See `SensorSolids` for the other arrays."""
    for solid_index in range(len(kinds)):
        kind = kinds[solid_index]
        matrix = sensor_to_local[solid_index]
        ox, oy, oz = local_origins[solid_index, 0], local_origins[solid_index, 1], local_origins[solid_index, 2]
        left, right = bounds[solid_index, 0], bounds[solid_index, 2]
        # The change of a ray's direction from one column to the next.
        step_x = matrix[0, 0] / intrinsics.fx
        step_y = matrix[1, 0] / intrinsics.fx
        step_z = matrix[2, 0] / intrinsics.fx
        for v in range(bounds[solid_index, 1], bounds[solid_index, 3]):
            x = (left - intrinsics.cx) / intrinsics.fx
            y = (v - intrinsics.cy) / intrinsics.fy
            left_dx = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
            left_dy = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
            left_dz = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
            row_depths = depth[v, left:right]
            row_hits = hit_indices[v, left:right]
            for i in range(len(row_depths)):
                dx, dy, dz = left_dx + i * step_x, left_dy + i * step_y, left_dz + i * step_z
                t_enter, is_hit = intersect_unit_solid(kind, ox, oy, oz, dx, dy, dz)
                # Branch-free, so that the loop vectorizes.
                is_nearer = is_hit & (t_enter < row_depths[i])
                row_depths[i], row_hits[i] = (
                    (np.float32(t_enter), np.int32(solid_index)) if is_nearer else (row_depths[i], row_hits[i])
                )
