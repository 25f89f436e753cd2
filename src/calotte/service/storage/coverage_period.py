"""A row of the table `seeing`, and the rule that bounds the number of rows."""

from typing import NamedTuple

RESOLUTION_S = 60  # Every interval of the totals is whole minutes.
FRACTION_TOLERANCE = 0.02


class CoveragePeriod(NamedTuple):
    """A period in which a line or zone was being counted. Times are Unix timestamps."""

    kind: str
    name: str
    start: float
    end: float
    fraction: float = 1.0  # of the region, averaged over the period

    def can_merge(self, later: CoveragePeriod) -> bool:
        """Return whether one row can stand for both periods. At most one row per minute then starts for a region."""
        if later.start < self.end:  # The clock was set back.
            return False
        is_unchanged = later.start == self.end and abs(later.fraction - self.fraction) <= FRACTION_TOLERANCE
        return is_unchanged or later.start // RESOLUTION_S == self.start // RESOLUTION_S

    def merge_with(self, later: CoveragePeriod) -> CoveragePeriod:
        """Return the period that spans both, with the same covered seconds."""
        covered_s = sum(period.fraction * (period.end - period.start) for period in (self, later))
        return self._replace(end=later.end, fraction=covered_s / (later.end - self.start))
