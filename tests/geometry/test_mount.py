import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from calotte import Mount


@given(st.floats(-89, 90), st.floats(-180, 180))
def test_floor_frame_is_right_handed_with_z_up(tilt, roll):
    mount = Mount(2.5, tilt, roll)
    assert_allclose(mount.rotation @ mount.rotation.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(mount.rotation) == pytest.approx(1)
    assert_allclose(mount.to_floor(-2.5 * mount.up), 0, atol=1e-9)
    assert_allclose(mount.to_sensor(mount.to_floor(np.array([1.0, 2, 3]))), [1, 2, 3], atol=1e-9)
    assert_allclose(Mount.from_up(mount.up, 2.5).up, mount.up, atol=1e-9)


def test_floor_x_follows_image_x():
    assert_allclose(Mount(2, 0).to_floor(np.array([1.0, 0.5, 3])), [1, 3, 1.5], atol=1e-9)


def test_floor_y_follows_optical_axis_of_sideways_sensor():
    assert_allclose(Mount(2, 0, 90).to_floor(np.array([1.0, 0, 3])), [0, 3, 3], atol=1e-9)
