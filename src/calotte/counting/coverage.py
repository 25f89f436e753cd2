"""How much of each time interval a line or zone was being counted."""

from collections import defaultdict
from collections.abc import Mapping

from calotte.counting.events import RegionKey


class IntervalCoverage:
    """Covered seconds for consecutive intervals of `interval_s` from time 0. `math.inf` gives a single interval."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._covered_s: dict[tuple[int, RegionKey], float] = defaultdict(float)

    def add_period(self, start_s: float, end_s: float, fractions: Mapping[RegionKey, float]) -> None:
        """Record that the given `fractions` of the regions were being counted from `start_s` to `end_s`."""
        index = int(start_s // self._interval_s)
        while fractions and start_s < end_s:
            boundary_s = min((index + 1) * self._interval_s, end_s)
            for region_key, fraction in fractions.items():
                self._covered_s[index, region_key] += fraction * (boundary_s - start_s)
            start_s = boundary_s
            index += 1

    def compute_coverage(self, index: int, region_key: RegionKey, length_s: float) -> float | None:
        """Return the covered fraction of interval `index`, of which the run spans `length_s`. None if that is 0."""
        if length_s <= 0:
            return None
        return round(min(self._covered_s.get((index, region_key), 0.0) / length_s, 1.0), 4)
