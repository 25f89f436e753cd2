"""Azure Kinect recordings (.mkv)."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calotte.errors import InputError, import_extra
from calotte.geometry.camera import METERS_PER_MILLIMETER, Camera
from calotte.geometry.frame import Frame
from calotte.sources.errors import CorruptFileError
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import FrameLoader, OpenedFile, check_frame_size


class _DepthMode(NamedTuple):
    """The crop of the square, possibly binned sensor. The calibration is normalized to `sensor_size`."""

    sensor_size: int
    crop_left: int
    crop_top: int


_DEPTH_MODES_BY_FRAME_SIZE = {
    (640, 576): _DepthMode(1024, 192, 180),
    (320, 288): _DepthMode(512, 96, 90),
    (1024, 1024): _DepthMode(1024, 0, 0),
    (512, 512): _DepthMode(512, 0, 0),
}


def read_mkv(path: Path, options: SourceOptions) -> OpenedFile:
    av = import_extra("av", "kinect")
    with av.open(str(path), format="matroska") as container:
        stream_index = _find_depth_stream(container)
        codec = container.streams[stream_index].codec_context
        width, height = codec.width, codec.height
        dtype = "<u2" if "YUY2" in codec.codec_tag else ">u2"
        check_frame_size(width, height)
        camera = _read_camera(container, width, height)
        frame_count = sum(1 for _ in _iter_packets(container, stream_index))

    def load_frame(packet: Any, time: float) -> Frame:
        depth = np.frombuffer(packet, dtype, width * height).reshape(height, width)
        return Frame(depth.astype(np.uint16), time=time, scale=METERS_PER_MILLIMETER)

    def iter_loaders() -> Iterator[FrameLoader]:
        with av.open(str(path), format="matroska") as container:
            for packet in _iter_packets(container, stream_index):
                if packet.pts is None:
                    raise CorruptFileError.from_reason("a depth frame has no timestamp")
                yield partial(load_frame, packet, float(packet.pts * packet.time_base))

    return OpenedFile(frame_count, iter_loaders, is_recording=True, camera=camera)


def _find_depth_stream(container: Any) -> int:
    titles = [stream.metadata.get("title", stream.type) for stream in container.streams]
    if "DEPTH" not in titles:
        raise InputError(f"no stream is titled DEPTH. The file has: {', '.join(titles)}. Record with a depth mode.")
    stream_index = titles.index("DEPTH")
    stream = container.streams[stream_index]
    if stream.type != "video" or stream.codec_context is None:
        raise CorruptFileError.from_reason("the DEPTH stream has no video codec")
    return stream_index


def _iter_packets(container: Any, stream_index: int) -> Iterator[Any]:
    return (packet for packet in container.demux(container.streams[stream_index]) if packet.size)


def _read_camera(container: Any, width: int, height: int) -> Camera | None:
    attachments = [stream for stream in container.streams if stream.metadata.get("filename") == "calibration.json"]
    mode = _DEPTH_MODES_BY_FRAME_SIZE.get((width, height))
    if not attachments or mode is None:
        return None
    calibrations = json.loads(attachments[0].data.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
    calibration = next(entry for entry in calibrations if entry["Purpose"].endswith("Depth"))
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = calibration["Intrinsics"]["ModelParameters"][:14]
    return Camera(
        width,
        height,
        fx=mode.sensor_size * fx,
        fy=mode.sensor_size * fy,
        cx=mode.sensor_size * cx - mode.crop_left - 0.5,
        cy=mode.sensor_size * cy - mode.crop_top - 0.5,
        distortion=(k1, k2, p1, p2, k3, k4, k5, k6),
    )
