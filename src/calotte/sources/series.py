"""What the names of a source's files state: their series, their order and their times."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from calotte.errors import InputError
from calotte.sources.name_timestamps import (
    NANOSECONDS_PER_SECOND,
    TimestampField,
    decode_timestamps,
    find_timestamp_field,
    spread_equal_times,
)

MIN_SERIES_LENGTH = 5  # Fewer files with similar names are stills.
STRIDE_QUANTILE = 0.1  # of the steps between frame numbers: most frames may be missing

_INTEGER_PATTERN = re.compile(r"([0-9]+)")


class NameTime(NamedTuple):
    """A file's time since the first file: in seconds if the names hold timestamps, else in frame periods."""

    seconds: float | None = None
    periods: int | None = None


class _FileName(NamedTuple):
    path_index: int
    directory: str
    stem: str
    timestamp: TimestampField | None


class _Series(NamedTuple):
    """Files whose names differ only in their numbers."""

    names: list[_FileName]
    values: list[int]  # each file's time in nanoseconds, or its frame number
    has_timestamps: bool
    labels: list[tuple[int, ...]]  # each file's other numbers that follow a letter, as in cam0


def sort_paths(paths: Sequence[str]) -> list[str]:
    """Return `paths` in natural order. Raise `InputError` if a directory holds two series that overlap."""
    all_series = _group_series(paths)
    _check_overlap(all_series, paths)
    keys = [_make_natural_sort_key(path) for path in paths]
    for series in all_series:
        if series.has_timestamps:
            for name, value in zip(series.names, series.values, strict=True):
                assert name.timestamp is not None
                path = paths[name.path_index]
                prefix = path[: path.rindex(name.stem) + name.timestamp.start]
                keys[name.path_index] = [*_make_natural_sort_key(prefix), value, *keys[name.path_index]]
    return [paths[index] for index in sorted(range(len(paths)), key=keys.__getitem__)]


def read_name_times(paths: Sequence[str]) -> list[NameTime] | None:
    """Return a time for each of the sorted `paths`, or None if their names state no more than their order.

    The times come from all names with timestamps, or else from the longest series. Any other file takes the time of
    the file before it.
    """
    all_series = _group_series(paths)
    timestamps = {
        name.path_index: value
        for series in all_series
        if series.has_timestamps
        for name, value in zip(series.names, series.values, strict=True)
    }
    if 2 * len(timestamps) > len(paths):
        indices = sorted(timestamps)
        offsets_s = [(timestamps[index] - timestamps[indices[0]]) / NANOSECONDS_PER_SECOND for index in indices]
        times = [NameTime(seconds=round(seconds, 9)) for seconds in spread_equal_times(offsets_s)]
        return _fill_missing_times(dict(zip(indices, times, strict=True)), len(paths))

    series = max(all_series, key=lambda series: len(series.names), default=None)
    if series is None or series.has_timestamps or 2 * len(series.names) <= len(paths):
        return None
    steps = _count_periods(series.values)
    if len(series.names) < MIN_SERIES_LENGTH or all(step == 1 for step in steps):
        return None
    steps_by_index = {name.path_index: step for name, step in zip(series.names[1:], steps, strict=True)}
    periods = accumulate((steps_by_index.get(index, 1) for index in range(1, len(paths))), initial=0)
    return [NameTime(periods=period_count) for period_count in periods]


def _fill_missing_times(times_by_index: dict[int, NameTime], path_count: int) -> list[NameTime]:
    times = [times_by_index.get(0, NameTime(seconds=0.0))]
    for index in range(1, path_count):
        times.append(times_by_index.get(index, times[-1]))
    return times


def _count_periods(frame_numbers: Sequence[int]) -> list[int]:
    """Return the frame periods from each frame to the next. A regular stride, as in 0, 10, 20, is one period."""
    steps = [later - earlier for earlier, later in pairwise(frame_numbers)]
    forward_steps = sorted(step for step in steps if step > 0) or [1]
    stride = forward_steps[int(STRIDE_QUANTILE * len(forward_steps))]
    return [max(math.ceil(step / stride - 0.5), 1) for step in steps]  # Halves round down: 0, 2, 5, 7 is regular.


def _group_series(paths: Sequence[str]) -> list[_Series]:
    names_by_pattern = defaultdict(list)
    for index, path in enumerate(paths):
        directory, file_name = os.path.split(path)
        stem = file_name.rpartition(".")[0] or file_name
        timestamp = find_timestamp_field(stem)
        text = f"{stem[: timestamp.start]}/{stem[timestamp.end :]}" if timestamp else stem
        pattern = tuple(_INTEGER_PATTERN.split(text)[::2])
        names_by_pattern[pattern].append(_FileName(index, directory, stem, timestamp))
    return [series for names in names_by_pattern.values() if (series := _make_series(names))]


def _make_series(names: list[_FileName]) -> _Series | None:
    fields = [name.timestamp for name in names if name.timestamp]
    times = decode_timestamps(fields) if fields else None
    if times:
        texts = [
            f"{name.stem[: field.start]}/{name.stem[field.end :]}" for name, field in zip(names, fields, strict=True)
        ]
    else:
        texts = [name.stem for name in names]
    rows = [_INTEGER_PATTERN.split(text) for text in texts]
    columns = {index: [int(row[index]) for row in rows] for index in range(1, min(map(len, rows)), 2)}
    columns = {index: column for index, column in columns.items() if len(set(column)) > 1}
    is_label = {index: rows[0][index - 1][-1:].isalpha() for index in columns}
    if times:
        values = times
    elif columns:
        values = columns.pop(max(reversed(columns), key=lambda index: len(set(columns[index]))))
    else:
        return None
    label_columns = [column for index, column in columns.items() if is_label[index]]
    labels = [tuple(column[index] for column in label_columns) for index in range(len(names))]
    return _Series(names, values, bool(times), labels)


def _check_overlap(all_series: Iterable[_Series], paths: Sequence[str]) -> None:
    """Series that continue one another, as part1_099 and part2_100 do, are one recording."""
    spans = []
    for series in all_series:
        entries_by_label = defaultdict(list)
        for name, value, label in zip(series.names, series.values, series.labels, strict=True):
            entries_by_label[name.directory, label].append((value, name.path_index))
        for (directory, _), entries in entries_by_label.items():
            if len(entries) >= MIN_SERIES_LENGTH:
                first_value, first_index = min(entries)
                spans.append((directory, first_value, os.path.basename(paths[first_index]), max(entries)[0]))  # noqa: PTH119
    for earlier, later in pairwise(sorted(spans)):
        directory, _, first_name, last_value = earlier
        other_directory, other_first_value, other_name, _ = later
        if directory == other_directory and other_first_value < last_value:
            raise InputError(
                f"found two series of frames, which start with {first_name} and {other_name}. "
                "Select one with a quoted glob, such as 'depth/depth_*.png', or move each to its own directory."
            )


def _make_natural_sort_key(name: str) -> list[int | str]:
    """Compare numbers by value: 2 before 10."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(_INTEGER_PATTERN.split(name))]
