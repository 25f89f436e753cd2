import json
import random
import resource
import signal
import sqlite3
import time
from contextlib import closing
from copy import replace

import pytest
from running import wait_until

from calotte import Area
from calotte.config.site_writer import save_site


def read_verified_event_ids(directory):
    """Return the stored event IDs, after checking the file's integrity and the slot totals."""
    with closing(sqlite3.connect(directory / "site.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        event_ids = [event_id for (event_id,) in connection.execute("SELECT id FROM events ORDER BY id")]
        assert connection.execute("SELECT total(ins + outs) FROM sums").fetchone() == (len(event_ids),)
    return event_ids


def get_events_by_id(service, **query):
    return {event["id"]: event for event in service.get_json("/api/events", **query)}


def make_strip_zone(index):
    y = index / 4
    return Area(str(index), ((-2, y), (2, y), (2, y + 0.3), (-2, y + 0.3)))


def test_served_events_survive_repeated_sigkill(make_replay_service, doorway, tmp_path):
    # With narrow zones, and people in the first frame, even a short run produces many events.
    zones = tuple(make_strip_zone(index) for index in range(-4, 4))
    save_site(replace(doorway.site, zones=zones), tmp_path / "site.toml")
    service = make_replay_service()
    rng = random.Random(0)
    served_events = {}
    for _ in range(50):
        service.start()
        deadline = time.monotonic() + rng.uniform(0, 0.9)
        while time.monotonic() < deadline:
            served_events |= get_events_by_id(service, after=max(served_events, default=0))
        service.stop(signal.SIGKILL)
    with service:
        stored_events = get_events_by_id(service, limit=10_000)

    assert len(served_events) > 100
    assert served_events.items() <= stored_events.items()
    distinct_events = {json.dumps(event | {"id": 0}) for event in stored_events.values()}
    assert len(distinct_events) == len(stored_events)
    assert read_verified_event_ids(tmp_path)[: len(stored_events)] == list(stored_events)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_full_disk_is_reported_and_loses_no_events(make_replay_service, tmp_path):
    def limit_file_size(max_bytes):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (max_bytes, resource.RLIM_INFINITY))

    with make_replay_service() as service:
        wait_until(lambda: service.get_json("/api/events"))
        limit_file_size(2000)
        wait_until(lambda: "storage" in service.get_problems())
        stored_count = len(service.get_json("/api/events"))
        wait_until(lambda: service.get_json("/health")["waiting_events"] >= 3)
        pending_count = service.get_json("/health")["waiting_events"]

        limit_file_size(resource.RLIM_INFINITY)
        wait_until(lambda: service.get_json("/health")["ok"])
        assert len(service.get_json("/api/events")) >= stored_count + pending_count
    assert read_verified_event_ids(tmp_path)
