"""The interface of live sources, real-time pacing, and the simulated and standard-input sources."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.frame import Frame
from calotte.simulation.doorway import Doorway
from calotte.sources.drivers.raw_stream import iter_checked_images, iter_raw_images
from calotte.sources.readers.base import check_frame_size
from calotte.sources.source import get_frame_time

MAX_FRAME_INTERVAL_S = 5.0  # Longer gaps between timestamps are shortened to this.
MAX_LAG_S = 0.1  # A slow consumer catches up by at most this much.


class SensorLostError(InputError):
    """The sensor is missing or has stopped. A later connection attempt may succeed."""


class Connection(NamedTuple):
    camera: Camera | None  # as reported by the sensor
    frames: Iterator[Frame]  # timestamped; exhausted when the source ends


@dataclass(frozen=True)
class LiveSource:
    name: str
    open_connection: Callable[[], Connection]
    cloud_transform: CloudTransform | None = None  # that was applied to its frames


def throttle_to_real_time(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield `frames` at the intervals between their timestamps."""
    deadline = time.monotonic()
    previous_timestamp = None
    for frame in frames:
        timestamp = frame.time or 0.0
        if previous_timestamp is not None:
            deadline += min(max(timestamp - previous_timestamp, 0), MAX_FRAME_INTERVAL_S)
        deadline = max(deadline, time.monotonic() - MAX_LAG_S)
        time.sleep(max(deadline - time.monotonic(), 0))
        previous_timestamp = timestamp
        yield frame


def assign_times(frames: Iterable[Frame], fps: float | None) -> Iterator[Frame]:
    """Give the frames that have no timestamp one from their index and `fps`."""
    return (replace(frame, time=get_frame_time(frame, index, fps)) for index, frame in enumerate(frames))


def connect_doorway(doorway: Doorway) -> Connection:
    frames = (Frame(rendered_frame.depth) for rendered_frame in doorway.shots())
    return Connection(doorway.sensor.make_camera(), assign_times(frames, doorway.fps))


def open_standard_input(
    frame_size: tuple[int, int] | None, depth_scale: float | None, fps: float | None, *, check: bool = True
) -> LiveSource:
    """Read raw little-endian frames of `frame_size` (width, height), timed by `fps` or else by arrival.

    With `check`, the frames raise InputError if they are misaligned or have another size.
    """
    if frame_size is None:
        raise InputError("frames on standard input need their size. Give it as in --shape 640x480.")
    check_frame_size(*frame_size)

    def iter_frames() -> Iterator[Frame]:
        # Unbuffered: a thread that blocks in a buffered read would prevent interpreter shutdown.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream, prefix_errors("standard input"):
            images = iter_raw_images(stream, *frame_size)
            for depth in iter_checked_images(images) if check else images:
                yield Frame(depth, time=None if fps else time.monotonic(), scale=depth_scale)

    return LiveSource("standard input", lambda: Connection(None, assign_times(iter_frames(), fps)))
