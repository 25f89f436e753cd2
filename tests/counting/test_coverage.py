import pytest

from calotte.counting.coverage import IntervalCoverage

DOOR = ("line", "door")


def test_period_is_split_between_intervals_and_weighted_by_its_fraction():
    coverage = IntervalCoverage(10)
    coverage.add_period(5, 22, {DOOR: 0.5})
    coverage.add_period(22, 25, {})
    assert [
        coverage.compute_coverage(index, DOOR, length_s) for index, length_s in enumerate((10, 10, 5))
    ] == pytest.approx([0.25, 0.5, 0.2])
    assert coverage.compute_coverage(3, DOOR, 0) is None
