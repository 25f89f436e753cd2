"""Access to the stored events, their totals per time slot, the coverage periods and the key-value state."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from datetime import UTC, datetime
from pathlib import Path

from calotte.config.site import Site
from calotte.counting.events import Event, Totals
from calotte.errors import InputError, prefix_errors
from calotte.service.storage.batch import EVENT_COLUMNS, Batch, insert_batch, insert_counts
from calotte.service.storage.connection_pool import ConnectionPool, open_connection
from calotte.service.storage.coverage_period import CoveragePeriod
from calotte.service.storage.errors import describe_database_error
from calotte.service.storage.migrations import SLOT_DURATION_S, apply_migrations, read_schema_version
from calotte.service.storage.region_ids import StoredRegion, encode_regions
from calotte.service.storage.run_clock import RunClock
from calotte.writers.records import Record

_RECORD_FIELDS = {
    "line": ("type", "line", "direction", "track", "height", "child"),
    "zone": ("type", "zone", "occupancy", "dwell", "track", "height", "child"),
}
# The column aliases of both queries are the keys of a region's counter in `Totals`.
_SELECT_SLOT_TOTALS = """
    SELECT kind, name, sum(ins) AS "in", sum(outs) AS "out",
        sum(child_ins) AS children_in, sum(child_outs) AS children_out, sum(dwell) AS dwell
    FROM sums WHERE slot >= ? AND slot < ? GROUP BY kind, name
"""
_SELECT_EVENT_TOTALS = """
    SELECT kind, name, sum(inward) AS "in", sum(NOT inward) AS "out",
        sum(child AND inward) AS children_in, sum(child AND NOT inward) AS children_out, total(dwell) AS dwell
    FROM events WHERE time >= ? AND time < ? GROUP BY kind, name
"""


def format_utc(timestamp: float) -> str:
    """Format a Unix timestamp as ISO 8601, such as "2026-01-05T00:00:10.000Z"."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Database:
    """A thread-safe SQLite database, created or migrated on opening. All times are Unix timestamps.

    Attributes
    ----------
    clock : RunClock
        Dates what this process writes.
    get_site : callable
        Returns the current site. The names of its regions take precedence over the stored names.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.clock = RunClock()
        empty_site = Site()
        self.get_site: Callable[[], Site] = lambda: empty_site
        try:
            with prefix_errors(path), closing(open_connection(path)) as connection:
                # Read the version first: the journal mode of a rejected file must not change.
                version = read_schema_version(connection)
                connection.execute("PRAGMA journal_mode = WAL")
                apply_migrations(connection, version)
            self._pool = ConnectionPool(path)
            self.id = str(self.read_state("id", ""))
        except sqlite3.Error as error:
            raise InputError(f"{path}: {describe_database_error(error)}") from error

    @property
    def restore_notice(self) -> str:
        """The description of a recent restore of the deleted or replaced file, or ""."""
        return self._pool.restore_notice

    def open_reader(self) -> AbstractContextManager[sqlite3.Connection]:
        """Yield a connection whose queries all read one snapshot. Its rows are `sqlite3.Row`."""
        return self._pool.open_reader()

    def close(self) -> None:
        self._pool.close()

    def store_batches(self, batches: Sequence[Batch]) -> None:
        """Atomically store those of `batches` that are not stored yet, and verify that the file is still in place."""
        if batches:
            with self._pool.open_writer() as connection:
                for batch in batches:
                    insert_batch(connection, batch)
        self._pool.verify_file()

    def write_batch(self, events: Iterable[tuple[float, Event]], periods: Iterable[CoveragePeriod]) -> None:
        """Atomically store (timestamp, event) pairs and coverage periods that belong to no run."""
        with self._pool.open_writer() as connection:
            insert_counts(connection, events, periods, run_id=None)

    def read_regions(self) -> list[StoredRegion]:
        """Return every line and zone that the site has or had."""
        with self.open_reader() as connection:
            rows = connection.execute("SELECT kind, id, name, path, is_entrance FROM regions").fetchall()
        regions = [*(StoredRegion(*row) for row in rows), *encode_regions(self.get_site())]
        return list({(region.kind, region.id): region for region in regions}.values())

    def read_state(self, key: str, default: float | str) -> float | str:
        with self.open_reader() as connection:
            row = connection.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
        return default if row is None else row["value"]

    def write_state(self, **values: float | str) -> None:
        with self._pool.open_writer() as connection:
            connection.executemany("REPLACE INTO state (key, value) VALUES (?, ?)", values.items())

    def read_last_event_id(self) -> int:
        """Return the highest event ID, or 0 if there are no events."""
        with self.open_reader() as connection:
            return connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]

    def read_events(self, after_id: int, limit: int) -> list[Record]:
        """Return up to `limit` events with an ID above `after_id`, as HTTP and MQTT publish them."""
        query = f"SELECT id, {EVENT_COLUMNS} FROM events WHERE id > ? ORDER BY id LIMIT ?"
        with self.open_reader() as connection:
            rows = connection.execute(query, (after_id, limit)).fetchall()
        names = {(region.kind, region.id): region.name for region in self.read_regions()} if rows else {}
        return [_decode_event_row(row, names.get((row["kind"], row["name"]), row["name"])) for row in rows]

    def read_totals(self, start: float, end: float) -> Totals:
        """Total the events in [start, end): whole slots from `sums`, and partial slots from `events`."""
        start_slot = math.ceil(start / SLOT_DURATION_S)
        end_slot = math.floor(end / SLOT_DURATION_S)
        if start_slot <= end_slot:
            partial_slots = [(start, start_slot * SLOT_DURATION_S), (end_slot * SLOT_DURATION_S, end)]
        else:
            partial_slots = [(start, end)]

        with self.open_reader() as connection:
            rows = connection.execute(_SELECT_SLOT_TOTALS, (start_slot, end_slot)).fetchall()
            for partial_start, partial_end in partial_slots:
                if partial_start < partial_end:
                    rows += connection.execute(_SELECT_EVENT_TOTALS, (partial_start, partial_end)).fetchall()

        totals = Totals()
        for row in rows:
            counts = dict(row)
            region_key = (counts.pop("kind"), counts.pop("name"))
            totals.counts_by_region[region_key].update(counts)
        return totals

    def read_coverage_periods(self, start: float, end: float) -> list[CoveragePeriod]:
        """Return the coverage periods that overlap [start, end)."""
        query = "SELECT kind, name, start, end, fraction FROM seeing WHERE start < ? AND end > ?"
        with self.open_reader() as connection:
            return [CoveragePeriod(*row) for row in connection.execute(query, (end, start))]


def _decode_event_row(row: sqlite3.Row, region_name: str) -> Record:
    """Convert a row of `events` to its published record, which has an ID and a UTC time, and no frame index."""
    event = Event.from_transition(
        row["kind"],
        region_name,
        bool(row["inward"]),
        frame=0,  # Not stored, and not in _RECORD_FIELDS.
        time=row["time"],
        track=row["track"],
        height=row["height"],
        child=bool(row["child"]),
        occupancy=row["occupancy"],
        dwell=row["dwell"],
    )
    fields = {name: getattr(event, name) for name in _RECORD_FIELDS[row["kind"]]}
    return {"id": row["id"], "time": format_utc(event.time), **fields}
