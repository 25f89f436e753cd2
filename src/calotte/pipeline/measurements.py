"""What `SensorMonitor` needs to know about each frame."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.range_limit import measure_max_depth
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.kernel import kernel

SAMPLES_PER_SIDE = 24
SPHERICAL_COLUMN_SAMPLE_COUNT = 120  # A solid-state lidar may fill only a tenth of the columns.
MIN_CLEAR_DEPTH_M = 0.25  # Anything nearer covers the sensor.
MAX_SMOOTH_STEP_M = 0.2  # between neighboring pixels


class FrameMeasurements(NamedTuple):
    clear_fraction: float  # of the pixels: those with a valid depth beyond MIN_CLEAR_DEPTH_M
    rough_fraction: float  # of the valid pixels: those that differ sharply from a horizontal neighbor
    checksum: int
    max_depth_m: float  # up to which the image resolves people


def measure_image(image: DepthImage) -> FrameMeasurements:
    is_spherical = image.intrinsics.is_spherical
    # Roughness reveals a misread pixel stream. In a cloud it is foliage, or the layers of merged views.
    max_smooth_step = math.inf if is_spherical else MAX_SMOOTH_STEP_M / image.scale
    column_count = SPHERICAL_COLUMN_SAMPLE_COUNT if is_spherical else SAMPLES_PER_SIDE
    values = _measure_depth(image.depth, column_count, MIN_CLEAR_DEPTH_M / image.scale, max_smooth_step)
    return FrameMeasurements(*values, measure_max_depth(image))


@kernel
def _measure_depth(
    depth: NDArray[np.uint16], column_sample_count: int, min_clear_value: float, max_smooth_step: float
) -> tuple[float, float, int]:
    sample_count = clear_count = pair_count = rough_count = checksum = 0
    row_stride = max(depth.shape[0] // SAMPLES_PER_SIDE, 1)
    column_stride = max(depth.shape[1] // column_sample_count, 1)
    for row in range(row_stride // 2, depth.shape[0], row_stride):
        for column in range(column_stride // 2, depth.shape[1] - 1, column_stride):
            value = np.int64(depth[row, column]).item()
            neighbor = np.int64(depth[row, column + 1]).item()
            low, high = min(value, neighbor), max(value, neighbor)
            is_valid_pair = (low > 0) & (high != INVALID_DEPTH)
            sample_count += 1
            clear_count += (value > min_clear_value) & (value != INVALID_DEPTH)
            pair_count += is_valid_pair
            rough_count += is_valid_pair & (high - low > max_smooth_step)
            checksum = checksum * 1_000_003 + (value << 16 | neighbor)  # Wraps around at 64 bits.
    return clear_count / sample_count, rough_count / max(pair_count, SAMPLES_PER_SIDE), checksum
