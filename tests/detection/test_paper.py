from copy import replace

import numpy as np
import pytest
from scenes import OVERHEAD, assert_same_positions, make_group_stage

from calotte import Frame, HeadDetector, Mount, Site
from calotte.config.settings import PaperSettings
from calotte.detection.paper import PaperMethod, apply_rules
from calotte.geometry.depth_image import unproject_frame
from calotte.simulation.rng import RandomGenerator

HEAD_SPHERE = [0, 0, 1.7, 0.1]
BODY_SPHERE = [0.1, 0, 1.3, 0.2]


def test_head_above_a_body_passes_every_rule():
    assert apply_rules(np.array([HEAD_SPHERE, BODY_SPHERE]), np.full(2, 1e-4), PaperSettings())[0] is None


@pytest.mark.parametrize(
    ("spheres", "mean_squared_error", "expected_reason", "relaxed_settings"),
    [
        ([[0, 0, 1.7, 0.079], BODY_SPHERE], 1e-4, "radius", {"min_radius": 0.07}),
        ([[0, 0, 1.7, 0.121], BODY_SPHERE], 1e-4, "radius", {"max_radius": 0.13}),
        ([[0, 0, 0.99, 0.1], [0, 0, 0.6, 0.2]], 1e-4, "height", {"min_height": 0.9}),
        ([HEAD_SPHERE, BODY_SPHERE], 301e-6, "mean square", {"max_mean_square": 4e-4}),
        ([HEAD_SPHERE, BODY_SPHERE, [0.2, 0, 1.9, 0.1]], 1e-4, "head is above", {"above_reach": 0.1}),
        ([HEAD_SPHERE, [0.8, 0, 1.3, 0.2]], 1e-4, "no body", {"below_reach": 1.0}),
    ],
)
def test_each_rule_rejects_independently(spheres, mean_squared_error, expected_reason, relaxed_settings):
    spheres = np.array(spheres)
    mean_squared_errors = np.full(len(spheres), mean_squared_error)
    assert expected_reason in apply_rules(spheres, mean_squared_errors, PaperSettings())[0]
    assert apply_rules(spheres, mean_squared_errors, PaperSettings(**relaxed_settings))[0] is None


def test_paper_method_detects_an_overhead_head_and_applies_its_settings():
    stage = make_group_stage(OVERHEAD, 1, kind="ideal")
    depth = stage.render_frame(RandomGenerator(0)).depth
    site = stage.make_site()
    (true_center,) = (instance.head_center for instance in stage.people)
    assert_same_positions(HeadDetector(site, "paper").detect(depth), [true_center], within=0.06)

    def explain_frame(**settings):
        return HeadDetector(replace(site, paper=PaperSettings(**settings)), "paper").explain(depth)

    assert explain_frame(depth_threshold=1.0).components == []
    assert list(explain_frame(min_components=3, max_components=4).log_likelihoods) == [3, 4]
    assert list(explain_frame(beta=1, lookahead=1).log_likelihoods) == [2, 3, 4]
    assert {component.sigma for component in explain_frame(sigma=0.01).components} == {0.01}
    assert np.sum(explain_frame(min_responsibility=1).labels >= 0) < np.sum(explain_frame().labels >= 0)


def render_group_points(count):
    """Return a stage with `count` people under the sensor, and its points in the optical frame."""
    stage = make_group_stage(OVERHEAD, count, kind="ideal")
    frame = Frame.from_array(stage.render_frame(RandomGenerator(0)).depth)
    return stage, unproject_frame(frame, stage.make_site().camera)


def test_paper_method_detects_each_member_of_a_group():
    stage, points = render_group_points(3)
    heads = HeadDetector(stage.make_site(), "paper").detect(points)
    assert_same_positions(heads, [instance.head_center for instance in stage.people], within=0.1)


@pytest.mark.parametrize("voxel_size", [0, 0.03])
def test_distant_points_behind_and_beside_the_sensor_are_not_fitted(voxel_size):
    _, points = render_group_points(1)
    cube_points = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    distant_points = [cube_points + center for center in ((0, 0, -6), (9, 0, 0), (0, -9, 0))]
    method = PaperMethod(PaperSettings(voxel_size=voxel_size), OVERHEAD)
    explanation = method.explain_points(np.vstack([points, *distant_points]))
    (expected_head,) = method.explain_points(points).heads
    assert_same_positions(explanation.heads, [expected_head.center], within=1e-9)
    assert set(explanation.labels[len(points) :]) == {-1}
    assert method.explain_points(np.vstack(distant_points)).components == []


def test_paper_method_detects_a_head_behind_the_sensor():
    stage, points = render_group_points(1)
    level_mount = Mount(2.0, 0)
    offset = (0, -2, 0)
    floor_points = OVERHEAD.to_floor(points)
    wide_points = level_mount.to_sensor(floor_points[floor_points[:, 2] > 1.2] + offset)
    assert wide_points[:, 2].max() < 0
    heads = HeadDetector(Site(mount=level_mount), "paper").detect(wide_points)
    assert_same_positions(heads, [stage.people[0].head_center + offset], within=0.06)
