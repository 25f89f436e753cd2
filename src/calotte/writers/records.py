"""Write results one record at a time, as JSON Lines or CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

import msgspec

from calotte.errors import InputError
from calotte.writers.paths import InputPaths

Record = dict[str, Any]  # Not a `type` alias, which FastAPI would publish as a named schema.
FIGURE_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".csv")


def check_output_path(
    path: Path, suffixes: Sequence[str], inputs: InputPaths | None = None, *, is_site_update: bool = False
) -> None:
    """Raise InputError if the file `path` cannot be created, would replace an input, or would be read as a frame.

    Parameters
    ----------
    suffixes : sequence of str
        The supported suffixes, in lower case.
    inputs : InputPaths
        `PreparedSource.inputs`, or the result of `calotte.workflows.inputs.collect_input_paths`.
    is_site_update : bool
        Whether `path` may be the site file that was read, as for the --output of `calibrate`.
    """
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the suffix names no supported format. Use {' or '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"{path}: this is a directory. Name a file.")
    if inputs:
        inputs.check_output(path, is_site_update=is_site_update)
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no directory {path.parent}. Create it, or name another path.")


def format_csv(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith("\t"))
    return f"'{cell}" if is_formula else cell


class LazyTextFile:
    """A text file that is opened on the first write, so that a run that fails earlier keeps the previous output."""

    def __init__(self, path: Path, header: str = "", append: bool = False) -> None:
        self._path = path
        self._header = header
        self._append = append
        self._file: TextIO | None = None

    def write(self, text: str) -> None:
        if self._file is None:
            self._file = self._path.open("a" if self._append else "w", encoding="utf-8", newline="")
            if self._file.tell() == 0:
                text = self._header + text
        self._file.write(text)
        self._file.flush()

    def close(self, *, create_if_unwritten: bool) -> None:
        if create_if_unwritten:
            self.write("")
        if self._file:
            self._file.close()


class RecordWriter(AbstractContextManager["RecordWriter"]):
    """Writes and flushes whole records, in the format that the suffix of `path` names.

    For CSV, `columns` is the header, and `iter_rows` expands a record into rows. By default a record is one row.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        iter_rows: Callable[[Record], Iterable[Record]] | None = None,
        append: bool = False,
    ) -> None:
        check_output_path(path, RECORD_SUFFIXES)
        self._columns = columns
        self._iter_rows = iter_rows
        self._is_csv = path.suffix.lower() == ".csv"
        self._file = LazyTextFile(path, format_csv([columns]) if self._is_csv else "", append)

    def format_record(self, record: Record) -> str:
        if not self._is_csv:
            return msgspec.json.encode(record).decode() + "\n"
        rows = self._iter_rows(record) if self._iter_rows else [record]
        return format_csv(map(row.get, self._columns) for row in rows)

    def write_record(self, record: Record) -> None:
        self._file.write(self.format_record(record))

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._file.close(create_if_unwritten=exception_type is None)
