"""Read-only queries for the coverage of a region per interval, and for the outages that reduced it."""

from collections.abc import Iterator, Sequence
from itertools import batched

import msgspec

from calotte.config.calendar import Interval
from calotte.counting.events import RegionKey
from calotte.service.storage.database import Database

INTERVAL_BATCH_SIZE = 250
MIN_ELAPSED_S = 1e-3  # Lower bound of the divisor of `coverage`, for an interval that has not begun.

# A year can have 500,000 periods per region, so SQLite sums those that lie within one interval.
_WITH_INTERVALS = """
    WITH intervals AS MATERIALIZED (
        SELECT json_extract(value, '$[0]') AS lower, json_extract(value, '$[1]') AS upper FROM json_each(:intervals)
    )
"""
_STARTS_IN_INTERVAL = "kind = :kind AND name = :id AND start >= lower AND start < upper"
_SELECT_CONTAINED_SECONDS = f"""{_WITH_INTERVALS}
    SELECT (SELECT total(fraction * (end - start)) FROM seeing WHERE {_STARTS_IN_INTERVAL} AND end <= upper)
    FROM intervals ORDER BY lower
"""
_SELECT_SPANNING_PERIODS = f"""{_WITH_INTERVALS}
    SELECT start, end, fraction FROM intervals CROSS JOIN seeing WHERE {_STARTS_IN_INTERVAL} AND end > upper
    ORDER BY start DESC
"""
_SELECT_OPEN_PERIODS = "SELECT start, end, fraction FROM seeing WHERE kind = ? AND name = ? AND start < ? AND end > ?"
_SELECT_LONGEST_OUTAGES = """
    SELECT max(start, :start) AS start, min(end, :end) AS end, cause, message, count(*) OVER () AS outage_count
    FROM outages WHERE outages.start < :end AND outages.end > :start
    ORDER BY min(outages.end, :end) - max(outages.start, :start) DESC LIMIT :limit
"""


def iter_covered_seconds(database: Database, region_key: RegionKey, intervals: Sequence[Interval]) -> Iterator[float]:
    """Yield the seconds of coverage in each of the sorted, contiguous `intervals`, weighted by the covered fraction.

    No connection is held between items, so a slow consumer does not block checkpoints.
    """
    kind, stable_id = region_key
    range_start = intervals[0][0]
    with database.open_reader() as connection:
        open_periods = connection.execute(_SELECT_OPEN_PERIODS, (kind, stable_id, range_start, range_start)).fetchall()
    for batch in batched(intervals, INTERVAL_BATCH_SIZE, strict=False):
        parameters = {"kind": kind, "id": stable_id, "intervals": msgspec.json.encode(batch).decode()}
        with database.open_reader() as connection:
            contained_seconds = connection.execute(_SELECT_CONTAINED_SECONDS, parameters).fetchall()
            pending_periods = connection.execute(_SELECT_SPANNING_PERIODS, parameters).fetchall()
        for (lower, upper), (contained_s,) in zip(batch, contained_seconds, strict=True):
            while pending_periods and pending_periods[-1][0] < upper:
                open_periods.append(pending_periods.pop())
            overlaps_s = (fraction * (min(end, upper) - max(start, lower)) for start, end, fraction in open_periods)
            yield contained_s + sum(overlaps_s)
            open_periods = [period for period in open_periods if period[1] > upper]


def compute_coverage(covered_s: float, start: float, end: float) -> float:
    """Return `covered_s` as a fraction of the time from `start` to `end`."""
    return round(min(covered_s / max(end - start, MIN_ELAPSED_S), 1), 4)


def read_outages(database: Database, start: float, end: float, limit: int) -> tuple[list[dict], int]:
    """Return the `limit` longest outages in [start, end), clipped to it and in time order, and the number of all."""
    with database.open_reader() as connection:
        rows = connection.execute(_SELECT_LONGEST_OUTAGES, {"start": start, "end": end, "limit": limit}).fetchall()
    outages = [{key: row[key] for key in ("start", "end", "cause", "message")} for row in rows]
    outages.sort(key=lambda outage: outage["start"])
    return outages, rows[0]["outage_count"] if rows else 0
