from itertools import islice

import pytest
from bumped_rooms import iter_stage_depths, make_room_stage

from calotte import Frame, Mount, Pose
from calotte.service.workers.calibration_frames import WINDOW_FRAME_COUNT, select_current_view

MOUNT = Mount(2.8, 45)


def render_frames(stage, name, frame_count):
    return [Frame(depth, name) for depth in islice(iter_stage_depths(stage), frame_count)]


@pytest.mark.parametrize("moved_count", [2, 4, 9, 20])
@pytest.mark.parametrize(
    ("mount", "transform"),
    [(MOUNT, Pose(0, 0, 11.5)), (MOUNT, Pose(0, 0.3, 0)), (Mount(2.8, 41), Pose(0, 0, 0))],
)
def test_frames_from_before_a_move_are_left_out(mount, transform, moved_count):
    stage = make_room_stage(MOUNT)
    frames = render_frames(stage, "old", 24 - moved_count) + render_frames(
        make_room_stage(mount, transform), "new", moved_count
    )
    selected = select_current_view(frames, stage.sensor.make_camera())
    assert {frame.name for frame in selected} == {"new"}
    assert len(selected) > moved_count - WINDOW_FRAME_COUNT


def test_pedestrians_are_no_move(doorway, door_frames):
    frames = [Frame(depth) for depth in door_frames[::8][:24]]
    assert len(select_current_view(frames, doorway.site.camera)) == len(frames)
