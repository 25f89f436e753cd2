import numpy as np
import pytest

from calotte.geometry.mount import Mount
from calotte.simulation.cloud_scenes import random_lidar_scene, random_merged_scene
from calotte.simulation.clouds import Viewpoint, render_cloud, render_scan
from calotte.simulation.lidars import Lidar, LidarNoise
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.raycasting import NO_HIT, render_solids
from calotte.simulation.rooms import random_room
from calotte.simulation.scan_casting import cast_rays
from calotte.simulation.scan_patterns import MAX_RAY_COUNT, PATTERN_KIND_WEIGHTS, ScanPattern
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

CAMERA = Sensor.random(0, "ideal", (160, 120), view=100)
PATTERN = ScanPattern.from_beams("16 beams", np.linspace(-15, 15, 16), azimuth_step=0.2)
IDEAL_LIDAR = Lidar(PATTERN, LidarNoise())
MOUNT = Mount(1.0, 0)


def make_stage(*positions):
    stage = Stage(CAMERA, MOUNT).add_floor()
    for person_id, position in enumerate(positions):
        stage.add_person(Person(person_id, seed=1), position)
    return stage


def add_box(stage, center, size, dropout=0.0):
    builder = SolidBuilder(dropout=dropout)
    builder.add_box(center, size)
    stage.add_solids(builder.to_solids())
    return stage


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_rays_of_any_direction_hit_what_the_depth_renderer_hits(seed, axes):
    """Permuted and negated axes move the camera's rays to the poles and the seam of the angular bins."""
    stage = random_room(seed, CAMERA)
    solids = np.vstack(stage.parts)
    depth, expected_hits = render_solids(solids, CAMERA.intrinsics, CAMERA.shape, stage.mount)
    rays = CAMERA.intrinsics.unproject_image(np.ones(CAMERA.shape)).reshape(-1, 3)
    lengths = np.linalg.norm(rays, axis=1)
    mount = Mount.from_up(stage.mount.up[list(axes)] * (-1, 1, -1), stage.mount.height)

    ranges, hits = cast_rays(solids, rays / lengths[:, None] @ stage.mount.rotation.T @ mount.rotation, mount)

    is_equal = hits == expected_hits.ravel()
    assert np.mean(is_equal) > 0.999
    is_hit = is_equal & (hits != NO_HIT)
    np.testing.assert_allclose(ranges[is_hit], (depth.ravel() * lengths)[is_hit], rtol=1e-3)


@pytest.mark.parametrize("kind", PATTERN_KIND_WEIGHTS)
def test_each_pattern_gives_returns_near_the_required_heads(kind):
    assert len(Lidar.random(0, kind).pattern.directions) <= 1.01 * MAX_RAY_COUNT
    clouds = [random_lidar_scene(seed, kind) for seed in range(6)]
    required = [(cloud, person) for cloud in clouds for person in cloud.people if person.required]
    assert required
    for cloud, person in required:
        assert cloud.kind == kind
        assert cloud.points.dtype == np.float32
        np.testing.assert_allclose(cloud.mount.to_floor(person.center_sensor), person.center, atol=1e-9)
        assert np.linalg.norm(cloud.points - person.top_point, axis=1).min() < 0.3


def test_an_unknown_pattern_is_rejected():
    with pytest.raises(ValueError, match="unknown scan pattern '8 beams'"):
        Lidar.random(0, "8 beams")


@pytest.mark.parametrize("make_scene", [random_lidar_scene, random_merged_scene])
def test_the_seed_determines_the_cloud(make_scene):
    assert np.array_equal(make_scene(3).points, make_scene(3).points)
    assert not np.array_equal(make_scene(3).points, make_scene(4).points)


def test_a_person_is_required_in_every_direction():
    cloud = render_scan(make_stage((0, 4), (4, 0), (0, -4), (-4, 0)), IDEAL_LIDAR, seed=0)

    for person in cloud.people:
        assert person.required
        assert 0 < person.head_point_count < person.body_point_count
        assert np.linalg.norm(person.top_point - person.center_sensor) < 0.13


def test_the_top_point_is_on_the_chest_if_the_top_beam_passes_below_the_head():
    (person,) = render_scan(make_stage((0, 1.3)), IDEAL_LIDAR, seed=0).people

    assert person.required
    assert person.head_point_count == 0
    assert MOUNT.to_floor(person.top_point)[2] == pytest.approx(1.3, abs=0.08)


def test_distant_and_occluded_people_are_not_required():
    stage = make_stage((0, 13), (4, 0), (-4, 0))
    add_box(stage, (3.5, 0, 0.7), (0.1, 2, 1.4))
    add_box(stage, (-3.5, 0, 1.5), (0.1, 2, 3))
    lidar = Lidar(ScanPattern.from_beams("64 beams", np.linspace(-15, 15, 64), azimuth_step=0.2), LidarNoise())

    distant, partly_occluded, occluded = render_scan(stage, lidar, seed=0).people

    assert [distant.required, partly_occluded.required, occluded.required] == [False] * 3
    assert min(distant.body_point_count, partly_occluded.body_point_count) >= 30
    assert occluded.body_point_count == 0
    assert np.isnan(occluded.top_point).all()


def test_range_noise_and_dropout_follow_the_model():
    stage = add_box(Stage(CAMERA, MOUNT), (0, 5.5, 1), (3, 1, 4), dropout=0.5)
    ideal_points = render_scan(stage, IDEAL_LIDAR, seed=0).points

    points = render_scan(stage, Lidar(PATTERN, LidarNoise(range_sigma=0.02, dropout_gain=0.6)), seed=0).points

    assert np.std(points[:, 2]) == pytest.approx(0.02, rel=0.1)
    assert len(points) / len(ideal_points) == pytest.approx(0.7, abs=0.04)


def test_a_blocked_sector_has_no_returns():
    lidar = Lidar(PATTERN, LidarNoise(blocked_azimuth=np.pi / 2, blocked_half_angle=0.3))

    right, left = render_scan(make_stage((4, 0), (-4, 0)), lidar, seed=0).people

    assert right.body_point_count == 0
    assert left.required


def test_merged_views_agree_on_the_floor_and_on_a_head():
    stage = make_stage((1, 2))
    viewpoints = [Viewpoint(CAMERA, Mount(2.5, 30, 5), (3, 2), np.pi / 2), Viewpoint(IDEAL_LIDAR, MOUNT, (-3, 1), 1.0)]
    mount = Mount(2.0, 10, 20)

    clouds = [render_cloud(stage, subset, mount, seed=0) for subset in (viewpoints[:1], viewpoints[1:], viewpoints)]

    for cloud in clouds:
        assert np.median(np.abs(mount.to_floor(cloud.points)[:, 2])) < 0.005
        assert np.linalg.norm(cloud.people[0].top_point - cloud.people[0].center_sensor) < 0.13
    assert [cloud.kind for cloud in clouds] == ["ideal", "16 beams", "merged"]
    assert len(clouds[2].points) == len(clouds[0].points) + len(clouds[1].points)


def test_voxel_downsampling_keeps_one_point_per_occupied_voxel():
    stage, viewpoints = make_stage((0, 3)), [Viewpoint(IDEAL_LIDAR, MOUNT)]
    voxel_size = 0.125  # exact in binary, so that rounding moves no point to another voxel
    expected_voxels = np.unique(render_cloud(stage, viewpoints, MOUNT, 0).points // voxel_size, axis=0)

    points = render_cloud(stage, viewpoints, MOUNT, 0, voxel_size).points

    assert len(points) == len(expected_voxels)
    assert np.array_equal(np.unique(points // voxel_size, axis=0), expected_voxels)
