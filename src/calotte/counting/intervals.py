"""Totals by time interval."""

import re
from collections import defaultdict

from calotte.counting.events import Event, Totals
from calotte.errors import InputError

_SECONDS_PER_UNIT = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}
_INTERVAL_PATTERN = re.compile(rf"(?P<value>\d+(?:\.\d+)?)?\s*(?:(?P<unit>{'|'.join(_SECONDS_PER_UNIT)})s?)?")


def parse_interval(interval: str | float) -> float:
    """Convert an interval such as "15min", "1h" or a plain number of seconds to seconds."""
    interval_s = 0.0
    match = _INTERVAL_PATTERN.fullmatch(str(interval).strip().lower())
    if match and any(match.groups()):
        interval_s = float(match["value"] or 1) * _SECONDS_PER_UNIT[match["unit"] or "s"]
    if interval_s < 1:
        raise InputError(f"{interval!r} is no interval. Give a second or more, as in 30s, 15min, 1h or 1d.")
    return interval_s


class IntervalTotals:
    """Totals for consecutive intervals of `interval_s` seconds from time 0. `math.inf` gives a single interval."""

    def __init__(self, interval_s: float) -> None:
        self.interval_s = interval_s
        self._totals_by_index: dict[int, Totals] = defaultdict(Totals)

    def add_event(self, event: Event) -> None:
        """Add `event` to the interval that contains its time, or to the first if its time is negative."""
        index = int(max(event.time, 0) // self.interval_s)
        self._totals_by_index[index].add_event(event)

    def get_totals(self, index: int) -> Totals:
        """Return the totals of the interval that starts at `index * interval_s`, which are empty without events."""
        return self._totals_by_index.get(index, Totals())

    def merge_intervals(self, interval_s: float) -> None:
        """Merge the intervals into longer ones. `interval_s` must be a multiple of the current length."""
        merged_totals: dict[int, Totals] = defaultdict(Totals)
        for index, totals in self._totals_by_index.items():
            merged_totals[int(index * self.interval_s // interval_s)].add_totals(totals)
        self._totals_by_index = merged_totals
        self.interval_s = interval_s
