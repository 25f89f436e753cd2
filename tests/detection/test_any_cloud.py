import math

import numpy as np
import pytest
from scenes import assert_same_positions, make_stage

from calotte import Camera, HeadDetector, Mount, Site
from calotte.simulation.clouds import Viewpoint, render_cloud, render_scan
from calotte.simulation.lidars import Lidar, LidarNoise
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.sensors import Sensor

LIDAR_MOUNT = Mount(0.9, 0)


def make_populated_stage(mount, positions):
    stage = make_stage(mount)
    for index, position in enumerate(positions):
        stage.add_person(Person(index, index, 1.7 + 0.03 * index, "walking"), position, index)
    return stage


def make_lidar(kind):
    return Lidar(Lidar.random(0, kind, max_ray_count=300_000).pattern, LidarNoise(range_sigma=0.015))


def assert_detects_everyone(stage, points, within):
    heads = HeadDetector(Site(Camera(), stage.mount)).detect(points)
    assert_same_positions(heads, [instance.head_center for instance in stage.people], within)


@pytest.mark.parametrize("kind", ["16 beams", "64 beams", "non-repetitive"])
def test_people_are_detected_all_around_a_lidar_and_on_the_seam(kind):
    stage = make_populated_stage(LIDAR_MOUNT, [(0.5, 4), (4.5, 0), (0, -5), (-6.5, 1)])
    assert_detects_everyone(stage, render_scan(stage, make_lidar(kind), 0).points, within=0.25)


def test_body_locates_a_head_above_the_top_ring():
    stage = make_populated_stage(LIDAR_MOUNT, [(0, 1.7)])
    cloud = render_scan(stage, make_lidar("16 beams"), 0)
    assert cloud.people[0].head_point_count == 0
    assert_detects_everyone(stage, cloud.points, within=0.25)


def test_posts_are_no_people_in_a_sparse_scan():
    builder = SolidBuilder()
    for index, radius in enumerate((0.05, 0.1, 0.15, 0.2)):
        builder.add_rod((index - 2, 4, 0), (index - 2, 4, 1.7), radius)
    stage = make_stage(LIDAR_MOUNT)
    stage.add_solids(builder.to_solids())
    assert_detects_everyone(stage, render_scan(stage, make_lidar("16 beams"), 0).points, within=0)


def test_merged_cloud_shows_a_person_who_is_hidden_from_its_origin():
    mount = Mount(1.4, 5)
    stage = make_populated_stage(mount, [(0, 2), (0, 3.2)])
    sensor = Sensor.random(0, "time of flight", (320, 240), 70)
    viewpoints = [Viewpoint(sensor, mount), Viewpoint(sensor, Mount(2, 20), (0, 5.2), math.pi)]
    points = render_cloud(stage, viewpoints, mount, 0).points
    assert_detects_everyone(stage, points, within=0.15)
    explanation = HeadDetector(Site(Camera(), mount)).explain(points)
    assert len(explanation.heads) == 2
    assert np.count_nonzero(explanation.labels >= 0) > 100
