"""Transform a stored point cloud into the optical frame: infer its unit, its viewpoint and its axes."""

import math
from copy import replace
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.cloud_floor import LOWEST_PERCENTILE, find_floor_layer, recognize_up_axis
from calotte.geometry.cloud_metadata import (
    AXES,
    ORIGIN_POSE,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    CloudMetadata,
    SensorPose,
    Vector,
    parse_axis,
)
from calotte.geometry.cloud_shape import (
    Points,
    check_dimensions,
    compute_directions,
    compute_median_range,
    find_optical_sign,
    format_vector,
    has_lidar_axes,
    has_rings,
    infer_length_unit,
    is_in_cone,
    sample_points,
)
from calotte.geometry.frame import Frame
from calotte.geometry.grid_camera import fit_grid_camera
from calotte.geometry.mount import MAX_HEIGHT_M, MIN_HEIGHT_M, Mount
from calotte.geometry.viewpoint import choose_virtual_viewpoint, infer_scene_unit, select_sensor_pose
from calotte.kernel import kernel

FLIP_YZ = np.diag([1.0, -1.0, -1.0])
REP_103_TO_OPTICAL = np.array([-Y_AXIS, -Z_AXIS, X_AXIS])
MIN_SECTOR_RESULTANT = 0.5  # the length of the mean horizontal direction: 0.64 for 180 degrees, 0.3 for 270
MAX_HORIZONTAL_AXIS_COSINE = 0.9  # to the up direction, for an axis that defines a floor axis
RELATIVE_COORDINATES_NOTE = "Coordinates are relative to the floor under that position."
UNKNOWN_AXES_MESSAGE = (
    "the cloud's axes are unknown: it has neither a camera's nor a lidar's field of view from its origin, and no "
    "floor shows which axis points up. Give that axis with --up, as in --up z or --up=-y, and the sensor's position, "
    "if there is one, with --sensor-position X Y Z."
)


