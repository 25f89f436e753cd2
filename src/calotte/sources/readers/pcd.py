"""The Point Cloud Library's PCD, of any version. As in PCL, VIEWPOINT does not move the points."""

import struct
from copy import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from calotte.geometry.cloud_metadata import CloudMetadata, SensorPose
from calotte.geometry.frame import Frame
from calotte.sources.errors import CorruptFileError
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_point_count
from calotte.sources.readers.point_fields import (
    extract_xyz,
    find_xyz_indices,
    parse_dtype,
    read_ascii_xyz,
    read_header_lines,
    read_payload,
)

MAX_LZF_COMPRESSION_RATIO = 100  # an upper bound that follows from the format


class _Fields(NamedTuple):
    """The layout of a point record."""

    names: list[str]
    value_counts: np.ndarray
    byte_counts: np.ndarray
    xyz_indices: list[int]
    xyz_dtypes: list[np.dtype]


def read_pcd(path: Path, options: SourceOptions) -> OpenedFile:
    with path.open("rb") as file:
        header = {tokens[0].upper(): tokens[1:] for tokens in read_header_lines(file, "DATA")}
        fields = _parse_fields(header)
        width, height = _parse_grid_size(header)
        encoding = header["DATA"][0].lower()
        if encoding == "ascii":
            points = read_ascii_xyz(file, width * height, _compute_xyz_offsets(fields, fields.value_counts))
        elif encoding == "binary":
            points = _read_binary_points(file, fields, width * height)
        elif encoding == "binary_compressed":
            points = _read_compressed_points(file, fields, width * height)
        else:
            raise CorruptFileError.from_reason(f"unknown encoding DATA {encoding}")
    is_organized = min(width, height) > 1
    frame = Frame(points.reshape(height, width, 3) if is_organized else points)
    viewpoint = header.get("VIEWPOINT", [])
    try:
        return OpenedFile.from_frame(replace(frame, metadata=_parse_viewpoint(viewpoint)))
    except ValueError:
        note = f"VIEWPOINT {' '.join(viewpoint)} is ignored: it needs the finite numbers tx ty tz qw qx qy qz."
        return replace(OpenedFile.from_frame(frame), notes=(note,))


def _parse_viewpoint(tokens: list[str]) -> CloudMetadata | None:
    """Return None if `tokens` state no pose, and raise `ValueError` if they are malformed."""
    if not tokens:
        return None
    x, y, z, qw, qx, qy, qz = np.asarray_chkfinite([float(token.replace(",", ".")) for token in tokens])
    # Kinect grabbers write a half turn about x for the viewer, although their points are in the optical frame.
    if not any((x, y, z, qy, qz, qw * qx)):
        return None
    return CloudMetadata((SensorPose.from_quaternion((x, y, z), (qx, qy, qz, qw), "VIEWPOINT"),))


def _parse_fields(header: dict[str, list[str]]) -> _Fields:
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    xyz_indices = find_xyz_indices(names)
    item_sizes = np.array(header.get("SIZE", [4] * len(names)), int)
    value_counts = np.array(header.get("COUNT", [1] * len(names)), int)
    type_codes = header.get("TYPE", ["F"] * len(names))
    has_equal_lengths = len(names) == len(item_sizes) == len(value_counts) == len(type_codes)
    if not has_equal_lengths or item_sizes.min() < 1 or value_counts.min() < 0:
        raise CorruptFileError.from_reason("FIELDS, SIZE, TYPE and COUNT are inconsistent")
    xyz_dtypes = [parse_dtype(f"{type_codes[index].lower()}{item_sizes[index]}", "<") for index in xyz_indices]
    return _Fields(names, value_counts, item_sizes * value_counts, xyz_indices, xyz_dtypes)


def _parse_grid_size(header: dict[str, list[str]]) -> tuple[int, int]:
    """Return the width and the height, whose product is the point count."""
    width = int((header.get("WIDTH") or header["POINTS"])[0])
    height = int(header.get("HEIGHT", ["1"])[0])
    point_count = int(header["POINTS"][0]) if "POINTS" in header else width * height
    check_point_count(point_count)
    if width * height != point_count:
        raise CorruptFileError.from_reason(f"WIDTH {width} x HEIGHT {height} differs from POINTS {point_count}")
    return width, height


def _compute_xyz_offsets(fields: _Fields, field_lengths: np.ndarray) -> list[int]:
    return [int(field_lengths[:index].sum()) for index in fields.xyz_indices]


def _read_binary_points(file: BinaryIO, fields: _Fields, point_count: int) -> np.ndarray:
    record_bytes = int(fields.byte_counts.sum())
    data = read_payload(file, point_count * record_bytes)
    offsets = _compute_xyz_offsets(fields, fields.byte_counts)
    return extract_xyz(data, offsets, fields.xyz_dtypes, (point_count,), (record_bytes,))


def _read_compressed_points(file: BinaryIO, fields: _Fields, point_count: int) -> np.ndarray:
    """The payload is stored field by field, without the padding fields named "_"."""
    byte_counts = fields.byte_counts * [name != "_" for name in fields.names]
    data = _decompress_payload(file, point_count * int(byte_counts.sum()))
    coordinates = [
        np.frombuffer(data, dtype, point_count, point_count * offset)
        for offset, dtype in zip(_compute_xyz_offsets(fields, byte_counts), fields.xyz_dtypes, strict=True)
    ]
    return np.stack(coordinates, axis=-1, dtype=np.result_type(np.float32, *fields.xyz_dtypes))


def _decompress_payload(file: BinaryIO, expected_bytes: int) -> bytes:
    import lzf

    if expected_bytes == 0:
        return b""
    compressed_bytes, uncompressed_bytes = struct.unpack("<II", file.read(8))
    if uncompressed_bytes != expected_bytes or uncompressed_bytes > MAX_LZF_COMPRESSION_RATIO * compressed_bytes:
        raise CorruptFileError.from_reason("the size of the compressed payload is inconsistent with the header")
    data = lzf.decompress(read_payload(file, compressed_bytes).tobytes(), uncompressed_bytes)
    if data is None or len(data) != uncompressed_bytes:
        raise CorruptFileError.from_reason("LZF decompression failed")
    return data
