"""RVL, the run-length and variable-length code of ROS's compressedDepth."""

import struct

import numpy as np
from numpy.typing import NDArray

from calotte.kernel import kernel
from calotte.sources.errors import CorruptFileError
from calotte.sources.readers.base import check_frame_size

_HEADER = struct.Struct("<II")  # width, height


def decode_rvl(data: bytes) -> NDArray[np.uint16]:
    width, height = _HEADER.unpack_from(data)
    check_frame_size(width, height)
    words = np.frombuffer(data, "<u4", (len(data) - _HEADER.size) // 4, _HEADER.size).copy()
    depth = np.zeros((height, width), np.uint16)
    if not _decode_runs(words, depth.reshape(-1)):
        raise CorruptFileError.from_reason("RVL decompression failed")
    return depth


@kernel
def _read_varint(words: NDArray[np.uint32], nibble_index: int) -> tuple[int, int]:
    """Return the integer that starts at `nibble_index`, or -1 if it is incomplete, and the next nibble's index.

    A nibble holds three value bits, least significant first, and a continuation bit.
    """
    value = 0
    for shift in range(0, 33, 3):
        if nibble_index >= 8 * len(words):
            break
        nibble = (int(words[nibble_index >> 3]) >> (28 - 4 * (nibble_index & 7))) & 15
        value |= (nibble & 7) << shift
        nibble_index += 1
        if nibble < 8:
            return value, nibble_index
    return -1, nibble_index


@kernel
def _decode_runs(words: NDArray[np.uint32], pixels: NDArray[np.uint16]) -> bool:
    """Fill the zeroed `pixels` from alternating runs of zeros and of depth deltas. Return False for corrupt data."""
    nibble_index = 0
    pixel_index = 0
    depth = 0
    while pixel_index < len(pixels):
        zero_count, nibble_index = _read_varint(words, nibble_index)
        valid_count, nibble_index = _read_varint(words, nibble_index)
        if zero_count < 0 or valid_count < 0 or pixel_index + zero_count + valid_count > len(pixels):
            return False
        pixel_index += zero_count
        for _ in range(valid_count):
            zigzag_delta, nibble_index = _read_varint(words, nibble_index)
            if zigzag_delta < 0:
                return False
            depth += (zigzag_delta >> 1) ^ -(zigzag_delta & 1)
            pixels[pixel_index] = depth & 0xFFFF
            pixel_index += 1
    return True
