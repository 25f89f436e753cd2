import numpy as np
import pytest
from calibration_helpers import assert_mount_close
from scenes import make_stage

import calotte
from calotte import InputError, Mount, Site
from calotte.geometry.depth_image import DepthImage
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.rng import RandomGenerator

IMAGE_SIZE = (320, 240)


def make_narrow_stage(mount, seed=0):
    """Return a stage whose sensor has a 60 degree field of view."""
    return make_stage(mount, seed, "structured light", IMAGE_SIZE, 60)


def estimate_mount(stage):
    depth = stage.render_frame(RandomGenerator(0)).depth
    return calotte.calibrate(depth, camera=stage.sensor.make_camera()).mount


def render_wall_and_table(mount, table_x, seed):
    """Return the depth image, the camera, and the fractions of the valid pixels on the floor and on the table."""
    builder = SolidBuilder()
    builder.add_box((0, 3.1, 2), (12, 0.2, 4))
    builder.add_box((table_x, 1.95, 0.75), (2.8, 1.9, 0.04))
    stage = make_narrow_stage(mount, seed)
    stage.add_solids(builder.to_solids())
    depth = stage.render_frame(RandomGenerator(seed)).depth
    heights = mount.to_floor(DepthImage(depth, 0.001, stage.sensor.intrinsics).to_points())[:, 2]
    return depth, stage.sensor.make_camera(), np.mean(heights < 0.05), np.mean(np.abs(heights - 0.77) < 0.03)


@pytest.mark.parametrize(
    "case", ["overhead-walk", "overhead-crowd", "classroom", "five-people", "empty-room", "doorway-groups"]
)
def test_estimated_mount_matches_recording(shared, case):
    site = Site.load(shared / "cases" / case / "site.toml")
    mount = calotte.calibrate(shared / "cases" / case / "depth", camera=site.camera).mount
    assert_mount_close(mount, site.mount, tolerance_deg=3.5 if case == "doorway-groups" else 2.5)


def test_recording_without_floor_is_rejected(shared):
    case_directory = shared / "cases" / "frontal-gestures"
    with pytest.raises(InputError, match="--height, --tilt and --roll"):
        calotte.calibrate(case_directory / "depth", site=case_directory / "site.toml")


@pytest.mark.parametrize("roll", [0, 90, 180])
def test_floor_is_found_at_any_roll(roll):
    stage = make_stage(Mount(2.5, 30, roll))
    for i, x in enumerate((-0.3, 0.3)):
        stage.add_person(Person(i, i), (x, -2.3 if roll == 180 else 2.3))
    assert_mount_close(estimate_mount(stage), stage.mount)


@pytest.mark.parametrize("seed", range(4))
def test_floor_is_selected_over_larger_wall_and_table(seed):
    mount = Mount(1.5, 16)
    depth, camera, floor_fraction, table_fraction = render_wall_and_table(mount, -1.1, seed)
    assert floor_fraction < 0.13
    assert table_fraction > 0.3
    assert_mount_close(calotte.calibrate(depth, camera=camera).mount, mount)


@pytest.mark.parametrize("seed", range(4))
def test_wall_and_table_are_rejected_when_floor_is_occluded(seed):
    depth, camera, floor_fraction, table_fraction = render_wall_and_table(Mount(1.5, 12), -0.9, seed)
    assert floor_fraction < 0.08
    assert table_fraction > 0.15
    with pytest.raises(InputError, match=r"may be a wall.*--height"):
        calotte.calibrate(depth, camera=camera)


@pytest.mark.parametrize("roll", [90, 180, 270])
def test_wall_behind_people_is_rejected(roll):
    stage = make_narrow_stage(Mount(1.6, -8, roll))
    forward_y = stage.mount.to_floor(np.array([0.0, 0.0, 1.0]))[1]
    builder = SolidBuilder()
    builder.add_box((0, 2.4 * forward_y, 2), (12, 0.2, 6))
    stage.add_solids(builder.to_solids())
    for i, x in enumerate((-0.3, 0.3)):
        stage.add_person(Person(i, i), (x, 2.1 * forward_y))
    with pytest.raises(InputError, match=r"is a wall.*--height"):
        estimate_mount(stage)
