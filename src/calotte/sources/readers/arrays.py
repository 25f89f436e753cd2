"""NPY, NPZ and MAT: frames and stacks of frames."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from calotte.errors import InputError
from calotte.geometry.frame import Frame
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_frame_size, check_point_count, select_entry

MAX_ARRAY_VALUES = 2_000_000_000  # for an array in an archive, which is decompressed whole
_CLOUD_COLUMN_COUNTS = (4, 6, 7)  # x, y, z followed by intensity, colour or both
# An array (H, W, N) is a stack of N frames if H and W both exceed this size and this multiple of N.
_MIN_STACK_SIDE_PX = 32
_MIN_SIDE_TO_FRAME_COUNT_RATIO = 4
_MATLAB_NUMERIC_CLASSES = ("double", "single", "uint16", "int16", "uint32", "int32", "uint64", "int64")


def read_npy(path: Path, options: SourceOptions) -> OpenedFile:
    return open_array(np.load(path, mmap_mode="r"))


def read_npz(path: Path, options: SourceOptions) -> OpenedFile:
    shapes = {}
    dtypes = {}
    candidates = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if not member.endswith(".npy"):
                continue
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                shape, dtype = _read_npy_header(file)
            shapes[name] = shape
            dtypes[name] = dtype
            if dtype.names or (dtype.kind in "uif" and dtype.itemsize > 1 and _is_frame_like(shape)):
                candidates.append(name)
    name = _select_array(shapes, candidates, options.topic)
    _check_array_header(shapes[name], dtypes[name])
    with np.load(path) as arrays:
        return open_array(arrays[name], topic=name)


def read_mat(path: Path, options: SourceOptions) -> OpenedFile:
    from scipy.io import loadmat, whosmat

    try:
        variables = whosmat(path)
    except NotImplementedError as error:
        raise InputError("MATLAB v7.3 files are not supported. Save it again with save(..., '-v7').") from error
    shapes = {name: shape for name, shape, _ in variables}
    candidates = [
        name
        for name, shape, matlab_class in variables
        if matlab_class in _MATLAB_NUMERIC_CLASSES and _is_frame_like(shape)
    ]
    name = _select_array(shapes, candidates, options.topic)
    is_float = any(variable[0] == name and variable[2] in ("double", "single") for variable in variables)
    _check_array_header(shapes[name], np.dtype(float if is_float else int), frame_axis_last=True)
    return open_array(loadmat(path, variable_names=[name])[name], frame_axis_last=True, topic=name)


def open_array(array: np.ndarray, *, frame_axis_last: bool = False, topic: str | None = None) -> OpenedFile:
    """Wrap a frame or a stack of frames. `frame_axis_last` is MATLAB's convention (H, W, N)."""
    stack = _convert_to_frames(array, frame_axis_last)

    def load_frame(index: int) -> Frame:
        return Frame(np.array(stack[index], order="C", subok=True))

    return OpenedFile.from_indexed_loader(len(stack), load_frame, topic=topic)


def _check_array_header(shape: tuple[int, ...], dtype: np.dtype, *, frame_axis_last: bool = False) -> None:
    """Raise the InputError that an array of `shape` and `dtype` would, without decompressing or allocating it."""
    if dtype.names:
        check_point_count(math.prod(shape))
        _normalize_channels(np.zeros(1, dtype))
        return
    may_be_cloud = shape[2:] == (3,) and dtype.kind == "f"  # Only the values decide, and clouds have the higher limit.
    placeholder = np.broadcast_to(np.zeros((), dtype), shape)
    for frame_data in _convert_to_frames(placeholder, frame_axis_last and not may_be_cloud)[:1]:
        Frame(frame_data)


def _convert_to_frames(array: np.ndarray, frame_axis_last: bool) -> np.ndarray:
    """Return a stack of frames that are within the size limits."""
    stack = _convert_to_stack(_normalize_channels(array), frame_axis_last)
    frame_shape = stack.shape[1:]
    if len(frame_shape) >= 2 and frame_shape[-1] == 3:
        check_point_count(math.prod(frame_shape[:-1]))
    elif len(frame_shape) == 2:
        check_frame_size(frame_shape[1], frame_shape[0])
    return stack


def _normalize_channels(array: np.ndarray) -> np.ndarray:
    """Give a cloud a last axis of exactly x, y, z, and remove the single channel axis of depth images."""
    if array.dtype.names:
        field_names = {name.lower(): name for name in array.dtype.names}
        if not {"x", "y", "z"} <= set(field_names):
            raise InputError(f"the fields are {', '.join(array.dtype.names)}. A cloud needs x, y and z.")
        check_point_count(array.size)
        return structured_to_unstructured(array[[field_names[axis] for axis in "xyz"]])
    if array.ndim == 2:
        row_count, column_count = array.shape
        if row_count == 3 and column_count > 3:
            return array.T
        if column_count in _CLOUD_COLUMN_COUNTS and row_count > max(_CLOUD_COLUMN_COUNTS):
            return array[:, :3]
    if array.ndim > 2 and array.shape[-1] == 1:
        return array[..., 0]
    return array


def _convert_to_stack(array: np.ndarray, frame_axis_last: bool) -> np.ndarray:
    """Return a view whose first axis indexes frames."""
    if array.ndim <= 2:
        return array[None]
    if array.ndim > 3:
        return array
    # In MATLAB (H, W, 3) may be three depth images, but those have no negative values.
    if array.shape[2] == 3 and array.dtype.kind == "f" and (not frame_axis_last or np.any(array[..., 0] < 0)):
        return array[None]  # an organized cloud
    short_side = min(array.shape[:2])
    if frame_axis_last or short_side > max(_MIN_STACK_SIDE_PX, _MIN_SIDE_TO_FRAME_COUNT_RATIO * array.shape[2]):
        return np.moveaxis(array, 2, 0)
    return array


def _read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype


def _is_frame_like(shape: tuple[int, ...]) -> bool:
    """Exclude vectors, and matrices up to 4x4 such as poses and intrinsics."""
    return 2 <= len(shape) <= 4 and sorted(shape)[-2] >= 3 and max(shape) > 4


def _select_array(shapes: dict[str, tuple[int, ...]], candidates: list[str], requested: str | None) -> str:
    if requested is None:
        candidates = [name for name in candidates if "depth" in name.lower()] or candidates
    name = select_entry(candidates, requested, "array", [f"{name} {shape}" for name, shape in shapes.items()])
    if math.prod(shapes[name]) > MAX_ARRAY_VALUES:
        raise InputError(
            f"{name} {shapes[name]} exceeds the limit of {MAX_ARRAY_VALUES:,} values. Split it, or save it as .npy."
        )
    return name
