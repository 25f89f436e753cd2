"""Steps of the wall clock, which is simulated: `time.time` is patched in `run_clock` only."""

import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from running import wait_until

from calotte import Site
from calotte.config.calendar import SECONDS_PER_DAY
from calotte.service.storage import run_clock, runs
from calotte.service.storage.database import Database
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.storage.run_clock import RunClock, read_steady_time
from calotte.service.workers.event_writer import EventWriter

NOW = 1_800_000_000.0


class SimulatedComputer:
    def __init__(self, monkeypatch, directory):
        self.uptime_s = 100.0
        self.offset_s = NOW - self.uptime_s
        self._monkeypatch = monkeypatch
        self._path = directory / "site.db"
        clocks = SimpleNamespace(time=lambda: self.uptime_s + self.offset_s, clock_gettime=lambda _: self.uptime_s)
        monkeypatch.setattr(run_clock, "time", clocks)
        self.start_process()

    def start_process(self):
        self._monkeypatch.setattr(run_clock, "_INITIAL_OFFSET_S", self.offset_s)

    @contextmanager
    def run_service(self, event):
        """Record an event, a reset, one second of coverage and an outage, then yield the database."""
        self.start_process()
        with closing(Database(self._path)) as database:
            writer = EventWriter(database)
            writer.start()
            start = read_steady_time()
            for steady_time in (start, start + 1):
                writer.extend_coverage({("line", "door"): 1}, steady_time)
            writer.extend_outages({"blocked": "Blocked."}, start + 1, start + 2)
            OccupancyCounter(database).reset_occupancy(5)
            writer.enqueue_events([(start, event)])
            wait_until(lambda: writer.pending_count == 0)
            self.uptime_s += 10
            try:
                yield database
            finally:
                writer.stop()

    def read_rows(self, query):
        with closing(Database(self._path)) as database, database.open_reader() as connection:
            return [tuple(row) for row in connection.execute(query)]


@pytest.fixture
def computer(monkeypatch, tmp_path):
    return SimulatedComputer(monkeypatch, tmp_path)


@pytest.mark.parametrize("error_s", [100 - NOW, -3600, 400 * SECONDS_PER_DAY])
def test_step_corrects_every_date_of_the_run_and_no_other(computer, inward_crossing, error_s):
    with computer.run_service(inward_crossing):
        pass
    computer.uptime_s += 1790
    computer.offset_s += error_s
    with computer.run_service(inward_crossing) as database:
        computer.offset_s -= error_s
        wait_until(lambda: database.read_state("date_revision", 0))
        assert OccupancyCounter(database).read_occupancy(Site())["occupancy"] == 6
        assert database.read_state("reset_time", 0) == NOW + 1800
    assert computer.read_rows("SELECT time FROM events") == [(NOW,), (NOW + 1800,)]
    assert computer.read_rows("SELECT slot * 900, ins FROM sums") == [(NOW, 1), (NOW + 1800, 1)]
    assert computer.read_rows(f"SELECT start - {NOW}, end - {NOW} FROM seeing") == [(0, 1), (1800, 1801)]
    assert computer.read_rows(f"SELECT start - {NOW}, end - {NOW}, cause FROM outages") == [
        (1, 2, "blocked"),
        (10, 1800, "stopped"),
        (1801, 1802, "blocked"),
    ]


def test_run_that_ended_in_1970_is_corrected_by_the_next_run(computer, inward_crossing):
    computer.offset_s = 0
    with computer.run_service(inward_crossing):
        pass
    computer.offset_s = NOW - 100
    with computer.run_service(inward_crossing):
        pass
    assert computer.read_rows("SELECT time FROM events") == [(NOW,), (NOW + 10,)]


def test_failed_correction_changes_no_date_and_is_repeated(computer, inward_crossing, monkeypatch):
    computer.offset_s = 0
    with monkeypatch.context() as patch, computer.run_service(inward_crossing):
        patch.setattr(runs, "_SELECT_PREVIOUS_END", "SELECT missing")  # The last statement of a correction.
        computer.offset_s = NOW - 100
    assert computer.read_rows("SELECT time, slot FROM events, sums") == [(100, 0)]
    with computer.run_service(inward_crossing):
        pass
    assert computer.read_rows("SELECT time FROM events") == [(NOW,), (NOW + 10,)]


def test_suspend_slew_and_unset_clock_are_no_steps(computer):
    clock = RunClock()
    computer.uptime_s += 8 * 3600
    computer.offset_s += 0.5
    assert clock.measure_step() == 0
    computer.offset_s = 0
    assert clock.measure_step() == 0
    assert clock.read_timestamp() == NOW + 8 * 3600


def test_step_does_not_redate_a_long_run(computer, inward_crossing):
    with computer.run_service(inward_crossing) as database:
        computer.uptime_s += 30 * SECONDS_PER_DAY
        computer.offset_s += 3600
    assert database.clock.read_timestamp() == computer.uptime_s + computer.offset_s
    assert computer.read_rows("SELECT time FROM events") == [(NOW,)]


def test_steady_time_starts_at_the_wall_time():
    assert read_steady_time() == pytest.approx(time.time(), abs=run_clock.MIN_STEP_S)
