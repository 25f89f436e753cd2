"""Sample a depth image on a metric grid around a 3D point."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.range_limit import measure_max_depth
from calotte.geometry.camera import Intrinsics
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.mount import Mount
from calotte.geometry.projection import approximate_arctan2
from calotte.kernel import inline_kernel

type DepthArray = NDArray[np.uint16]
type Float32Array = NDArray[np.float32]
type Vector = tuple[float, float, float]

MIN_GRID_DEPTH_M = 0.01  # Clamps grid points behind the sensor before projection.

# Sentinels in the DEPTH row.
INVALID_SAMPLE = 0.0
OUTSIDE_IMAGE = -1.0

# Rows of the array that `sample_grid` fills.
DEPTH = 0  # metres, or a sentinel
RAY_X, RAY_Y, RAY_Z = 1, 2, 3  # The sampled point is the ray times the depth.
_SCRATCH = 4
SAMPLE_ROW_COUNT = 5


class ProjectionParams(NamedTuple):
    """The intrinsics and the mount, as scalars that a kernel can take."""

    fx: float
    fy: float
    cx: float
    cy: float
    is_spherical: bool
    depth_scale: float  # metres per raw depth unit
    up_x: float  # (up_x, up_y, up_z) is the floor's unit normal in the optical frame.
    up_y: float
    up_z: float
    sensor_height: float
    max_depth: float

    @classmethod
    def from_image(cls, image: DepthImage, mount: Mount) -> ProjectionParams:
        max_depth = measure_max_depth(image)
        return cls._make((*image.intrinsics, float(image.scale), *mount.up.tolist(), float(mount.height), max_depth))


@inline_kernel
def get_intrinsics(projection: ProjectionParams) -> Intrinsics:
    return Intrinsics(projection.fx, projection.fy, projection.cx, projection.cy, projection.is_spherical)


@inline_kernel
def compute_height(projection: ProjectionParams, x: float, y: float, z: float) -> float:
    """Return the height above the floor of the point (x, y, z) in the optical frame."""
    return projection.sensor_height + projection.up_x * x + projection.up_y * y + projection.up_z * z


@inline_kernel
def compute_grid_axes(projection: ProjectionParams, x: float, y: float, z: float) -> tuple[Vector, Vector, Vector]:
    """Return the unit axes right, up and forward at a point. Forward is the line of sight, and right is level."""
    inverse_norm = 1 / math.sqrt(x * x + y * y + z * z)
    forward_x, forward_y, forward_z = x * inverse_norm, y * inverse_norm, z * inverse_norm
    right_x = forward_y * projection.up_z - forward_z * projection.up_y
    right_y = forward_z * projection.up_x - forward_x * projection.up_z
    right_z = forward_x * projection.up_y - forward_y * projection.up_x
    if right_x * right_x + right_y * right_y + right_z * right_z < 1e-12:  # Forward is vertical: any right will do.
        right_x, right_y, right_z = forward_z + 1e-9, 0.0, -forward_x
    inverse_norm = 1 / math.sqrt(right_x * right_x + right_y * right_y + right_z * right_z)
    right_x, right_y, right_z = right_x * inverse_norm, right_y * inverse_norm, right_z * inverse_norm
    up_x = right_y * forward_z - right_z * forward_y
    up_y = right_z * forward_x - right_x * forward_z
    up_z = right_x * forward_y - right_y * forward_x
    return (right_x, right_y, right_z), (up_x, up_y, up_z), (forward_x, forward_y, forward_z)


@inline_kernel
def sample_grid(
    depth: DepthArray, projection: ProjectionParams, x: float, y: float, z: float, grid: Float32Array, out: Float32Array
) -> None:
    """Sample `depth` on a planar grid around the point (x, y, z) in the optical frame.

    The grid is upright and faces the sensor, so the samples are invariant to the intrinsics and to the roll.

    Parameters
    ----------
    grid : ndarray of shape (2, n_samples), metres
        Offsets to the right of and above the point.
    out : ndarray of shape (SAMPLE_ROW_COUNT, n_samples)
        Receives the rows DEPTH, RAY_X, RAY_Y and RAY_Z.
    """
    (right_x, right_y, right_z), (up_x, up_y, up_z), _ = compute_grid_axes(projection, x, y, z)
    f32 = np.float32  # Single precision doubles the SIMD width of the loops.
    row_count, column_count = f32(depth.shape[0]), f32(depth.shape[1])
    fx, fy, cx, cy = f32(projection.fx), f32(projection.fy), f32(projection.cx), f32(projection.cy)
    depths = out[DEPTH]
    rays_x = out[RAY_X]
    rays_y = out[RAY_Y]
    rays_z = out[RAY_Z]
    scratch = out[_SCRATCH].view(np.int32)

    # Project the grid. `scratch` receives the flat pixel indices, and `depths` the scale or OUTSIDE_IMAGE.
    for i in range(len(depths)):
        right, above = grid[0, i], grid[1, i]
        grid_x = f32(x) + right * f32(right_x) + above * f32(up_x)
        grid_y = f32(y) + right * f32(right_y) + above * f32(up_y)
        grid_z = f32(z) + right * f32(right_z) + above * f32(up_z)
        if projection.is_spherical:
            planar_square = grid_x * grid_x + grid_z * grid_z
            u = np.floor(approximate_arctan2(grid_x, grid_z) * fx + cx + f32(0.5))
            u = min(max(u, f32(0)), column_count - f32(1))
            v = np.floor(approximate_arctan2(grid_y, np.sqrt(planar_square)) * fy + cy + f32(0.5))
            inverse_range = f32(1) / np.sqrt(planar_square + grid_y * grid_y)
            rays_x[i], rays_y[i], rays_z[i] = grid_x * inverse_range, grid_y * inverse_range, grid_z * inverse_range
        else:
            inverse_z = f32(1) / max(grid_z, f32(MIN_GRID_DEPTH_M))
            u = np.floor(grid_x * inverse_z * fx + (cx + f32(0.5)))
            v = np.floor(grid_y * inverse_z * fy + (cy + f32(0.5)))
            rays_x[i], rays_y[i], rays_z[i] = (u - cx) / fx, (v - cy) / fy, f32(1)
        is_inside = (u >= 0) & (u < column_count) & (v >= 0) & (v < row_count)
        depths[i] = f32(projection.depth_scale) if is_inside else f32(OUTSIDE_IMAGE)
        row_offset = np.int32(v if is_inside else f32(0)) * np.int32(depth.shape[1])
        scratch[i] = row_offset + np.int32(u if is_inside else f32(0))

    # Replace each index with its raw depth: `depth` is contiguous. This separate loop lets the other two vectorize.
    for i in range(len(depths)):
        scratch[i] = depth[0, np.uint32(scratch[i])]

    for i in range(len(depths)):
        if depths[i] < 0:
            sample_depth = depths[i]  # OUTSIDE_IMAGE
        elif scratch[i] != INVALID_DEPTH:
            sample_depth = depths[i] * f32(scratch[i])
        else:
            sample_depth = f32(INVALID_SAMPLE)
        depths[i] = sample_depth
