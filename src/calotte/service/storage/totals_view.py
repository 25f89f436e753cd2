"""The data of the page's totals for one region: a range of days, the period before, a heat map and the outages."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from itertools import chain, pairwise

import numpy as np

from calotte.config.calendar import (
    DAYS_PER_WEEK,
    SECONDS_PER_HOUR,
    Calendar,
    Interval,
    IntervalLength,
)
from calotte.config.site import Site
from calotte.counting.events import RegionKey, Totals
from calotte.service.storage.coverage import compute_coverage, iter_covered_seconds, read_outages
from calotte.service.storage.database import Database
from calotte.service.storage.day_range import DayRange
from calotte.service.storage.migrations import SLOT_DURATION_S
from calotte.service.storage.totals import read_region_names
from calotte.writers.records import Record

HOURS_PER_DAY = 24
MAX_OUTAGE_COUNT = 200
MIN_HEAT_MAP_COVERAGE = 0.5  # An hour with less would bias its mean downwards.

_SUM_NAMES = ("in", "out", "dwell")
_SELECT_SLOT_SUMS = """
    SELECT slot, ins, outs, dwell FROM sums WHERE slot >= ? AND slot < ? AND kind = ? AND name = ? ORDER BY slot
"""


def build_totals_view(
    database: Database, site: Site, days: DayRange, length: IntervalLength, region_key: RegionKey | None
) -> Record:
    """Return the response of /api/totals/view. If `region_key` is not among the range's regions, the first is used."""
    calendar = site.service
    now = time.time()
    start, end = days.compute_bounds(calendar)
    names = read_region_names(database, site, start, end)
    previous_days = days.shift_by_periods(-1)
    view: Record = {
        "now": now,
        "today": calendar.to_local_time(now).date(),
        "range": asdict(days),
        "previous_range": asdict(previous_days),
        "next_range": asdict(days.shift_by_periods(1)),
        "regions": [{"kind": kind, "id": stable_id, "name": name} for (kind, stable_id), name in names.items()],
        "region_index": None,
    }
    if not names:
        return view
    if region_key is None or region_key not in names:
        region_key = next(iter(names))

    intervals = days.list_intervals(calendar, length)
    hours = list(calendar.iter_intervals(start, end, SECONDS_PER_HOUR))
    sums = _RegionSums(database, region_key, hours, now)
    previous_intervals = previous_days.list_intervals(calendar, length)
    previous_start, previous_end = previous_days.compute_bounds(calendar)
    if now < end:
        # A period in progress is compared with the same part of the period before, by local time.
        day_offset = timedelta(days=(days.first_day - previous_days.first_day).days)
        previous_now = calendar.to_timestamp(calendar.to_local_time(now).replace(tzinfo=None) - day_offset)
        previous_end = max(previous_start, min(previous_end, previous_now))
    previous_boundaries = sorted({*_list_boundaries(previous_intervals), previous_end})
    previous_sums = _RegionSums(database, region_key, list(pairwise(previous_boundaries)), now)
    hourly_series = sums.compute_series(calendar, hours)
    outages, outage_count = read_outages(database, start, end, MAX_OUTAGE_COUNT)
    for outage in outages:
        outage["local_start"] = calendar.to_local_time(outage["start"]).isoformat()
        outage["local_end"] = calendar.to_local_time(outage["end"]).isoformat()
    return view | {
        "region_index": list(names).index(region_key),
        "series": hourly_series if intervals == hours else sums.compute_series(calendar, intervals),
        "previous_series": previous_sums.compute_series(calendar, previous_intervals),
        "total": sums.compute_total(start, end),
        "previous_total": previous_sums.compute_total(previous_start, previous_end),
        "heat_map": _compute_heat_map(hourly_series, now),
        "outages": outages,
        "outage_count": outage_count,
    }


def _list_boundaries(intervals: Sequence[Interval]) -> list[float]:
    return [intervals[0][0], *(end for _, end in intervals)]


class _RegionSums:
    """Cumulative sums of one region at the boundaries of contiguous `intervals`, which are read once.

    The methods take times among these boundaries.
    """

    def __init__(self, database: Database, region_key: RegionKey, intervals: Sequence[Interval], now: float) -> None:
        self._region_key = region_key
        self._now = now
        self._boundaries = np.array(_list_boundaries(intervals))
        slot_boundaries = self._boundaries // SLOT_DURATION_S
        with database.open_reader() as connection:
            cursor = connection.execute(_SELECT_SLOT_SUMS, (*slot_boundaries[[0, -1]].tolist(), *region_key))
            slot_rows = np.fromiter(chain.from_iterable(cursor), float).reshape(-1, 1 + len(_SUM_NAMES))
        cumulative_sums = np.cumulative_sum(slot_rows[:, 1:], axis=0, include_initial=True)
        self._sums = cumulative_sums[np.searchsorted(slot_rows[:, 0], slot_boundaries)]
        for index in np.flatnonzero(self._boundaries % SLOT_DURATION_S):
            partial_totals = database.read_totals(slot_boundaries[index] * SLOT_DURATION_S, self._boundaries[index])
            self._sums[index] += [partial_totals.get_counts(*region_key)[name] for name in _SUM_NAMES]
        covered_seconds = list(iter_covered_seconds(database, region_key, intervals))
        self._covered_seconds = np.cumulative_sum(covered_seconds, include_initial=True)

    def compute_total(self, start: float, end: float) -> Record:
        sums, (coverage,) = self._compute_differences([start, end])
        totals = Totals()
        totals.counts_by_region[self._region_key].update(dict(zip(_SUM_NAMES, sums[0].tolist(), strict=True)))
        row = totals.row(*self._region_key)
        return {"in": row["in"], "out": row["out"], "mean_dwell": row["mean_dwell"], "coverage": coverage}

    def compute_series(self, calendar: Calendar, intervals: Sequence[Interval]) -> dict[str, list]:
        """Return one list per column."""
        boundaries = _list_boundaries(intervals)
        sums, coverages = self._compute_differences(boundaries)
        ins, outs, _ = sums.astype(int).T.tolist()
        local_starts = [calendar.to_local_time(start) for start, _ in intervals]
        return {"boundaries": boundaries, "local_start": local_starts, "in": ins, "out": outs, "coverage": coverages}

    def _compute_differences(self, boundaries: list[float]) -> tuple[np.ndarray, list[float]]:
        """Return the sums, of shape (n_intervals, len(_SUM_NAMES)), and the coverages between `boundaries`."""
        indices = np.searchsorted(self._boundaries, boundaries)
        covered_seconds = np.diff(self._covered_seconds[indices]).tolist()
        coverages = [
            compute_coverage(covered_s, start, min(end, self._now))
            for covered_s, (start, end) in zip(covered_seconds, pairwise(boundaries), strict=True)
        ]
        return np.diff(self._sums[indices], axis=0), coverages


def _compute_heat_map(hourly_series: dict[str, list], now: float) -> list[list[float | None]]:
    """Return the mean inward count by weekday (Monday first) and local hour, or None where no hour qualifies."""
    counts: list[list[list[int]]] = [[[] for _ in range(HOURS_PER_DAY)] for _ in range(DAYS_PER_WEEK)]
    columns = (hourly_series["local_start"], hourly_series["boundaries"][1:], hourly_series["in"])
    for local_start, end, in_count, coverage in zip(*columns, hourly_series["coverage"], strict=True):
        if end <= now and coverage >= MIN_HEAT_MAP_COVERAGE:
            counts[local_start.weekday()][local_start.hour].append(in_count)
    return [[round(sum(cell) / len(cell), 1) if cell else None for cell in row] for row in counts]
