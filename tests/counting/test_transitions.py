"""The counting rules at lines and zones, on synthetic trajectories."""

import pytest
from tracking.trajectories import SQUARE, Trajectory, count_trajectories, make_crossing, parametrize_fps

from calotte import Area, Line, Site


@parametrize_fps
def test_crossing_has_the_time_and_frame_of_passing_the_line(fps):
    (event,) = count_trajectories([make_crossing()], fps).events
    assert (event.line, event.direction, event.track, event.child) == ("door", "in", 1, False)
    assert event.time == pytest.approx(1.65, abs=0.05)
    assert event.height == pytest.approx(1.75, abs=0.02)
    assert event.frame / fps == pytest.approx(1.65, abs=0.05 + 1 / fps)


@parametrize_fps
@pytest.mark.parametrize("seed", range(5))
def test_jitter_at_the_line_gives_no_event(fps, seed):
    approaches_line = Trajectory((0, 0, 1.5), (1, 0, 0.02), (6, 0, 0.02), (7, 0, 1.5))
    starts_on_line = Trajectory((0, 0, 0.01), (5, 0, 0.01), (6, 0, 1.5))
    for trajectory in (approaches_line, starts_on_line):
        assert count_trajectories([trajectory], fps, jitter_m=0.03, seed=seed).directions == []


@parametrize_fps
@pytest.mark.parametrize("jitter_m", [0, 0.03])
def test_pause_on_the_line_gives_one_crossing(fps, jitter_m):
    trajectory = Trajectory((0, 0, 1.5), (1, 0, 0), (6, 0, 0), (7, 0, -1.5))
    assert count_trajectories([trajectory], fps, jitter_m=jitter_m).directions == ["in"]


@parametrize_fps
def test_u_turn_past_the_line_counts_in_and_out(fps):
    trajectory = Trajectory((0, 0, 2), (2, 0, -0.4), (4, 0.2, 2))
    assert count_trajectories([trajectory], fps).directions == ["in", "out"]


@parametrize_fps
def test_passing_beyond_the_endpoint_gives_no_event(fps):
    assert count_trajectories([make_crossing(x=1.5)], fps).directions == []


@pytest.mark.parametrize("fps", [15, 30])
@pytest.mark.parametrize("speed_mps", [0.25, 0.6, 1.3])
@pytest.mark.parametrize(("border_y", "expected"), [(-0.06, ["in"]), (0.06, [])])
def test_walker_who_leaves_the_view_near_the_line_counts_only_past_it(fps, speed_mps, border_y, expected):
    trajectory = Trajectory((0, 0, 1), ((1 - border_y) / speed_mps, 0, border_y))
    assert count_trajectories([trajectory], fps, jitter_m=0.005).directions == expected


@pytest.mark.parametrize("split_time_s", [1.35, 1.45, 1.55, 1.65, 1.75, 1.85])
def test_track_that_is_split_at_the_line_is_counted_once(split_time_s):
    split_y = 2 - split_time_s * 4 / 3.3
    first_part = Trajectory((0, 0, 2), (split_time_s, 0, split_y))
    second_part = Trajectory((split_time_s, 1.8, split_y), (3.3, 1.8, -2))
    site = Site(lines=(Line("wide", (-3, 0), (3, 0)),))
    result = count_trajectories([first_part, second_part], 3, jitter_m=0, site=site)
    assert (result.directions, result.track_ids) == (["in"], {1, 2})


def test_polyline_counts_once_at_its_vertex():
    site = Site(lines=(Line("bent", points=((-1, 1), (0, 0), (1, 1))),))
    assert count_trajectories([make_crossing()], 15, jitter_m=0, site=site).directions == ["in"]


def test_two_minutes_stationary_in_a_zone_give_one_track_and_one_visit():
    result = count_trajectories(
        [Trajectory((0, 0, 2), (2, 0, 0), (122, 0, 0), (124, 0, -2))],
        fps=15,
        duration_s=130,
        jitter_m=0.03,
        is_detected=lambda _, time: not 60 < time < 62,
        site=Site(zones=(Area("till", SQUARE),)),
    )
    enter, leave = result.events
    assert result.track_ids == {1}
    assert (enter.type, enter.occupancy, leave.occupancy) == ("enter", 1, 0)
    assert leave.dwell == pytest.approx(121.2, abs=0.2)
