"""Totals per region and interval, read from the database one interval at a time."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from calotte.config.calendar import Calendar, Interval, IntervalLength
from calotte.config.site import Site
from calotte.counting.events import TOTAL_COLUMNS, RegionKey
from calotte.errors import InputError
from calotte.service.storage.coverage import compute_coverage, iter_covered_seconds
from calotte.service.storage.database import Database, format_utc
from calotte.service.storage.migrations import SLOT_DURATION_S
from calotte.writers.records import Record

INTERVAL_COLUMNS = ("start", "end", "local_start", *TOTAL_COLUMNS, "coverage")
MAX_INTERVAL_COUNT = 40_000

_SELECT_STORED_REGIONS = """
    SELECT kind, id, coalesce(regions.name, id)
    FROM (SELECT DISTINCT kind, name AS id FROM sums WHERE slot >= ? AND slot < ?) LEFT JOIN regions USING (kind, id)
"""


def list_intervals(calendar: Calendar, start: float, end: float, length: IntervalLength) -> list[Interval]:
    """Return the intervals that overlap [start, end). Raises InputError if there are over MAX_INTERVAL_COUNT."""
    intervals = list(islice(calendar.iter_intervals(start, end, length), MAX_INTERVAL_COUNT + 1))
    if len(intervals) > MAX_INTERVAL_COUNT:
        raise InputError(
            f"the request spans more than {MAX_INTERVAL_COUNT:,} intervals. "
            "Request a shorter time range or a longer interval."
        )
    if not intervals:
        raise InputError("the range is a day that the site's time zone skipped. Choose another day.")
    return intervals


def read_region_names(database: Database, site: Site, start: float, end: float) -> dict[RegionKey, str]:
    """Return current names by kind and stable ID: the site's regions, then deleted ones with events in [start, end)."""
    names = {("line", line.stable_id): line.name for line in site.lines}
    names |= {("zone", zone.stable_id): zone.name for zone in site.zones}
    slot_range = (math.floor(start / SLOT_DURATION_S), math.ceil(end / SLOT_DURATION_S))
    with database.open_reader() as connection:
        stored_regions = connection.execute(_SELECT_STORED_REGIONS, slot_range).fetchall()
    used_names = set(site.region_keys)
    for kind, stable_id, last_name in stored_regions:
        if (kind, stable_id) in names:
            continue
        # Clients identify a row by kind and name, and the name of a deleted region may be in use again.
        name = last_name
        while (kind, name) in used_names:
            name += " (deleted)"
        used_names.add((kind, name))
        names[kind, stable_id] = name
    return names


def iter_interval_totals(database: Database, site: Site, intervals: Sequence[Interval]) -> Iterator[Record]:
    """Yield one row of INTERVAL_COLUMNS per region and interval. `intervals` is sorted, contiguous and not empty.

    `coverage` is the fraction of the region that was being counted, averaged over the interval's elapsed time.
    Without coverage and events, the counts are None rather than zero.
    """
    now = time.time()
    names = read_region_names(database, site, intervals[0][0], intervals[-1][1])
    coverage_iterators = {region_key: iter_covered_seconds(database, region_key, intervals) for region_key in names}
    for start, end in intervals:
        totals = database.read_totals(start, end)
        time_columns = {
            "start": format_utc(start),
            "end": format_utc(end),
            "local_start": site.service.to_local_time(start).isoformat(),
        }
        for region_key, name in names.items():
            covered_s = next(coverage_iterators[region_key])
            counts = totals.row(*region_key)
            if not covered_s and region_key not in totals.counts_by_region:
                counts = dict.fromkeys(counts)
            coverage = compute_coverage(covered_s, start, min(end, now))
            yield time_columns | counts | {"kind": region_key[0], "name": name, "coverage": coverage}
