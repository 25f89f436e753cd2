"""The current occupancy, computed from the stored crossings."""

import sqlite3
import threading
from typing import NamedTuple

from calotte.config.site import Site
from calotte.service.storage.database import Database, format_utc
from calotte.writers.records import Record

MAX_TRACK_COUNT = 10_000  # Bounds the memory. Far fewer tracks cross a line during the life of one.
MAX_CLOCK_ERROR_S = 60.0  # A crossing or a reset that is further in the future was misdated.


class _Origin(NamedTuple):
    """What a count starts from. When it changes, the count is recomputed."""

    reset_time: float
    occupancy: int
    reset_event_id: int | None  # The last event before a manual reset. Version 1 did not store it.
    excluded_line_ids: frozenset[str]
    date_revision: int  # Incremented when stored dates are corrected.


class OccupancyCounter:
    """Inward minus outward crossings of the entrance lines since the last manual or nightly reset.

    The net contribution of a track is -1, 0 or 1, however many lines it crosses. The count is clamped at zero after
    every crossing: an exit from an empty room implies a missed entry.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._origin: _Origin | None = None
        self._last_event_id = 0
        self._occupancy = 0
        self._net_crossings: dict[tuple[int, int], int] = {}  # By run and track, the least recently used first.

    def read_occupancy(self, site: Site) -> Record:
        """Return `occupancy`, and the time of the last reset as `since`. Reads only the new crossings."""
        now = self._database.clock.read_timestamp()
        with self._lock, self._database.open_reader() as connection:
            origin = _read_origin(connection, site, now)
            if origin != self._origin:
                self._origin = origin
                self._occupancy = origin.occupancy
                self._last_event_id = origin.reset_event_id or 0
                self._net_crossings.clear()
            # An incremental read scans the newest IDs; the first read uses the time index.
            index_clause = "NOT INDEXED" if self._last_event_id else "INDEXED BY events_by_time"
            rows = connection.execute(
                f"SELECT id, name, inward, run, track FROM events {index_clause} "
                "WHERE id > ? AND time BETWEEN ? AND ? AND kind = 'line' ORDER BY id",
                (
                    self._last_event_id,
                    origin.reset_time if origin.reset_event_id is None else 0,
                    now + MAX_CLOCK_ERROR_S,
                ),
            )
            for event_id, line_id, inward, run_id, track_id in rows:
                if line_id not in origin.excluded_line_ids:
                    self._add_crossing(1 if inward else -1, run_id, track_id)
                self._last_event_id = event_id
            return {"occupancy": self._occupancy, "since": format_utc(min(origin.reset_time, now))}

    def reset_occupancy(self, occupancy: int) -> None:
        clock = self._database.clock
        self._database.write_state(
            reset_time=clock.read_timestamp(),
            reset_to=occupancy,
            reset_run=clock.run.id,
            reset_event_id=self._database.read_last_event_id(),
        )

    def _add_crossing(self, direction: int, run_id: int | None, track_id: int) -> None:
        change = direction
        if run_id is not None:  # Without a run, as in version 1, a track ID is ambiguous.
            previous = self._net_crossings.pop((run_id, track_id), 0)
            self._net_crossings[run_id, track_id] = previous + direction
            change = _get_sign(previous + direction) - _get_sign(previous)
            if len(self._net_crossings) > MAX_TRACK_COUNT:
                self._net_crossings = dict(list(self._net_crossings.items())[-MAX_TRACK_COUNT // 2 :])
        self._occupancy = max(self._occupancy + change, 0)


def _get_sign(value: int) -> int:
    return (value > 0) - (value < 0)


def _read_origin(connection: sqlite3.Connection, site: Site, now: float) -> _Origin:
    state = {row["key"]: row["value"] for row in connection.execute("SELECT key, value FROM state")}
    stored_lines = connection.execute("SELECT id, is_entrance FROM regions WHERE kind = 'line'")
    entrance_flags = {row["id"]: row["is_entrance"] for row in stored_lines}
    entrance_flags |= {line.stable_id: line.occupancy for line in site.lines}
    excluded_line_ids = frozenset(line_id for line_id, is_entrance in entrance_flags.items() if not is_entrance)
    origin = _Origin(site.service.find_last_reset(now), 0, None, excluded_line_ids, state.get("date_revision", 0))

    reset_time = state.get("reset_time", 0.0)
    reset_event_id = state.get("reset_event_id")
    is_misdated = reset_time > now + MAX_CLOCK_ERROR_S
    if reset_time < origin.reset_time or (is_misdated and reset_event_id is None):
        return origin
    return origin._replace(
        reset_time=reset_time, occupancy=int(state.get("reset_to", 0)), reset_event_id=reset_event_id
    )
