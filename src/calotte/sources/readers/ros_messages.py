"""Decode the ROS messages that hold depth images, clouds and intrinsics."""

import io
import struct
from typing import Any

import numpy as np

from calotte.geometry.camera import Camera
from calotte.sources.errors import CorruptFileError
from calotte.sources.intrinsics import check_distortion_model, make_camera
from calotte.sources.readers.base import check_frame_size, check_payload_size, check_point_count
from calotte.sources.readers.images import decode_image
from calotte.sources.readers.point_fields import extract_xyz, find_xyz_indices

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"

_DEPTH_ENCODING_DTYPES = {"16UC1": "u2", "mono16": "u2", "16SC1": "i2", "32FC1": "f4", "64FC1": "f8"}
_POINT_FIELD_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
# compressedDepth: a format code, then the scale and the offset of the inverse-depth quantization.
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")


def has_depth_encoding(message_type: str, message: Any) -> bool:
    if message_type == COMPRESSED_IMAGE_TYPE:
        return "compressedDepth" in message.format or message.format.startswith(("16UC1", "mono16"))
    return message_type == CLOUD_TYPE or message.encoding in _DEPTH_ENCODING_DTYPES


def decode_depth_message(message_type: str, message: Any) -> np.ndarray:
    """Return the depth image or the cloud in an Image, CompressedImage or PointCloud2 message."""
    if message_type == COMPRESSED_IMAGE_TYPE:
        return _decode_compressed_image(message.format, message.data.tobytes())
    byte_order = ">" if message.is_bigendian else "<"
    if message_type == CLOUD_TYPE:
        return _decode_cloud(message, byte_order)
    return _decode_raw_image(message, byte_order)


def decode_camera_info(message: Any, is_rectified: bool) -> Camera | None:
    """Return the camera of a CameraInfo message, or None if it is not calibrated."""
    matrix = _get_array_field(message, "k")
    distortion = _get_array_field(message, "d")
    projection = _get_array_field(message, "p")
    if is_rectified and projection[0]:
        matrix = projection[0:3] + projection[4:7] + projection[8:11]
        distortion = []
    fx, _, cx, _, fy, cy = matrix[:6]
    if not fx:
        return None
    check_distortion_model(message.distortion_model, distortion)
    roi = message.roi
    binning_x = max(message.binning_x, 1)
    binning_y = max(message.binning_y, 1)
    return make_camera(
        [fx / binning_x, 0, (cx - roi.x_offset) / binning_x, 0, fy / binning_y, (cy - roi.y_offset) / binning_y],
        width=(roi.width or message.width) // binning_x,
        height=(roi.height or message.height) // binning_y,
        distortion=distortion,
    )


def _get_array_field(message: Any, name: str) -> list[float]:
    """The fields of CameraInfo are in lower case in ROS 2, and in upper case in ROS 1."""
    return list(getattr(message, name, getattr(message, name.upper(), ())))


def _decode_cloud(message: Any, byte_order: str) -> np.ndarray:
    check_point_count(message.height * message.width)
    if message.height * message.width == 0:  # Such a message may have no fields.
        return np.empty((0, 3), np.float32)
    xyz_fields = [message.fields[index] for index in find_xyz_indices([field.name for field in message.fields])]
    offsets = [field.offset for field in xyz_fields]
    dtypes = [np.dtype(byte_order + _POINT_FIELD_DTYPES[field.datatype]) for field in xyz_fields]
    shape = (message.height, message.width)
    row_bytes = max(message.row_step, message.width * message.point_step)
    points = extract_xyz(message.data, offsets, dtypes, shape, (row_bytes, message.point_step))
    return points if min(shape) > 1 else points.reshape(-1, 3)


def _decode_raw_image(message: Any, byte_order: str) -> np.ndarray:
    check_frame_size(message.width, message.height)
    dtype = np.dtype(byte_order + _DEPTH_ENCODING_DTYPES[message.encoding])
    row_bytes = max(message.step, message.width * dtype.itemsize)
    check_payload_size(message.height * row_bytes, len(message.data))
    depth = np.ndarray((message.height, message.width), dtype, message.data, 0, (row_bytes, dtype.itemsize))
    return depth.astype(dtype.newbyteorder("="))


def _decode_compressed_image(image_format: str, data: bytes) -> np.ndarray:
    if data.startswith(b"\x89PNG"):  # Some publishers omit the header.
        return decode_image(io.BytesIO(data))
    payload = data[_COMPRESSED_DEPTH_HEADER.size :]
    if image_format.endswith("rvl"):
        from calotte.sources.readers.rvl import decode_rvl

        values = decode_rvl(payload)
    else:
        values = decode_image(io.BytesIO(payload))
    if not image_format.startswith("32FC1"):
        return values
    _, scale, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(data)
    if not scale > 0:
        raise CorruptFileError.from_reason(f"a compressedDepth frame has the quantization scale {scale}")
    with np.errstate(divide="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0)
