import numpy as np
import pytest
from scenes import LEVEL, OBLIQUE, make_group_stage, make_stage

from calotte.geometry.depth_image import DepthImage
from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder

# The norm in which each kind's unit solid is the unit ball.
NORMS = {
    ELLIPSOID: lambda points: np.linalg.norm(points, axis=1),
    CYLINDER: lambda points: np.maximum(np.hypot(points[:, 0], points[:, 1]), np.abs(points[:, 2])),
    BOX: lambda points: np.abs(points).max(axis=1),
}


@pytest.mark.parametrize("kind", NORMS)
def test_ideal_sensor_renders_exact_surface(kind):
    center = np.array([0.2, 2.5, 1])
    size = np.array([0.8, 0.6, 1])
    builder = SolidBuilder()
    builder.add_upright(kind, center, size)
    stage = make_stage(OBLIQUE, kind="ideal")
    stage.add_solids(builder.to_solids())

    depth_image = DepthImage(stage.render_frame(0).depth, 0.001, stage.sensor.intrinsics)

    points = OBLIQUE.to_floor(depth_image.to_points())
    surface_points = points[np.abs(points[:, 2]) > 0.002]
    assert len(surface_points) > 1000
    assert np.abs(NORMS[kind]((surface_points - center) / (size / 2)) - 1).max() < 0.005


def test_occluded_head_is_not_required():
    builder = SolidBuilder()
    builder.add_box((-0.3, 2.2, 1.5), (0.6, 0.05, 1))
    stage = make_group_stage(LEVEL)
    stage.add_solids(builder.to_solids())

    occluded_head, visible_head = stage.render_frame(0).heads

    assert occluded_head.visible_fraction == 0
    assert occluded_head.required is False
    assert visible_head.required is True
    labeled_point = stage.sensor.intrinsics.unproject_pixels(*visible_head.label)
    assert np.linalg.norm(labeled_point - visible_head.center_sensor) < 0.13
