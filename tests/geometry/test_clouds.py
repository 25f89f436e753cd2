import numpy as np
import pytest
from calibration_helpers import render_three_people
from scenes import OBLIQUE, assert_same_positions

import calotte
from calotte import InputError
from calotte.geometry.clouds import CloudTransform


@pytest.fixture(scope="module")
def organized_cloud():
    depth, camera, _ = render_three_people()
    points = camera.get_intrinsics(depth.shape).unproject_image(depth / 1000)
    return np.where(depth[..., None] > 0, points, np.nan)


@pytest.fixture(scope="module")
def cloud(organized_cloud):
    return organized_cloud[np.isfinite(organized_cloud[..., 2])]


def test_detection_is_invariant_to_cloud_unit_and_axes(organized_cloud, cloud):
    _, _, expected_centers = render_three_people()
    for points in (
        organized_cloud,
        organized_cloud * (1000, -1000, -1000),
        cloud * 1000,
        cloud * 100,
        cloud * (1, -1, -1),
    ):
        assert_same_positions(calotte.detect(points, mount=OBLIQUE).heads, expected_centers, 0.06)


def test_intrinsics_are_fitted_to_organized_cloud(organized_cloud):
    _, camera, _ = render_three_people()
    assert calotte.detect(organized_cloud, mount=OBLIQUE).site.camera.fx == pytest.approx(camera.fx, abs=0.01)


def test_z_up_cloud_with_sensor_position_keeps_its_axes(cloud):
    _, _, expected_centers = render_three_people()
    rotation = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    origin = np.array([500_000, 5_400_000, 100])
    z_up_cloud = OBLIQUE.to_floor(cloud) @ rotation.T + origin

    heads = calotte.detect(z_up_cloud, sensor_position=(500_000, 5_400_000, 102.5)).heads
    assert_same_positions(heads, expected_centers @ rotation.T, 0.08)


def test_z_up_cloud_without_sensor_position_is_viewed_from_near_its_sensor(cloud):
    origin = np.array([500_000, 5_400_000, 100])
    transform = CloudTransform.from_frame(calotte.Frame(OBLIQUE.to_floor(cloud) + origin))
    assert np.linalg.norm(transform.position - origin - (0, 0, OBLIQUE.height)) < 1.5


@pytest.mark.parametrize(
    ("factors", "cause"), [(100, "centimetres"), (1000, "millimetres"), ((1, -1, -1), "negative z")]
)
def test_detector_rejects_cloud_with_other_unit_or_axes(cloud, factors, cause):
    with pytest.raises(InputError, match=cause):
        calotte.HeadDetector(calotte.Site(mount=OBLIQUE)).detect(cloud * factors)


@pytest.mark.parametrize("factors", [(1, -1, 1), (-1, -1, 1)])
def test_upside_down_cloud_is_rejected(cloud, factors):
    with pytest.raises(InputError, match=r"roll -?1[78]\d"):
        calotte.detect(cloud * factors, mount=OBLIQUE)
