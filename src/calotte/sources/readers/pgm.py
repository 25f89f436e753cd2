"""PGM. Pillow is not used, because it rescales the values to a maximum of 65535."""

import re
from pathlib import Path

import numpy as np

from calotte.geometry.frame import Frame
from calotte.sources.errors import CorruptFileError
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_frame_size, check_payload_size

_MAX_HEADER_BYTES = 65536
_HEADER_PATTERN = re.compile(rb"P([25])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" * 3 + rb"\s")
_ASCII_FORMAT = 2  # P2; P5 is binary


def read_pgm(path: Path, options: SourceOptions) -> OpenedFile:
    with path.open("rb") as file:
        header = _HEADER_PATTERN.match(file.read(_MAX_HEADER_BYTES))
        if not header:
            raise CorruptFileError.from_reason("the header lacks the width, the height or the maximum value")
        format_number, width, height, max_value = map(int, header.groups())
        check_frame_size(width, height)
        file.seek(header.end())
        payload = file.read()
    dtype = np.dtype(">u2" if max_value > 255 else "u1")
    pixel_count = width * height
    if format_number == _ASCII_FORMAT:
        values = np.array(re.sub(rb"#.*", b"", payload).split()[:pixel_count], dtype)
        if len(values) < pixel_count:
            raise CorruptFileError.from_reason(f"expected {pixel_count:,} values, got {len(values):,}")
    else:
        check_payload_size(pixel_count * dtype.itemsize, len(payload))
        values = np.frombuffer(payload, dtype, pixel_count)
    return OpenedFile.from_frame(Frame(values.reshape(height, width).astype(dtype.newbyteorder("="))))
