"""ROS 1 bags, ROS 2 bags (sqlite3 and MCAP), and the RealSense SDK's recordings, which are such bags."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.sources.intrinsics import make_camera
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import FrameLoader, OpenedFile, round_float32, select_entry
from calotte.sources.readers.ros_bag import Bag, open_bag
from calotte.sources.readers.ros_messages import (
    CAMERA_INFO_TYPE,
    CLOUD_TYPE,
    COMPRESSED_IMAGE_TYPE,
    IMAGE_TYPE,
    decode_camera_info,
    decode_depth_message,
    has_depth_encoding,
)
from calotte.sources.readers.ros_tf import make_cloud_metadata, read_static_transforms

_NON_DEPTH_TOPIC_PATTERN = re.compile(
    r"(^|[/_])(ir|infra\d?|infrared|confidence|amplitude|intensity|disparity|thermal)($|[/_])", re.IGNORECASE
)
_REALSENSE_STREAM_PATTERN = re.compile(r"(?P<sensor>/device_\d+/sensor_\d+)/Depth_\d+")


def read_bag(path: Path, options: SourceOptions) -> OpenedFile:
    with open_bag(path) as bag:
        topic = _select_depth_topic(bag, options.topic)
        message_type = bag.get_message_type(topic)
        frame_count = bag.topics[topic].msgcount
        is_cloud = message_type == CLOUD_TYPE
        camera = None if is_cloud else _read_camera(bag, topic)
        get_metadata = cache(partial(make_cloud_metadata, read_static_transforms(bag) if is_cloud else {}))
        notes = _list_topic_notes(bag, topic) if is_cloud and options.topic is None else ()
        depth_scale = _read_realsense_depth_scale(bag, topic)
        has_header_stamps = _has_header_stamps(bag, topic)

    def load_frame(bag: Bag, receive_time_ns: int, data: bytes) -> Frame:
        message = bag.deserialize_message(topic, data)
        stamp = message.header.stamp
        time = stamp.sec + stamp.nanosec / 1e9 if has_header_stamps else receive_time_ns / 1e9
        metadata = get_metadata(message.header.frame_id) if is_cloud else None
        return Frame(decode_depth_message(message_type, message), time=time, scale=depth_scale, metadata=metadata)

    def iter_loaders() -> Iterator[FrameLoader]:
        with open_bag(path) as bag:
            for receive_time_ns, data in bag.iter_serialized_messages(topic):
                yield partial(load_frame, bag, receive_time_ns, data)

    return OpenedFile(frame_count, iter_loaders, is_recording=True, camera=camera, topic=topic, notes=notes)


def _list_topic_notes(bag: Bag, selected_topic: str) -> tuple[str, ...]:
    other_topics = [_describe_topic(bag, topic) for topic in bag.find_topics(CLOUD_TYPE) if topic != selected_topic]
    return (
        (f"{selected_topic} is read. --topic selects another cloud: {', '.join(other_topics)}.",)
        if other_topics
        else ()
    )


def _describe_topic(bag: Bag, topic: str) -> str:
    if bag.get_message_type(topic) != CLOUD_TYPE:
        return topic
    message = bag.read_first_message(topic)
    return f"{topic} ({message.width * message.height} points in frame {message.header.frame_id!r})"


def _has_header_stamps(bag: Bag, topic: str) -> bool:
    """Some publishers leave every stamp at zero. Two are checked, because a valid clock may start at zero."""
    serialized_messages = islice(bag.iter_serialized_messages(topic), 2)
    stamps = [bag.deserialize_message(topic, data).header.stamp for _, data in serialized_messages]
    return any(stamp.sec or stamp.nanosec for stamp in stamps)


def _select_depth_topic(bag: Bag, requested_topic: str | None) -> str:
    candidates = [
        topic
        for topic in bag.find_topics(IMAGE_TYPE, COMPRESSED_IMAGE_TYPE, CLOUD_TYPE)
        if has_depth_encoding(bag.get_message_type(topic), bag.read_first_message(topic))
    ]
    if requested_topic is None:
        ranks = {
            topic: _rank_topic(topic, bag.get_message_type(topic))
            for topic in candidates
            if not _NON_DEPTH_TOPIC_PATTERN.search(topic)
        }
        best_rank = min(ranks.values(), default=None)
        candidates = [topic for topic, rank in ranks.items() if rank == best_rank]
    all_topics = [f"{topic} ({bag.get_message_type(topic)})" for topic in bag.topics]
    return select_entry(candidates, requested_topic, "topic", all_topics, partial(_describe_topic, bag))


def _rank_topic(topic: str, message_type: str) -> tuple[bool, ...]:
    """Return a sort key that prefers images named "depth", then clouds, then other images."""
    name = topic.lower()
    is_cloud = message_type == CLOUD_TYPE
    is_unlabeled_image = not is_cloud and "depth" not in name
    is_reprojected = "aligned" in name or "registered" in name or "depth_to" in name
    is_compressed = message_type == COMPRESSED_IMAGE_TYPE
    is_unrectified = "rect" not in name
    return is_unlabeled_image, is_cloud, is_reprojected, is_compressed, is_unrectified


def _read_camera(bag: Bag, depth_topic: str) -> Camera | None:
    if stream := _REALSENSE_STREAM_PATTERN.match(depth_topic):
        info_topic = f"{stream[0]}/camera_info"
        if info_topic in bag.find_topics("std_msgs/msg/String"):
            return _parse_realsense_camera_info(bag.read_first_message(info_topic).data)
    info_topic = _find_camera_info_topic(bag, depth_topic)
    if not info_topic:
        return None
    return decode_camera_info(bag.read_first_message(info_topic), is_rectified="rect" in depth_topic)


def _find_camera_info_topic(bag: Bag, depth_topic: str) -> str:
    """Return the CameraInfo topic in the namespace of `depth_topic`, or "". Others may be the colour camera's."""
    base_topic = re.sub(r"/compressed(Depth)?$", "", depth_topic)
    namespace = re.sub(r"/(image/data|[^/]+)$", "", base_topic)
    sibling_pattern = re.compile(re.escape(namespace) + r"(/info)?/[^/]+")
    siblings = filter(sibling_pattern.fullmatch, bag.find_topics(CAMERA_INFO_TYPE))
    return max(
        siblings, key=lambda topic: ("depth" in topic.rpartition("/")[2], topic.endswith("/camera_info")), default=""
    )


def _parse_realsense_camera_info(text: str) -> Camera:
    """Parse "key=value" pairs that are separated by semicolons."""
    fields = dict(pair.split("=", 1) for pair in text.split(";") if "=" in pair)
    matrix = [fields["fx"], 0, fields["ppx"], 0, fields["fy"], fields["ppy"]]
    distortion = [value for value in fields.get("coeffs", "").split(",") if value.strip()]
    return make_camera(matrix, fields["width"], fields["height"], distortion)


def _read_realsense_depth_scale(bag: Bag, depth_topic: str) -> float | None:
    if stream := _REALSENSE_STREAM_PATTERN.match(depth_topic):
        for option_name in ("Depth_Units", "Depth Units"):
            topic = f"{stream['sensor']}/option/{option_name}/value"
            if topic in bag.topics and bag.topics[topic].msgcount:
                return round_float32(float(bag.read_first_message(topic).data))
    return None
