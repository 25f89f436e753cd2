"""Name the error in a raw frame's layout, and raise it once it persists."""

from collections import deque

import numpy as np

from calotte.errors import InputError
from calotte.sources.readers.raw_layout import encoding
from calotte.sources.readers.raw_layout.seams import has_moved_border, has_seam
from calotte.sources.readers.raw_layout.width import find_other_width

MIN_ERROR_COUNT = 4  # among the last _HISTORY_LENGTH checks
_HISTORY_LENGTH = 8
_ALIGNMENT_REMEDY = "Restart the program that writes the frames, and let it write whole frames without a header."


def describe_frame_error(depth: np.ndarray) -> str | None:
    """Return the cause and remedy if the type, byte alignment or width of `depth` is wrong."""
    data = depth.view(np.uint8).ravel()
    is_float = encoding.infer_dtype(data) is encoding.FLOAT32
    if is_float and depth.dtype != encoding.FLOAT32:
        return f"the raw values are float32, but not all frames are. {_ALIGNMENT_REMEDY}"
    if encoding.is_shifted_float32(data):
        return f"the raw values are float32, and misaligned by 1 to 3 bytes. {_ALIGNMENT_REMEDY}"
    if not is_float and encoding.is_shifted_uint16(data):
        return (
            "the raw values are misaligned by an odd number of bytes, or big-endian where they must be little-endian. "
            f"{_ALIGNMENT_REMEDY}"
        )
    if other_width := find_other_width(depth):
        return f"the raw frames are about {other_width} pixels wide, not {depth.shape[1]}. Correct --shape."
    return None


class LayoutChecker:
    """Checks some frames of one file or stream, in order."""

    def __init__(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=_HISTORY_LENGTH)
        self._errors: deque[str | None] = deque(maxlen=_HISTORY_LENGTH)

    def check_frame(self, depth: np.ndarray, previous: np.ndarray) -> None:
        """Raise InputError if `depth` and enough checked frames have an error. `previous` directly precedes it."""
        error = describe_frame_error(depth)
        if not error and (has_seam(depth, previous) or (self._frames and has_moved_border(depth, self._frames[0]))):
            error = (
                "the raw frames are misaligned: the image's border lies inside them. Bytes were lost or added, "
                f"or the height {depth.shape[0]} in --shape is wrong. {_ALIGNMENT_REMEDY}"
            )
        self._frames.append(depth)
        self._errors.append(error)
        if error and sum(map(bool, self._errors)) >= MIN_ERROR_COUNT:
            raise InputError(error)
