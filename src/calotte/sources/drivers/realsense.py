"""A RealSense sensor, through its SDK."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from calotte.errors import import_extra
from calotte.geometry.frame import Frame
from calotte.sources.drivers.live import Connection, LiveSource, SensorLostError
from calotte.sources.intrinsics import make_camera
from calotte.sources.readers.base import round_float32

FRAME_TIMEOUT_MS = 5000


def open_realsense(device: str) -> LiveSource:
    """`device` is a serial number, "" for any sensor, or the path of a recording that the SDK plays in a loop."""
    sdk = import_extra("pyrealsense2", "realsense")
    return LiveSource(f"realsense:{device}".rstrip(":"), partial(_open_connection, sdk, device))


def describe_sdk_error(message: str, device: str) -> str:
    """Add the cause and the remedy to an error `message` of the SDK."""
    lowercase_message = message.lower()
    sensor_name = f"the RealSense {device}".strip()
    if "busy" in lowercase_message or "power state" in lowercase_message:
        return f"{sensor_name} is busy ({message}). Close the RealSense Viewer or any other program that uses it."
    if "permission" in lowercase_message or "access" in lowercase_message:
        return (
            f"access to {sensor_name} is denied ({message}). Install the SDK's udev rules, and join the group plugdev."
        )
    if "arrive" in lowercase_message:
        return f"{sensor_name} has stopped sending frames ({message}). Check its cable and its power supply."
    return f"{sensor_name} was not found ({message}). Plug it into a USB 3 port, and check the serial number."


def _open_connection(sdk: Any, device: str) -> Connection:
    try:
        pipeline = sdk.pipeline()
        profile = _start_depth_stream(sdk, pipeline, device)
        intrinsics = profile.get_stream(sdk.stream.depth).as_video_stream_profile().get_intrinsics()
        depth_scale = round_float32(profile.get_device().first_depth_sensor().get_depth_scale())
    except RuntimeError as error:
        raise SensorLostError(describe_sdk_error(str(error), device)) from error
    matrix = [intrinsics.fx, 0, intrinsics.ppx, 0, intrinsics.fy, intrinsics.ppy]
    camera = make_camera(matrix, intrinsics.width, intrinsics.height, intrinsics.coeffs)
    return Connection(camera, _iter_frames(pipeline, depth_scale, device))


def _start_depth_stream(sdk: Any, pipeline: Any, device: str) -> Any:
    """Start `pipeline` and return its profile."""
    config = sdk.config()
    if Path(device).is_file():
        config.enable_device_from_file(device, repeat_playback=True)
    elif device:
        config.enable_device(device)
    config.enable_stream(sdk.stream.depth)
    if not config.can_resolve(sdk.pipeline_wrapper(pipeline)):  # `start` would block for 15 s before it fails.
        for connected_device in sdk.context().query_devices():
            connected_device.query_sensors()  # Raises if the device is present but cannot be opened.
        raise RuntimeError("No device connected")
    return pipeline.start(config)


def _iter_frames(pipeline: Any, depth_scale: float, device: str) -> Iterator[Frame]:
    try:
        while True:
            if depth_frame := pipeline.wait_for_frames(FRAME_TIMEOUT_MS).get_depth_frame():
                time = depth_frame.get_timestamp() / 1000
                yield Frame(np.array(depth_frame.get_data()), time=time, scale=depth_scale)
    except RuntimeError as error:
        raise SensorLostError(describe_sdk_error(str(error), device)) from error
    finally:
        with suppress(RuntimeError):
            pipeline.stop()
