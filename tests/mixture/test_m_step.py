import numpy as np
import pytest
from clouds import sample_cap
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from calotte.mixture.backfitting import Backfitting, run_em
from calotte.mixture.e_step import run_e_step
from calotte.mixture.gauss_newton import GaussNewton
from calotte.mixture.m_step import RadiusConstraint, backfit_sphere, estimate_visible_fraction
from calotte.mixture.model import Mixture


def fit_with_gauss_newton(scene):
    return GaussNewton().fit_mixture(scene.points, scene.build_mixture(), max_iterations=15, tolerance=-np.inf).mixture


def fit_with_backfitting(scene):
    solver = Backfitting(backfit_tolerance=1e-9, max_backfit_iterations=20, sigma=0.05)
    mixture, _ = run_em(scene.points, scene.build_mixture(), solver, max_iterations=4)
    return mixture


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fit_scene", [fit_with_gauss_newton, fit_with_backfitting])
def test_m_step_is_equivariant_to_rigid_transforms(make_cap_scene, fit_scene, seed):
    rotation = Rotation.random(random_state=seed)
    translation = np.array([500_000, 5_400_000, 100])

    def transform_rows(rows):
        return np.column_stack([rotation.apply(rows[:, :3]) + translation, rows[:, 3:]])

    scene = make_cap_scene(seed)
    transformed_scene = scene._replace(
        points=transform_rows(scene.points), initial_spheres=transform_rows(scene.initial_spheres)
    )
    assert_allclose(fit_scene(transformed_scene).spheres, transform_rows(fit_scene(scene).spheres), rtol=0, atol=1e-5)


@pytest.mark.parametrize("half_angle_deg", [180, 90, 50])
def test_visible_fraction_equals_the_area_fraction_of_a_cap(half_angle_deg):
    points = sample_cap(np.random.default_rng(0), point_count=20_000, half_angle=half_angle_deg)
    mixture = Mixture.from_whole_spheres(np.array([[0, 0, 0, 1.0]]), np.array([0.02]), np.ones(1))
    _, statistics = run_e_step(points, *mixture.kernel_arguments)
    expected_fraction = (1 - np.cos(np.radians(half_angle_deg))) / 2
    assert estimate_visible_fraction(statistics[0]) == pytest.approx(expected_fraction, abs=0.02)


def test_backfitting_converges_to_weighted_least_squares_and_stops_at_max_iterations():
    rng = np.random.default_rng(0)
    points = np.vstack([sample_cap(rng), sample_cap(rng, (5, 0, 0))])
    indices = np.arange(1000)
    weights = np.repeat([0.7, 0.0], 500)

    sphere, variance = backfit_sphere(points, indices, weights, RadiusConstraint(), 1e-7, 5000)
    assert_allclose(sphere, [0, 0, 0, 1], atol=0.01)
    assert variance == pytest.approx(0.02**2, rel=0.2)

    unconverged_sphere, _ = backfit_sphere(points, indices, weights, RadiusConstraint(), 1e-7, 1)
    assert unconverged_sphere[2] > 0.3
