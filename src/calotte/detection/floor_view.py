"""A depth image with its sensor's mount, for kernels that work in the floor frame."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import Background
from calotte.geometry.camera import METERS_PER_MILLIMETER, Intrinsics
from calotte.geometry.depth_image import MAX_DEPTH_M, DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.mount import Mount
from calotte.geometry.projection import project_point, unproject_pixel
from calotte.kernel import inline_kernel

type Point = tuple[float, float, float]


class FloorView(NamedTuple):
    """The fields of `DepthImage`, `Intrinsics` and `Mount`. numba is slow to unbox nested tuples."""

    depth: NDArray[np.uint16]
    scale: float
    fx: float
    fy: float
    cx: float
    cy: float
    is_spherical: bool
    rotation: NDArray[np.float64]
    sensor_height: float

    @classmethod
    def from_image(cls, image: DepthImage, mount: Mount) -> FloorView:
        return cls(image.depth, float(image.scale), *image.intrinsics, mount.rotation, float(mount.height))


@lru_cache(maxsize=4)
def convert_background(background: Background | None) -> FloorView:
    """Return the static scene as a view. Without a `background`, the view has no pixels."""
    if background is None:
        return FloorView(np.zeros((0, 0), np.uint16), 1.0, *Intrinsics(1.0, 1.0, 0.0, 0.0), np.eye(3), 0.0)
    depth_mm = np.rint(np.minimum(background.cells.depth, MAX_DEPTH_M) / METERS_PER_MILLIMETER).astype(np.uint16)
    return FloorView.from_image(DepthImage(depth_mm, METERS_PER_MILLIMETER, background.intrinsics), background.mount)


@inline_kernel
def _get_intrinsics(view: FloorView) -> Intrinsics:
    return Intrinsics(view.fx, view.fy, view.cx, view.cy, view.is_spherical)


@inline_kernel
def read_depth(view: FloorView, row: int, column: int) -> float:
    """Return the depth of a pixel in metres, or 0 if it is invalid."""
    value = view.depth[row, column]
    return 0.0 if value == INVALID_DEPTH else value * view.scale


@inline_kernel
def unproject_to_floor(view: FloorView, u: float, v: float, depth: float) -> Point:
    x, y, z = unproject_pixel(_get_intrinsics(view), u, v, depth)
    rotation = view.rotation
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z,
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z,
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z + view.sensor_height,
    )


@inline_kernel
def measure_point(view: FloorView, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """Return how far the measured surface is behind the floor point (x, y, z), and that surface's floor point.

    The first value is NaN for a pixel without valid depth, and minus infinity outside the image.
    """
    rotation = view.rotation
    dz = z - view.sensor_height
    u, v, point_depth = project_point(
        _get_intrinsics(view),
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * dz,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * dz,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * dz,
    )
    row_count, column_count = view.depth.shape
    if not (point_depth > 0 and -0.5 <= u < column_count - 0.5 and -0.5 <= v < row_count - 0.5):
        return -math.inf, x, y, z
    depth = read_depth(view, int(v + 0.5), int(u + 0.5))
    if depth == 0:
        return math.nan, x, y, z
    ratio = depth / point_depth
    return depth - point_depth, x * ratio, y * ratio, view.sensor_height + dz * ratio
