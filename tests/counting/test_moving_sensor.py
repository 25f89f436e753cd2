"""Tracking and counting in world coordinates, with a sensor on a robot that drives and turns."""

import math
from copy import replace

import numpy as np
import pytest
from scenes import LEVEL, detect_heads, make_stage
from tracking.trajectories import DOOR_SITE, Trajectory, make_crossing

from calotte import Area, InputError, Line, PeopleCounter, Pose, Site, Tracker
from calotte.simulation.people import Person

FPS = 10


def compute_robot_pose(time):
    return Pose(0.5 * time - 1, 0.8 * time - 1.5, 70 * time)


def observe_heads(trajectory, time, pose):
    """Return the heads of `trajectory`, which is in the world frame, in the floor frame at `pose`."""
    heads = []
    for head in trajectory.list_heads(time):
        x, y, z = head.center
        point = complex(x - pose.x, y - pose.y) * np.exp(-1j * math.radians(pose.yaw))
        heads.append(replace(head, center=np.array([point.real, point.imag, z])))
    return heads


def count_from_robot(trajectory, counter, frames=range(4 * FPS)):
    events = []
    for frame in frames:
        pose = compute_robot_pose(frame / FPS)
        events += counter.update(observe_heads(trajectory, frame / FPS, pose), frame / FPS, pose=pose)
    return events


def test_standing_person_keeps_one_stationary_track_and_crosses_no_line():
    counter = PeopleCounter(DOOR_SITE)
    assert count_from_robot(Trajectory((0, 0.2, 0.3), (4, 0.2, 0.3)), counter) == []
    (track,) = counter.tracks
    assert track.id == 1
    assert track.position == pytest.approx((0.2, 0.3))
    assert track.velocity == pytest.approx((0, 0), abs=1e-9)
    assert counter.finish() == []


def test_walker_is_counted_once_at_the_world_line():
    counter = PeopleCounter(DOOR_SITE)
    (event,) = count_from_robot(make_crossing(), counter) + counter.finish()
    assert event.direction == "in"
    assert event.time == pytest.approx(1.65, abs=1 / FPS)


def test_rendered_people_are_tracked_in_the_world_frame_of_ros_odometry():
    floor_in_base = Pose(0.2, 0, -90)
    counter = PeopleCounter(Site(lines=(Line("aisle", (3.5, -2), (3.5, 2)),)))
    events = []
    for frame in range(2 * FPS):
        time = frame / FPS
        robot = Pose(0.4 * time, 0, 8 * math.sin(3 * time))
        stage = make_stage(LEVEL)
        for index, position in enumerate([3.7 + 0.6j, 4.4 - 0.8 * time - 0.4j]):
            offset = (position - robot.x) * np.exp(-1j * math.radians(robot.yaw)) - 0.2  # forward + left * 1j
            stage.add_person(Person(index, index), (-offset.imag, offset.real), np.pi)
        events += counter.update(detect_heads(stage, frame), time, pose=robot.transform_pose(floor_in_base))

    walking, standing = sorted(counter.tracks, key=lambda track: track.y)
    assert {walking.id, standing.id} == {1, 2}
    assert standing.position == pytest.approx((3.7, 0.6), abs=0.15)
    assert standing.is_stationary
    assert walking.velocity == pytest.approx((-0.8, 0), abs=0.2)
    assert [event.track for event in events + counter.finish()] == [walking.id]


def test_masks_move_with_the_sensor():
    mast = Area("mast", ((-0.3, -0.3), (0.3, -0.3), (0.3, 0.3), (-0.3, 0.3)))
    counter = PeopleCounter(Site(masks=(mast,)))
    for frame in range(FPS):
        pose = Pose(5, 0, 90)
        heads = [head for x in (0, 5) for head in observe_heads(Trajectory((0, x, 0), (1, x, 0)), frame / FPS, pose)]
        counter.update(heads, frame / FPS, pose=pose)
    assert [track.position for track in counter.tracks] == [pytest.approx((0, 0), abs=1e-9)]


@pytest.mark.parametrize(
    ("pose", "message"), [(None, "earlier frames had a pose"), ((0, 0, 0), "not a calotte.Pose"), (np.eye(4), "Pose")]
)
def test_invalid_pose_raises_and_leaves_the_state_unchanged(pose, message):
    expected = count_from_robot(make_crossing(), PeopleCounter(DOOR_SITE))
    counter = PeopleCounter(DOOR_SITE)
    events = count_from_robot(make_crossing(), counter, range(16))
    with pytest.raises(InputError, match=message):
        counter.update([], 30.0, pose=pose)
    assert events + count_from_robot(make_crossing(), counter, range(16, 4 * FPS)) == expected != []


def test_only_an_accepted_frame_decides_whether_poses_are_required():
    tracker = Tracker()
    with pytest.raises(InputError, match="seconds"):
        tracker.update([], math.nan, pose=Pose(0, 0, 0))
    tracker.update([], 0.0)
    with pytest.raises(InputError, match="earlier frames had no pose"):
        tracker.update([], 0.1, pose=Pose(0, 0, 0))


@pytest.mark.parametrize("name", ["x", "y", "yaw"])
@pytest.mark.parametrize("value", [math.nan, math.inf, None, "1"])
def test_pose_rejects_values_that_are_not_finite_numbers(name, value):
    with pytest.raises(InputError, match=f"{name}=.* not a finite number"):
        Pose(**{"x": 0, "y": 0, "yaw": 0, name: value})


def test_float32_pose_transforms_in_double_precision():
    _, y = Pose(*np.float32([0, 5_000_000, 0])).transform_point(0, 0.125)
    assert float(y) == 5_000_000.125
