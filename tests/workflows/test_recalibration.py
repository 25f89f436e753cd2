from copy import replace

import numpy as np
import pytest
from bumped_rooms import CABINET, FURNISHED_ROOM, WALL, learn_stage_background, make_room_stage
from numpy.testing import assert_allclose

from calotte import Mount, Pose
from calotte.calibration.background_file import save_background
from calotte.config.site import Site
from calotte.geometry.regions import Area, Line
from calotte.workflows.recalibration import load_site_background, recalibrate_site

MOUNT = Mount(2.8, 45)
SITE = Site(
    mount=MOUNT,
    lines=(Line("door", (-0.8, 1.5), (0.6, 1.5)), Line("bend", points=((0, 1), (0, 2), (0.5, 2.5)))),
    zones=(Area("queue", ((-0.5, 1), (0.5, 1), (0, 2))),),
    masks=(Area("bust", ((-1.4, 2), (-1, 2), (-1, 2.6))),),
)


def recalibrate_room(transform, mount=MOUNT, boxes=FURNISHED_ROOM):
    old = learn_stage_background(make_room_stage(MOUNT, boxes=boxes))
    return recalibrate_site(SITE, old, learn_stage_background(make_room_stage(mount, transform, boxes), seed=10))


@pytest.mark.parametrize(
    ("transform", "mount"),
    [
        (Pose(0, 0, 20), MOUNT),
        (Pose(0, 0, -4), MOUNT),
        (Pose(0.3, -0.2, 0), MOUNT),
        (Pose(0, 0, 0), Mount(2.8, 53, 4)),
        (Pose(-0.2, 0.1, -15), Mount(2.7, 39)),
    ],
)
def test_regions_keep_their_position_in_the_room(transform, mount):
    site, redraw_message = recalibrate_room(transform, mount)
    assert redraw_message is None
    assert site.mount == mount
    for region, old_region in zip(site.regions, SITE.regions, strict=True):
        assert_allclose(region.path, transform.transform_points(np.array(old_region.path)), rtol=0, atol=0.08)


def test_mount_yaw_is_inherited():
    old = learn_stage_background(make_room_stage(MOUNT), replace(MOUNT, yaw=30))
    new = learn_stage_background(make_room_stage(MOUNT, Pose(0, 0, 11.5)), seed=10)
    to_site = Pose(0, 0, 30).transform_points
    site, _ = recalibrate_site(replace(SITE, mount=old.mount).transform_regions(to_site), old, new)
    assert site.mount.yaw == 30
    expected = to_site(Pose(0, 0, 11.5).transform_points(np.array(SITE.lines[0].path)))
    assert_allclose(site.lines[0].path, expected, rtol=0, atol=0.08)


@pytest.mark.parametrize(
    ("old_boxes", "new_boxes"),
    [
        (FURNISHED_ROOM, FURNISHED_ROOM),
        ((), ()),
        ((WALL,), (WALL,)),
        (FURNISHED_ROOM, (WALL, ((-0.7, 2.2, 0.6), CABINET[1]), *FURNISHED_ROOM[2:])),
    ],
)
def test_regions_are_unchanged_if_the_sensor_has_not_moved(old_boxes, new_boxes):
    estimate = Mount(2.81, 45.4, 0.3)
    old = learn_stage_background(make_room_stage(MOUNT, boxes=old_boxes))
    new = learn_stage_background(make_room_stage(MOUNT, boxes=new_boxes), estimate, seed=10)
    assert recalibrate_site(SITE, old, new) == (replace(SITE, mount=estimate), None)


@pytest.mark.parametrize(
    ("transform", "mount", "boxes"),
    [
        (Pose(0.4, 0, 17.2), MOUNT, (WALL,)),
        (Pose(0, 0, 17.2), MOUNT, (CABINET,)),
        (Pose(0, 0, 17.2), Mount(2.8, 55), ()),
        (Pose(0, 0, 180), MOUNT, FURNISHED_ROOM),
    ],
)
def test_regions_need_redrawing_if_the_move_cannot_be_measured(transform, mount, boxes):
    site, redraw_message = recalibrate_room(transform, mount, boxes)
    assert site == replace(SITE, mount=mount)
    assert "redraw" in redraw_message


@pytest.mark.parametrize(
    ("mount", "needs_redraw"), [(Mount(2.9, 47), False), (Mount(2.8, 55), True), (Mount(2.3, 45), True)]
)
def test_large_change_of_the_mount_needs_a_registration(mount, needs_redraw):
    new = learn_stage_background(make_room_stage(mount))
    for old in (None, replace(new, mount=MOUNT)):
        site, redraw_message = recalibrate_site(SITE, old, new)
        assert site == replace(SITE, mount=mount)
        assert bool(redraw_message) == needs_redraw


def test_stored_background_applies_only_to_its_mount(tmp_path):
    save_background(learn_stage_background(make_room_stage(MOUNT)), tmp_path / "door.background")
    assert load_site_background(tmp_path / "door.toml", SITE).mount == MOUNT
    assert load_site_background(tmp_path / "door.toml", replace(SITE, mount=Mount(2.8, 50))) is None
