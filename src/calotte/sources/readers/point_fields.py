"""Extract x, y and z from the point records of PCD, PLY and ROS."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from calotte.errors import InputError
from calotte.sources.errors import CorruptFileError
from calotte.sources.readers.base import check_payload_size

_MAX_HEADER_BYTES = 1_000_000
_MAX_HEADER_LINE_BYTES = 65536
_MIN_ASCII_ROW_BYTES = len("0 0 0")


def find_xyz_indices(field_names: Sequence[str]) -> list[int]:
    lowercase_names = [name.lower() for name in field_names]
    if not {"x", "y", "z"} <= set(lowercase_names):
        raise InputError(
            f"x, y and z are not among the fields {', '.join(field_names)}. Save the cloud with its coordinates."
        )
    return [lowercase_names.index(axis) for axis in "xyz"]


def parse_dtype(type_name: str, byte_order: str) -> np.dtype:
    """Return the integer or float dtype that a header names."""
    with suppress(TypeError):
        dtype = np.dtype(type_name)
        if dtype.kind in "uif":
            return np.dtype(byte_order + dtype.str[1:])
    raise CorruptFileError.from_reason(f"unknown field type {type_name!r}")


def extract_xyz(
    data: np.ndarray,
    offsets: Sequence[int],
    dtypes: Sequence[np.dtype],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> np.ndarray:
    """Return the float array (*shape, 3) of the points in the bytes `data`. Adjacent float fields are not copied.

    `offsets` and `dtypes` describe x, y and z within a record. `offsets` and `strides` are in bytes.
    """
    if 0 in shape:
        return np.empty((0, 3))
    last_record_offset = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    xyz_end = max(offset + dtype.itemsize for offset, dtype in zip(offsets, dtypes, strict=True))
    check_payload_size(last_record_offset + xyz_end, len(data))

    item_size = dtypes[0].itemsize
    is_adjacent = list(offsets) == [offsets[0] + item_size * axis for axis in range(3)]
    if is_adjacent and dtypes[0] == dtypes[1] == dtypes[2] and item_size > 1:
        points = np.ndarray((*shape, 3), dtypes[0], data, offsets[0], (*strides, item_size))
    else:
        coordinates = [
            np.ndarray(shape, dtype, data, offset, strides) for offset, dtype in zip(offsets, dtypes, strict=True)
        ]
        points = np.stack(coordinates, axis=-1)
    return points if points.dtype.kind == "f" else points.astype(np.float64)


def read_payload(file: BinaryIO, byte_count: int) -> np.ndarray:
    """Read exactly `byte_count` bytes. The file's length is checked before memory is allocated."""
    check_payload_size(byte_count, _count_remaining_bytes(file))
    return np.fromfile(file, np.uint8, byte_count)


def read_ascii_xyz(file: BinaryIO, point_count: int, columns: Sequence[int]) -> np.ndarray:
    """Read `columns` of the next `point_count` lines that are not blank."""
    if point_count == 0:
        return np.empty((0, 3))
    check_payload_size(_MIN_ASCII_ROW_BYTES * point_count, _count_remaining_bytes(file))
    lines = (line for line in file if line.strip())
    points = np.loadtxt(lines, usecols=columns, max_rows=point_count, ndmin=2, encoding="latin-1")
    if len(points) < point_count:
        raise CorruptFileError.from_reason(f"expected {point_count:,} points, got {len(points):,}")
    return points


def read_header_lines(file: BinaryIO, last_keyword: str) -> list[list[str]]:
    """Return the tokens of each line through the one that starts with `last_keyword`, and stop after that line."""
    lines = []
    while (line := file.readline(_MAX_HEADER_LINE_BYTES)) and file.tell() < _MAX_HEADER_BYTES:
        if tokens := line.decode("latin-1").split():
            lines.append(tokens)
            if tokens[0].lower() == last_keyword.lower():
                return lines
    raise CorruptFileError.from_reason(f"the header has no {last_keyword} line")


def _count_remaining_bytes(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()
