"""Select the frame from which a source's cloud transform is inferred."""

from collections.abc import Iterator
from contextlib import suppress

from calotte.geometry.cloud_shape import sample_points
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.frame import Frame
from calotte.sources.errors import BadFrameError
from calotte.sources.options import SourceOptions
from calotte.sources.source import Source

MIN_POINT_COUNT = 200


def infer_cloud_transform(source: Source, sample_frames: list[Frame], options: SourceOptions) -> CloudTransform:
    """Infer the transform from the densest of `sample_frames`, or from the first dense frame if all are sparse."""
    frame = max(sample_frames, key=_estimate_point_count)
    if _estimate_point_count(frame) < MIN_POINT_COUNT:
        frame = next(_iter_dense_frames(source), frame)
    return CloudTransform.from_frame(frame, options.sensor_position, options.up)


def _iter_dense_frames(source: Source) -> Iterator[Frame]:
    for lazy_frame in source.iter_lazy_frames():
        with suppress(BadFrameError):
            if _estimate_point_count(frame := lazy_frame()) >= MIN_POINT_COUNT:
                yield frame


def _estimate_point_count(frame: Frame) -> float:
    """Return the approximate number of measured points, or -1 for a depth image."""
    if not frame.is_cloud:
        return -1
    sample_count = min(frame.data.size // 3, 10 * MIN_POINT_COUNT)
    return len(sample_points(frame.data, sample_count)) * (frame.data.size // 3) / max(sample_count, 1)
