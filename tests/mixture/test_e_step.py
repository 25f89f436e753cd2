import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from calotte.mixture.e_step import MASS, compute_sparse_responsibilities, run_e_step
from calotte.mixture.model import Mixture


@pytest.mark.parametrize("sigma", [0.2, 1e-4])  # The second underflows outside log space.
def test_e_step_matches_the_dense_formula(make_cap_scene, sigma):
    points, spheres = make_cap_scene(0)
    mixture = Mixture.from_whole_spheres(spheres, np.full(3, sigma), np.array([0.2, 0.3, 0.5]))
    _, _, log_peaks, _ = mixture.kernel_arguments
    residuals = np.linalg.norm(points[:, None] - spheres[:, :3], axis=2) - spheres[:, 3]
    log_densities = log_peaks - residuals**2 / (2 * sigma**2)
    expected_responsibilities = special.softmax(log_densities, axis=1)

    log_likelihood, statistics = run_e_step(points, *mixture.kernel_arguments)
    assert log_likelihood == pytest.approx(special.logsumexp(log_densities, axis=1).sum(), rel=1e-10)
    assert_allclose(statistics[:, MASS], expected_responsibilities.sum(axis=0), rtol=1e-8)

    labels, _, _ = mixture.classify_points(points)
    assert np.array_equal(labels, expected_responsibilities.argmax(axis=1))

    offsets, indices, values = compute_sparse_responsibilities(points, *mixture.kernel_arguments, 1e-6)
    expected_indices = np.flatnonzero(expected_responsibilities[:, 0] > 1e-6)
    assert np.array_equal(indices[: offsets[1]], expected_indices)
    assert_allclose(values[: offsets[1]], expected_responsibilities[expected_indices, 0], rtol=1e-6)
