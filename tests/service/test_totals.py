import time
from copy import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from calotte import Line, Site
from calotte.config.calendar import SECONDS_PER_DAY, Calendar
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.storage.totals import iter_interval_totals, list_intervals
from calotte.service.workers.event_writer import EventWriter


def make_site(**calendar_settings):
    return Site(lines=(Line("door", (0, 0), (1, 0)),), service=Calendar(**calendar_settings))


def read_rows(database, site, start, end, length):
    return list(iter_interval_totals(database, site, list_intervals(site.service, start, end, length)))


def make_timestamp(*date_parts):
    return datetime(*date_parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("time_zone", "expected_hours"), [("Europe/Paris", 23), ("Asia/Kathmandu", 24)])
def test_days_follow_the_site_time_zone(database, inward_crossing, time_zone, expected_hours):
    hourly_events = [(make_timestamp(2026, 3, 27) + 3600 * hour + 1, inward_crossing) for hour in range(120)]
    database.write_batch(hourly_events, [])
    start = make_timestamp(2026, 3, 28, 12)
    site = make_site(time_zone=time_zone)
    rows = read_rows(database, site, start, start + SECONDS_PER_DAY, SECONDS_PER_DAY)
    assert [(row["local_start"][:16], row["in"]) for row in rows] == [
        ("2026-03-28T00:00", 24),
        ("2026-03-29T00:00", expected_hours),
    ]


def record_coverage(database, fractions_by_timestamp):
    writer = EventWriter(database)
    writer.start()
    for timestamp, fraction in fractions_by_timestamp.items():
        writer.extend_coverage({("line", "door"): fraction}, timestamp)
    writer.stop()


def test_interval_without_coverage_has_null_counts(database):
    start = make_timestamp(2026, 1, 5)
    record_coverage(database, {start + second: 1 for second in (*range(5401), *range(10_800, 14_401))})
    rows = read_rows(database, make_site(time_zone="UTC"), start, start + 4 * 3600, 3600)
    assert [(row["in"], row["coverage"]) for row in rows] == [(0, 1), (0, 0.5), (None, 0), (0, 1)]
    assert len(database.read_coverage_periods(0, 2e9)) == 2


def test_coverage_is_the_mean_fraction_with_at_most_one_period_per_minute(database):
    start = make_timestamp(2026, 1, 5)
    random_fractions = np.random.default_rng(0).choice([0, 0.3, 1], (10, 240))
    fractions = np.vstack([np.full((5, 240), 0.5), random_fractions, np.zeros((2, 240)), np.ones((3, 240))])
    record_coverage(database, {start + index / 4: fraction for index, fraction in enumerate([0, *fractions.flat])})
    rows = read_rows(database, make_site(time_zone="UTC"), start, start + 20 * 60, 60)
    assert [row["coverage"] for row in rows] == pytest.approx(fractions.mean(axis=1), abs=1e-4)
    assert len(database.read_coverage_periods(0, 2e9)) == 1 + 10 + 1


def test_occupancy_resets_nightly_and_manually(database, inward_crossing):
    now = time.time()
    outward_crossing = replace(inward_crossing, direction="out")
    before_reset = [(now - 7300, inward_crossing), (now - 7200, inward_crossing)]
    after_reset = [(now - 90, outward_crossing), (now - 60, inward_crossing)]
    database.write_batch(before_reset + after_reset, [])
    site = make_site(time_zone="UTC", nightly_reset=time.strftime("%H:%M", time.gmtime(now - 3600)))

    counter = OccupancyCounter(database)
    assert counter.read_occupancy(site)["occupancy"] == 1
    assert counter.read_occupancy(make_site(nightly_reset="never"))["occupancy"] == 2
    counter.reset_occupancy(5)
    database.write_batch([(time.time(), inward_crossing)], [])
    assert counter.read_occupancy(site)["occupancy"] == 6
