from collections import defaultdict
from copy import replace

import numpy as np
import pytest
from scenes import make_stage

from calotte import Mount
from calotte.simulation import parties
from calotte.simulation.hard_people import darken_clothes, darken_hair, draw_toddler
from calotte.simulation.hard_rooms import random_hard_room
from calotte.simulation.noise import NoiseModel
from calotte.simulation.people import Person
from calotte.simulation.raycasting import render_solids
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor
from calotte.simulation.terrain import Terrain

OVERHEAD = Mount(4, 90)


@pytest.fixture(scope="module")
def rooms():
    return [random_hard_room(seed) for seed in range(250)]


@pytest.fixture(scope="module")
def people_by_tag(rooms):
    people_by_tag = defaultdict(list)
    for room in rooms:
        for instance in room.people:
            for tag in instance.person.tags:
                people_by_tag[tag].append(instance)
    return people_by_tag


@pytest.mark.parametrize(
    ("tag", "min_head_height", "max_head_height"),
    [
        ("toddler", 0.2, 0.92),
        ("carried child", 0.8, 2.3),
        ("wheelchair", 1.0, 1.45),
        ("bent", 0.15, 1.9),
        ("lying", 0.06, 1.0),
        ("stairs", 0.55, 2.0),
        ("ramp", 0.55, 2.0),
        ("umbrella", 1.3, 2.0),
        ("box", 1.3, 2.0),
        ("dark clothes", 0.15, 2.0),
        ("dark hair", 0.15, 2.0),
    ],
)
def test_each_kind_occurs_at_a_plausible_height_above_its_ground(people_by_tag, tag, min_head_height, max_head_height):
    heights = [instance.head_center[2] - instance.ground_z for instance in people_by_tag[tag]]
    assert len(heights) >= 10
    assert min_head_height < min(heights)
    assert max(heights) < max_head_height


def test_rooms_cover_empty_scenes_high_mounts_and_both_stair_directions(rooms, people_by_tag):
    assert 0.06 < np.mean([not room.people for room in rooms]) < 0.18
    assert max(room.mount.height for room in rooms) > 11
    ground_heights = [instance.ground_z for instance in people_by_tag["stairs"]]
    assert min(ground_heights) < -0.7
    assert max(ground_heights) > 1.4


def test_drawn_sensor_of_a_high_overhead_mount_resolves_heads(rooms):
    high_rooms = [room for room in rooms if room.mount.height > 6 and room.mount.tilt > 75]
    assert len(high_rooms) > 10
    assert np.mean([room.max_required_range > room.mount.height - 1 for room in high_rooms]) > 0.9


def test_short_range_sensor_gets_no_high_mount():
    sensor = replace(Sensor.random(0, "ideal"), noise_model=NoiseModel(max_range=5.0))
    assert max(random_hard_room(seed, sensor).mount.height for seed in range(25)) <= 5


def test_person_ids_are_unique(rooms):
    for room in rooms:
        assert [instance.person.id for instance in room.people] == list(range(len(room.people)))


@pytest.mark.parametrize(
    ("noise_model", "expected_range"),
    [(NoiseModel(), 0.17 * 160 / 4), (NoiseModel(disparity_noise=0.005), 4.0), (NoiseModel(max_range=3.0), 3.0)],
)
def test_head_range_is_limited_by_resolution_noise_and_maximum_range(noise_model, expected_range):
    sensor = replace(Sensor.random(0, "ideal", (320, 240), 90), noise_model=noise_model)
    assert sensor.compute_head_range() == pytest.approx(expected_range)


def test_head_is_required_up_to_the_range_of_the_stage():
    stage = make_stage(Mount(10, 90), kind="ideal")
    stage.add_person(Person(0, 0), (0, 0, 0.5))
    assert not stage.render_frame(0).heads[0].required
    stage.max_required_range = 9
    (head,) = stage.render_frame(0).heads
    assert head.required
    assert head.ground_z == 0.5


@pytest.mark.parametrize("darken", [darken_clothes, darken_hair])
def test_dark_surface_loses_its_depth_whatever_the_dropout_gain(darken):
    fractions = []
    for seed in range(10):
        stage = make_stage(Mount(2.5, 25), kind="ideal")
        stage.sensor = replace(stage.sensor, noise_model=NoiseModel(dropout_gain=0.25))
        person = Person(0, seed)
        darken(person, RandomGenerator(seed), 0.25)
        stage.add_person(person, (0, 3))
        (head,) = stage.render_frame(seed).heads
        fractions.append((head.body_valid_fraction, head.valid_fraction))
    body_fraction, head_fraction = np.mean(fractions, axis=0)
    dark_fraction, light_fraction = (
        (body_fraction, head_fraction) if darken is darken_clothes else (head_fraction, body_fraction)
    )
    assert dark_fraction < 0.3
    assert light_fraction > 0.8


def test_umbrella_hides_head_and_torso_from_above():
    stage = make_stage(OVERHEAD, kind="ideal")
    party = parties.Party(RandomGenerator(0), 0)
    parties.add_umbrella_holder(party)
    party.add_to_stage(stage, (0, 0), 0)
    (head,) = stage.render_frame(0).heads
    assert (head.visible_fraction, head.body_valid_fraction, head.required) == (0, 0, False)


def test_toddler_has_its_height_and_short_legs():
    toddlers = [draw_toddler(RandomGenerator(seed), 0, "standing") for seed in range(20)]
    bodies = [toddler.build_body() for toddler in toddlers]
    heights = np.array([toddler.height for toddler in toddlers])
    head_tops = [body.head_center[2] + 1.15 * body.head_radius for body in bodies]
    assert np.mean(head_tops - heights) == pytest.approx(0, abs=0.03)
    assert np.mean([body.pelvis[2] for body in bodies] / heights) == pytest.approx(0.42, abs=0.03)


@pytest.mark.parametrize(("rise", "step_count"), [(0.9, 5), (-0.9, 5), (0.5, 0), (-0.5, 0)])
def test_rendered_terrain_has_the_computed_height(rise, step_count):
    terrain = Terrain("stairs" if step_count else "ramp", 1.5, 1.5, 1.0, rise, step_count)
    sensor = Sensor.random(0, "ideal", (64, 64), 1)
    for y in np.arange(-0.15, 2.4, 0.3):
        stage = replace(make_stage(OVERHEAD), parts=[])
        stage.add_solids(terrain.build_solids(), (0, -y))
        depth, _ = render_solids(stage.parts[0], sensor.intrinsics, sensor.shape, OVERHEAD)
        assert OVERHEAD.height - depth[32, 32] == pytest.approx(terrain.compute_height(y), abs=0.005)
