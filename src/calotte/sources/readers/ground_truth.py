"""The ground truth of a case directory: labels.csv and crossings.csv."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from calotte.errors import InputError, prefix_errors
from calotte.sources.table import Table

LABELS_FILE_NAME = "labels.csv"
CROSSINGS_FILE_NAME = "crossings.csv"
TRACKS_FILE_NAME = "tracks.csv"
LABEL_COLUMNS = ("frame", "u", "v", "z", "required")
POINT_LABEL_COLUMNS = ("frame", "x", "y", "z", "required")  # in a cloud's own coordinates
CROSSING_COLUMNS = ("frame", "direction")
TRACK_COLUMNS = ("frame", "id", "x", "y", "z", "visible")

_MAX_FRAME_INDEX = 1e15  # exact in float64
_MAX_DEPTH_M = 65  # Larger values are probably millimetres.
_BOOLEAN_VALUES = {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "true": 1, "false": 0, "yes": 1, "no": 0}
_DIRECTION_VALUES = {"in": "in", "out": "out"}


def has_point_labels(path: Path) -> bool:
    """Return whether the labels have the columns x, y and z instead of u, v and z."""
    with suppress(InputError):  # `read_labels` reports it.
        table, _ = _read_table(path, POINT_LABEL_COLUMNS[:4])
        return table.find_columns(LABEL_COLUMNS[:4]) is None
    return False


def read_labels(path: Path) -> dict[int, np.ndarray]:
    """Map the index of each frame with heads to an array (n_heads, 4) of u, v, z or x, y, z, and `required`."""
    is_point = has_point_labels(path)
    with prefix_errors(path):
        table, (frame_column, *columns) = _read_table(path, (POINT_LABEL_COLUMNS if is_point else LABEL_COLUMNS)[:4])
        positions = table.parse_numbers(columns)
        for axis, (column, values) in enumerate(zip(columns, positions.T, strict=True)):
            if is_point or axis < 2:
                _check_column(table, column, np.isfinite(values), "a coordinate" if is_point else "a pixel coordinate")
            else:
                _check_column(table, column, (values > 0) & (values < _MAX_DEPTH_M), "a depth in metres")
        if required_columns := table.find_columns(LABEL_COLUMNS[4:]):
            required_flags = _parse_categories(table, required_columns[0], _BOOLEAN_VALUES)
        else:
            required_flags = [1] * len(positions)
        frame_indices = _parse_frame_indices(table, frame_column)
    labels = defaultdict(list)
    for frame_index, position, is_required in zip(frame_indices, positions, required_flags, strict=True):
        labels[frame_index].append([*position, is_required])
    return {frame_index: np.array(rows) for frame_index, rows in labels.items()}


def read_crossings(path: Path) -> list[tuple[int, str, str | None]]:
    """Return each crossing's frame index, direction and line name. The name is None if the row has none."""
    with prefix_errors(path):
        table, (frame_column, direction_column) = _read_table(path, CROSSING_COLUMNS)
        frame_indices = _parse_frame_indices(table, frame_column)
        line_names: list[str | None] = [None] * len(frame_indices)
        if line_columns := table.find_columns(["line"]):
            line_names = [name or None for _, (name,) in table.iter_rows(line_columns)]
        directions = _parse_categories(table, direction_column, _DIRECTION_VALUES)
    return list(zip(frame_indices, directions, line_names, strict=True))


def _read_table(path: Path, column_names: Sequence[str]) -> tuple[Table, list[int]]:
    table = Table.from_file(path, column_names, has_text_cells=True)
    columns = table.find_columns(column_names)
    if columns is None:
        raise InputError(f"no header line names the columns. Add a header with {', '.join(column_names)}.")
    return table, columns


def _check_column(table: Table, column: int, valid_mask: np.ndarray, expected_description: str) -> None:
    """Raise InputError for the first row in which `valid_mask` is false."""
    if not valid_mask.all():
        line_number, (cell,) = list(table.iter_rows([column]))[np.argmin(valid_mask)]
        raise InputError(f"line {line_number}: {cell!r} is not {expected_description}. Correct it, or delete the line.")


def _parse_frame_indices(table: Table, column: int) -> list[int]:
    values = table.parse_numbers([column])[:, 0]
    valid_mask = (values >= 0) & (values < _MAX_FRAME_INDEX) & (values == np.rint(values))
    _check_column(table, column, valid_mask, "a frame index")
    return values.astype(int).tolist()


def _parse_categories[T](table: Table, column: int, values_by_text: dict[str, T]) -> list[T]:
    """Look up each cell in `values_by_text`, whose first two keys are named in the error message."""
    cells = [cell.lower() for _, (cell,) in table.iter_rows([column])]
    valid_mask = np.array([cell in values_by_text for cell in cells], bool)
    _check_column(table, column, valid_mask, " or ".join(list(values_by_text)[:2]))
    return [values_by_text[cell] for cell in cells]
