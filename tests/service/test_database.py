import numpy as np

from calotte.counting.events import Event


def test_totals_of_any_time_range_match_its_events(database, inward_crossing):
    rng = np.random.default_rng(0)
    timestamps = np.append(rng.uniform(0, 9000, 500), [900, 1800])
    database.write_batch([(timestamp, inward_crossing) for timestamp in timestamps], [])
    random_ranges = np.sort(rng.uniform(0, 9000, (30, 2)))
    # One whole slot, part of a slot, and a range across a slot boundary.
    for start, end in (*random_ranges, (900, 1800), (910, 950), (890, 910)):
        expected_count = np.sum((timestamps >= start) & (timestamps < end))
        assert database.read_totals(start, end).row("line", "door")["in"] == expected_count


def test_event_records_have_the_fields_of_their_region_kind(database, inward_crossing):
    track_fields = {"track": 1, "height": 1.7, "child": False}
    zone_entry = Event(type="enter", zone="queue", occupancy=1, frame=0, time=0, **track_fields)
    database.write_batch([(10, inward_crossing), (10, zone_entry)], [])
    common_fields = {"time": "1970-01-01T00:00:10.000Z", **track_fields}
    assert database.read_events(after_id=0, limit=9) == [
        {"id": 1, "type": "crossing", "line": "door", "direction": "in", **common_fields},
        {"id": 2, "type": "enter", "zone": "queue", "occupancy": 1, "dwell": None, **common_fields},
    ]
