import pytest
from running import wait_until

from calotte.service.workers import outage_recorder
from calotte.service.workers.event_writer import EventWriter
from calotte.service.workers.outage_recorder import OutageRecorder


def test_problems_that_impair_counting_and_suspends_become_outages(database, monkeypatch):
    start = database.clock.read_timestamp()
    poll_offsets_s = [1, 2, 3, 4, 5, 500]
    polled_problems = [{}, {"blocked": "Half."}, {"blocked": "All.", "mqtt": "Down."}, {}, {"blocked": "Again."}, {}]

    def find_problems():
        if len(polled_problems) == 1:
            recorder._stop_requested.set()
        return polled_problems.pop(0)

    monkeypatch.setattr(outage_recorder, "read_steady_time", lambda: start + poll_offsets_s.pop(0))
    monkeypatch.setattr(outage_recorder, "POLL_INTERVAL_S", 0)
    writer = EventWriter(database)
    recorder = OutageRecorder(writer, find_problems)
    recorder.initial_delay_s = 0
    writer.start()
    recorder.start()
    wait_until(lambda: not polled_problems)
    recorder.stop()
    writer.stop()
    with database.open_reader() as connection:
        rows = connection.execute(
            "SELECT start - :start, end - :start, cause, message FROM outages", {"start": start}
        ).fetchall()
    assert [tuple(row) for row in rows] == [
        pytest.approx((1, 3, "blocked", "All.")),
        pytest.approx((4, 5, "blocked", "Again.")),
        pytest.approx((5, 500, "stopped", outage_recorder.SUSPEND_MESSAGE)),
    ]
