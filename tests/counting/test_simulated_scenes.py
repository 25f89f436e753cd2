"""Detection, tracking and counting together, on rendered depth images."""

from copy import replace

import numpy as np
import pytest
from scenes import OVERHEAD, make_stage
from tracking.trajectories import DOOR, SQUARE

from calotte import Area, HeadDetector, PeopleCounter
from calotte.simulation import props
from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator

FPS = 15
FRAME_COUNT = 50


def count_scene(populate_stage, seed, degrade_depth=lambda depth: depth):
    """Return the events under an overhead sensor. `populate_stage(stage, time)` adds each frame's content."""
    rng = RandomGenerator(seed)
    site = replace(make_stage(OVERHEAD, seed).make_site(), lines=(DOOR,), zones=(Area("mat", SQUARE),))
    detector = HeadDetector(site, threshold=site.count.continue_score)
    counter = PeopleCounter(site)
    events = []
    for frame in range(FRAME_COUNT):
        stage = make_stage(OVERHEAD, seed)
        populate_stage(stage, frame / FPS)
        depth = degrade_depth(stage.render_frame(rng).depth)
        events += counter.update(detector.detect(depth), frame / FPS)
    return events + counter.finish()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("block_size", [1, 4])
def test_head_with_mostly_invalid_depth_gives_one_track_and_one_crossing(seed, block_size):
    rng = np.random.default_rng(seed)
    person = Person(0, seed, posture="walking")

    def add_walking_person(stage, time):
        stage.add_person(person, (0, 2 - 1.2 * time), np.pi, person.build_body(5 * time))

    def invalidate_head_pixels(depth):
        is_block_invalid = rng.random((240 // block_size, 320 // block_size)) < 0.6
        is_invalid = np.kron(is_block_invalid, np.ones((block_size, block_size), bool))
        is_head = depth < 1000 * (OVERHEAD.height - 1.54)
        return np.where(is_invalid & is_head, 0, depth)

    events = count_scene(add_walking_person, seed, invalidate_head_pixels)
    assert [(event.type, event.track) for event in events] == [("enter", 1), ("crossing", 1), ("leave", 1)]


@pytest.mark.parametrize("seed", range(4))
def test_swinging_door_and_coat_stand_give_no_events(seed):
    def add_swinging_door(stage, time):
        builder = props.SolidBuilder()
        props.add_door_leaf(builder, (-0.5, 0), 0.95, 2.05, 1.4 * np.sin(2 * time))
        stage.add_solids(builder.to_solids())

    def add_coat_stand(stage, _time):
        stage.add_solids(props.build_prop(props.add_coat_rack, RandomGenerator(seed)), (0.2, 0.2))

    assert count_scene(add_swinging_door, seed) == []
    assert count_scene(add_coat_stand, seed) == []
