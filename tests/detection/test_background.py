import numpy as np
import pytest
from scenes import OBLIQUE, assert_same_positions, make_stage

import calotte
from calotte.detection.background_learner import ABSORPTION_TIME_S, BackgroundLearner, downsample_to_grid
from calotte.detection.fast.blobs import find_blobs
from calotte.detection.fast.sampling import ProjectionParams
from calotte.geometry.depth_image import DepthImage
from calotte.simulation import props
from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator

SEATED_POSITION = (-0.6, 2.4)
CABINET_POSITION = (0.9, 3.0)


def make_room(cabinet_position=CABINET_POSITION):
    """Return a furnished stage in which one person sits."""
    stage = make_stage(OBLIQUE)
    for add_prop, position in (
        (props.add_cabinet, cabinet_position),
        (props.add_plant, (-1.3, 3.5)),
        (props.add_shelves, (0, 4.4)),
    ):
        stage.add_solids(props.build_prop(add_prop, RandomGenerator(1)), position)
    stage.add_person(Person(0, 0, posture="seated"), SEATED_POSITION, np.pi)
    return stage


def count_cells_near(background, position, radius_m):
    points = background.compute_floor_points()
    return np.sum((np.linalg.norm(points[..., :2] - position, axis=2) < radius_m) & (points[..., 2] > 0.3))


@pytest.fixture(scope="module")
def background():
    room = make_room()
    return calotte.learn_background(
        np.array([room.render_frame(seed).depth for seed in range(20)]), site=room.make_site()
    )


def test_person_who_sits_from_the_first_frame_is_not_absorbed(background):
    assert count_cells_near(background, SEATED_POSITION, 0.25) == 0
    assert count_cells_near(background, CABINET_POSITION, 0.5) > 30
    room = make_room()
    room.add_person(Person(1, 1), (0.3, 2.6), np.pi)
    heads = calotte.HeadDetector(room.make_site(), background=background).detect(room.render_frame(99).depth)
    assert_same_positions(heads, [instance.head_center for instance in room.people], within=0.1)


def test_a_third_or_more_of_the_blobs_on_furniture_are_skipped(background):
    room = make_room()
    image = DepthImage.from_frame(calotte.Frame(room.render_frame(99).depth), room.make_site().camera)
    blobs = find_blobs(image.depth, ProjectionParams.from_image(image, OBLIQUE))

    def count_furniture_blobs(points):
        return np.sum(np.linalg.norm(OBLIQUE.to_floor(points)[:, :2] - SEATED_POSITION, axis=1) > 0.7)

    assert count_furniture_blobs(background.remove_static_points(blobs)) < 2 / 3 * count_furniture_blobs(blobs)


def test_moved_furniture_is_absorbed_within_minutes_and_the_person_never(background):
    new_position = (0.4, 1.8)
    room = make_room(new_position)
    site = room.make_site()
    samples = []
    for seed in range(10):
        frame = calotte.Frame(room.render_frame(seed).depth)
        grid_image = downsample_to_grid(DepthImage.from_frame(frame, site.camera))
        samples.append((grid_image, calotte.HeadDetector(site).detect(frame)))
    learner = BackgroundLearner(background)
    for second in range(int(1.5 * ABSORPTION_TIME_S)):
        learner.add_image(*samples[second % len(samples)], 1.0, may_absorb=True)
    assert count_cells_near(background, new_position, 0.4) == 0
    assert count_cells_near(learner.get_background(), new_position, 0.4) > 30
    assert count_cells_near(learner.get_background(), SEATED_POSITION, 0.25) == 0


def test_paper_method_rejects_a_background(background):
    with pytest.raises(calotte.InputError, match="no background"):
        calotte.HeadDetector(make_room().make_site(), "paper", background=background)
