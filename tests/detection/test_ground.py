"""The ground under true heads, and the height that a track derives from it."""

import numpy as np
import pytest
from scenes import make_stage

from calotte import Frame, Head, Mount, Tracker
from calotte.detection.background_learner import BackgroundLearner, downsample_to_grid
from calotte.detection.floor_view import FloorView, convert_background
from calotte.detection.ground import add_ground
from calotte.geometry.depth_image import DepthImage
from calotte.simulation.people import Person
from calotte.simulation.primitives import BOX, SolidBuilder
from calotte.simulation.stage import Stage

STEEP = Mount(3.6, 55)
NADIR = Mount(4.2, 90)
POSITIONS = {STEEP: 2.0, NADIR: 0.2}  # along y


def render_image(stage):
    return DepthImage.from_frame(Frame(stage.render_frame(0).depth), stage.sensor.make_camera())


def measure_height(boxes, mount, ground_z, *, has_background, person=None, speed=1.0, solids=()):
    """Return the error of a track's height. `boxes` (x, y, top z, width, length) are static."""
    stage = Stage(make_stage(mount).sensor, mount)
    builder = SolidBuilder()
    for x, y, top_z, width, length in boxes:
        builder.add_box((x, y, top_z - 1), (width, length, 2))
    for solid in solids:
        builder.add_solid(BOX, *solid)
    stage.add_solids(builder.to_solids(), (0, POSITIONS[mount]))
    background = None
    if has_background:
        grid_image = downsample_to_grid(render_image(stage))
        learner = BackgroundLearner.from_grid(grid_image, stage.sensor.make_camera(), mount)
        learner.add_image(grid_image, [], 0.5, may_absorb=True)
        background = learner.get_background()
    stage.add_person(person or Person(0, 1), (0, POSITIONS[mount], ground_z), np.pi)
    center = stage.people[0].head_center
    view = FloorView.from_image(render_image(stage), mount)
    (head,) = add_ground([Head(center, 0.1, 1.0)], view, convert_background(background))
    tracker = Tracker()
    for index in range(10):
        moved_head = Head(center + np.array([speed * index / 10, 0, 0]), 0.1, 1.0, ground_z=head.ground_z)
        tracks = tracker.update([moved_head], index / 10)
    return tracks[0].height - (center[2] - ground_z + 0.11)


FLOOR = (0, 0, 0, 30, 30)
parametrize_views = pytest.mark.parametrize(
    ("mount", "has_background"), [(STEEP, False), (STEEP, True), (NADIR, False), (NADIR, True)]
)


@parametrize_views
@pytest.mark.parametrize("ground_z", [0.7, -0.9])
@pytest.mark.parametrize("step_height", [0.17, -0.17])
def test_height_on_stairs_is_measured_from_the_tread(mount, has_background, ground_z, step_height):
    steps = [(0, 0.3 * index, ground_z + step_height * index, 2, 0.3) for index in range(-5, 6)]
    assert measure_height(steps, mount, ground_z, has_background=has_background) == pytest.approx(0, abs=0.12)


@parametrize_views
def test_height_on_a_ramp_is_measured_from_the_ramp(mount, has_background):
    ramp = ((0, -3, -0.01), (0, 3, 0.99), 1, 0.01)
    error = measure_height([FLOOR], mount, 0.5, has_background=has_background, solids=[ramp])
    assert error == pytest.approx(0, abs=0.05)


@parametrize_views
@pytest.mark.parametrize(("height", "speed"), [(1.75, 0), (1.0, 1)])
def test_height_on_a_platform_is_measured_from_the_platform(mount, has_background, height, speed):
    boxes, person = [FLOOR, (0, 0, 0.6, 3, 3)], Person(0, 1, height)
    error = measure_height(boxes, mount, 0.6, has_background=has_background, person=person, speed=speed)
    assert error == pytest.approx(0, abs=0.05)


@parametrize_views
@pytest.mark.parametrize(
    "desks", [[], [(0, -0.7, 0.75, 4, 0.8), (0, 0.7, 0.75, 4, 0.8)], [(-0.7, 0, 0.75, 0.8, 4), (0.7, 0, 0.75, 0.8, 4)]]
)
def test_height_between_desks_is_measured_from_the_floor(mount, has_background, desks):
    assert measure_height([FLOOR, *desks], mount, 0, has_background=has_background) == pytest.approx(0, abs=1e-6)


@parametrize_views
def test_height_of_a_person_seated_on_a_bed_is_measured_from_the_floor(mount, has_background):
    boxes, person = [FLOOR, (0, 0, 0.45, 2, 2)], Person(0, 1, posture="seated")
    error = measure_height(boxes, mount, 0, has_background=has_background, person=person, speed=0)
    assert error == pytest.approx(0, abs=1e-6)
