"""Messages that are compressed with zstd without a declaration, as the RealSense SDK writes them."""

import tracemalloc
from compression import zstd

import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from calotte import InputError, open_source
from calotte.sources.readers import ros_bag
from calotte.sources.readers.ros_messages import IMAGE_TYPE

TYPESTORE = get_typestore(Stores.ROS2_HUMBLE)
DEPTH = np.arange(1000, 1080, dtype="<u2").reshape(8, 10)


def serialize_image(depth):
    header = TYPESTORE.types["std_msgs/msg/Header"](TYPESTORE.types["builtin_interfaces/msg/Time"](1, 0), "")
    height, width = depth.shape
    message = TYPESTORE.types[IMAGE_TYPE](header, height, width, "16UC1", 0, 2 * width, depth.view("u1").ravel())
    return bytes(TYPESTORE.serialize_cdr(message, IMAGE_TYPE))


def write_bag(path, serialized_messages):
    with rosbag2.Writer(path, version=9) as writer:
        connection = writer.add_connection("/depth/image", IMAGE_TYPE, typestore=TYPESTORE)
        for index, data in enumerate(serialized_messages):
            writer.write(connection, index, data)
    return path


def test_zstd_messages_are_decoded_after_the_bag_is_closed(tmp_path):
    depths = [DEPTH, DEPTH + 1]
    path = write_bag(tmp_path / "bag", [zstd.compress(serialize_image(depth)) for depth in depths])
    lazy_frames = list(open_source(path).iter_lazy_frames())
    assert np.array_equal([lazy_frame().data for lazy_frame in lazy_frames], depths)


def test_truncated_zstd_message_is_reported_as_corrupt(tmp_path):
    path = write_bag(tmp_path / "bag", [zstd.compress(serialize_image(DEPTH))[:-5]])
    with pytest.raises(InputError, match="corrupt or truncated file: a zstd-compressed message is incomplete"):
        list(open_source(path))


def test_zstd_decompression_stops_at_the_size_limit(tmp_path, monkeypatch):
    decompressed_bytes = 100_000_000
    path = write_bag(tmp_path / "bag", [zstd.compress(bytes(decompressed_bytes))])
    monkeypatch.setattr(ros_bag, "MAX_DECOMPRESSED_MESSAGE_BYTES", 1_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="exceeds the limit of 1,000,000 bytes"):
            list(open_source(path))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < decompressed_bytes / 2
