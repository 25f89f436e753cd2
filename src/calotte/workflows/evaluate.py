"""Score calotte on case directories."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from calotte.detection.detector import Method
from calotte.errors import InputError
from calotte.evaluation.crossings import score_crossings
from calotte.evaluation.heads import HeadScores, MatchCounts, stack_sensor_centers, to_match_inputs
from calotte.geometry.frame import Frame
from calotte.pipeline.batch import detect_source
from calotte.pipeline.sensor import SensorPipeline
from calotte.sources.readers.ground_truth import (
    CROSSINGS_FILE_NAME,
    LABELS_FILE_NAME,
    has_point_labels,
    read_crossings,
    read_labels,
)
from calotte.sources.source import open_source
from calotte.workflows.count import CountFiles, CountingRun
from calotte.workflows.inputs import collect_input_paths
from calotte.workflows.preparation import PreparedSource, prepare_source
from calotte.writers.records import FIGURE_SUFFIXES, check_output_path


def split_cases(cases: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the cases with head labels and those with crossings. Raise `InputError` for a case with neither."""
    head_cases = [case for case in cases if (case / LABELS_FILE_NAME).is_file()]
    crossing_cases = [case for case in cases if (case / CROSSINGS_FILE_NAME).is_file()]
    for case in cases:
        if case not in head_cases and case not in crossing_cases:
            raise InputError(
                f"{case}: there is no {LABELS_FILE_NAME} or {CROSSINGS_FILE_NAME}. Name a case directory with either."
            )
    return head_cases, crossing_cases


def check_plot_path(path: Path, cases: Sequence[Path]) -> None:
    for case in cases:
        check_output_path(path, FIGURE_SUFFIXES, collect_input_paths(open_source(case / "depth")))


def evaluate_heads(case: Path, method: Method = "fast") -> HeadScores:
    """Compare the heads detected in a case's frames with its labels."""
    labels_by_frame = read_labels(case / LABELS_FILE_NAME)
    prepared = _prepare_case(case, LABELS_FILE_NAME, labels_by_frame)
    frame_shape = prepared.sample_frames[0].data.shape
    is_point = has_point_labels(case / LABELS_FILE_NAME)
    transform = prepared.source.cloud_transform if is_point else None
    if is_point and transform is None:
        raise InputError(
            f"{case / LABELS_FILE_NAME}: x, y and z label a cloud, but the frames are depth images. Give u, v and z."
        )
    scores = HeadScores()
    for result in detect_source(prepared.source, SensorPipeline(prepared.site, method)):
        labels = labels_by_frame.get(result.index, np.empty((0, 4)))
        if transform:
            points = transform.transform_frame(Frame(labels[:, :3])).data * transform.scale
            scores.add_frame(stack_sensor_centers(result.heads), points, labels[:, 3] > 0)
        else:
            scores.add_frame(*to_match_inputs(result.heads, labels, prepared.site.camera, frame_shape))
    return scores


def evaluate_crossings(case: Path) -> dict[str, MatchCounts]:
    """Compare the crossings counted in a case's frames with its true crossings, by direction."""
    true_crossings = read_crossings(case / CROSSINGS_FILE_NAME)
    prepared = _prepare_case(case, CROSSINGS_FILE_NAME, [frame_index for frame_index, _, _ in true_crossings])
    line_names = [line.name for line in prepared.site.lines]
    valid_names = [*line_names, None] if len(line_names) == 1 else line_names
    if any(line_name not in valid_names for _, _, line_name in true_crossings):
        raise InputError(
            f"{case / CROSSINGS_FILE_NAME}: not every crossing names one of the site's lines "
            f"({', '.join(line_names) or 'none'}). Draw one line, or name the lines in a column 'line'."
        )
    time_by_frame = {}
    events = []
    for update in CountingRun(prepared, CountFiles()).iter_updates():
        events += update.events
        if update.detections:
            time_by_frame[update.detections.index] = update.time
    timed_crossings = [(time_by_frame[index], direction, name) for index, direction, name in true_crossings]
    return score_crossings(events, timed_crossings)


def _prepare_case(case: Path, truth_file_name: str, frame_indices: Iterable[int]) -> PreparedSource:
    """Open a case, and check that it has the `frame_indices` that its file `truth_file_name` refers to."""
    prepared = prepare_source(case / "depth", site=case / "site.toml")
    max_index = max(frame_indices, default=0)
    if max_index >= len(prepared.source):
        raise InputError(
            f"{case / truth_file_name}: it names frame {max_index}, but the last is {len(prepared.source) - 1}. "
            "Number the frames from 0, in the order of their names."
        )
    return prepared
