"""Render an unorganized point cloud as the depth image that its sensor would have recorded.

Rays, extents, spacings and cell sizes are in normalized image coordinates (x/z, y/z).
"""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.range_image import compute_median_cell_count, render_range_image
from calotte.kernel import kernel

MAX_RAY_EXTENT = 3.0  # 72 degrees off the optical axis; points beyond it are dropped
MIN_RAY_EXTENT = 0.4  # keeps a person cropped from a scene clear of the image border
MIN_FOCAL_LENGTH_PX = 20.0
MAX_FOCAL_LENGTH_PX = 700.0  # a higher resolution does not improve detection
POINTS_PER_CELL = 100
# Pixel pitch over point spacing. An image finer than the cloud has holes; a slightly coarser one loses no detail.
PIXEL_PITCH_RATIO = 1.02
VIEW_SAMPLE_COUNT = 500
MAX_OUTSIDE_FRACTION = 0.02  # of the points: those beyond MAX_RAY_EXTENT
MIN_VERTICAL_CONTINUITY = 0.5  # Rings leave most pixels without a valid pixel below them.


def render_cloud(points: np.ndarray, scale: float) -> tuple[NDArray[np.uint16], Intrinsics]:
    """Z-buffer `points` (N, 3) of the optical frame, with `scale` in metres per unit.

    Return the depth image (H, W) in millimetres, and its intrinsics. The image is spherical if the points do not fit
    in a pinhole image, or leave it sparse, as the rings and curves of a lidar do.
    """
    points = np.require(points, np.float32, ["C", "W", "A"])
    if _exceeds_pinhole_view(points):
        return render_range_image(points, scale)
    rays, depths_mm, extent_x, extent_y = _compute_rays(points, scale)
    pixel_pitch = PIXEL_PITCH_RATIO * _estimate_ray_spacing(rays, extent_x, extent_y)
    focal_length = min(max(1 / pixel_pitch, MIN_FOCAL_LENGTH_PX), MAX_FOCAL_LENGTH_PX)
    cx, cy = math.ceil(extent_x * focal_length), math.ceil(extent_y * focal_length)
    depth = _rasterize_rays(rays, depths_mm, focal_length, cx, cy)
    if len(rays) >= POINTS_PER_CELL and _measure_vertical_continuity(depth) < MIN_VERTICAL_CONTINUITY:
        return render_range_image(points, scale)
    return _fill_holes(depth), Intrinsics(focal_length, focal_length, float(cx), float(cy))


def splat_cloud(points: np.ndarray, focal_length: float) -> tuple[NDArray[np.uint16], Intrinsics]:
    """Z-buffer `points` (N, 3), in metres, as squares of 2x2 pixels, so that a sparse surface is opaque."""
    rays, depths_mm, extent_x, extent_y = _compute_rays(np.require(points, np.float32, ["C", "W", "A"]), 1.0)
    cx, cy = math.ceil(extent_x * focal_length), math.ceil(extent_y * focal_length)
    depth = _rasterize_rays(rays, depths_mm, focal_length, cx, cy) - np.uint16(1)  # 0 wraps around to the maximum.
    depth = np.minimum(depth[1:], depth[:-1])
    depth = np.minimum(depth[:, 1:], depth[:, :-1]) + np.uint16(1)
    return _fill_holes(depth), Intrinsics(focal_length, focal_length, cx - 0.5, cy - 0.5)


