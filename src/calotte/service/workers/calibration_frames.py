"""Selects the live frames for a calibration: those since the sensor last moved."""

import math
import time
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from calotte.calibration.field_of_view import FieldOfView
from calotte.detection.background_learner import downsample_to_grid
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.resampling import resample_image
from calotte.pipeline.sensor import SAMPLE_INTERVAL_S
from calotte.service.workers.frame_processor import FrameProcessor

MAX_WAIT_S = 20.0
WINDOW_FRAME_COUNT = 4  # Someone who walks is in no cell for this many frames.
MAX_RELATIVE_DEPTH_NOISE = 0.04
MAX_CHANGED_FRACTION = 0.03
MAX_VALIDITY_CHANGED_FRACTION = 0.3


def iter_new_frames(processor: FrameProcessor) -> Iterator[Frame]:
    """Yield the latest frame every SAMPLE_INTERVAL_S, until none has arrived or MAX_WAIT_S has passed."""
    for _ in range(round(MAX_WAIT_S / SAMPLE_INTERVAL_S)):
        processed_count = processor.processed_count
        time.sleep(SAMPLE_INTERVAL_S)
        if processor.snapshot is None or processor.processed_count == processed_count:
            return
        yield processor.snapshot.frame


def select_current_view(frames: list[Frame], camera: Camera) -> list[Frame]:
    """Return the `frames` after the last persistent change of the view. A few more may be left out."""
    latest = frames[-1]
    comparable = takewhile(lambda frame: frame.is_cloud or frame.data.shape == latest.data.shape, reversed(frames))
    # Newest first.
    grids = [downsample_to_grid(DepthImage.from_frame(frame, camera)) for frame in comparable]
    depths = [resample_image(grid, grids[0].intrinsics, grids[0].depth.shape).to_meters() for grid in grids]
    is_scanned = FieldOfView.from_image(grids[0], math.inf).is_scanned
    depths = [depth[is_scanned] for depth in depths] if is_scanned.any() else depths
    window_size = min(WINDOW_FRAME_COUNT, len(depths) // 2 or 1)
    for frame_count in range(window_size, len(depths)):
        # People only bring the depth nearer, so the maximum over a window is the static scene.
        after = np.max(depths[frame_count - window_size : frame_count], axis=0)
        before = np.max(depths[frame_count : frame_count + window_size], axis=0)
        if _has_view_changed(before, after):
            # The newest window may itself span the change.
            return frames[-frame_count:] if frame_count > window_size else [latest]
    return frames[-len(depths) :]


def _has_view_changed(before: np.ndarray, after: np.ndarray) -> bool:
    is_changed = (np.minimum(before, after) > 0) & (np.abs(before - after) > MAX_RELATIVE_DEPTH_NOISE * after)
    is_validity_changed = (before > 0) != (after > 0)
    return bool(is_changed.mean() > MAX_CHANGED_FRACTION or is_validity_changed.mean() > MAX_VALIDITY_CHANGED_FRACTION)
