import math

import numpy as np
import pytest
from clouds import sample_cap, sample_hemispheres
from numpy.testing import assert_allclose
from sklearn.base import clone

from calotte import SphericalMixture
from calotte.mixture.ascending import AscendingSearch

PUBLISHED_PARAMETERS = {"init": "kmeans", "m_step": "backfitting", "outliers": False}


@pytest.mark.parametrize(("lookahead", "expected_count", "last_fitted_count"), [(0, 3, 4), (1, 5, 7), (2, 5, 8)])
def test_search_stops_when_the_gain_stays_below_beta(lookahead, expected_count, last_fitted_count):
    log_likelihoods = {2: -1000.0, 3: -900.0, 4: -895.0, 5: -100.0, 6: -99.5, 7: -120.0, 8: -99.2, 9: -1.0}
    search = AscendingSearch(min_relative_gain=0.01, lookahead=lookahead, restart_count=1)
    selected_count, fitted = search.select_mixture(lambda k, _: (k, log_likelihoods[k]), range(2, 10), point_count=0)
    assert selected_count == expected_count
    assert fitted == {k: log_likelihoods[k] for k in range(2, last_fitted_count + 1)}


def test_search_uses_the_most_likely_restart_and_densities_in_millimetres():
    search = AscendingSearch(min_relative_gain=0.01, lookahead=0, restart_count=3)
    selected_index, fitted = search.select_mixture(lambda _, i: (i, [5.0, 9.0, 7.0][i]), range(2, 3), point_count=10)
    assert selected_index == 1
    assert fitted == {2: pytest.approx(9 + 10 * math.log(1e-9))}


def assert_centers_match(model, expected_centers):
    assert model.n_components_ == len(expected_centers)
    assert np.linalg.norm(model.centers_[:, None] - expected_centers, axis=2).min(axis=0).max() < 0.05


@pytest.mark.parametrize("sphere_count", [1, 2, 5])
def test_estimator_finds_hemispheres_in_clutter(sphere_count):
    points, spheres = sample_hemispheres(np.random.default_rng(sphere_count), sphere_count)
    assert_centers_match(SphericalMixture("ascending").fit(points), spheres[:, :3])


@pytest.mark.parametrize("sphere_count", [1, 3])
def test_estimator_finds_hemispheres_with_the_published_steps(true_centers, sphere_count):
    rng = np.random.default_rng(0)
    expected_centers = 2 * true_centers[:sphere_count]
    points = np.vstack([sample_cap(rng, center, point_count=200) for center in expected_centers])
    assert_centers_match(SphericalMixture("ascending", **PUBLISHED_PARAMETERS).fit(points), expected_centers)


def test_estimator_keeps_its_parameters_and_is_equivariant_to_scale():
    points, _ = sample_hemispheres(np.random.default_rng(0), 3)
    model = SphericalMixture("ascending")
    parameters = model.get_params()
    assert model.fit(points).get_params() == parameters
    assert_allclose(clone(model).fit(1000 * points).centers_, 1000 * model.centers_, rtol=0, atol=0.01)
    assert clone(model).set_params(max_components=2).fit(points).n_components_ == 2
