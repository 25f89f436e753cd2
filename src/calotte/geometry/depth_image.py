"""The input of detection: every frame as an undistorted depth image of 16-bit integers."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.errors import InputError
from calotte.geometry.camera import METERS_PER_MILLIMETER, Camera, Intrinsics
from calotte.geometry.cloud_shape import infer_length_unit
from calotte.geometry.frame import INVALID_DEPTH, Frame, is_valid_depth
from calotte.geometry.zbuffer import MAX_RAY_EXTENT, render_cloud

MAX_DEPTH_M = INVALID_DEPTH * METERS_PER_MILLIMETER
UNIT_CHECK_MAX_SAMPLES = 500
UNIT_CHECK_MIN_SAMPLES = 11
MAX_OUT_OF_RANGE_FRACTION = 0.8  # of the valid samples: those beyond MAX_DEPTH_M
MIN_FLIPPED_RATIO = 200  # of a cloud's samples in a view along -z to the others
UNDISTORTION_GRID_SIZE = 60  # rays per axis that measure the field of view
MIN_INVERTIBLE_FRACTION = 0.25  # of those rays
MAX_UNDISTORTED_WIDTH_RATIO = 1.3  # to the frame's width


class DepthImage(NamedTuple):
    depth: NDArray[np.uint16]  # (H, W); 0 and INVALID_DEPTH are invalid
    scale: float  # metres per unit
    intrinsics: Intrinsics

    @classmethod
    def from_frame(cls, frame: Frame, camera: Camera) -> DepthImage:
        """Convert `frame`. A cloud is z-buffered from the sensor's position, and needs no intrinsics."""
        scale = frame.get_depth_scale(camera.depth_scale)
        if frame.is_cloud:
            _check_cloud(frame.data, scale)
            depth, intrinsics = render_cloud(frame.data.reshape(-1, 3), scale)
            return cls(depth, METERS_PER_MILLIMETER, intrinsics)

        depth = frame.data
        if depth.dtype != np.uint16:
            _check_depth_unit(_sample_values(depth), scale)
            depth_m = np.minimum(frame.to_meters(camera.depth_scale), MAX_DEPTH_M)
            depth = (depth_m * 1000 + 0.5).astype(np.uint16, order="C")
            scale = METERS_PER_MILLIMETER
        intrinsics = camera.get_intrinsics(depth.shape)
        if camera.radial_range:
            z = depth * _compute_ray_cosines(camera, depth.shape) + np.float32(0.5)
            depth = np.where(depth == INVALID_DEPTH, depth, z.astype(np.uint16))
        if camera.distortion:
            intrinsics, source_indices = _compute_undistortion_map(camera, depth.shape)
            depth = np.append(depth.ravel(), np.uint16(0)).take(source_indices)
        return cls(np.require(depth, requirements=["C", "W", "A"]), scale, intrinsics)

    def downsample_by(self, stride: int) -> DepthImage:
        """Return every `stride`-th row and column."""
        return DepthImage(self.depth[::stride, ::stride], self.scale, self.intrinsics.downsample_by(stride, stride))

    def to_meters(self) -> NDArray[np.float32]:
        """Return the depth in metres, with 0 for invalid pixels."""
        return np.where(is_valid_depth(self.depth), self.depth, 0).astype(np.float32) * np.float32(self.scale)

    def to_points(self, stride: int = 1) -> NDArray[np.float64]:
        """Return the valid pixels of every `stride`-th row and column as points (N, 3) in the optical frame."""
        depth, scale, intrinsics = self.downsample_by(stride)
        v, u = np.nonzero(is_valid_depth(depth))
        return intrinsics.unproject_pixels(u, v, depth[v, u] * scale)


def unproject_frame(frame: Frame, camera: Camera) -> NDArray[np.float64]:
    """Return all valid depths of `frame` as points (N, 3) in metres, in the optical frame."""
    if frame.is_cloud:
        points = frame.get_finite_points()
        return points[points.any(axis=1)] * frame.get_depth_scale(camera.depth_scale)
    depth_m = frame.to_meters(camera.depth_scale)
    if camera.radial_range:
        depth_m *= _compute_ray_cosines(camera, depth_m.shape)
    v, u = np.nonzero(depth_m)
    return Frame(camera.unproject_pixels(u, v, depth_m[v, u], depth_m.shape)).get_finite_points()


