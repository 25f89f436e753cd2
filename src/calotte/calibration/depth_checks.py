"""Checks of the frame size and of the order of magnitude of the depth."""

from collections.abc import Sequence
from copy import replace

import numpy as np

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame

CLOUD_SAMPLE_STRIDE = 9
MAX_SAMPLED_ROW_COUNT = 100
MIN_MEDIAN_DEPTH_M = 0.15
MAX_MEDIAN_DEPTH_M = 10.0
MAX_CLOUD_MEDIAN_DEPTH_M = 30.0  # A solid-state lidar may face a hall or a street.
TYPICAL_DEPTH_M = 2.5
COMMON_DEPTH_SCALES = (1, 0.01, 0.001, 0.00025, 0.0002, 0.0001)
MAX_COMMON_SCALE_ERROR = 0.08  # relative
OVERRIDE_HINT = "If the settings are correct, pass --no-checks."


def compute_median_depth(frames: Sequence[Frame], depth_scale: float | None) -> float | None:
    """Return the median valid depth of `frames` in metres, or None if they have no valid depth."""
    samples = []
    for frame in frames:
        if frame.is_cloud:
            # The largest coordinate is z in a camera's cloud, and is as valid behind a lidar as ahead of it.
            points = frame.data.reshape(-1, 3)[::CLOUD_SAMPLE_STRIDE]
            samples.append(np.abs(points).max(axis=1) * frame.get_depth_scale(depth_scale))
        else:
            row_stride = 1 + len(frame.data) // MAX_SAMPLED_ROW_COUNT
            samples.append(replace(frame, data=frame.data[::row_stride]).to_meters(depth_scale).ravel())
    depths = np.concatenate(samples)
    depths = depths[np.isfinite(depths) & (depths > 0)]
    return float(np.median(depths)) if len(depths) else None


def find_common_depth_scale(depth_scale: float) -> float | None:
    """Return the unit in common use that is within MAX_COMMON_SCALE_ERROR of `depth_scale`, if any."""
    common_scale = _find_nearest_depth_scale(depth_scale)
    return common_scale if abs(depth_scale / common_scale - 1) <= MAX_COMMON_SCALE_ERROR else None


def describe_scale_error(
    median_depth_m: float, depth_scale: float, max_depth_m: float = MAX_MEDIAN_DEPTH_M
) -> str | None:
    """Return a message if `median_depth_m`, read with `depth_scale` metres per stored unit, is implausible."""
    if MIN_MEDIAN_DEPTH_M <= median_depth_m <= max_depth_m:
        return None
    likely_scale = _find_nearest_depth_scale(depth_scale * TYPICAL_DEPTH_M / median_depth_m)
    direction = "far" if median_depth_m > max_depth_m else "near"
    return (
        f"the median depth is {median_depth_m:,.4g} m, too {direction} for finding heads, with each stored unit "
        f"read as {depth_scale:g} m. Give the right unit with --depth-scale: perhaps {likely_scale:g}."
    )


def check_frames(frames: Sequence[Frame], camera: Camera, *, check_scale: bool = True) -> bool:
    """Raise `InputError` unless `camera` fits `frames` and their depth is plausible. Return whether any is valid."""
    median_depth = compute_median_depth(frames, camera.depth_scale)
    depth_scale = frames[0].get_depth_scale(camera.depth_scale)
    max_depth_m = MAX_CLOUD_MEDIAN_DEPTH_M if frames[0].is_cloud else MAX_MEDIAN_DEPTH_M
    if check_scale and median_depth and (message := describe_scale_error(median_depth, depth_scale, max_depth_m)):
        raise InputError(f"{message} {OVERRIDE_HINT}")
    if not frames[0].is_cloud:
        camera.get_intrinsics(frames[0].data.shape)
    return median_depth is not None


def _find_nearest_depth_scale(depth_scale: float) -> float:
    return min(COMMON_DEPTH_SCALES, key=lambda scale: abs(np.log(scale / depth_scale)))
