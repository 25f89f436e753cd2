"""The unit in which the service writes, and its insertion, which is idempotent."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from calotte.counting.events import Event
from calotte.service.storage.coverage_period import CoveragePeriod
from calotte.service.storage.region_ids import StoredRegion
from calotte.service.storage.run_clock import Run
from calotte.service.storage.runs import advance_run

EVENT_COLUMNS = "time, kind, name, inward, track, height, child, occupancy, dwell"


class Outage(NamedTuple):
    """A row of the table `outages`. Times are Unix timestamps."""

    start: float
    end: float
    cause: str
    message: str


class Batch(msgspec.Struct, frozen=True):
    """What a run recorded after its previous batch and until `end`. Regions are identified by their stable IDs."""

    run: Run
    sequence: int  # increases with each batch of the run
    end: float
    events: list[tuple[float, Event]]
    periods: list[CoveragePeriod]
    outages: list[Outage]
    regions: list[StoredRegion]


def insert_batch(connection: sqlite3.Connection, batch: Batch) -> None:
    """Insert `batch` in the current transaction, unless the database already contains it."""
    if not advance_run(connection, batch.run, batch.sequence, batch.end):
        return
    insert_counts(connection, batch.events, batch.periods, batch.run.id)
    connection.executemany(
        "REPLACE INTO outages (start, end, cause, message, run) VALUES (?, ?, ?, ?, ?)",
        ((*outage, batch.run.id) for outage in batch.outages),
    )
    connection.executemany(
        "REPLACE INTO regions (kind, id, name, path, is_entrance) VALUES (?, ?, ?, ?, ?)", batch.regions
    )


def insert_counts(
    connection: sqlite3.Connection,
    events: Iterable[tuple[float, Event]],
    periods: Iterable[CoveragePeriod],
    run_id: int | None,
) -> None:
    """Insert (timestamp, event) pairs and periods. A period replaces the one with the same region and start."""
    connection.executemany(
        f"INSERT INTO events ({EVENT_COLUMNS}, run) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((*_encode_event_row(timestamp, event), run_id) for timestamp, event in events),
    )
    connection.executemany(
        "REPLACE INTO seeing (kind, name, start, end, fraction, run) VALUES (?, ?, ?, ?, ?, ?)",
        ((*period, run_id) for period in periods),
    )


def _encode_event_row(timestamp: float, event: Event) -> tuple[object, ...]:
    """Return the values of `EVENT_COLUMNS`."""
    kind, name = event.region_key
    return timestamp, kind, name, event.is_inward, event.track, event.height, event.child, event.occupancy, event.dwell
