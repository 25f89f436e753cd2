"""Open a ROS 1 or ROS 2 bag and deserialize its messages."""

from collections.abc import Iterator
from compression import zstd
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from calotte.errors import InputError, import_extra
from calotte.sources.errors import CorruptFileError, is_programming_error
from calotte.sources.readers.ros_messages import IMAGE_TYPE

MAX_DECOMPRESSED_MESSAGE_BYTES = 256_000_000  # holds a float64 image of MAX_FRAME_PIXELS
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Bag:
    """An open `rosbags.highlevel.AnyReader`, accessed by topic name."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._typestore = reader.typestore  # `close` resets it, and frames may be decoded after that.
        self.topics = reader.topics

    def find_topics(self, *message_types: str) -> list[str]:
        """Return the topics that have at least one message of any of `message_types`."""
        return [name for name, topic in self.topics.items() if topic.msgtype in message_types and topic.msgcount]

    def get_message_type(self, topic: str) -> str:
        return self.topics[topic].msgtype

    def iter_serialized_messages(self, topic: str) -> Iterator[tuple[int, bytes]]:
        """Yield each message's receive time in nanoseconds, and its bytes."""
        return ((time_ns, data) for _, time_ns, data in self._reader.messages(self.topics[topic].connections))

    def deserialize_message(self, topic: str, data: bytes) -> Any:
        message_type = self.get_message_type(topic)
        if data[:4] == _ZSTD_MAGIC:  # The RealSense SDK compresses messages without declaring it.
            data = _decompress_message(data)
        if self._reader.is2:
            return self._typestore.deserialize_cdr(data, message_type)
        if message_type == IMAGE_TYPE:
            data = data[: _compute_ros1_image_size(data)]  # The RealSense SDK appends four undeclared bytes.
        return self._typestore.deserialize_ros1(data, message_type)

    def read_first_message(self, topic: str) -> Any:
        _, data = next(self.iter_serialized_messages(topic))
        return self.deserialize_message(topic, data)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    highlevel = import_extra("rosbags.highlevel", "ros")
    typesys = import_extra("rosbags.typesys", "ros")
    try:
        reader = highlevel.AnyReader([path], default_typestore=typesys.get_typestore(typesys.Stores.ROS2_HUMBLE))
        reader.open()
    except Exception as error:
        if is_programming_error(error):
            raise
        raise InputError(
            f"cannot open the recording ({error}). Check that its suffix (.bag, .db3 or .mcap) matches its format. "
            "If it is truncated, repair it with `rosbag reindex` or `mcap recover`."
        ) from error
    with closing(reader):
        yield Bag(reader)


def _decompress_message(data: bytes) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    message = decompressor.decompress(data, max_length=MAX_DECOMPRESSED_MESSAGE_BYTES + 1)
    if len(message) > MAX_DECOMPRESSED_MESSAGE_BYTES:
        raise InputError(
            f"a zstd-compressed message exceeds the limit of {MAX_DECOMPRESSED_MESSAGE_BYTES:,} bytes. "
            "If the file is not corrupt, record it without compression."
        )
    if not decompressor.eof:
        raise CorruptFileError.from_reason("a zstd-compressed message is incomplete")
    return message


def _compute_ros1_image_size(data: bytes) -> int:
    """Return the size in bytes of a serialized ROS 1 Image.

    Its length-prefixed fields frame_id, encoding and data follow 12, 8 and 5 bytes of fixed-size fields.
    """
    offset = 0
    for fixed_bytes in (12, 8, 5):
        offset += fixed_bytes
        field_bytes = int.from_bytes(data[offset : offset + 4], "little")
        offset += 4 + field_bytes
    return offset
