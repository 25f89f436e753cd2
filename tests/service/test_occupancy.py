import time
from copy import replace

import pytest
from running import wait_until

from calotte import Line, Site
from calotte.config.calendar import SECONDS_PER_DAY, Calendar
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.storage.run_clock import read_steady_time
from calotte.service.workers.event_writer import EventWriter

SITE = Site(
    lines=(Line("door", (0, 0), (1, 0)), Line("inner", (0, 1), (1, 1)), Line("aisle", (0, 2), (1, 2), occupancy=False)),
    service=Calendar(nightly_reset="never"),
)


@pytest.fixture
def writer(database):
    writer = EventWriter(database)
    yield writer
    writer.stop()


def store_events(writer, events):
    writer.enqueue_events((read_steady_time(), event) for event in events)
    wait_until(lambda: writer.pending_count == 0)


def test_track_changes_the_occupancy_by_at_most_one(database, writer, inward_crossing):
    writer.start()
    counter = OccupancyCounter(database)
    counter.reset_occupancy(5)
    for track, line, direction, expected_occupancy in [
        (1, "door", "in", 6),
        (1, "inner", "in", 6),
        (2, "inner", "out", 5),
        (2, "door", "out", 5),
        (3, "aisle", "in", 5),
        (1, "inner", "out", 5),
        (1, "door", "out", 4),
    ]:
        store_events(writer, [replace(inward_crossing, track=track, line=line, direction=direction)])
        assert counter.read_occupancy(SITE)["occupancy"] == expected_occupancy
    assert OccupancyCounter(database).read_occupancy(SITE)["occupancy"] == 4


def test_each_crossing_without_a_run_counts(database, inward_crossing):
    database.write_batch([(time.time(), replace(inward_crossing, line=line)) for line in ("door", "inner")], [])
    assert OccupancyCounter(database).read_occupancy(SITE)["occupancy"] == 2


def test_reset_in_the_future_is_redated_to_the_start(database, writer, inward_crossing):
    database.write_state(reset_time=time.time() + 400 * SECONDS_PER_DAY, reset_to=5)
    counter = OccupancyCounter(database)
    assert counter.read_occupancy(SITE)["occupancy"] == 0
    writer.start()
    store_events(writer, [inward_crossing])
    assert counter.read_occupancy(SITE)["occupancy"] == 6
    assert database.read_state("reset_time", 0) <= time.time()
