"""Raw frames in files and in streams: the right reading, or an error that names the fault."""

import io

import numpy as np
import pytest

from calotte import InputError, open_source
from calotte.sources.drivers.raw_stream import iter_checked_images, iter_raw_images

SHAPE = (320, 240)


@pytest.fixture(scope="module")
def frames(door_case):
    return np.array([frame.data for frame in open_source(door_case)])


def read_stream(stream_bytes, shape=SHAPE):
    return list(iter_checked_images(iter_raw_images(io.BytesIO(stream_bytes), *shape)))


@pytest.fixture(params=["file", "stream"])
def read_raw(request, read_frames):
    def read_file(file_bytes, shape=SHAPE):
        whole_length = len(file_bytes) - len(file_bytes) % (2 * shape[0] * shape[1])
        return read_frames(file_bytes[:whole_length], "a.raw", shape=shape)

    return read_file if request.param == "file" else read_stream


def make_oblique_frames(count):
    """A wall that recedes to the right, with noise, a box and a full-height door frame."""
    rows, columns = np.indices(SHAPE[::-1])
    depth = 2000 + 4 * columns - 2 * rows + np.random.default_rng(0).normal(0, 3, (count, *rows.shape))
    depth[:, :, 100:130] -= 600
    depth[:, 150:, 200:250] -= 400
    return depth.astype("<u2")


def test_aligned_frames_are_read_unchanged(read_raw, frames):
    covered = frames.copy()
    covered[20:, :, 160:] = 0
    noise = np.random.default_rng(0).integers(300, 9000, frames[:9].shape, "u2")
    blank = np.zeros_like(noise)
    for expected in (frames, covered, make_oblique_frames(20), noise, blank, blank + 65535, blank + 2112):
        assert np.array_equal(read_raw(expected.tobytes()), expected)


@pytest.mark.parametrize("scale", [0.001, 1])
@pytest.mark.parametrize("invalid_value", [0, np.nan])
def test_float32_is_recognized(read_raw, frames, scale, invalid_value):
    expected = np.where(frames > 0, frames * scale, invalid_value).astype("<f4")
    assert np.array_equal(read_raw(expected.tobytes()), expected, equal_nan=True)


def test_float32_is_recognized_after_blank_frames(read_raw, frames):
    expected = frames[:8].astype("<f4") / 1000
    expected[:2] = 0
    expected[2, :120] = 0
    assert np.array_equal(read_raw(expected.tobytes())[-6:], expected[2:])


@pytest.mark.parametrize(
    ("header_bytes", "message"), [(1, "odd number"), (55, "odd number"), (54, "border"), (640 * 50, "border")]
)
def test_header_is_rejected(read_raw, header_bytes, message):
    with pytest.raises(InputError, match=message):
        read_raw(bytes(header_bytes) + make_oblique_frames(20).tobytes())


@pytest.mark.parametrize("lost_bytes", [1, 2, 1000, 640 * 120])
def test_lost_bytes_are_rejected(read_raw, lost_bytes):
    depth = make_oblique_frames(20)
    with pytest.raises(InputError, match="misaligned"):
        read_raw(depth.tobytes() * 4 + depth.tobytes()[lost_bytes:] + depth.tobytes() * 13)


@pytest.mark.parametrize("header_bytes", [1, 2, 3])
def test_misaligned_float32_is_rejected(read_raw, frames, header_bytes):
    with pytest.raises(InputError, match="float32, and misaligned"):
        read_raw(bytes(header_bytes) + (frames.astype("<f4") / 1000).tobytes())


@pytest.mark.parametrize("shape", [(240, 320), (160, 120), (640, 480), (424, 240)])
def test_wrong_width_is_rejected_with_the_right_one(read_raw, shape):
    with pytest.raises(InputError, match=f"about 320 pixels wide, not {shape[0]}"):
        read_raw(make_oblique_frames(40).tobytes(), shape)


def test_wrong_height_is_rejected(read_raw):
    with pytest.raises(InputError, match="the height 200 in --shape"):
        read_raw(make_oblique_frames(200).tobytes(), (320, 200))


def test_single_frame_with_transposed_shape_is_rejected(read_frames):
    with pytest.raises(InputError, match="about 320 pixels wide"):
        read_frames(make_oblique_frames(1).tobytes(), "a.raw", shape=(240, 320))
