"""The viewpoint and the up direction from ROS bags and PCD headers."""

import numpy as np
import pytest
from box_room import (
    OPTICAL_AXES,
    make_pinhole_directions,
    make_random_directions,
    make_ring_directions,
    make_rotation,
    scan_room,
    transform_to_floor,
)
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from calotte import InputError, open_source
from calotte.geometry.clouds import CloudTransform
from calotte.sources.options import SourceOptions
from calotte.sources.readers.ros_messages import CLOUD_TYPE
from calotte.workflows.preparation import resolve_source

TF_TYPE = "tf2_msgs/msg/TFMessage"
POSITION = np.array([0.4, -0.2, 1.5])
ROTATION = make_rotation(pitch=20)
SENSOR_POINTS, ROOM_POINTS = scan_room(make_ring_directions(), POSITION, ROTATION)
ROBOT_TRANSFORMS = [
    ("base_footprint", "base_link", (0, 0, 0.1), np.eye(3)),
    ("/base_link", "/velodyne", POSITION - (0, 0, 0.1), ROTATION),
    ("base_link", "laser", (-0.3, 0, 0.1), np.eye(3)),
]


def write_bag(path, clouds_by_topic, frame_id, transforms=()):
    """Write a ROS 1 bag if `path` ends in .bag, else a ROS 2 bag. A transform is (parent, child, position, axes)."""
    is_ros1 = path.suffix == ".bag"
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if TF_TYPE not in typestore.types:
        typestore.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_TYPE))
    types = {name.rpartition("/")[2]: message_class for name, message_class in typestore.types.items()}

    def make_header(name, index=0):
        return types["Header"](
            *([index] if is_ros1 else []), typestore.types["builtin_interfaces/msg/Time"](1 + index, 0), name
        )

    def make_transform(parent, child, position, axes):
        quaternion = types["Quaternion"](*Rotation.from_matrix(axes).as_quat())
        transform = types["Transform"](types["Vector3"](*position), quaternion)
        return types["TransformStamped"](make_header(parent), child, transform)

    def make_cloud(index, points):
        height, width = points.shape[:2] if points.ndim == 3 else (1, len(points))
        fields = [types["PointField"](axis, 4 * i, 7, 1) for i, axis in enumerate("xyz") if width]
        data = np.frombuffer(points.astype("<f4").tobytes(), "u1")
        header = make_header(frame_id, index)
        return types["PointCloud2"](header, height, width, fields, False, 12, 12 * width, data, False)

    messages = {
        (topic, CLOUD_TYPE): [make_cloud(*item) for item in enumerate(clouds)]
        for topic, clouds in clouds_by_topic.items()
    }
    messages["/tf_static", TF_TYPE] = [types["TFMessage"]([make_transform(*values)]) for values in transforms]
    serialize = typestore.serialize_ros1 if is_ros1 else typestore.serialize_cdr
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        for (topic, message_type), topic_messages in messages.items():
            connection = writer.add_connection(topic, message_type, typestore=typestore)
            for index, message in enumerate(topic_messages):
                writer.write(connection, 1 + index, serialize(message, message_type))
    return path


def write_pcd(path, points, viewpoint):
    header = f"FIELDS x y z\nWIDTH {points.size // 3}\nVIEWPOINT {viewpoint}\nDATA binary\n"
    path.write_bytes(header.encode() + points.astype("<f4").tobytes())
    return path


def format_viewpoint(position, axes):
    return " ".join(map(str, [*position, *Rotation.from_matrix(axes).as_quat(scalar_first=True)]))


def infer_transform(path):
    frame = next(iter(open_source(path)))
    return CloudTransform.from_frame(frame), frame


def assert_room_coordinates(path, room_points=ROOM_POINTS):
    transform, frame = infer_transform(path)
    assert transform.is_up_known
    expected = room_points.reshape(-1, 3) - POSITION * (1, 1, 0)
    assert np.abs(transform_to_floor(transform, frame) - expected).max() < 1e-4
    return transform


@pytest.mark.parametrize("name", ["ros1.bag", "ros2"])
@pytest.mark.parametrize(
    ("frame_id", "points"),
    [("velodyne", SENSOR_POINTS), ("/base_link", ROOM_POINTS - (0, 0, 0.1)), ("base_footprint", ROOM_POINTS)],
)
def test_static_transforms_give_viewpoint_and_up_direction(tmp_path, name, frame_id, points):
    transform = assert_room_coordinates(write_bag(tmp_path / name, {"/points": [points]}, frame_id, ROBOT_TRANSFORMS))
    assert transform.z_up_mount.tilt == pytest.approx(20)


