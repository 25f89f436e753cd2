"""Resample a depth image for other intrinsics."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.projection import project_point, unproject_pixel
from calotte.kernel import kernel


def resample_image(image: DepthImage, intrinsics: Intrinsics, shape: tuple[int, ...]) -> DepthImage:
    """Return the nearest pixels of `image` for `intrinsics` and `shape`. Either image may be spherical."""
    if (image.intrinsics, image.depth.shape) == (intrinsics, shape):
        return image
    depth = np.zeros(shape, np.uint16)
    _copy_nearest_pixels(np.require(image.depth, requirements=["C", "W"]), image.intrinsics, depth, intrinsics)
    return DepthImage(depth, image.scale, intrinsics)


@kernel
def _copy_nearest_pixels(
    source: NDArray[np.uint16], source_intrinsics: Intrinsics, target: NDArray[np.uint16], intrinsics: Intrinsics
) -> None:
    for row in range(target.shape[0]):
        for column in range(target.shape[1]):
            x, y, z = unproject_pixel(intrinsics, float(column), float(row), 1.0)
            if z <= 0 and not source_intrinsics.is_spherical:
                continue
            u, v, unit_depth = project_point(source_intrinsics, x, y, z)
            if -0.5 <= v < source.shape[0] - 0.5 and -0.5 <= u < source.shape[1] - 0.5:
                value = source[math.floor(v + 0.5), math.floor(u + 0.5)]
                if value != INVALID_DEPTH:
                    target[row, column] = min(value / unit_depth + 0.5, INVALID_DEPTH)
