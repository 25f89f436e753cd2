"""Stage 1: find blobs, the surface points that protrude from their surroundings at the scale of a head."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.sampling import DepthArray, ProjectionParams, compute_height, get_intrinsics
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.projection import unproject_pixel
from calotte.kernel import inline_kernel, kernel

# The height range includes a flight of stairs in each direction, and excludes the floor itself.
MIN_HEIGHT_M = -2.0
MAX_HEIGHT_M = 4.6
FLOOR_THICKNESS_M = 0.09
MAX_LOW_HEIGHT_M = 0.45
MIN_DEPTH_M = 0.15
MAX_BLOB_COUNT = 20_000

MAX_SPACING_M = 0.068  # between tested points
BASE_STRIDE_DEPTH_M = 5.5  # The smallest pixel stride gives about MAX_SPACING_M at this depth.
SUBDIVISION_DEPTH_M = 6.3  # Beyond each multiple of this depth, the stride is divided further.

RING_RADIUS_M = 0.17  # At this distance from a point on a head, the surface has ended.
BODY_RING_RADIUS_M = 0.38  # The same for a torso, in a scan that may miss the head.
CORE_RADIUS_M = 0.035  # At this distance, it continues.
MIN_DISCONTINUITY_M = 0.06  # A larger depth difference separates two surfaces.
CORE_TOLERANCE_PER_M = 0.02  # Extra depth tolerance in the core, per metre of depth.
MIN_ASYMMETRY = 0.3  # of two opposite ring offsets a and b: |a + b| / (|a| + |b|), which is 0 on a plane
MIN_CORE_SCORE = 5  # of 8
INVALID_OFFSET_M = 100.0


@inline_kernel
def _compute_depth_offset(depth: DepthArray, projection: ProjectionParams, u: int, v: int, z: float) -> float:
    """Return the depth at pixel (u, v) minus `z`, or INVALID_OFFSET_M if the pixel is 0 or outside the image."""
    if u < 0 or v < 0 or u >= depth.shape[1] or v >= depth.shape[0]:
        if not (projection.is_spherical and 0 <= v < depth.shape[0]):
            return INVALID_OFFSET_M
        u %= depth.shape[1]
    raw_depth = depth[np.uint64(v), np.uint64(u)]
    return raw_depth * projection.depth_scale - z if raw_depth else INVALID_OFFSET_M


@inline_kernel
def _is_bounded(
    depth: DepthArray, projection: ProjectionParams, u: int, v: int, z: float, du: int, dv: int, is_low: bool
) -> bool:
    """Return whether the surface at pixel (u, v) ends within (du, dv) pixels on both sides, and is no plane.

    A point that `is_low` must also be in front of both sides, which the noise of a floor seldom is.
    """
    offset = _compute_depth_offset(depth, projection, u + du, v + dv, z)
    opposite_offset = _compute_depth_offset(depth, projection, u - du, v - dv, z)
    is_discontinuous = min(abs(offset), abs(opposite_offset)) > MIN_DISCONTINUITY_M
    background_offset = min(offset, opposite_offset) if is_low else max(offset, opposite_offset)
    has_background = background_offset > 2 * MIN_DISCONTINUITY_M
    is_nonplanar = abs(offset + opposite_offset) > MIN_ASYMMETRY * (abs(offset) + abs(opposite_offset))
    return is_discontinuous & has_background & is_nonplanar


@inline_kernel
def _is_blob(depth: DepthArray, projection: ProjectionParams, u: int, v: int, z: float, is_low: bool) -> bool:
    """Return False if pixel (u, v), at depth `z`, is on a plane, on the edge of a wide object or on a speckle."""
    columns_per_m, rows_per_m = projection.fx / z, projection.fy / z
    if projection.is_spherical:  # Columns converge towards the poles.
        columns_per_m /= max(math.cos((v - projection.cy) / projection.fy), 0.1)
    is_bounded = False
    for cos, sin in ((1.0, 0.0), (0.0, 1.0), (0.7071, 0.7071), (0.7071, -0.7071)):
        du, dv = int(RING_RADIUS_M * columns_per_m * cos), int(RING_RADIUS_M * rows_per_m * sin)
        is_bounded |= _is_bounded(depth, projection, u, v, z, du, dv, is_low)
    if projection.is_spherical and not is_bounded:
        is_bounded = _is_bounded(depth, projection, u, v, z, int(BODY_RING_RADIUS_M * columns_per_m), 0, is_low)
    if not is_bounded:
        return False

    core_radius_u = max(int(CORE_RADIUS_M * columns_per_m), 1)
    core_radius_v = max(int(CORE_RADIUS_M * rows_per_m), 1)
    core_score = 0
    for right, down in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        offset = _compute_depth_offset(depth, projection, u + right * core_radius_u, v + down * core_radius_v, z)
        is_same_surface = abs(offset) < MIN_DISCONTINUITY_M + CORE_TOLERANCE_PER_M * z
        core_score += 2 * is_same_surface + (offset == INVALID_OFFSET_M)  # Hair often has invalid depth: half score.
    return core_score >= MIN_CORE_SCORE


@inline_kernel
def _is_decimated(row: int, column: int, oversampling: float) -> bool:
    """2x oversampling of the area leaves a checkerboard, 4x every second row and column, and so on."""
    while oversampling >= 4 and (row | column) & 1 == 0:
        row >>= 1
        column >>= 1
        oversampling /= 4
    return oversampling >= 4 or (oversampling >= 2 and (row + column) & 1 == 1)


@inline_kernel
def _is_in_range(projection: ProjectionParams, u: int, v: int, raw_depth: int) -> bool:
    """Return whether pixel (u, v) has a valid depth and a height at which a head can be."""
    pixel_depth = raw_depth * projection.depth_scale
    x, y, z = unproject_pixel(get_intrinsics(projection), u, v, pixel_depth)
    height = compute_height(projection, x, y, z)
    return (
        (pixel_depth > MIN_DEPTH_M)
        & (pixel_depth < projection.max_depth)
        & (raw_depth != INVALID_DEPTH)
        & (height > MIN_HEIGHT_M)
        & (height < MAX_HEIGHT_M)
        & (abs(height) > FLOOR_THICKNESS_M)
    )


@inline_kernel
def _append_blob(
    depth: DepthArray, projection: ProjectionParams, u: int, v: int, blobs: NDArray[np.float64], blob_count: int
) -> int:
    """Store the point of pixel (u, v) in `blobs` if it is a blob. Return the new `blob_count`."""
    pixel_depth = depth[np.uint64(v), np.uint64(u)] * projection.depth_scale
    x, y, z = unproject_pixel(get_intrinsics(projection), u, v, pixel_depth)
    is_low = compute_height(projection, x, y, z) < MAX_LOW_HEIGHT_M
    if blob_count == len(blobs) or not _is_blob(depth, projection, u, v, pixel_depth, is_low):
        return blob_count
    blobs[blob_count, 0], blobs[blob_count, 1], blobs[blob_count, 2] = x, y, z
    return blob_count + 1


@kernel
def find_blobs(depth: DepthArray, projection: ProjectionParams) -> NDArray[np.float64]:
    """Return the surface points (n, 3), in the optical frame, that could be on a head.

    The tested points are about MAX_SPACING_M apart at any depth: a lattice is decimated on near surfaces, and
    subdivided on far ones.
    """
    blobs = np.empty((MAX_BLOB_COUNT, 3))
    blob_count = 0
    stride_u = max(int(MAX_SPACING_M * projection.fx / BASE_STRIDE_DEPTH_M + 0.3), 1)
    stride_v = max(int(MAX_SPACING_M * projection.fy / BASE_STRIDE_DEPTH_M + 0.3), 1)
    unit_depth_oversampling = MAX_SPACING_M**2 * projection.fx * projection.fy / (stride_u * stride_v)
    for row in range((depth.shape[0] - stride_v // 2 + stride_v - 1) // stride_v):
        v = stride_v // 2 + row * stride_v
        for column in range((depth.shape[1] - stride_u // 2 + stride_u - 1) // stride_u):
            u = stride_u // 2 + column * stride_u
            raw_depth = depth[np.uint64(v), np.uint64(u)]
            z = raw_depth * projection.depth_scale
            if z <= SUBDIVISION_DEPTH_M:
                if _is_in_range(projection, u, v, raw_depth) and not _is_decimated(
                    row, column, unit_depth_oversampling / (z * z)
                ):
                    blob_count = _append_blob(depth, projection, u, v, blobs, blob_count)
            elif projection.max_depth > SUBDIVISION_DEPTH_M and raw_depth != INVALID_DEPTH:
                division_count = int(min(z, projection.max_depth) / SUBDIVISION_DEPTH_M) + 1
                step_u, step_v = -(-stride_u // division_count), -(-stride_v // division_count)
                for far_v in range(v, max(v - stride_v, -1), -step_v):
                    for far_u in range(u, max(u - stride_u, -1), -step_u):
                        if _is_in_range(projection, far_u, far_v, depth[np.uint64(far_v), np.uint64(far_u)]):
                            blob_count = _append_blob(depth, projection, far_u, far_v, blobs, blob_count)
    return blobs[:blob_count]
