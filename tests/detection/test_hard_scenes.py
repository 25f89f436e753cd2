import numpy as np
import pytest
from scenes import (
    LEVEL,
    OBLIQUE,
    OVERHEAD,
    VISIBLE_POSITIONS,
    assert_detects_all,
    detect_heads,
    make_group_stage,
    make_stage,
)

from calotte import Camera, HeadDetector, Mount, Site
from calotte.simulation.hard_people import darken_clothes, darken_hair
from calotte.simulation.parties import Party, add_lying_person, add_walking_toddler, add_wheelchair_user
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.rng import RandomGenerator

parametrize_mounts = pytest.mark.parametrize("mount", [OVERHEAD, OBLIQUE, LEVEL], ids=["overhead", "oblique", "level"])
parametrize_seeds = pytest.mark.parametrize("seed", range(3))


@parametrize_mounts
@parametrize_seeds
def test_adjacent_child_and_adult_are_both_detected(mount, seed):
    stage = make_stage(mount, seed)
    x, y = VISIBLE_POSITIONS[mount]
    stage.add_person(Person(0, seed, 1.8), (x - 0.25, y), np.pi)
    stage.add_person(Person(1, seed + 10, 1.05), (x + 0.2, y), np.pi)
    assert_detects_all(stage, seed)


@parametrize_mounts
@parametrize_seeds
def test_raised_fists_are_not_detected_as_heads(mount, seed):
    stage = make_stage(mount, seed)
    stage.add_person(Person(0, seed, arms=("raised", "raised")), VISIBLE_POSITIONS[mount], np.pi)
    assert_detects_all(stage, seed)


@parametrize_mounts
@parametrize_seeds
def test_head_sized_ball_on_a_pole_is_not_detected(mount, seed):
    builder = SolidBuilder()
    builder.add_rod((0, 0, 0), (0, 0, 1.6), 0.02)
    builder.add_ball((0, 0, 1.65), 0.095)
    stage = make_stage(mount, seed)
    stage.add_solids(builder.to_solids(), VISIBLE_POSITIONS[mount])
    assert detect_heads(stage, seed) == []


@parametrize_seeds
def test_twelve_people_on_four_square_meters_are_all_detected(seed):
    stage = make_stage(Mount(5, 90), seed, size=(640, 480), view=58)
    rng = RandomGenerator(seed)
    for index in range(12):
        row, column = divmod(index, 3)
        position = ((column - 1) * 2 / 3, (row - 1.5) / 2)
        person = Person(index, 100 * seed + index, rng.uniform(1.55, 1.95))
        stage.add_person(person, position, rng.gauss(0, 0.3))
    assert_detects_all(stage, seed)


@pytest.mark.parametrize("roll_degrees", [90, 180, 270])
@pytest.mark.parametrize("mount", [OBLIQUE, LEVEL], ids=["oblique", "level"])
def test_detection_is_invariant_to_sensor_roll(mount, roll_degrees):
    stage = make_group_stage(mount)
    depth = stage.render_frame(RandomGenerator(0)).depth
    upright_heads = HeadDetector(stage.make_site()).detect(depth)

    fx, _, cx, cy, _ = stage.sensor.intrinsics
    up = mount.up
    for _ in range(roll_degrees // 90):
        cx, cy = cy, depth.shape[1] - 1 - cx
        up = np.array([up[1], -up[0], up[2]])
        depth = np.rot90(depth)
    rotated_site = Site(Camera(fx=fx, cx=cx, cy=cy), Mount.from_up(up, mount.height))
    rotated_heads = HeadDetector(rotated_site).detect(depth)

    # A roll of 180 degrees reverses the image's x axis, and with it the floor frame's x and y axes.
    axis_signs = np.array([-1, -1, 1]) if roll_degrees == 180 else 1
    assert len(upright_heads) == len(rotated_heads) == 2
    for head in upright_heads:
        assert min(np.linalg.norm(rotated.center * axis_signs - head.center) for rotated in rotated_heads) < 0.04


@parametrize_mounts
@pytest.mark.parametrize("add_members", [add_walking_toddler, add_wheelchair_user], ids=["toddler", "wheelchair"])
def test_low_heads_are_detected(mount, add_members):
    party = Party(RandomGenerator(1), 0)
    add_members(party)
    stage = make_stage(mount)
    party.add_to_stage(stage, VISIBLE_POSITIONS[mount], np.pi)
    assert_detects_all(stage)


@parametrize_seeds
def test_lying_person_is_detected_from_overhead(seed):
    party = Party(RandomGenerator(seed), 0)
    add_lying_person(party)
    stage = make_stage(OVERHEAD)
    party.add_to_stage(stage, (0, 0), seed)
    assert_detects_all(stage, seed)


@parametrize_mounts
@pytest.mark.parametrize("darken", [darken_clothes, darken_hair])
def test_person_with_little_valid_depth_is_detected(mount, darken):
    stage = make_stage(mount, kind="time of flight")
    person = Person(0, 0)
    darken(person, RandomGenerator(1), stage.sensor.noise_model.dropout_gain)
    stage.add_person(person, VISIBLE_POSITIONS[mount], np.pi)
    assert_detects_all(stage)


@pytest.mark.parametrize(("mount", "position"), [(Mount(12, 90), (1, 1)), (Mount(3, 8), (0, 10))], ids=["high", "far"])
def test_narrow_lens_detects_heads_at_ten_meters(mount, position):
    stage = make_stage(mount, kind="ideal", size=(640, 480), view=50)
    stage.add_person(Person(0, 0), position, np.pi)
    assert_detects_all(stage)
