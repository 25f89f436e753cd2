"""Network inputs: an upright, metric depth patch around a point, and scalar features of the viewpoint."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.sampling import (
    DEPTH,
    INVALID_SAMPLE,
    OUTSIDE_IMAGE,
    RAY_X,
    RAY_Y,
    RAY_Z,
    SAMPLE_ROW_COUNT,
    DepthArray,
    Float32Array,
    ProjectionParams,
    compute_height,
    sample_grid,
)
from calotte.kernel import kernel

# The packaged weights are trained on exactly these inputs: a change to this module requires retraining.

# Channels of a patch. A sample's offset is its distance behind the point, along the line of sight.
PROXIMITY = 0  # 1 at zero offset, decaying to 0
RELIEF = 1  # the signed offset, saturated and weighted by PROXIMITY
OCCLUSION = 2  # near 1 far in front of the point, and 1 outside the image
INVALID = 3  # 1 where the depth is invalid, and outside the image
CHANNEL_COUNT = 4

# Offsets that stand for samples without depth.
INVALID_OFFSET_M = 1e4
OUTSIDE_OFFSET_M = -INVALID_OFFSET_M

VIEWPOINT_FEATURE_COUNT = 7
PROXIMITY_DECAY_PER_M2 = 3
RELIEF_HALF_SATURATION_M = 0.15
UPPER_ROW_FRACTION = 0.42  # of a grid's rows, those above the point


def make_patch_grid(
    size: int, center_spacing: float, half_width: float, extent_above: float, extent_below: float
) -> Float32Array:
    """Return a grid (2, size * size) for `sample_grid`, in metres, whose spacing grows from center to edges."""

    def compute_offsets(steps: np.ndarray, extent: float) -> np.ndarray:
        return center_spacing * steps + (extent - center_spacing * steps.max()) * (steps / steps.max()) ** 3

    upper_row_count = round(size * UPPER_ROW_FRACTION)
    column_offsets = compute_offsets(np.arange(size) - (size - 1) / 2, half_width)
    upper_offsets = compute_offsets(np.arange(upper_row_count) + 0.5, extent_above)
    lower_offsets = compute_offsets(np.arange(size - upper_row_count) + 0.5, extent_below)
    row_offsets = np.concatenate([upper_offsets[::-1], -lower_offsets])
    return np.array(np.meshgrid(column_offsets, row_offsets), np.float32).reshape(2, -1)


@kernel
def measure_offsets(
    depth: DepthArray, projection: ProjectionParams, points: NDArray[np.float64], grid: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Sample the surroundings of each point.

    Parameters
    ----------
    points : ndarray of shape (n_points, 3 or more), metres, in the optical frame
    grid : ndarray of shape (2, n_samples), metres

    Returns
    -------
    offsets : ndarray of shape (n_points, n_samples), metres
        Each sample's distance behind the point, INVALID_OFFSET_M or OUTSIDE_OFFSET_M.
    features : ndarray of shape (n_points, VIEWPOINT_FEATURE_COUNT)
        The point's height, whether that is outside the range of heads on a level floor, the sine of its depression
        angle, its distance, the width and height of a pixel there, and whether the image is spherical. Each is shifted
        and scaled to about [-1, 1].
    """
    f32 = np.float32
    sample_count = grid.shape[1]
    offsets = np.empty((len(points), sample_count), np.float32)
    features = np.empty((len(points), VIEWPOINT_FEATURE_COUNT), np.float32)
    samples = np.empty((SAMPLE_ROW_COUNT, sample_count), np.float32)
    for k in range(len(points)):
        x, y, z = points[k, 0], points[k, 1], points[k, 2]
        distance = math.sqrt(x * x + y * y + z * z)
        height = compute_height(projection, x, y, z)
        forward_x, forward_y, forward_z = f32(x / distance), f32(y / distance), f32(z / distance)
        sample_grid(depth, projection, x, y, z, grid, samples)
        for i in range(sample_count):
            sample_depth = samples[DEPTH, i]
            cosine = samples[RAY_X, i] * forward_x + samples[RAY_Y, i] * forward_y + samples[RAY_Z, i] * forward_z
            offset = sample_depth * cosine - f32(distance)
            offset = f32(INVALID_OFFSET_M) if sample_depth == f32(INVALID_SAMPLE) else offset
            offsets[k, i] = f32(OUTSIDE_OFFSET_M) if sample_depth == f32(OUTSIDE_IMAGE) else offset
        point_depth = distance if projection.is_spherical else z
        features[k, 0] = 2 * (min(max(height, 0.0), 2.4) - 1.4)
        features[k, 1] = min(max(abs(height - 1.35) - 0.65, 0.0) * 3, 2.0)
        features[k, 2] = 2 * (projection.sensor_height - height) / distance - 0.5
        features[k, 3] = math.sqrt(distance) * 1.5 - 2.6
        features[k, 4] = math.sqrt(max(100 * point_depth / projection.fx, 1.0)) - 1.3
        features[k, 5] = math.sqrt(max(100 * point_depth / projection.fy, 1.0)) - 1.3
        features[k, 6] = projection.is_spherical
    return offsets, features


@kernel
def encode_offsets(offsets: Float32Array) -> Float32Array:
    """Return the patches (n_points, CHANNEL_COUNT * n_samples) for `offsets` (n_points, n_samples).

    All channels decay to 0 far behind the point, so a patch is independent of the background.
    """
    f32 = np.float32
    point_count, sample_count = offsets.shape
    patches = np.empty((point_count, CHANNEL_COUNT, sample_count), np.float32)
    proximities = np.empty(sample_count, np.float32)
    for k in range(point_count):
        # One loop per channel: with several stores to `patches`, LLVM's alias check would select the scalar loop.
        for i in range(sample_count):
            proximities[i] = f32(1) / (f32(1) + offsets[k, i] * offsets[k, i] * f32(PROXIMITY_DECAY_PER_M2))
        for i in range(sample_count):
            patches[k, PROXIMITY, i] = proximities[i]
        for i in range(sample_count):
            relief = offsets[k, i] / (abs(offsets[k, i]) + f32(RELIEF_HALF_SATURATION_M))
            patches[k, RELIEF, i] = proximities[i] * relief
        for i in range(sample_count):
            patches[k, OCCLUSION, i] = (f32(1) - proximities[i]) * f32(offsets[k, i] < f32(0))
        for i in range(sample_count):
            patches[k, INVALID, i] = f32(abs(offsets[k, i]) >= f32(INVALID_OFFSET_M))
    return patches.reshape(point_count, CHANNEL_COUNT * sample_count)
