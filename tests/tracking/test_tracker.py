import pytest
from tracking.trajectories import Trajectory, count_trajectories, make_crossing, parametrize_fps

from calotte import InputError, Tracker
from calotte.simulation.rng import RandomGenerator
from calotte.tracking.config import TrackerConfig

MOVING = Trajectory((0, 0, 2), (6, 0, -5))
STATIONARY = Trajectory((0, 0, 0), (6, 0, 0))


def track_for_two_seconds(trajectory, **tracker_options):
    tracker = Tracker(**tracker_options)
    for frame in range(31):
        tracks = tracker.update(trajectory.list_heads(frame / 15), frame / 15)
    (track,) = tracks
    return tracker, track


def test_track_has_id_position_speed_and_height():
    tracker = Tracker()
    trajectory = make_crossing()
    for frame in range(50):
        tracks = tracker.update(trajectory.list_heads(frame / 30), frame / 30)
    (track,) = tracks
    assert (track.id, *track.position, track.speed, track.height) == pytest.approx((1, 0, 0.02, 1.21, 1.75), abs=0.02)


@pytest.mark.parametrize("fps", [10, 30, 90])
@pytest.mark.parametrize(
    "is_detected",
    [
        pytest.param(lambda frame, _: RandomGenerator(frame).draw_bernoulli(0.5), id="half dropped"),
        pytest.param(lambda _, time: not 1.4 < time < 1.9, id="gap over the line"),
        pytest.param(lambda frame, _: frame % 3 == 0, id="every third"),
    ],
)
def test_missed_detections_give_one_track_and_one_crossing(fps, is_detected):
    result = count_trajectories([make_crossing()], fps, is_detected=is_detected)
    assert len(result.events) == 1
    assert result.track_ids == {1}


@pytest.mark.parametrize("fps", [4, 15, 30, 90])
@pytest.mark.parametrize("last_waypoint", [(2, 0, -2), (2, -3, 1.2)], ids=["right angle", "reversal"])
def test_sharp_turn_at_running_speed_keeps_track_id(fps, last_waypoint):
    assert count_trajectories([Trajectory((0, -3, 1), (1, 0, 1), last_waypoint)], fps).track_ids == {1}


@parametrize_fps
@pytest.mark.parametrize("last_waypoint", [(4, 0, -1.4), (4, -2.4, 1.2)], ids=["right angle", "reversal"])
def test_walker_who_turns_in_half_a_second_keeps_track_id(fps, last_waypoint):
    trajectory = Trajectory((0, -2.4, 1), (1.75, -0.3, 1), (2, -0.15, 1), (2.25, -0.2, 0.9), last_waypoint)
    assert count_trajectories([trajectory], fps).track_ids == {1}


@pytest.mark.parametrize("fps", [2, 3])
@pytest.mark.parametrize("speed_mps", [0.7, 1.3, 1.9])
@pytest.mark.parametrize("spacing_m", [0.7, 1.0])
def test_single_file_of_equal_heights_keeps_track_ids_at_a_low_frame_rate(fps, speed_mps, spacing_m):
    start_times = [0.1 + index * spacing_m / speed_mps for index in range(4)]
    trajectories = [Trajectory((time, 0, 1.2), (time + 2.4 / speed_mps, 0, -1.2)) for time in start_times]
    result = count_trajectories(trajectories, fps, duration_s=10)
    assert result.directions == ["in"] * 4
    assert result.track_ids == {event.track for event in result.events} == {1, 2, 3, 4}


@parametrize_fps
def test_single_detection_confirms_no_track(fps):
    head = Trajectory((0, 0, 1), (8, 0, 1), score=1.0)
    assert count_trajectories([head], fps, is_detected=lambda frame, _: frame % (2 * fps) == 1).track_ids == set()


def test_low_score_heads_continue_a_track_but_do_not_start_one():
    assert count_trajectories([make_crossing(score=0.2)], 30).directions == []
    high_score_part = Trajectory((0, 0, 2), (1, 0, 0.8))
    low_score_part = Trajectory((1.01, 0, 0.8), (3.3, 0, -2), score=0.1)
    assert count_trajectories([high_score_part, low_score_part], 30).directions == ["in"]


@pytest.mark.parametrize(
    ("trajectory", "config", "timeout_s"),
    [(MOVING, None, 1.1), (STATIONARY, None, 4.0), (MOVING, TrackerConfig(moving_timeout_s=2.0), 2.0)],
    ids=["moving", "stationary", "configured"],
)
@pytest.mark.parametrize("margin_s", [-0.01, 0.01])
def test_update_and_advance_time_apply_the_same_timeout(trajectory, config, timeout_s, margin_s):
    time = 2 + timeout_s + margin_s
    expected_ids = [1] if margin_s > 0 else []

    tracker, _ = track_for_two_seconds(trajectory, config=config)
    tracker.update([], time)
    assert [track.id for track in tracker.ended_tracks] == expected_ids

    tracker, _ = track_for_two_seconds(trajectory, config=config)
    assert [track.id for track in tracker.advance_time(time)] == expected_ids


def test_advance_time_does_not_affect_the_next_update():
    reference_tracker, expected_track = track_for_two_seconds(MOVING)
    tracker, track = track_for_two_seconds(MOVING)
    for time in (2.5, 3.0, 3.0, 2.0, -100.0):
        assert tracker.advance_time(time) == []

    reference_tracker.update(MOVING.list_heads(2.4), 2.4)
    assert tracker.update(MOVING.list_heads(2.4), 2.4) == [track]
    assert len(track.observations) == 1
    assert track.observations == expected_track.observations
    assert track.velocity == expected_track.velocity


@pytest.mark.parametrize("time", [None, float("nan"), float("inf")])
def test_time_must_be_finite(time):
    with pytest.raises(InputError, match="seconds"):
        Tracker().update([], time)
    with pytest.raises(InputError, match="seconds"):
        Tracker().advance_time(time)
