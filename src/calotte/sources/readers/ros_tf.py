"""Derive a cloud's viewpoint and up direction from its `frame_id` and the static transforms of its bag."""

import re
from collections import defaultdict

import numpy as np

from calotte.geometry.cloud_metadata import ORIGIN_POSE, CloudMetadata, SensorPose
from calotte.sources.readers.ros_bag import Bag

type TransformTree = dict[str, tuple[str, SensorPose]]  # for each frame: its parent, and its pose in the parent

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
# Frames with z up (REP 105), in descending order of how reliably z = 0 is the floor.
_LEVEL_FRAME_NAMES = ("base_footprint", "map", "world", "odom", "base_link")
_SENSOR_FRAME_PATTERN = re.compile(
    r"lidar|laser|velodyne|vlp|ouster|livox|hesai|pandar|camera|depth|optical|kinect|tof|sensor", re.IGNORECASE
)
_OPTICAL_FRAME_PATTERN = re.compile(r"_optical(_frame|_link)?$")
MAX_SENSOR_POSE_COUNT = 64


def read_static_transforms(bag: Bag) -> TransformTree:
    """Return the finite transforms on /tf_static, in any namespace. A later one replaces an earlier one."""
    tree = {}
    for topic in bag.find_topics(*_TF_TYPES):
        if topic.rpartition("/")[2] != "tf_static":
            continue
        for _, data in bag.iter_serialized_messages(topic):
            for stamped in bag.deserialize_message(topic, data).transforms:
                translation, rotation = stamped.transform.translation, stamped.transform.rotation
                position = [translation.x, translation.y, translation.z]
                quaternion = [rotation.x, rotation.y, rotation.z, rotation.w]
                if np.isfinite([*position, *quaternion]).all():
                    pose = SensorPose.from_quaternion(position, quaternion)
                    tree[stamped.child_frame_id.lstrip("/")] = stamped.header.frame_id.lstrip("/"), pose
    return tree


def make_cloud_metadata(tree: TransformTree, frame_id: str) -> CloudMetadata:
    """Return what `tree` and the name `frame_id` state about a cloud in that frame."""
    frame_id = frame_id.lstrip("/")
    poses = _compute_frame_poses(tree, frame_id)
    sensor_poses = [
        pose._replace(name=f"the tf frame {name!r}")
        for name, pose in poses.items()
        if _is_sensor_frame(name) and not _is_sensor_frame(frame_id)
    ]
    level_poses = (
        pose for level_name in _LEVEL_FRAME_NAMES for name, pose in poses.items() if _strip_prefix(name) == level_name
    )
    level_pose = next(level_poses, None)
    return CloudMetadata(
        tuple(sensor_poses[:MAX_SENSOR_POSE_COUNT]),
        up=level_pose.axes[:, 2] if level_pose else None,
        floor_level=float(level_pose.position @ level_pose.axes[:, 2]) if level_pose else 0.0,
        is_optical=bool(_OPTICAL_FRAME_PATTERN.search(frame_id)),
    )


def _strip_prefix(frame_id: str) -> str:
    return frame_id.rpartition("/")[2]


def _is_sensor_frame(frame_id: str) -> bool:
    return _strip_prefix(frame_id) not in _LEVEL_FRAME_NAMES and bool(_SENSOR_FRAME_PATTERN.search(frame_id))


def _compute_frame_poses(tree: TransformTree, reference_id: str) -> dict[str, SensorPose]:
    """Return the pose, in the frame `reference_id`, of each frame that is connected to it, nearest first."""
    neighbors = defaultdict(list)
    for child_id, (parent_id, pose) in tree.items():
        neighbors[parent_id].append((child_id, pose))
        neighbors[child_id].append((parent_id, SensorPose(pose.to_sensor(np.zeros(3)), pose.axes.T)))
    poses = {reference_id: ORIGIN_POSE}
    queue = [reference_id]
    for frame_id in queue:
        position, axes, _ = poses[frame_id]
        for neighbor_id, pose in neighbors[frame_id]:
            if neighbor_id not in poses:
                poses[neighbor_id] = SensorPose(position + axes @ pose.position, axes @ pose.axes)
                queue.append(neighbor_id)
    return poses