def _sample_values(values: np.ndarray) -> NDArray[np.float64]:
    return values.flat[:: values.size // UNIT_CHECK_MAX_SAMPLES + 1].astype(float)


def _check_cloud(points: np.ndarray, scale: float) -> None:
    """Raise `InputError` if the axes or the unit of `points` (..., 3) would give an empty image."""
    flat_points = points.reshape(-1, 3)
    sampled_points = flat_points[:: len(flat_points) // UNIT_CHECK_MAX_SAMPLES + 1].astype(float)
    extents = np.abs(sampled_points).max(axis=1)
    behind_count = np.count_nonzero(extents < -MAX_RAY_EXTENT * sampled_points[:, 2])  # in a pinhole view along -z
    other_count = np.count_nonzero(extents > 0) - behind_count
    if behind_count >= UNIT_CHECK_MIN_SAMPLES and behind_count >= MIN_FLIPPED_RATIO * other_count:
        raise InputError(
            "the cloud lies at negative z, behind the sensor. Give it with x to the right, y down and z ahead: "
            "for a cloud with y up, multiply it by (1, -1, -1)."
        )
    _check_depth_unit(extents, scale)


def _check_depth_unit(samples: NDArray[np.float64], scale: float) -> None:
    """Raise `InputError` for a smaller unit read as metres, which would exceed MAX_DEPTH_M and give an empty image."""
    samples_m = samples[is_valid_depth(samples)] * scale
    if len(samples_m) >= UNIT_CHECK_MIN_SAMPLES and np.mean(samples_m > MAX_DEPTH_M) > MAX_OUT_OF_RANGE_FRACTION:
        median = float(np.median(samples_m))
        unit_name, unit_scale = infer_length_unit(median)
        raise InputError(
            f"the median depth is {median:,.0f} m: the values are probably {unit_name}. "
            f"Give floats in metres, or set the unit with --depth-scale {unit_scale:g}."
        )


@lru_cache(maxsize=4)
def _compute_ray_cosines(camera: Camera, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Return each pixel's ratio of z to the range along its ray, or 0 where the distortion cannot be inverted."""
    v, u = np.indices(shape)
    rays = camera.unproject_pixels(u, v, np.ones(shape), shape)
    return np.nan_to_num(1 / np.linalg.norm(rays, axis=2)).astype(np.float32)


@lru_cache(maxsize=4)
def _compute_undistortion_map(camera: Camera, shape: tuple[int, ...]) -> tuple[Intrinsics, NDArray[np.intp]]:
    """Return pinhole intrinsics that cover the field of view of `camera`, and each pixel's flat index in the frame.

    A pixel outside the frame gets the index one past the frame's end.
    """
    row_count, column_count = shape
    rays = _sample_undistorted_rays(camera, shape)
    min_ray = np.maximum(rays.min(axis=0), -MAX_RAY_EXTENT)
    max_ray = np.minimum(rays.max(axis=0), MAX_RAY_EXTENT)
    extent = max_ray - min_ray
    focal_length = min(camera.get_intrinsics(shape).fx, MAX_UNDISTORTED_WIDTH_RATIO * column_count / extent[0])
    cx, cy = -min_ray * focal_length
    intrinsics = Intrinsics(float(focal_length), float(focal_length), float(cx), float(cy))
    width, height = np.ceil(extent * focal_length).astype(int)

    points = intrinsics.unproject_image(np.ones((height, width))).reshape(-1, 3)
    u, v = np.rint(camera.project_points(points, shape)).T
    # Outside the field of view, the distortion polynomial may map rays back into the frame.
    is_inside = np.hypot(points[:, 0], points[:, 1]) <= np.linalg.norm(rays, axis=1).max()
    is_inside &= (u >= 0) & (u < column_count) & (v >= 0) & (v < row_count)
    source_indices = np.where(is_inside, v * column_count + u, row_count * column_count)
    return intrinsics, source_indices.astype(np.intp).reshape(height, width)


def _sample_undistorted_rays(camera: Camera, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the rays (n, 2), as (x/z, y/z), of a pixel grid that spans a frame of `shape`."""
    v, u = np.meshgrid(*(np.linspace(0, size - 1, UNDISTORTION_GRID_SIZE) for size in shape))
    rays = Frame(camera.unproject_pixels(u, v, np.ones_like(u), shape)).get_finite_points()[:, :2]
    if len(rays) < MIN_INVERTIBLE_FRACTION * u.size:
        raise InputError(
            f"distortion = {list(camera.distortion)} cannot be inverted. "
            "Give the coefficients in the order k1 k2 p1 p2 k3 k4 k5 k6."
        )
    return rays
