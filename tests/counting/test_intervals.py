import math

import pytest

from calotte import InputError
from calotte.counting.events import Event
from calotte.counting.intervals import IntervalTotals, parse_interval


def make_totals(interval_s, times):
    totals = IntervalTotals(interval_s)
    for time in times:
        totals.add_event(
            Event.from_transition("line", "door", True, frame=0, time=time, track=1, height=1.7, child=False)
        )
    return totals


def list_inward_counts(totals, interval_count):
    return [totals.get_totals(index).row("line", "door")["in"] for index in range(interval_count)]


@pytest.mark.parametrize(("text", "expected_s"), [("15min", 900), (" 2 Hours ", 7200), ("day", 86400), (1.5, 1.5)])
def test_parse_interval_returns_seconds(text, expected_s):
    assert parse_interval(text) == expected_s


@pytest.mark.parametrize("text", ["", "often", "0.5s", "-5", "5 weeks"])
def test_parse_interval_rejects_invalid_text(text):
    with pytest.raises(InputError, match="15min"):
        parse_interval(text)


def test_interval_includes_its_start_and_the_first_includes_negative_times():
    assert list_inward_counts(make_totals(5, [-1, 0, 4.9, 5, 15]), 5) == [3, 1, 0, 1, 0]


def test_infinite_interval_includes_all_events():
    assert list_inward_counts(make_totals(math.inf, [-1, 0, 1e9]), 2) == [3, 0]


def test_merge_intervals_sums_adjacent_intervals():
    totals = make_totals(5, [0, 5, 29, 30, 95])
    totals.merge_intervals(30)
    assert totals.interval_s == 30
    assert list_inward_counts(totals, 5) == [3, 1, 0, 1, 0]
