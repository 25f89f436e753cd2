"""Find the offset at which an interrupted output of `detect` can be resumed."""

import re
from pathlib import Path
from typing import NamedTuple

from calotte.errors import InputError

_JSON_PREFIX = b'{"frame":'
_CSV_HEADER_PREFIX = b"frame,source,"
_FRAME_INDEX_PATTERN = re.compile(rb'(?:\{"frame":)?(\d+),')


class WrittenFrame(NamedTuple):
    """The lines of one frame in an output file."""

    frame_index: int
    content: bytes
    end_offset: int  # in bytes from the start of the file


def find_last_complete_frame(path: Path, first_index: int) -> WrittenFrame | None:
    """Return the second-to-last frame, because a CSV file does not show whether its last frame has all its rows."""
    complete_frame = None
    current_frame = WrittenFrame(first_index - 1, b"", 0)
    end_offset = 0
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            end_offset += len(line)
            if line_number == 1 and line.startswith(_CSV_HEADER_PREFIX):
                continue
            if not line.endswith(b"\n"):  # The truncated last line.
                if line_number == 1 and not _is_output_prefix(line):
                    raise _make_unrecognized_line_error(path, line_number)
                continue
            match = _FRAME_INDEX_PATTERN.match(line)
            if not match or int(match[1]) - current_frame.frame_index not in (0, 1):
                raise _make_unrecognized_line_error(path, line_number)
            frame_index = int(match[1])
            if frame_index == current_frame.frame_index:
                current_frame = WrittenFrame(frame_index, current_frame.content + line, end_offset)
            else:
                complete_frame = current_frame if current_frame.content else None
                current_frame = WrittenFrame(frame_index, line, end_offset)
    return complete_frame


def _is_output_prefix(line: bytes) -> bool:
    """Return whether `line` may be the truncated first line of a JSON Lines or CSV output."""
    return line.startswith((_JSON_PREFIX[: len(line)], _CSV_HEADER_PREFIX[: len(line)]))


def _make_unrecognized_line_error(path: Path, line_number: int) -> InputError:
    return InputError(
        f"{path}: line {line_number} is not output of `calotte detect`, so the file cannot be resumed. "
        "Name another file."
    )
