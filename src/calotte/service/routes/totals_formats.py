"""Encodes rows of totals in chunks, so that a response is never in memory as a whole."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched, chain

import msgspec
from fastapi.responses import StreamingResponse

from calotte.counting.events import TOTAL_COLUMNS
from calotte.service.storage.totals import INTERVAL_COLUMNS
from calotte.writers.records import Record, format_csv

ROWS_PER_CHUNK = 1000
BYTE_ORDER_MARK = "\ufeff"
SPREADSHEET_COLUMNS = ("date", "hour", *TOTAL_COLUMNS, "coverage", "utc_start", "utc_end")

# Text that a spreadsheet may convert to a number, a date or a time, such as "007", "1e3" or "2026-03-01".
_NUMERIC_TEXT_PATTERN = re.compile(r"(?=.*\d)[\d\s.,:/()%$€£eET+-]+")


def create_json_response(rows: Iterable[Record]) -> StreamingResponse:
    def iter_chunks() -> Iterator[bytes]:
        separator = b"["
        for batch in batched(rows, ROWS_PER_CHUNK, strict=False):
            yield separator + msgspec.json.encode(batch)[1:-1]
            separator = b","
        yield b"[]" if separator == b"[" else b"]"

    return _create_response(iter_chunks(), "application/json", {})


def create_csv_response(rows: Iterable[Record]) -> StreamingResponse:
    """Return CSV for programs, with INTERVAL_COLUMNS."""
    return _create_download(chain([INTERVAL_COLUMNS], (row.values() for row in rows)), "totals.csv")


def create_spreadsheet_response(rows: Iterable[Record], file_name: str, *, is_hourly: bool) -> StreamingResponse:
    """Return CSV for spreadsheets, with SPREADSHEET_COLUMNS. `hour` is omitted unless `is_hourly`."""
    columns = [column for column in SPREADSHEET_COLUMNS if is_hourly or column != "hour"]
    header = [BYTE_ORDER_MARK + columns[0], *columns[1:]]
    cells = (map(_convert_spreadsheet_row(row).get, columns) for row in rows)
    return _create_download(chain([header], cells), file_name)


def _convert_spreadsheet_row(row: Record) -> Record:
    # With its default import settings, LibreOffice converts an ISO 8601 date, but no time of day.
    day, local_time = row["local_start"].split("T")
    name = f"'{row['name']}" if _NUMERIC_TEXT_PATTERN.fullmatch(row["name"]) else row["name"]
    return row | {
        "date": day,
        "hour": int(local_time[:2]),
        "name": name,
        "utc_start": row["start"],
        "utc_end": row["end"],
    }


def _create_download(rows: Iterable[Iterable[object]], file_name: str) -> StreamingResponse:
    chunks = (format_csv(batch).encode() for batch in batched(rows, ROWS_PER_CHUNK, strict=False))
    return _create_response(chunks, "text/csv", {"Content-Disposition": f'attachment; filename="{file_name}"'})


def _create_response(chunks: Iterator[bytes], media_type: str, headers: dict[str, str]) -> StreamingResponse:
    # The first chunk is read before the status is sent, so that an unreadable database gives an error response.
    return StreamingResponse(chain([next(chunks)], chunks), media_type=media_type, headers=headers)
