"""The result type of all readers, and the limits and checks that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.sources.errors import CorruptFileError

type FrameLoader = Callable[[], Frame]

MAX_FRAME_PIXELS = 25_000_000
MAX_CLOUD_POINTS = 200_000_000


@dataclass(frozen=True)
class OpenedFile:
    """A file's metadata, and access to its frames.

    `iter_loaders` yields one loader per frame, in order, without decoding. A loader decodes its frame when it is
    called, on any thread and at any later time.
    """

    frame_count: int
    iter_loaders: Callable[[], Iterator[FrameLoader]]
    is_recording: bool = False
    camera: Camera | None = None
    topic: str | None = None
    notes: tuple[str, ...] = ()  # assumptions that the reader made

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        return cls.from_indexed_loader(1, lambda _: frame)

    @classmethod
    def from_indexed_loader(cls, frame_count: int, load_frame: Callable[[int], Frame], **metadata: Any) -> Self:
        return cls(frame_count, lambda: (partial(load_frame, index) for index in range(frame_count)), **metadata)


def check_frame_size(width: int, height: int) -> None:
    if not (width > 0 and height > 0 and width * height <= MAX_FRAME_PIXELS):
        raise InputError(
            f"a frame of {width}x{height} is outside the limit of 1 to {MAX_FRAME_PIXELS:,} pixels. "
            "If the file is not corrupt, downsample it."
        )


def check_point_count(point_count: int) -> None:
    if not 0 <= point_count <= MAX_CLOUD_POINTS:
        raise InputError(
            f"{point_count:,} points are outside the limit of {MAX_CLOUD_POINTS:,}. "
            "If the file is not corrupt, crop or downsample it."
        )


def check_payload_size(expected_bytes: int, actual_bytes: int) -> None:
    """Raise CorruptFileError if `actual_bytes` is less than `expected_bytes`."""
    if actual_bytes < expected_bytes:
        raise CorruptFileError.from_reason(f"expected {expected_bytes:,} payload bytes, got {max(actual_bytes, 0):,}")


def round_float32(value: float) -> float:
    """Round to the 7 significant digits of a float32: 0.0010000000474974513 becomes 0.001."""
    return float(f"{value:.7g}")


def select_entry(
    candidates: Sequence[str],
    requested: str | None,
    entry_type: str,
    all_entries: Sequence[str],
    describe_entry: Callable[[str], str] = str,
) -> str:
    """Return `requested` if it is among `candidates`, or the only candidate if it is None.

    The other arguments are for error messages: `entry_type` is "topic" or "array", `all_entries` describes the file's
    contents, and `describe_entry` a candidate.
    """
    if requested in candidates or (requested is None and len(candidates) == 1):
        return requested or candidates[0]
    if not candidates:
        raise InputError(
            f"no {entry_type} holds a depth image or a point cloud. "
            f"The file has: {', '.join(all_entries) or 'nothing'}. Save it with depth data."
        )
    if requested is None:
        cause = f"more than one {entry_type} may hold the depth data"
    else:
        cause = f"no {entry_type} named {requested!r} holds depth data"
    raise InputError(f"{cause}. Choose with --topic among: {', '.join(map(describe_entry, candidates))}.")
