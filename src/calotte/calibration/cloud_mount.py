"""Estimate and check the mount of a sensor whose frames are clouds."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calotte.calibration.cloud_floor import MAX_LEVEL_ANGLE_DEG, find_cloud_floor, find_level_floor
from calotte.calibration.cloud_planes import segment_cloud_planes
from calotte.calibration.constraints import count_positions
from calotte.calibration.floor import MAX_SENSOR_HEIGHT_M, MIN_SENSOR_HEIGHT_M, NoFloorError, make_no_floor_error
from calotte.calibration.mismatches import Mismatch, make_mount_mismatch
from calotte.calibration.mount_estimation import finalize_estimate
from calotte.calibration.mount_fit import Constraints, MountEstimate, fit_mount
from calotte.calibration.planes import Plane, PlaneSegmentation, segment_planes
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage, unproject_frame
from calotte.geometry.frame import Frame
from calotte.geometry.mount import MIN_HEIGHT_M, Mount

MIN_FLOOR_STD_M = 0.02
MAX_INDEPENDENT_COUNT = 50
# Differences between a stated floor and the visible one.
FLOOR_LEVEL_TOLERANCE_M = 0.1
MAX_NEGLIGIBLE_ANGLE_DEG = 0.5
MAX_ERROR_M = 0.25
MAX_ERROR_DEG = 3.0  # 0.5 m at a range of 10 m
MAX_BELOW_FRACTION = 0.02  # of the points, under a floor that is not visible


def has_spherical_images(images: Sequence[DepthImage]) -> bool:
    """A sparse cloud may be rendered as a pinhole image in one frame and as a spherical image in the next."""
    return any(image.intrinsics.is_spherical for image in images)


@dataclass
class CloudSample:
    frames: Sequence[Frame]
    images: Sequence[DepthImage]  # of the frames
    camera: Camera

    @classmethod
    def from_frames(cls, frames: Iterable[Frame], camera: Camera) -> CloudSample:
        """Skip each unusable frame, which is reported when it is processed."""
        usable_frames, images = [], []
        for frame in frames:
            with suppress(InputError):
                images.append(DepthImage.from_frame(frame, camera))
                usable_frames.append(frame)
        return cls(usable_frames, images, camera)

    @cached_property
    def segmentation(self) -> PlaneSegmentation:
        # The segmentation of pinhole images has a depth camera's noise model.
        return self._point_segmentation if has_spherical_images(self.images) else segment_planes(self.images)

    @cached_property
    def _point_segmentation(self) -> PlaneSegmentation:
        return segment_cloud_planes([unproject_frame(frame, self.camera) for frame in self.frames])

    def estimate_mount(self) -> MountEstimate:
        """Estimate the mount of a sensor of unknown orientation, or raise `NoFloorError`."""
        return _fit_floor(find_cloud_floor(self._point_segmentation, self.images), self._point_segmentation)

    def estimate_level_mount(self, nominal: Mount) -> MountEstimate:
        """Estimate the mount in a cloud whose up direction is about that of `nominal`, or raise `NoFloorError`.

        The height of `nominal` is that above z = 0. It applies if it is plausible and no floor is visible below it.
        """
        floor = find_level_floor(self.segmentation, nominal.up)
        is_plausible = MIN_SENSOR_HEIGHT_M < nominal.height < MAX_SENSOR_HEIGHT_M
        if floor is None:
            if is_plausible and self.compute_below_fraction(nominal) < MAX_BELOW_FRACTION:
                return MountEstimate(nominal, 0.0, 0.0)
            raise make_no_floor_error("no floor is in view, and z = 0 cannot be the floor")
        if is_plausible and floor.distance < nominal.height - FLOOR_LEVEL_TOLERANCE_M:
            return MountEstimate(nominal, 0.0, 0.0)
        estimate = _fit_floor(floor, self.segmentation)
        # The optical frame of a narrow cloud depends on the recording, so no angle can be stored for it.
        if has_spherical_images(self.images) and floor.compute_angle(nominal.up) > MAX_NEGLIGIBLE_ANGLE_DEG:
            return estimate._replace(mount=align_floor_axes(estimate.mount, nominal))
        height = max(round(-float(np.mean(self.segmentation.points[floor.inlier_mask] @ nominal.up)), 3), MIN_HEIGHT_M)
        is_at_zero = abs(height - nominal.height) < FLOOR_LEVEL_TOLERANCE_M and is_plausible
        return estimate._replace(mount=nominal if is_at_zero else replace(nominal, height=height))

    def resolve_level_mount(self, nominal: Mount, configured: Mount) -> Mount:
        """Return `configured` if it is a calibration of `nominal`. Otherwise only its height applies."""
        min_trace = 1 + 2 * math.cos(math.radians(MAX_LEVEL_ANGLE_DEG))
        is_refinement = configured.yaw is not None and np.trace(configured.rotation @ nominal.rotation.T) > min_trace
        if is_refinement and has_spherical_images(self.images):
            return configured
        return replace(nominal, height=configured.height)

    def compute_below_fraction(self, mount: Mount) -> float:
        points = self.segmentation.points
        margins = MAX_ERROR_M + math.radians(MAX_ERROR_DEG) * np.linalg.norm(points, axis=1)
        return np.count_nonzero(points @ mount.up + mount.height < -margins) / max(len(points), 1)


def _fit_floor(floor: Plane, segmentation: PlaneSegmentation) -> MountEstimate:
    points = segmentation.points[floor.inlier_mask]
    std = math.hypot(np.std(floor.compute_heights(points)), MIN_FLOOR_STD_M)
    constraints = Constraints(points, std, min(count_positions(points), MAX_INDEPENDENT_COUNT), height_factor=1)
    return finalize_estimate(fit_mount([constraints], floor.mount))


def align_floor_axes(mount: Mount, reference: Mount) -> Mount:
    """Return `mount` with the yaw that keeps the x axis of `reference` or, if that is nearly vertical, its y axis."""
    x_axis, y_axis, _ = reference.rotation
    if abs(x_axis @ mount.up) > math.sqrt(0.5):
        x_axis = np.cross(y_axis, mount.up)
    x, y, _ = replace(mount, yaw=None).rotation @ x_axis
    return replace(mount, yaw=round(math.degrees(math.atan2(-y, x)), 2))


def find_cloud_mount_mismatch(sample: CloudSample, site: Site) -> Mismatch | None:
    """Return a mismatch if the floor in `sample` contradicts the mount of `site`."""
    mount = site.mount
    if mount is None:
        return None
    floor = find_level_floor(sample.segmentation, mount.up)
    if floor is None:
        # The stated floor may be out of view. Only points below it, or objects that stand elsewhere, contradict it.
        try:
            floor = find_cloud_floor(sample.segmentation, sample.images)
        except NoFloorError:
            return None
        if sample.compute_below_fraction(mount) < MAX_BELOW_FRACTION and floor.normal @ mount.up > -0.5:
            return None
    is_level = floor.compute_angle(mount.up) <= MAX_ERROR_DEG
    offset_m = float(np.mean(sample.segmentation.points[floor.inlier_mask] @ mount.up)) + mount.height
    if is_level and min(abs(offset_m), abs(floor.distance - mount.height)) <= MAX_ERROR_M:
        return None
    return make_mount_mismatch(site, floor.mount, is_floor_clear=True)
