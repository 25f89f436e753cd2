"""Identify a file's format from its first bytes, and import its reader on demand."""

import pkgutil
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from calotte.errors import InputError
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile

type Reader = Callable[[Path, SourceOptions], OpenedFile]

TEXT_SUFFIXES = {".xyz", ".csv", ".pts", ".txt", ".asc", ".tsv", ".xyzn", ".xyzrgb"}
RAW_SUFFIXES = {".raw", ".bin", ".dat"}
# These files need not be opened to count their frames.
SINGLE_FRAME_SUFFIXES = {".png", ".pgm", ".pfm", ".pcd", ".ply", ".las", ".laz", *TEXT_SUFFIXES}
_MULTI_FRAME_SUFFIXES = {".tif", ".tiff", ".npy", ".npz", ".mat", ".bag", ".db3", ".mcap", ".mkv", *RAW_SUFFIXES}
SUPPORTED_SUFFIXES = SINGLE_FRAME_SUFFIXES | _MULTI_FRAME_SUFFIXES

_SIGNATURE_BYTES = 2048


class FileFormat(NamedTuple):
    name: str
    reader_name: str  # "module:function" in this package

    @property
    def reader(self) -> Reader:
        return _import_reader(self.reader_name)


_RAW_FORMAT = FileFormat("raw", "raw:read_raw")
_ROS2_FORMAT = FileFormat("ROS 2 bag", "ros:read_bag")
# The first match wins.
_FORMATS_BY_SIGNATURE = {
    re.compile(signature): file_format
    for signature, file_format in (
        (rb"\x89PNG", FileFormat("PNG", "images:read_image")),
        (rb"\x93NUMPY", FileFormat("NPY", "arrays:read_npy")),
        (rb"II[*+]\x00|MM\x00[*+]", FileFormat("TIFF", "images:read_tiff")),
        (rb"P[25]\s+[#\d]", FileFormat("PGM", "pgm:read_pgm")),
        (rb"Pf\s+\d", FileFormat("PFM", "images:read_image")),
        (rb"\xff\xd8\xff[\xdb-\xef]|GIF8|RIFF|P[36F]\s+[#\d]", FileFormat("colour", "images:reject_color_image")),
        (rb"PK\x03\x04", FileFormat("NPZ", "arrays:read_npz")),
        (rb"MATLAB ", FileFormat("MAT", "arrays:read_mat")),
        (rb"(\xef\xbb\xbf)?ply\s", FileFormat("PLY", "ply:read_ply")),
        (rb"LASF", FileFormat("LAS", "las:read_las")),
        (rb"#ROSBAG", FileFormat("ROS 1 bag", "ros:read_bag")),
        (rb"SQLite format 3|\x89MCAP", _ROS2_FORMAT),
        (rb"\x1a\x45\xdf\xa3", FileFormat("Azure Kinect", "kinect:read_mkv")),
        (
            rb"(?s)(\xef\xbb\xbf)?(# \.PCD|VERSION |(.*\n)?(FIELDS|COLUMNS) .*\nDATA )",
            FileFormat("PCD", "pcd:read_pcd"),
        ),
        (rb"\xff\xfe..|\xfe\xff..|[^\x00-\x08\x0e-\x19]+\Z", FileFormat("text", "text:read_text_frame")),
    )
}


def identify_format(path: Path, options: SourceOptions) -> FileFormat:
    if path.is_dir():
        return _ROS2_FORMAT
    with path.open("rb") as file:
        first_bytes = file.read(_SIGNATURE_BYTES)
    if not first_bytes:
        raise InputError("the file is empty. Export or copy it again.")
    if first_bytes.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the data. Run `git lfs pull` to fetch the file.")
    if options.frame_size and path.suffix.lower() in RAW_SUFFIXES:  # Raw depth may match a signature by chance.
        return _RAW_FORMAT
    for signature, file_format in _FORMATS_BY_SIGNATURE.items():
        if signature.match(first_bytes):
            return file_format
    return _RAW_FORMAT


@cache
def _import_reader(reader_name: str) -> Reader:
    return pkgutil.resolve_name(f"calotte.sources.readers.{reader_name}")
