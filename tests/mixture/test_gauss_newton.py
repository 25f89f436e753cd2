import numpy as np
import pytest
from numpy.testing import assert_allclose

from calotte.mixture.gauss_newton import GaussNewton
from calotte.mixture.m_step import RadiusConstraint


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "constraint",
    [RadiusConstraint(), RadiusConstraint(min_radius=0.5, max_radius=1.5, prior_mean=0.9, prior_precision=400.0)],
)
def test_objective_never_decreases(make_cap_scene, seed, constraint):
    scene = make_cap_scene(seed)
    solver = GaussNewton(constraint)
    objectives = solver.fit_mixture(
        scene.points, scene.build_mixture(), max_iterations=40, tolerance=-np.inf
    ).objectives
    assert objectives[-1] > objectives[0] + 0.5
    assert np.diff(objectives).min() > -1e-10


def test_fit_satisfies_radius_bounds_prior_and_fixed_sigma(make_cap_scene, true_centers):
    scene = make_cap_scene(0)
    scene.initial_spheres[:, :3] = true_centers

    def fit_scene(solver):
        return solver.fit_mixture(scene.points, scene.build_mixture(), max_iterations=50, tolerance=1e-9).mixture

    unconstrained = fit_scene(GaussNewton())
    assert_allclose(unconstrained.spheres[:, 3], 1, atol=0.03)
    assert_allclose(unconstrained.sigmas, 0.02, atol=0.003)

    bounds = RadiusConstraint(min_radius=0.5, max_radius=0.9)
    assert_allclose(fit_scene(GaussNewton(bounds)).spheres[:, 3], 0.9)

    prior = RadiusConstraint(prior_mean=1.2, prior_precision=1e8)
    assert_allclose(fit_scene(GaussNewton(prior)).spheres[:, 3], 1.2, atol=1e-3)

    assert_allclose(fit_scene(GaussNewton(min_sigma=0.05, max_sigma=0.05)).sigmas, 0.05)
