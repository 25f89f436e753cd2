"""Projection between the optical frame and an image, for use in kernels."""

import math

import numpy as np

from calotte.geometry.camera import project_coordinates, unproject_coordinates
from calotte.kernel import inline_kernel

project_point = inline_kernel(project_coordinates)
unproject_pixel = inline_kernel(unproject_coordinates)


@inline_kernel
def approximate_arctan2(y: np.float32, x: np.float32) -> np.float32:
    """Return arctan2(y, x) within 2e-5 radians. Unlike the library function, it vectorizes."""
    f32 = np.float32
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), f32(1e-30))
    square = ratio * ratio
    # Abramowitz and Stegun, formula 4.4.47.
    tail = f32(0.1801410) + square * (f32(-0.0851330) + square * f32(0.0208351))
    angle = ratio * (f32(0.9998660) + square * (f32(-0.3302995) + square * tail))
    angle = f32(math.pi / 2) - angle if abs(y) > abs(x) else angle
    angle = f32(math.pi) - angle if x < 0 else angle
    return -angle if y < 0 else angle
