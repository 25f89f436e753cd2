"""XYZ, CSV and PTS: a cloud with one point per row, or a depth image with one pixel per cell."""

from pathlib import Path

import numpy as np

from calotte.errors import InputError
from calotte.geometry.frame import Frame
from calotte.sources.options import SourceOptions
from calotte.sources.readers.base import OpenedFile
from calotte.sources.table import Table

MIN_IMAGE_COLUMNS = 32

# These also match names such as ROS's "position.x" and ParaView's "Points:0".
_AXIS_PREFIX = r"(\w*(point|pos|coord)\w*[._: ])?"
_AXIS_PATTERNS = (
    rf"{_AXIS_PREFIX}x|points[:_]0|east(ing)?",
    rf"{_AXIS_PREFIX}y|points[:_]1|north(ing)?",
    rf"{_AXIS_PREFIX}z|points[:_]2|elev(ation)?|height|alt(itude)?",
)


def read_text_frame(path: Path, options: SourceOptions) -> OpenedFile:
    table = Table.from_file(path, _AXIS_PATTERNS)
    if not table.data_lines:
        raise InputError("the file has no rows of numbers. A cloud needs a row of x, y, z for each point.")
    if xyz_columns := table.find_columns(_AXIS_PATTERNS):
        frame = Frame(table.parse_numbers(xyz_columns))
    elif table.column_count >= MIN_IMAGE_COLUMNS:
        frame = Frame(_parse_depth_image(table))
    else:
        frame = Frame(_parse_unnamed_cloud(table))
    if frame.is_cloud and np.isnan(frame.data).all(axis=0).sum() in (1, 2):
        raise InputError("one of the columns x, y and z has no values. Export the cloud with all three.")
    return OpenedFile.from_frame(frame)


def _parse_unnamed_cloud(table: Table) -> np.ndarray:
    """Return the first three columns, after a column of point IDs if there is one."""
    column_count = table.column_count
    names = next((header for header in table.parse_headers() if len(header) == column_count), [])
    # With further columns and a header that is not a comment, the first three may not be coordinates.
    is_ambiguous = column_count > 3 and names and table.header_lines[-1].strip()[:1] not in "#/%"
    if column_count < 3 or is_ambiguous:
        description = f"the columns {', '.join(names)}" if names else f"{column_count} columns"
        raise InputError(f"the table has {description}. A cloud needs x, y and z: add a header with these names.")
    points = table.parse_numbers(range(3))
    if column_count > 3 and len(points) > 3 and _is_identifier(points[:, 0]):
        return table.parse_numbers(range(1, 4))
    return points


def _parse_depth_image(table: Table) -> np.ndarray:
    depth = table.parse_numbers(range(table.column_count))
    # A saved data frame has a first row of column indices. Its first cell is empty if there are row indices too.
    if _is_consecutive(depth[0, 1 - MIN_IMAGE_COLUMNS :]) and depth[0, 1] <= 2:
        has_row_indices = np.isnan(depth[0, 0])
        depth = depth[1:, 1:] if has_row_indices else depth[1:]
    depth = np.nan_to_num(depth, posinf=0, neginf=0)  # An empty cell must not turn millimetres into float metres.
    is_integral = np.array_equal(depth, np.rint(depth)) and np.abs(depth).max() < 2**31
    return depth.astype(np.int32) if is_integral else depth


def _is_identifier(values: np.ndarray) -> bool:
    """Return whether `values` are increasing integers."""
    return bool(np.all(values == np.rint(values)) and np.all(np.diff(values) > 0))


def _is_consecutive(values: np.ndarray) -> bool:
    return bool(np.all(np.diff(values) == 1))
