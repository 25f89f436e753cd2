import tracemalloc
from copy import replace
from itertools import pairwise

import pytest
from tracking.trajectories import (
    DOOR,
    DOOR_SITE,
    SQUARE,
    Trajectory,
    count_trajectories,
    make_crossing,
    parametrize_fps,
)

from calotte import Area, InputError, PeopleCounter, Site


@parametrize_fps
def test_each_member_of_a_group_is_counted(fps):
    side_by_side = [make_crossing(x=-0.15), make_crossing(x=0.15)]
    assert count_trajectories(side_by_side, fps).directions == ["in"] * 2

    single_file = [make_crossing(start_time=0.5 * index) for index in range(3)]
    assert count_trajectories(single_file, fps).directions == ["in"] * 3

    adult_and_child = [make_crossing(), make_crossing(x=0.35, height=1.1)]
    assert sorted(event.child for event in count_trajectories(adult_and_child, fps).events) == [False, True]

    opposite_directions = [make_crossing(), Trajectory((0, 0.45, -2), (3.3, 0.45, 2))]
    assert sorted(count_trajectories(opposite_directions, fps).directions) == ["in", "out"]


def test_masked_heads_are_not_counted():
    site = Site(lines=(DOOR,), masks=(Area("all", ((-3, -3), (3, -3), (0, 9))),))
    assert count_trajectories([make_crossing()], 15, site=site).directions == []


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param([*range(40), 39, 39, 39, *range(40, 50)], id="repeated"),
        pytest.param([*range(26), 24, 23, *range(26, 50)], id="out of order"),
        pytest.param([*range(30), *range(20)], id="reset after the line"),
        pytest.param([*range(20), *range(10), *range(50)], id="reset before the line"),
    ],
)
def test_repeated_or_decreasing_timestamps_add_no_events(frames):
    counter = PeopleCounter(DOOR_SITE)
    trajectory = make_crossing()
    events = [event for frame in frames for event in counter.update(trajectory.list_heads(frame / 15), frame / 15)]
    assert [event.direction for event in events + counter.finish()] == ["in"]
    with pytest.raises(InputError, match="seconds"):
        counter.update([], float("nan"))


def test_advance_time_empties_a_zone_once_after_the_timeout():
    counter = PeopleCounter(Site(zones=(Area("till", SQUARE),)))
    trajectory = Trajectory((0, 0, 0), (2, 0, 0))
    for frame in range(31):
        counter.update(trajectory.list_heads(frame / 15), frame / 15)

    assert counter.advance_time(5.9) == []
    assert len(counter.tracks) == 1
    assert counter.occupancy == {"till": 1}

    (event,) = counter.advance_time(6.1)
    assert (event.type, event.time, event.dwell) == ("leave", 2, 2)
    assert counter.tracks == []
    assert counter.occupancy == {"till": 0}
    assert counter.update([], 6.2) + counter.finish() == []


def test_memory_does_not_grow_with_frame_count():
    counter = PeopleCounter(Site(lines=(DOOR,), zones=(Area("z", SQUARE),)))
    heads_by_frame = [make_crossing().list_heads(frame / 10) for frame in range(50)]
    allocated_bytes = []
    tracemalloc.start()
    for start, stop in pairwise((0, 1000, 20_000)):
        for frame in range(start, stop):
            counter.update(heads_by_frame[frame % 50], frame / 10)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert counter.totals.row("line", "door")["in"] == 400
    assert allocated_bytes[1] - allocated_bytes[0] < 10_000


def test_renamed_zone_keeps_its_occupants():
    zone = Area("queue", ((-1, -1), (1, -1), (1, 1), (-1, 1)))
    counter = PeopleCounter(Site(zones=(zone,)))
    trajectory = Trajectory((0, 0, -2), (2, 0, 0))
    for frame in range(29):
        counter.update(trajectory.list_heads(frame / 15), frame / 15)
    assert counter.update_site(Site(zones=(replace(zone, name="till", id="queue"),))) == []
    assert counter.occupancy == {"till": 1}
    assert [(event.type, event.zone) for event in counter.finish()] == [("leave", "till")]