@dataclass(frozen=True)
class CloudTransform:
    """The transform from a source's cloud coordinates to the optical frame. It is inferred once, from one frame.

    `z_up_mount` is set if the cloud indicates an up direction. Its angles give that direction, and keep the cloud's x
    and y axes on the floor. Its height is nominal: that above z = 0, or above a floor that was stated or recognized,
    and MIN_HEIGHT_M if the sensor is at that level. If `is_up_known` is false, the direction is only a prior, because
    the sensor may be tilted or inverted.
    """

    scale: float = 1.0  # metres per unit
    rotation: NDArray[np.float64] | None = None  # from the file's axes to the optical axes
    position: Vector | None = None  # of the sensor, in the file's coordinates
    camera: Camera | None = None  # of an organized cloud that is equivalent to a depth image
    z_up_mount: Mount | None = None
    notes: tuple[str, ...] = ()
    is_up_known: bool = False

    @classmethod
    def from_frame(
        cls, frame: Frame, sensor_position: tuple[float, float, float] | None = None, up: str | None = None
    ) -> CloudTransform:
        """Infer the transform, or raise `InputError`. The arguments override the frame's metadata.

        `sensor_position` is in the cloud's coordinates. `up` names an axis, and is "z" if only a position is given.
        """
        points = sample_points(frame.data)
        metadata = frame.metadata or CloudMetadata()
        if up is not None:
            metadata = replace(metadata, up=parse_axis(up), floor_level=0.0, is_optical=False)
        if sensor_position is not None:
            position = _validate_position(sensor_position)
            check_dimensions(points, position)
            transform = cls._from_unit(frame, infer_length_unit(compute_median_range(points - position)))
            return transform._aim_sensor(points, position, parse_axis(up or "z"))

        check_dimensions(points, metadata.sensor_poses[0].position if metadata.sensor_poses else np.zeros(3))
        pose = select_sensor_pose(points, metadata.sensor_poses, frame.scale)
        if pose is None and metadata.is_optical:
            pose = ORIGIN_POSE
        if pose is None:
            return cls._from_unit(frame, infer_scene_unit(points))._place_virtual_sensor(points, metadata.up)
        transform = cls._from_unit(frame, infer_length_unit(compute_median_range(points - pose.position)))
        transform = transform._orient_sensor(points, pose, metadata, is_up_given=up is not None)
        if frame.data.ndim == 3 and not has_rings(pose.to_sensor(points), Z_AXIS):
            transform = replace(transform, camera=fit_grid_camera(transform.transform_frame(frame).data))
        return transform

    def transform_frame(self, frame: Frame) -> Frame:
        """Return `frame` in the optical frame, as a depth image if the transform has a camera."""
        data = frame.data
        if self.rotation is not None:
            data = _transform_cloud(data, self.rotation, np.zeros(3) if self.position is None else self.position)
        if self.camera and data.ndim == 3:
            data = data[..., 2]
        return replace(frame, data=data, scale=self.scale, metadata=None)

    @classmethod
    def _from_unit(cls, frame: Frame, inferred_unit: tuple[str, float]) -> CloudTransform:
        unit_name, scale = inferred_unit
        if frame.scale or scale == 1:
            return cls(frame.scale or 1.0)
        return cls(scale, notes=(f"The cloud is taken to be in {unit_name}.",))

    def _add_note(self, note: str) -> CloudTransform:
        return replace(self, notes=(*self.notes, note))

    def _orient_sensor(
        self, points: Points, pose: SensorPose, metadata: CloudMetadata, is_up_given: bool
    ) -> CloudTransform:
        """Return the transform for the sensor at `pose`, whose axes are those of a camera or of a lidar."""
        local_points = pose.to_sensor(points)
        optical_sign = find_optical_sign(local_points)
        up = metadata.up
        transform = self
        if pose is not ORIGIN_POSE:
            transform = self._add_note(
                f"The sensor is at {format_vector(pose.position)}, from {pose.name}. {RELATIVE_COORDINATES_NOTE}"
            )
        # Some simulators name a frame optical although x is ahead.
        elif not is_up_given and (optical_sign or (metadata.is_optical and not is_in_cone(points, X_AXIS))):
            return self._orient_camera(metadata, is_flipped=optical_sign < 0)

        if optical_sign:
            rotation = FLIP_YZ if optical_sign < 0 else np.eye(3)
        elif has_lidar_axes(local_points):
            rotation = _compute_view_rotation(_select_forward_axis(local_points, Z_AXIS), Z_AXIS)
        else:
            if up is None:
                up, transform = transform._recognize_up(points)
            return transform._aim_sensor(points, pose.position, up, metadata.floor_level)

        rotation = rotation @ pose.axes.T
        sensor_up = -rotation[1]
        transform = replace(transform, rotation=rotation, position=pose.position)
        if up is None and pose is not ORIGIN_POSE and (up_name := recognize_up_axis(points * self.scale)):
            up = AXES[up_name]
        # An identity transform is a common placeholder, which says nothing about the sensor's tilt.
        if up is not None and (
            is_up_given or not np.allclose([*sensor_up, pose.position @ up], [*up, metadata.floor_level])
        ):
            return transform._set_up_direction(up, metadata.floor_level, is_known=True)
        if optical_sign:
            return transform
        transform = transform._add_note("The cloud is taken to be a lidar's, with z along the sensor's vertical axis.")
        return transform._set_up_direction(sensor_up, pose.position @ sensor_up, is_known=False)

    def _orient_camera(self, metadata: CloudMetadata, *, is_flipped: bool) -> CloudTransform:
        """Return the transform for a cloud in a camera's frame, whose floor axes are those of a depth image."""
        if is_flipped:
            note = "The scene lies at negative z, as RealSense exports it: y and z are turned round."
            return replace(self, rotation=FLIP_YZ)._add_note(note)
        height = -metadata.floor_level * self.scale
        if metadata.up is None or not MIN_HEIGHT_M < height < MAX_HEIGHT_M:
            return self
        return replace(self, z_up_mount=Mount.from_up(metadata.up, height))

    def _recognize_up(self, points: Points) -> tuple[Vector, CloudTransform]:
        """Return the up axis, and the transform with a note that names it."""
        up_name = recognize_up_axis(points * self.scale)
        if up_name is None:
            raise InputError(UNKNOWN_AXES_MESSAGE)
        return AXES[up_name], self._add_note(f"The floor shows that {up_name} is up; --up overrides it.")

    def _place_virtual_sensor(self, points: Points, up: Vector | None) -> CloudTransform:
        """Return the transform for a cloud whose sensor is unknown, or that has several."""
        transform = self
        if up is None:
            up, transform = self._recognize_up(points)
        points_m = points * self.scale
        floor = find_floor_layer(points_m, up)
        floor_level_m = floor.level if floor else float(np.percentile(points_m @ up, LOWEST_PERCENTILE))
        position = choose_virtual_viewpoint(points_m, up, floor_level_m) / self.scale
        transform = transform._add_note(
            f"The cloud has no known viewpoint, so --sensor-position {format_vector(position)} is assumed. "
            f"{RELATIVE_COORDINATES_NOTE}"
        )
        return transform._aim_sensor(points, position, up, floor_level_m / self.scale)

    def _aim_sensor(self, points: Points, position: Vector, up: Vector, floor_level: float = 0.0) -> CloudTransform:
        """Return the transform for a sensor at `position` whose orientation is unknown.

        It faces the centre of a camera's cloud. For any other cloud it is level, which keeps rings in image rows.
        """
        offsets = points - position
        forward = compute_directions(offsets).mean(axis=0)
        forward /= np.linalg.norm(forward) or 1
        if not is_in_cone(offsets, forward) or has_rings(offsets, up):
            forward = _select_forward_axis(offsets, up)
        transform = replace(self, rotation=_compute_view_rotation(forward, up), position=position)
        return transform._set_up_direction(up, floor_level, is_known=True)

    def _set_up_direction(self, up: Vector, floor_level: float, *, is_known: bool) -> CloudTransform:
        assert self.rotation is not None
        assert self.position is not None
        height = min(max(float(self.position @ up - floor_level) * self.scale, MIN_HEIGHT_M), MAX_HEIGHT_M)
        mount = Mount.from_up(self.rotation @ up, height)
        x, y, _ = mount.rotation @ self.rotation @ _compute_floor_x_axis(up)
        return replace(self, z_up_mount=replace(mount, yaw=math.degrees(math.atan2(-y, x))), is_up_known=is_known)


