"""The input of the body networks: a patch around a region, in metres and upright for any sensor and mount."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.detection.bodies.regions import GROUND_Z, X, Y, Z
from calotte.detection.floor_view import FloorView, measure_point
from calotte.kernel import kernel

# The patch is perpendicular to the line of sight. Its samples are denser near the region's top.
COLUMN_OFFSETS_M = (-0.68, -0.52, -0.39, -0.28, -0.18, -0.09, 0.0, 0.09, 0.18, 0.28, 0.39, 0.52, 0.68)
ROW_OFFSETS_M = (0.66, 0.5, 0.37, 0.26, 0.17, 0.08, 0.0, -0.08, -0.17, -0.27, -0.38, -0.5, -0.64, -0.8, -1.0, -1.25)
CENTER_DROP_M = 0.15  # of the patch's center below the region's top
# The channels: nearness to the region's axis, nearness to its top, and 1 for invalid depth or -1 for out of view.
PATCH_SHAPE = (len(ROW_OFFSETS_M), len(COLUMN_OFFSETS_M), 3)
PATCH_SIZE = math.prod(PATCH_SHAPE)
FEATURE_COUNT = PATCH_SIZE + 4
MAX_AXIS_DISTANCE_M = 0.8
MIN_SURFACE_HEIGHT_M = 0.15
TOP_FALLOFF_M = 0.6


@kernel
def compute_view_direction(x: float, y: float) -> tuple[float, float]:
    """Return the horizontal unit vector from the sensor towards (x, y)."""
    distance = math.hypot(x, y)
    return (x / distance, y / distance) if distance > 0 else (0.0, 1.0)


@kernel
def extract_features(frame: FloorView, regions: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return a row for each of `regions`: its flattened patch, then its height and its viewpoint."""
    features = np.zeros((len(regions), FEATURE_COUNT), np.float32)
    for i in range(len(regions)):
        x, y, top_z, ground_z = regions[i, X], regions[i, Y], regions[i, Z], regions[i, GROUND_Z]
        forward_x, forward_y = compute_view_direction(x, y)
        center_z = top_z - CENTER_DROP_M
        distance, drop = math.hypot(x, y), frame.sensor_height - center_z
        center_range = max(math.hypot(distance, drop), 1e-3)
        sine, cosine = drop / center_range, distance / center_range
        index = 0
        for up in ROW_OFFSETS_M:
            for right in COLUMN_OFFSETS_M:
                depth_behind, surface_x, surface_y, surface_z = measure_point(
                    frame,
                    x + up * sine * forward_x + right * forward_y,
                    y + up * sine * forward_y - right * forward_x,
                    center_z + up * cosine,
                )
                axis_distance = math.sqrt((surface_x - x) ** 2 + (surface_y - y) ** 2)
                if math.isnan(depth_behind):
                    features[i, index + 2] = 1
                elif depth_behind < -MAX_AXIS_DISTANCE_M:
                    features[i, index + 2] = -1
                elif axis_distance < MAX_AXIS_DISTANCE_M and surface_z > ground_z + MIN_SURFACE_HEIGHT_M:
                    features[i, index] = 1 - axis_distance / MAX_AXIS_DISTANCE_M
                    features[i, index + 1] = min(max(1 + (surface_z - top_z) / TOP_FALLOFF_M, 0.0), 2.0)
                index += PATCH_SHAPE[2]
        features[i, index] = 4 * (top_z - ground_z - 1.5)
        features[i, index + 1] = 3 * sine
        features[i, index + 2] = 3 * cosine
        features[i, index + 3] = math.log(center_range)
    return features
