"""PNG, TIFF and PFM."""

import warnings
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError

from calotte.errors import InputError
from calotte.geometry.frame import Frame
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile, check_frame_size

_COLOR_IMAGE_MESSAGE = (
    "this is a colour image, which has no depth values. Give the sensor's 16-bit depth, its raw frame or the "
    "recording. If colour and depth images are in one directory, select the depth images with a glob."
)
_GRAYSCALE_IMAGE_MESSAGE = (
    "this is an 8-bit image, which has no metric depth values. Give the sensor's 16-bit depth or the recording."
)


def decode_image(file: Path | IO[bytes], page_index: int = 0) -> np.ndarray:
    """Return the stored values of an integer or float image with one channel of at least 16 bits."""
    with Image.open(file) as image:
        if page_index:
            image.seek(page_index)
        check_frame_size(*image.size)
        if image.mode in ("1", "L"):
            raise InputError(_GRAYSCALE_IMAGE_MESSAGE)
        if image.mode != "F" and not image.mode.startswith("I"):
            raise InputError(_COLOR_IMAGE_MESSAGE)
        return np.array(image)


def read_image(path: Path, options: SourceOptions) -> OpenedFile:
    return OpenedFile.from_frame(Frame(decode_image(path)))


def reject_color_image(path: Path, options: SourceOptions) -> OpenedFile:
    raise InputError(_COLOR_IMAGE_MESSAGE)


def read_tiff(path: Path, options: SourceOptions) -> OpenedFile:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            page_count = getattr(image, "n_frames", 1)
    except UnidentifiedImageError:  # Pillow has the codecs, but reads neither float16, float64 nor x, y, z planes.
        return _read_with_tifffile(path)
    return OpenedFile.from_indexed_loader(page_count, lambda index: Frame(decode_image(path, index)))


def _read_with_tifffile(path: Path) -> OpenedFile:
    import tifffile

    with tifffile.TiffFile(path) as file:
        for page in file.pages:
            check_frame_size(page.size // page.shape[0], page.shape[0])
        return OpenedFile.from_indexed_loader(len(file.pages), lambda index: Frame(tifffile.imread(path, key=index)))