def _exceeds_pinhole_view(points: NDArray[np.float32]) -> bool:
    samples = points[:: len(points) // VIEW_SAMPLE_COUNT + 1]
    extents = np.maximum(np.abs(samples[:, 0]), np.abs(samples[:, 1]))
    is_outside = extents > MAX_RAY_EXTENT * samples[:, 2]  # False for NaN and for the origin.
    return bool(np.count_nonzero(is_outside) > MAX_OUTSIDE_FRACTION * np.count_nonzero(extents > 0))


@kernel
def _measure_vertical_continuity(depth: NDArray[np.uint16]) -> float:
    """Return the fraction of the valid pixels that have a valid pixel below them."""
    valid_count = pair_count = 0
    for v in range(depth.shape[0] - 1):
        for u in range(depth.shape[1]):
            valid_count += depth[v, u] != 0
            pair_count += (depth[v, u] != 0) & (depth[v + 1, u] != 0)
    return pair_count / max(valid_count, 1)


def _estimate_ray_spacing(rays: NDArray[np.float32], extent_x: float, extent_y: float) -> float:
    """Return the median spacing of `rays`, from their count per grid cell. Holes can only increase it."""
    if len(rays) < POINTS_PER_CELL:
        return math.inf
    spacing = math.sqrt(4 * extent_x * extent_y / len(rays))
    for _ in range(2):  # The first iteration adapts the cell size to the cloud.
        cell_size = max(spacing, 1 / MAX_FOCAL_LENGTH_PX) * math.sqrt(POINTS_PER_CELL)
        median_count = compute_median_cell_count(_count_rays_per_cell(rays, cell_size, extent_x, extent_y))
        spacing = cell_size / math.sqrt(median_count)
    return spacing


@kernel
def _compute_rays(
    points: NDArray[np.float32], scale: float
) -> tuple[NDArray[np.float32], NDArray[np.uint16], float, float]:
    """Return the rays (n, 2) and depths (n,) in millimetres of the visible points, and the rays' extent in x and y."""
    rays = np.empty((len(points), 2), np.float32)
    depths_mm = np.empty(len(points), np.uint16)
    ray_count = 0
    extent_x = MIN_RAY_EXTENT
    extent_y = MIN_RAY_EXTENT
    for i in range(len(points)):
        z = points[i, 2]
        x, y = points[i, 0] / z, points[i, 1] / z
        depth_mm = z * scale * 1000 + 0.5
        if 1 <= depth_mm < INVALID_DEPTH and abs(x) < MAX_RAY_EXTENT and abs(y) < MAX_RAY_EXTENT:  # False for NaN.
            rays[ray_count, 0], rays[ray_count, 1] = x, y
            depths_mm[ray_count] = int(depth_mm)
            ray_count += 1
            extent_x, extent_y = max(extent_x, abs(x)), max(extent_y, abs(y))
    return rays[:ray_count], depths_mm[:ray_count], extent_x, extent_y


@kernel
def _count_rays_per_cell(
    rays: NDArray[np.float32], cell_size: float, extent_x: float, extent_y: float
) -> NDArray[np.int32]:
    counts = np.zeros((int(2 * extent_y / cell_size) + 2, int(2 * extent_x / cell_size) + 2), np.int32)
    for i in range(len(rays)):
        counts[int((rays[i, 1] + extent_y) / cell_size), int((rays[i, 0] + extent_x) / cell_size)] += 1
    return counts


@kernel
def _rasterize_rays(
    rays: NDArray[np.float32], depths_mm: NDArray[np.uint16], focal_length: float, cx: int, cy: int
) -> NDArray[np.uint16]:
    """Return the minimum depth in each pixel, or 0 where no ray falls."""
    depth = np.zeros((2 * cy + 1, 2 * cx + 1), np.uint16)
    for i in range(len(rays)):
        u, v = int(rays[i, 0] * focal_length + cx + 0.5), int(rays[i, 1] * focal_length + cy + 0.5)
        if depth[v, u] == 0 or depths_mm[i] < depth[v, u]:
            depth[v, u] = depths_mm[i]
    return depth


@kernel
def _fill_holes(depth: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Fill each invalid pixel that lies between two valid depths with the smaller of them."""
    filled = depth.copy()
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            if depth[v, u] == 0:
                horizontal = min(depth[v, u - 1], depth[v, u + 1])
                vertical = min(depth[v - 1, u], depth[v + 1, u])
                diagonal = min(depth[v - 1, u - 1], depth[v + 1, u + 1])
                antidiagonal = min(depth[v - 1, u + 1], depth[v + 1, u - 1])
                filled[v, u] = horizontal or vertical or max(diagonal, antidiagonal)
    return filled
