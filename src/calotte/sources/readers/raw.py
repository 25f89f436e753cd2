"""Concatenated depth frames without a header."""

from pathlib import Path

import numpy as np

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.sources.intrinsics import is_realsense_metadata, read_intrinsics
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_frame_size
from calotte.sources.readers.raw_layout.checker import MIN_ERROR_COUNT, LayoutChecker, describe_frame_error
from calotte.sources.readers.raw_layout.encoding import FLOAT32, UINT16, infer_dtype
from calotte.sources.table import read_text

_MAX_CHECKED_FRAME_COUNT = 32
_CHECK_STRIDE_FRAMES = 30


def read_raw(path: Path, options: SourceOptions) -> OpenedFile:
    camera = _read_sidecar_camera(path)
    if options.frame_size:
        width, height = options.frame_size
    elif camera and camera.width and camera.height:
        width, height = camera.width, camera.height
    else:
        raise InputError("unknown file format. If it is raw depth, give its size, as in --shape 640x480.")
    check_frame_size(width, height)

    file_bytes = path.stat().st_size
    pixel_count = width * height
    if file_bytes % (pixel_count * UINT16.itemsize):
        raise InputError(
            f"{file_bytes:,} bytes are not a whole number of {width}x{height} frames. "
            "Correct --shape, or remove the file's header or its incomplete frame."
        )
    dtype = _infer_file_dtype(path, pixel_count)
    frame_bytes = pixel_count * dtype.itemsize
    frame_count = file_bytes // frame_bytes
    is_sequence = frame_count >= MIN_ERROR_COUNT

    def load_frame(index: int) -> Frame:
        depth = np.fromfile(path, dtype, pixel_count, offset=index * frame_bytes).reshape(height, width)
        if options.frame_size and not is_sequence and (error := describe_frame_error(depth)):
            raise InputError(error)
        return Frame(depth)

    if is_sequence:
        checker = LayoutChecker()
        for index in _select_checked_indices(frame_count):
            checker.check_frame(load_frame(index).data, load_frame(max(index - 1, 0)).data)
    notes = (f"The raw values are taken as little-endian {dtype.name}.",)
    return OpenedFile.from_indexed_loader(frame_count, load_frame, camera=camera, notes=notes)


def get_metadata_path(path: Path) -> Path:
    """Return the path at which the RealSense Viewer writes the metadata of the frame `path`."""
    return path.parent / f"{path.stem}_metadata.csv"


def _read_sidecar_camera(path: Path) -> Camera | None:
    metadata_path = get_metadata_path(path)
    if metadata_path.is_file() and is_realsense_metadata(read_text(metadata_path)):
        return read_intrinsics(metadata_path)
    return None


def _infer_file_dtype(path: Path, pixel_count: int) -> np.dtype:
    """Return the type that the first frame that is not blank shows, or uint16."""
    float_frame_bytes = pixel_count * FLOAT32.itemsize
    file_bytes = path.stat().st_size
    if file_bytes % float_frame_bytes == 0:
        for offset in range(0, file_bytes, float_frame_bytes):
            if (dtype := infer_dtype(np.fromfile(path, np.uint8, float_frame_bytes, offset=offset))) is not None:
                return dtype
    return UINT16


def _select_checked_indices(frame_count: int) -> range:
    min_stride = min(frame_count // (2 * MIN_ERROR_COUNT), _CHECK_STRIDE_FRAMES)
    stride = max(frame_count // _MAX_CHECKED_FRAME_COUNT, min_stride)
    return range(0, frame_count, stride | 1)  # An even stride may sample only the frames that a drift has realigned.
