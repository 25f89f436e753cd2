"""Read raw frames from a pipe, in the type that their values show."""

import logging
import time
from collections.abc import Iterable, Iterator
from io import RawIOBase

import numpy as np

from calotte.sources.readers.raw_layout.checker import LayoutChecker
from calotte.sources.readers.raw_layout.encoding import FLOAT32, UINT16, infer_dtype

logger = logging.getLogger("calotte")

# The interval between checks doubles from 1 up to these limits.
MAX_CHECK_INTERVAL_FRAMES = 64
MAX_CHECK_INTERVAL_S = 2.0


def iter_raw_images(stream: RawIOBase, width: int, height: int) -> Iterator[np.ndarray]:
    """Yield the images in `stream`. They are read as uint16 until the first that is not blank shows the type."""
    pixel_count = width * height
    blank_count = 0
    dtype = None
    while dtype is None:
        data = np.empty(pixel_count * UINT16.itemsize, np.uint8)
        if not _fill_buffer(stream, data):
            return
        dtype = infer_dtype(data)
        if dtype is FLOAT32:
            logger.info("The raw values are taken as little-endian float32.")
            other_half = np.zeros_like(data)
            is_second_half = blank_count % 2 == 1
            if not is_second_half and not _fill_buffer(stream, other_half):
                return
            data = np.concatenate([other_half, data] if is_second_half else [data, other_half])
        blank_count += 1
        yield data.view(UINT16 if dtype is None else dtype).reshape(height, width)
    while _fill_buffer(stream, depth := np.empty((height, width), dtype)):
        yield depth


def iter_checked_images(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `images`, and raise InputError once their layout is persistently wrong."""
    checker = LayoutChecker()
    due_index = 0
    due_time = 0.0
    previous = None
    for index, depth in enumerate(images):
        if index >= due_index or time.monotonic() >= due_time:
            checker.check_frame(depth, depth if previous is None else previous)
            due_index = index + min(index + 1, MAX_CHECK_INTERVAL_FRAMES)
            due_time = time.monotonic() + MAX_CHECK_INTERVAL_S
        previous = depth
        yield depth


def _fill_buffer(stream: RawIOBase, array: np.ndarray) -> bool:
    """Return False if `stream` ends before `array` is full."""
    unfilled_buffer = array.data.cast("B")
    while len(unfilled_buffer):
        byte_count = stream.readinto(unfilled_buffer)
        if not byte_count:
            return False
        unfilled_buffer = unfilled_buffer[byte_count:]
    return True
