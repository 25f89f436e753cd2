from functools import partial

import numpy as np
import pytest
from scipy import integrate, stats

from calotte.mixture.density import sample_component
from calotte.mixture.model import Mixture


def compute_radial_density(radius, distance):
    """Return the density of the distance from the center, for a component with sigma = 1."""
    mixture = Mixture.from_whole_spheres(np.array([[0, 0, 0, radius]]), np.ones(1), np.ones(1))
    _, _, log_densities = mixture.classify_points(np.array([[distance, 0.0, 0.0]]))
    return 4 * np.pi * distance**2 * np.exp(log_densities[0])


@pytest.mark.parametrize("radius", [50.0, 3.0, 1.0, 0.3, 0.0])
def test_density_integrates_to_one(radius):
    integral, _ = integrate.quad(partial(compute_radial_density, radius), max(radius - 12, 0), radius + 12)
    assert integral == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("radius", [50.0, 1.0, 0.1])
def test_samples_follow_the_density(radius):
    points = sample_component(radius, 1.0, 20_000, np.random.default_rng(0))
    distances = np.linalg.norm(points, axis=1)
    grid = np.linspace(max(radius - 8, 0), radius + 8, 2000)
    densities = [compute_radial_density(radius, distance) for distance in grid]
    expected_cdf = integrate.cumulative_trapezoid(densities, grid, initial=0)

    assert stats.kstest(distances, lambda distance: np.interp(distance, grid, expected_cdf)).pvalue > 0.01
    assert stats.kstest(points[:, 2] / distances, stats.uniform(-1, 2).cdf).pvalue > 0.01
