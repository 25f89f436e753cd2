from itertools import chain, islice, repeat

import numpy as np
import pytest
from calibration_helpers import assert_mount_close
from scenes import make_stage

import calotte
from calotte import Mount
from calotte.calibration.floor import NoFloorError
from calotte.calibration.mount_estimation import BATCH_SIZES, estimate_mount
from calotte.geometry.depth_image import DepthImage
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount, random_room
from calotte.simulation.walkers import animate_room

OBLIQUE_MOUNT = Mount(2.4, 30, 4)


def add_box(stage, center, size):
    builder = SolidBuilder()
    builder.add_box(center, size)
    stage.add_solids(builder.to_solids())


def add_walkers(stage, count, y=3.0):
    for index in range(count):
        stage.add_person(Person(index, index, 1.7 + 0.05 * index), (0.7 * index - 0.5, y))
    return stage


def iter_depths(room, turnover=0.0):
    rng = RandomGenerator(0)
    return (stage.render_frame(rng).depth for stage in animate_room(room, rng, turnover))


def estimate_room_mount(room, depths):
    return estimate_mount(DepthImage(depth, 0.001, room.sensor.intrinsics) for depth in depths)


def compute_heights(room, depth):
    return room.mount.to_floor(room.sensor.intrinsics.unproject_image(depth / 1000))[..., 2]


def remove_below(room, depths, height):
    return (depth * (compute_heights(room, depth) > height) for depth in depths)


def test_clear_floor_consumes_one_batch_and_has_a_small_uncertainty():
    room = add_walkers(make_stage(OBLIQUE_MOUNT), 2)
    depths = islice(iter_depths(room), BATCH_SIZES[0] + 1)
    estimate = estimate_room_mount(room, depths)
    assert_mount_close(estimate.mount, room.mount)
    assert abs(estimate.mount.height - room.mount.height) < 2 * estimate.height_std_m < 0.05
    assert 0 < estimate.angle_std_deg < 1
    assert len(list(depths)) == 1


def test_feet_give_the_height_if_the_floor_has_no_depth():
    room = add_walkers(make_stage(OBLIQUE_MOUNT), 2)
    estimate = estimate_room_mount(room, remove_below(room, iter_depths(room), 0.08))
    assert abs(estimate.mount.height - room.mount.height) < 2 * estimate.height_std_m


def make_level_room(walker_count):
    """Return a room whose sensor has neither the floor nor feet in view."""
    room = make_stage(Mount(1.7, -5), view=60)
    add_box(room, (0, 4.3, 2), (12, 0.2, 4))
    return add_walkers(room, walker_count)


def test_stature_of_many_walkers_gives_the_height():
    room = make_level_room(3)
    estimate = estimate_room_mount(room, iter_depths(room, turnover=0.3))
    assert estimate.mount.height == pytest.approx(room.mount.height, abs=0.12)
    assert estimate.mount.tilt == pytest.approx(room.mount.tilt, abs=3)


def test_stature_of_one_walker_is_rejected():
    room = make_level_room(1)
    with pytest.raises(NoFloorError, match="neither their feet nor the floor"):
        estimate_room_mount(room, iter_depths(room))


def test_reflection_below_the_floor_is_ignored():
    room = add_walkers(make_stage(OBLIQUE_MOUNT), 2)

    def add_reflection(depth):
        is_glossy = (compute_heights(room, depth) < 0.05) & (np.arange(depth.shape[1]) // 40 % 2 == 0)
        return np.where(is_glossy, depth * 1.4, depth).astype(np.uint16)

    assert_mount_close(estimate_room_mount(room, map(add_reflection, iter_depths(room))).mount, room.mount)


def test_table_in_an_empty_room_is_rejected():
    room = make_stage(Mount(1.4, 22), view=58)
    add_box(room, (0, 0.9, 0.75), (2.0, 1.0, 0.04))
    add_box(room, (0, 2.3, 2), (12, 0.2, 4))
    with pytest.raises(NoFloorError, match="--height"):
        estimate_room_mount(room, [room.render_frame(0).depth])


def test_bare_wall_is_rejected():
    room = make_stage(Mount(1.8, 0), view=58)
    add_box(room, (0, 2.6, 2), (12, 0.2, 6))
    with pytest.raises(NoFloorError, match="may be a wall"):
        estimate_room_mount(room, [room.render_frame(0).depth])


def make_benchmark_room(room_index, is_animated):
    """Return the room and the depth images that benchmarks/calibration.py has at `room_index`."""
    rng = RandomGenerator(f"calibration {room_index}")
    room = random_room(rng)
    first_depth = room.render_frame(rng).depth
    perturb_mount(room.mount, rng)  # advances `rng` as the benchmark does
    stages = animate_room(room, rng, 0.125 * (room_index % 2)) if is_animated else [room] * (BATCH_SIZES[0] - 1)
    return room, chain([first_depth], (stage.render_frame(rng).depth for stage in stages))


@pytest.mark.parametrize("room_index", [47, 234, 542], ids=["shelves", "overhead_in_corner", "overhead_near_wall"])
def test_wall_is_rejected_if_a_perpendicular_plane_may_be_the_floor(room_index):
    with pytest.raises(NoFloorError, match="a wall"):
        estimate_room_mount(*make_benchmark_room(room_index, is_animated=False))


def test_small_plane_is_not_selected_under_an_uncertain_vertical():
    room, depths = make_benchmark_room(315, is_animated=True)
    assert_mount_close(estimate_room_mount(room, depths).mount, room.mount)


def test_small_plane_is_rejected_if_more_heads_support_another_vertical():
    room, depths = make_benchmark_room(215, is_animated=True)
    with pytest.raises(NoFloorError):
        estimate_room_mount(room, islice(depths, sum(BATCH_SIZES[:2])))


def test_height_from_distant_feet_is_rejected_if_no_plane_confirms_the_vertical():
    with pytest.raises(NoFloorError, match="uncertain mount"):
        estimate_room_mount(*make_benchmark_room(81, is_animated=True))


def test_endless_blank_stream_is_rejected():
    with pytest.raises(NoFloorError, match="no valid depth"):
        estimate_room_mount(make_stage(OBLIQUE_MOUNT), repeat(np.zeros((240, 320), np.uint16)))


def test_people_who_come_late_are_used():
    room = make_stage(Mount(2.5, 30, 180), size=(160, 120))
    empty_depths = [room.render_frame(0).depth] * 250
    depths = np.array([*empty_depths, *islice(iter_depths(add_walkers(room, 2, y=-2.5)), 60)])
    calibration = calotte.calibrate(depths, camera=room.sensor.make_camera())
    assert_mount_close(calibration.mount, room.mount)
    assert 0 < calibration.height_std_m < 0.05
