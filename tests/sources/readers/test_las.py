"""A corrupt record count in a LAS header does not cause billions of reads."""

import io
import struct

import laspy
import numpy as np
import pytest

from calotte import InputError

POINTS = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
VLR_COUNT_OFFSET = 100
EVLR_COUNT_OFFSET = 243


def encode_las_with_corrupt_count(count_offset):
    file = laspy.create(point_format=6, file_version="1.4")
    file.x, file.y, file.z = POINTS.T
    buffer = io.BytesIO()
    file.write(buffer)
    struct.pack_into("<I", buffer.getbuffer(), count_offset, 1_000_000_000)
    return buffer.getvalue()


def test_corrupt_vlr_count_is_rejected(read_frames):
    with pytest.raises(InputError, match="expected 54,000,000,000 payload bytes"):
        read_frames(encode_las_with_corrupt_count(VLR_COUNT_OFFSET))


def test_corrupt_evlr_count_is_ignored(read_frames):
    assert np.array_equal(read_frames(encode_las_with_corrupt_count(EVLR_COUNT_OFFSET)), [POINTS])
