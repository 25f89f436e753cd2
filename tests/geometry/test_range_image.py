import numpy as np
import pytest
from numpy.testing import assert_allclose

from calotte.geometry.camera import Intrinsics
from calotte.geometry.projection import approximate_arctan2, project_point, unproject_pixel
from calotte.geometry.zbuffer import render_cloud


def make_scan(ring_elevations_deg, azimuth_step_deg, max_azimuth_deg=180):
    """Return a scan of a surface whose range varies with the azimuth, and the ranges."""
    azimuths_deg = np.arange(-max_azimuth_deg, max_azimuth_deg, azimuth_step_deg) + 0.013
    azimuths, elevations = map(np.ravel, np.meshgrid(np.radians(azimuths_deg), np.radians(ring_elevations_deg)))
    ranges = 5 + np.sin(azimuths)
    return Intrinsics(1, 1, 0, 0, True).unproject_pixels(azimuths, elevations, ranges), ranges


def test_approximate_arctan2_matches_numpy_in_all_quadrants():
    for y, x in np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32):
        assert approximate_arctan2(y, x) == pytest.approx(np.arctan2(y, x), abs=2e-5)


@pytest.mark.parametrize("is_spherical", [False, True])
def test_unprojection_inverts_projection(is_spherical):
    intrinsics = Intrinsics(100.0, 40.0, 310.0, 15.0, is_spherical)
    point = (-1.0, 0.3, -2.0 if is_spherical else 2.0)
    assert_allclose(unproject_pixel(intrinsics, *project_point(intrinsics, *point)), point)


@pytest.mark.parametrize(
    ("ring_count", "max_elevation_deg", "azimuth_step_deg", "max_azimuth_deg"),
    [(16, 15, 0.2, 180), (16, 15, 0.8, 180), (16, 15, 0.2, 40), (64, 22.5, 0.7, 180), (128, 45, 0.35, 180)],
)
def test_scan_fills_a_range_image_at_about_its_resolution(
    ring_count, max_elevation_deg, azimuth_step_deg, max_azimuth_deg
):
    ring_elevations = np.linspace(-max_elevation_deg, max_elevation_deg, ring_count)
    points, ranges = make_scan(ring_elevations, azimuth_step_deg, max_azimuth_deg)

    depth, intrinsics = render_cloud(points, 1.0)

    assert intrinsics.is_spherical
    assert 0.6 < np.degrees(1 / intrinsics.fx) / azimuth_step_deg < 1.6
    u, v = np.rint(intrinsics.project_points(points)).astype(int).T
    assert_allclose(depth[v, u] / 1000, ranges, atol=0.02)
    assert np.mean(depth[v.min() : v.max(), u.min() : u.max()] > 0) > 0.99


def test_wide_gap_without_returns_stays_invalid():
    points, _ = make_scan(np.linspace(-15, 15, 16), 0.2)
    depth, intrinsics = render_cloud(points[np.abs(np.arctan2(points[:, 0], points[:, 2])) > 0.05], 1.0)
    assert not depth[:, round(intrinsics.cx)].any()
