"""Delimited text tables, with the title lines and number formats that spreadsheets and scanners write."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calotte.errors import InputError

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of whitespace.
MAX_TEXT_BYTES = 2_000_000_000
# The layout is inferred from a sample at the start of the file.
_SAMPLE_LINE_COUNT = 60
_SAMPLE_LINE_CHARS = 2000
_BLOCK_LINE_COUNT = 4096

_COMMENT_PATTERN = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|//|%|```)")  # Excludes spreadsheet errors such as #DIV/0!.
_NUMBER_PATTERN = re.compile(r"[-+]?((\d[\d.,']*|[.,]\d+)([eE][-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_COMMA_GROUPED_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")  # 1,234.5
_POINT_GROUPED_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?")  # 1.234,5 or 1 234,5 or 1'234,5
_NAME_LETTER_PATTERN = re.compile("[a-df-zA-DF-Z]")  # Excludes the "e" of an exponent.
_UNIT_PATTERN = re.compile(r"\s+(\([^)]*\)|\[[^\]]*\])")
_UNIT_ROW_PATTERN = re.compile(r"""(?i)(\([^()]*\)|\[[^\[\]]*\]|\b(m|s|px|pixels?|metres|meters)\b|[-=:#\s,;|"])*""")
_GROUPING_SPACE_PATTERN = re.compile("(?<=[0-9])[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=[0-9]{3})")
_ASCII_TRANSLATION = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"the text file exceeds the limit of {MAX_TEXT_BYTES:,} bytes. Save the cloud as binary PLY, PCD or LAS."
        )
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


@dataclass(frozen=True)
class Table:
    """Rows of cells, preceded by any number of title and header lines."""

    header_lines: list[str]
    data_lines: list[str]
    delimiter: str | None

    @classmethod
    def from_file(cls, path: Path, name_patterns: Sequence[str], *, has_text_cells: bool = False) -> Table:
        """Read a table whose header matches `name_patterns`, or else one that starts at its first row of numbers.

        Lines without digits directly under the header belong to it. With `has_text_cells`, such a line may be a row
        that lacks its number, so it belongs to the header only if it names units.
        """
        text = read_text(path)
        if not text.isascii():
            text = _GROUPING_SPACE_PATTERN.sub("", text).translate(_ASCII_TRANSLATION)
        lines = text.splitlines()
        sample = [line[:_SAMPLE_LINE_CHARS] for line in lines[:_SAMPLE_LINE_COUNT]]
        layout = _infer_layout_from_header(sample, name_patterns, has_text_cells)
        data_start, delimiter = layout or _infer_layout_from_numbers(sample)
        return cls(lines[:data_start], lines[data_start:], delimiter)

    @property
    def column_count(self) -> int:
        """The number of cells in the first row, without trailing empty cells."""
        if not self.data_lines:
            return 0
        return len(_split_line(self.data_lines[0].rstrip(" \t,;|"), self.delimiter))

    def parse_headers(self) -> list[list[str]]:
        """Return the normalized names in each header line, from the last line to the first."""
        lines = (_UNIT_PATTERN.sub("", line.lstrip("#/% ")) for line in reversed(self.header_lines))
        return [[_normalize_column_name(cell) for cell in _split_line(line, self.delimiter)] for line in lines]

    def find_columns(self, name_patterns: Sequence[str]) -> list[int] | None:
        """Return the index of the column that matches each pattern, or None if no header line matches them all."""
        for header in self.parse_headers():
            columns = [_find_name_index(header, pattern) for pattern in name_patterns]
            if min(columns) >= 0:
                # R writes a first column of quoted row names that has no header cell.
                has_row_names = self.column_count == len(header) + 1 and self.data_lines[0].startswith('"')
                return [column + has_row_names for column in columns]
        return None

    def iter_rows(self, columns: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells in `columns`."""
        return self._split_rows(enumerate(self.data_lines, len(self.header_lines) + 1), columns)

    def _split_rows(
        self, numbered_lines: Iterable[tuple[int, str]], columns: Sequence[int]
    ) -> Iterator[tuple[int, list[str]]]:
        for line_number, line in numbered_lines:
            if _is_blank_or_comment(line):
                continue
            cells = _split_line(line, self.delimiter)
            if len(cells) <= max(columns):
                raise InputError(
                    f"line {line_number} has {len(cells)} cells and needs {max(columns) + 1}. Complete or delete it."
                )
            yield line_number, [cells[column] for column in columns]

    def parse_numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Return `columns` as an array of shape (n_rows, n_columns). An empty cell is NaN."""
        with suppress(ValueError):
            return self._parse_plain_lines(self.data_lines, columns)
        # Comments, empty cells or localized numbers. Only the blocks that have them are parsed cell by cell.
        has_decimal_commas = _has_decimal_commas(self._iter_comma_cells(columns))
        starts = range(0, len(self.data_lines), _BLOCK_LINE_COUNT)
        return np.concatenate([self._parse_block(start, columns, has_decimal_commas) for start in starts])

    def _parse_plain_lines(self, lines: list[str], columns: Sequence[int]) -> NDArray[np.float64]:
        if not any(line.strip() for line in lines):
            return np.empty((0, len(columns)))
        return np.loadtxt(lines, delimiter=self.delimiter, usecols=columns, comments=None, quotechar='"', ndmin=2)

    def _parse_block(self, start: int, columns: Sequence[int], has_decimal_commas: bool) -> NDArray[np.float64]:
        lines = self.data_lines[start : start + _BLOCK_LINE_COUNT]
        if not has_decimal_commas:
            with suppress(ValueError):
                return self._parse_plain_lines(lines, columns)
        rows = self._split_rows(enumerate(lines, len(self.header_lines) + start + 1), columns)
        values = (_parse_number(cell, has_decimal_commas, line_number) for line_number, cells in rows for cell in cells)
        return np.fromiter(values, float).reshape(-1, len(columns))

    def _iter_comma_cells(self, columns: Sequence[int]) -> Iterator[tuple[int, str]]:
        """Yield the line number and the text of each cell in `columns` that contains a comma."""
        marker = '"' if self.delimiter == "," else ","
        numbered_lines = enumerate(self.data_lines, len(self.header_lines) + 1)
        rows = self._split_rows(((number, line) for number, line in numbered_lines if marker in line), columns)
        return ((line_number, cell) for line_number, cells in rows for cell in cells if "," in cell)


def _infer_layout_from_header(
    sample: list[str], name_patterns: Sequence[str], has_text_cells: bool
) -> tuple[int, str | None] | None:
    """Return the index of the first data line and the delimiter, or None if no line matches `name_patterns`."""
    for header_index, line in enumerate(sample):
        if not _NAME_LETTER_PATTERN.search(line):
            continue
        for delimiter in DELIMITERS:
            if Table([line], [], delimiter).find_columns(name_patterns):
                data_start = header_index + 1
                while data_start < len(sample) and _is_subheader(sample[data_start], has_text_cells):
                    data_start += 1
                return data_start, delimiter
    return None


def _is_subheader(line: str, has_text_cells: bool) -> bool:
    if re.search(r"\d|nan", line.lower()):
        return False
    return not has_text_cells or _is_blank_or_comment(line) or _UNIT_ROW_PATTERN.fullmatch(line) is not None


def _infer_layout_from_numbers(sample: list[str]) -> tuple[int, str | None]:
    """Return the index of the first data line, and the delimiter that yields the most numeric cells."""
    delimiter = max(DELIMITERS, key=lambda candidate: sum(_count_numeric_cells(line, candidate) for line in sample))
    # Two numbers suffice, so that a first row with one invalid cell is reported and not skipped as a title.
    data_indices = (index for index, line in enumerate(sample) if _count_numeric_cells(line, delimiter) >= 2)
    return next(data_indices, len(sample)), delimiter


def _count_numeric_cells(line: str, delimiter: str | None) -> int:
    if _is_blank_or_comment(line):
        return 0
    return sum(_NUMBER_PATTERN.fullmatch(cell) is not None for cell in _split_line(line, delimiter))


def _split_line(line: str, delimiter: str | None) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip(' \t,;|"') or _COMMENT_PATTERN.match(line) is not None


def _normalize_column_name(cell: str) -> str:
    """Remove case, comment marker and unit: "//X (m)" becomes "x"."""
    return re.sub(r"\s*[(\[].*|[_/ ][mc]?m$", "", cell.lower().lstrip("#/% ").strip('"'))


def _find_name_index(header: list[str], pattern: str) -> int:
    """Return the index of the first name that matches `pattern`, or -1."""
    return next((index for index, name in enumerate(header) if re.fullmatch(pattern, name)), -1)


def _has_decimal_commas(comma_cells: Iterable[tuple[int, str]]) -> bool:
    """Return whether commas are decimal separators. Raise InputError if they could also separate thousands."""
    first_comma_cell = None
    has_thousands_commas = False
    for line_number, cell in comma_cells:
        if not _COMMA_GROUPED_PATTERN.fullmatch(cell):
            return True
        first_comma_cell = first_comma_cell or (line_number, cell)
        has_thousands_commas |= "." in cell or cell.count(",") > 1
    if first_comma_cell and not has_thousands_commas:
        line_number, cell = first_comma_cell
        raise InputError(
            f"line {line_number}: {cell!r} may have a decimal comma or a thousands comma. "
            "Save the table with decimal points."
        )
    return False


def _parse_number(cell: str, has_decimal_comma: bool, line_number: int) -> float:
    text = cell
    if has_decimal_comma:
        if _POINT_GROUPED_PATTERN.fullmatch(cell):
            text = re.sub(r"[. ']", "", cell)
        text = text.replace(",", ".")
    elif _COMMA_GROUPED_PATTERN.fullmatch(cell):
        text = text.replace(",", "")
    if text.lower() in ("", "na"):
        return np.nan
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"line {line_number}: {cell[:40]!r} is not a number. Correct it, or delete the line."
        ) from None
