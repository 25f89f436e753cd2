"""The depth up to which an image resolves people."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.kernel import kernel

MIN_LIMIT_M = 6.3
MAX_LIMIT_M = 20.0  # The networks are trained up to this depth.
MAX_PIXEL_SIZE_M = 0.055  # in a pinhole image, so that a head spans 3.5 pixels
# In a spherical image the body locates the head, so a shoulder width needs 4 columns, and a person 4 rings.
MAX_COLUMN_WIDTH_M = 0.11
MAX_ROW_HEIGHT_M = 0.23

# Roughness is the second difference of the depth over ROUGHNESS_BASELINE_M. It grows with the square of the depth.
MAX_ROUGHNESS_M = 0.1
ROUGHNESS_BASELINE_M = 0.07
MIN_DISCONTINUITY_M = 0.5
MIN_SAMPLE_DEPTH_M = 5.0
SAMPLES_PER_SIDE = 24
MIN_SAMPLE_COUNT = 8
MIN_DEPTH_RATIO = 1.25  # of the limit to the mean depth, so that a noisy sensor on a high mount still searches its view


def _compute_resolution_limit(intrinsics: Intrinsics) -> float:
    """Return the largest image depth, in metres, at which the resolution suffices."""
    if intrinsics.is_spherical:
        limit = min(MAX_COLUMN_WIDTH_M * intrinsics.fx, MAX_ROW_HEIGHT_M * intrinsics.fy)
    else:
        limit = MAX_PIXEL_SIZE_M * min(intrinsics.fx, intrinsics.fy)
    return min(max(limit, MIN_LIMIT_M), MAX_LIMIT_M)


def measure_max_depth(image: DepthImage) -> float:
    """Return the largest depth, in metres, at which both the resolution and the noise of `image` allow detection."""
    limit = _compute_resolution_limit(image.intrinsics)
    if image.intrinsics.is_spherical:  # A lidar's noise does not grow with the range.
        return limit
    noise_limit = _measure_noise_limit(image.depth, image.scale, image.intrinsics.fx)
    return min(limit, max(noise_limit, MIN_LIMIT_M))


@kernel
def _measure_noise_limit(depth: NDArray[np.uint16], depth_scale: float, fx: float) -> float:
    """Return the depth at which the mean roughness of the far surfaces reaches MAX_ROUGHNESS_M."""
    valid_count = sample_count = 0
    depth_sum = coefficient_sum = 0.0
    for v in range(0, depth.shape[0], max(depth.shape[0] // SAMPLES_PER_SIDE, 1)):
        for u in range(0, depth.shape[1], max(depth.shape[1] // SAMPLES_PER_SIDE, 1)):
            z = depth[v, u] * depth_scale
            if z == 0 or depth[v, u] == INVALID_DEPTH:
                continue
            valid_count += 1
            depth_sum += z
            if z < MIN_SAMPLE_DEPTH_M:
                continue
            step = max(int(ROUGHNESS_BASELINE_M * fx / z), 1)
            if step <= u < depth.shape[1] - step:
                left, right = depth[v, u - step] * depth_scale - z, depth[v, u + step] * depth_scale - z
                if max(abs(left), abs(right)) < MIN_DISCONTINUITY_M:
                    sample_count += 1
                    coefficient_sum += abs(left + right) / (z * z)
    if sample_count < MIN_SAMPLE_COUNT:
        return math.inf
    return max(math.sqrt(MAX_ROUGHNESS_M * sample_count / coefficient_sum), MIN_DEPTH_RATIO * depth_sum / valid_count)
