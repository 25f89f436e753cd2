"""Encode heads as records, and write explanations."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from calotte.detection.results import Explanation, FrameDetections, Head
from calotte.writers.records import Record

_HEAD_COLUMNS = ("x", "y", "z", "sensor_x", "sensor_y", "sensor_z", "radius", "score", "u", "v")
COLUMNS = ("frame", "source", "time", *_HEAD_COLUMNS, "error")


def encode_head(head: Head) -> Record:
    return {
        "center": _round_position(head.center),
        "center_sensor": None if head.center_sensor is None else _round_position(head.center_sensor),
        "radius": round(head.radius, 4),
        "score": round(head.score, 4),
        "pixel": head.pixel and [round(value, 1) for value in head.pixel],
    }


def encode_detections(detections: FrameDetections) -> Record:
    record: Record = {
        "frame": detections.index,
        "source": detections.source,
        "time": None if detections.time is None else round(detections.time, 6),
        "heads": [encode_head(head) for head in detections.heads],
    }
    if detections.error:
        record["error"] = detections.error
    return record


def iter_head_rows(record: Record) -> Iterator[Record]:
    """Yield one row per head of a frame's `record`, or one row without head columns if it has no heads."""
    if not record["heads"]:
        yield record
    for head in record["heads"]:
        cells = [*head["center"], *head["center_sensor"], head["radius"], head["score"], *(head["pixel"] or ())]
        yield record | dict(zip(_HEAD_COLUMNS, cells, strict=False))


def write_explanation(explanation: Explanation, summary_path: Path, points_path: Path) -> None:
    """Write the components as JSON, and the points with their labels as NPZ."""
    summary = {
        "method": explanation.method,
        "components": explanation.components,
        "log_likelihoods": explanation.log_likelihoods,
    }
    summary_json = msgspec.json.encode(summary, enc_hook=lambda array: array.tolist())
    summary_path.write_bytes(msgspec.json.format(summary_json))
    np.savez(
        points_path,
        points=explanation.points.astype(np.float32),
        labels=explanation.labels.astype(np.int16),
    )


def _round_position(position: np.ndarray) -> list[float]:
    return [round(coordinate, 4) for coordinate in position.tolist()]