def convert_to_optical(cloud: ArrayLike) -> NDArray[np.float32]:
    """Rotate a cloud from REP 103 body axes (x ahead, y left, z up) to the optical frame, for `HeadDetector.detect`.

    The sensor must be at the origin. With `Mount(height, tilt, yaw=-90)`, heads keep the cloud's x and y axes.
    """
    frame = Frame.from_array(cloud)
    if not frame.is_cloud:
        raise InputError(
            f"no cloud can have shape {frame.data.shape}. Give the x, y, z columns as (N, 3) or (H, W, 3)."
        )
    return _transform_cloud(frame.data, REP_103_TO_OPTICAL, np.zeros(3))


def _validate_position(sensor_position: tuple[float, float, float]) -> Vector:
    position = np.array(sensor_position, float)
    if position.shape != (3,) or not np.isfinite(position).all():
        raise InputError(f"invalid sensor position {sensor_position}. Give a finite x, y and z in the cloud's unit.")
    return position


def _compute_floor_x_axis(up: Vector) -> Vector:
    """Return the horizontal direction of the cloud's x axis or, if that is vertical, the one that keeps its y axis."""
    axis = X_AXIS - up[0] * up if abs(up[0]) < MAX_HORIZONTAL_AXIS_COSINE else np.cross(Y_AXIS, up)
    return axis / np.linalg.norm(axis)


def _select_forward_axis(points: Points, up: Vector) -> Vector:
    """Return the horizontal axis nearest to the centre of a sector, or x for a wider cloud.

    Only four axes are considered, so that recordings of one sensor get the same optical frame.
    """
    x_axis = _compute_floor_x_axis(up)
    y_axis = np.cross(up, x_axis)
    mean_direction = compute_directions(points - np.outer(points @ up, up)).mean(axis=0)
    if np.linalg.norm(mean_direction) < MIN_SECTOR_RESULTANT:
        return x_axis
    return max((x_axis, y_axis, -x_axis, -y_axis), key=lambda axis: float(axis @ mean_direction))


def _compute_view_rotation(forward: Vector, up: Vector) -> NDArray[np.float64]:
    """Return the optical axes, as rows, of a sensor without roll that faces the unit vector `forward`."""
    right = np.cross(forward, up)
    right = right / np.linalg.norm(right) if right.any() else _compute_floor_x_axis(up)
    return np.array([right, np.cross(forward, right), forward])


def _transform_cloud(data: np.ndarray, rotation: NDArray[np.float64], position: Vector) -> NDArray[np.float32]:
    dtype = np.float32 if data.dtype.kind == "f" and data.dtype.itemsize <= 4 else np.float64
    points = np.require(data, dtype, ["C", "W", "A"]).reshape(-1, 3)
    return _transform_points(points, np.array(rotation, order="C"), np.array(position)).reshape(data.shape)


@kernel
def _transform_points(points: np.ndarray, rotation: NDArray[np.float64], position: Vector) -> NDArray[np.float32]:
    """Subtract `position` in float64, which survey coordinates need, and rotate. Zero points mean no return."""
    transformed = np.empty(points.shape, np.float32)
    for i in range(len(points)):
        is_measured = points[i, 0] != 0 or points[i, 1] != 0 or points[i, 2] != 0
        x, y, z = points[i, 0] - position[0], points[i, 1] - position[1], points[i, 2] - position[2]
        for axis in range(3):
            transformed[i, axis] = (
                rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z if is_measured else 0
            )
    return transformed
