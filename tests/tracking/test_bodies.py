"""Tracks that are started or continued by bodies, and tracks of noisy heads."""

import numpy as np
import pytest
from tracking.trajectories import DOOR_SITE, Trajectory, count_trajectories, make_crossing

from calotte import PeopleCounter
from calotte.detection.results import Body

FPS = 10


def count_with_bodies(trajectory, is_head_seen, *, body_offset=(0.15, 0.1, 0.1), body_score=0.95):
    """Return the events and the track IDs. The body is detected in every frame."""
    counter = PeopleCounter(DOOR_SITE)
    events, track_ids = [], set()
    for frame in range(6 * FPS):
        heads = trajectory.list_heads(frame / FPS)
        bodies = [Body(head.center + body_offset, body_score, 0.0) for head in heads]
        events += counter.update(heads if is_head_seen(frame) else [], frame / FPS, bodies=bodies)
        track_ids |= {track.id for track in counter.tracks}
    return events + counter.finish(), track_ids


@pytest.mark.parametrize(
    "is_head_seen",
    [lambda _: True, lambda frame: frame < 10, lambda frame: frame > 20, lambda frame: frame % 3 == 0],
    ids=["always", "before", "after", "intermittently"],
)
def test_head_and_body_give_one_track(is_head_seen):
    events, track_ids = count_with_bodies(make_crossing(), is_head_seen)
    assert [event.direction for event in events] == ["in"]
    assert track_ids == {1}


def test_body_alone_counts_and_gives_the_height():
    events, _ = count_with_bodies(make_crossing(), lambda _: False)
    assert [(event.direction, event.height) for event in events] == [("in", 1.85)]


def test_body_with_a_low_score_starts_no_track():
    assert count_with_bodies(make_crossing(), lambda _: False, body_score=0.55) == ([], set())


def test_body_that_sways_across_the_line_starts_no_track():
    swaying = Trajectory(*((0.4 * index, 0, 0.2 * (-1) ** index - 0.1) for index in range(14)))
    assert count_with_bodies(swaying, lambda _: False) == ([], set())


@pytest.mark.parametrize(
    "trajectories",
    [
        [make_crossing(-0.3), make_crossing(0.3)],
        [Trajectory((0, 0, 2), (1.6, 0, 0), (6, 0, 0), (7.6, 0, -2))],
    ],
    ids=["abreast", "waiting on the line"],
)
def test_tracks_adapt_to_the_position_noise_of_a_lidar(trajectories):
    results = [count_trajectories(trajectories, FPS, jitter_m=0.1, seed=seed) for seed in range(20)]
    assert np.mean([result.directions == ["in"] * len(trajectories) for result in results]) >= 0.9


def test_low_score_head_beside_a_head_does_not_continue_a_track():
    backpack_parts = [
        Trajectory((0, 0, 2.25), (0.5, 0, 1.65), height=1.5, score=0.95),
        Trajectory((0.55, 0, 1.59), (3.3, 0, -1.75), height=1.5, score=0.1),
    ]
    result = count_trajectories([make_crossing(), *backpack_parts], FPS)
    assert len(result.track_ids) == 2
    assert result.directions == ["in"]


def test_body_at_another_height_does_not_continue_a_track():
    _, track_ids = count_with_bodies(make_crossing(), lambda frame: frame < 5, body_offset=(0, 0, 0.5))
    assert track_ids == {1, 2}


def test_body_far_from_the_prediction_does_not_continue_a_track_after_a_gap():
    counter = PeopleCounter(DOOR_SITE)
    for frame in range(10):
        counter.update(make_crossing().list_heads(frame / FPS), frame / FPS)
    for frame in range(10, 14):
        counter.update([], frame / FPS)
    counter.update([], 1.4, bodies=[Body(np.array([0.7, 0.3, 1.64]), 0.9, 0.0)])
    assert counter.tracks[0].time_since_update == pytest.approx(0.5)