def test_sensor_frame_is_selected_by_occlusion_if_there_are_no_rings(tmp_path):
    _, points = scan_room(make_random_directions((-180, 180), (-40, 20), 20_000), POSITION, ROTATION)
    assert_room_coordinates(write_bag(tmp_path / "bag", {"/p": [points]}, "base_footprint", ROBOT_TRANSFORMS), points)


@pytest.mark.parametrize(
    "transforms",
    [
        [],
        [("map", "velodyne", (0, 0, 0), np.eye(3))],
        [("mast", "velodyne", (0, 0, 1), np.eye(3)), ("velodyne", "mast", (0, 0, 1), np.eye(3))],
        [("base_link", "velodyne", (0, 0, np.nan), ROTATION)],
    ],
    ids=["missing", "placeholder", "cyclic", "NaN"],
)
def test_uninformative_transforms_leave_z_up_a_prior(tmp_path, transforms):
    transform, _ = infer_transform(write_bag(tmp_path / "bag", {"/points": [SENSOR_POINTS]}, "velodyne", transforms))
    assert not transform.is_up_known
    assert transform.z_up_mount.tilt == 0


def test_optical_frame_keeps_its_axes_and_gets_a_prior(tmp_path):
    transforms = [("base_link", "camera_optical_frame", POSITION, ROTATION @ OPTICAL_AXES)]
    clouds = {"/points": [SENSOR_POINTS @ OPTICAL_AXES]}
    transform, _ = infer_transform(write_bag(tmp_path / "bag", clouds, "camera_optical_frame", transforms))
    mount = transform.z_up_mount
    assert transform.rotation is None
    assert not transform.is_up_known
    assert (mount.height, mount.tilt, mount.yaw) == (pytest.approx(1.5), pytest.approx(20), None)


def test_several_cloud_topics_are_listed(tmp_path):
    path = write_bag(tmp_path / "bag", {"/front": [SENSOR_POINTS], "/rear": [SENSOR_POINTS[:2]]}, "velodyne")
    with pytest.raises(InputError, match=r"--topic among: /front \(11520 points in frame 'velodyne'\), /rear \(1440"):
        list(open_source(path))
    assert next(iter(open_source(path, topic="/rear"))).data.shape == (2, 720, 3)


def test_unselected_cloud_topic_is_noted(tmp_path):
    path = write_bag(tmp_path / "bag", {"/points": [SENSOR_POINTS], "/cloud_registered": [ROOM_POINTS]}, "velodyne")
    assert "/points is read. --topic selects another cloud: /cloud_registered" in open_source(path).first_file.notes[0]


def test_transform_is_inferred_after_empty_frames_which_stay_empty(tmp_path):
    empty = np.empty((0, 3))
    clouds = [empty] * 250 + [SENSOR_POINTS, empty]
    source = resolve_source(write_bag(tmp_path / "bag", {"/points": clouds}, "velodyne"), SourceOptions()).source
    *_, scan, last_frame = source
    assert np.allclose(scan.data[..., 1], -SENSOR_POINTS[..., 2])
    assert last_frame.data.shape == (0, 3)


@pytest.mark.parametrize(
    ("directions", "axes"),
    [
        (make_ring_directions(), ROTATION),
        (make_pinhole_directions(), ROTATION @ OPTICAL_AXES),
        (make_pinhole_directions(), np.eye(3)),
    ],
    ids=["lidar", "camera", "translation only"],
)
def test_pcd_viewpoint_is_the_sensor_pose_in_the_cloud(tmp_path, directions, axes):
    _, points = scan_room(directions, POSITION, ROTATION)
    assert_room_coordinates(write_pcd(tmp_path / "a.pcd", points, format_viewpoint(POSITION, axes)), points)


@pytest.mark.parametrize(
    "viewpoint", ["0 0 0 0 1 0 0", "0 0 0 0 0 0 0", "nan 0 0 1 0 0 0", "1 2", format_viewpoint(POSITION, ROTATION)]
)
@pytest.mark.parametrize(
    "points", [SENSOR_POINTS, scan_room(make_pinhole_directions())[0] @ OPTICAL_AXES], ids=["lidar", "camera"]
)
def test_pcd_viewpoint_does_not_move_a_cloud_in_the_sensor_frame(tmp_path, points, viewpoint):
    transform, frame = infer_transform(write_pcd(tmp_path / "a.pcd", points, viewpoint))
    expected, _ = infer_transform(write_pcd(tmp_path / "b.pcd", points, "0 0 0 1 0 0 0"))
    assert np.array_equal(transform.transform_frame(frame).data, expected.transform_frame(frame).data)
