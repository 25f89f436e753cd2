import numpy as np
import pytest

from calotte.detection.fast.range_limit import measure_max_depth
from calotte.geometry.camera import Intrinsics
from calotte.geometry.depth_image import DepthImage


def make_image(focal_length, noise_m, near_row_count=160):
    """Return a wall at 7 m behind a surface at 3 m."""
    depth_m = np.random.default_rng(0).normal(7, noise_m, (240, 320))
    depth_m[:near_row_count] = 3
    return DepthImage((depth_m * 1000).astype(np.uint16), 0.001, Intrinsics(focal_length, focal_length, 160, 120))


@pytest.mark.parametrize(("focal_length", "expected_m"), [(80, 6.3), (200, 11), (600, 20)])
def test_resolution_limits_the_range_of_a_precise_sensor(focal_length, expected_m):
    assert measure_max_depth(make_image(focal_length, 0.002)) == pytest.approx(expected_m)


def test_noise_limits_the_range_of_a_sensor_with_many_pixels():
    assert 9 < measure_max_depth(make_image(600, 0.02)) < 13
    assert measure_max_depth(make_image(600, 0.1)) == pytest.approx(6.3)


def test_noisy_sensor_searches_a_view_that_is_all_far():
    assert measure_max_depth(make_image(600, 0.1, near_row_count=0)) > 8
