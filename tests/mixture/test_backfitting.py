import numpy as np
from clouds import sample_cap

from calotte.mixture.backfitting import Backfitting, initialize_with_kmeans, run_em


def test_published_em_recovers_hemispheres_from_kmeans(true_centers):
    rng = np.random.default_rng(0)
    expected_centers = 2 * true_centers
    points = np.vstack([sample_cap(rng, center) for center in expected_centers])
    solver = Backfitting(backfit_tolerance=0.0005, max_backfit_iterations=50, sigma=0.05)

    mixture, _ = run_em(points, initialize_with_kmeans(points, 3, solver, seed=0), solver, max_iterations=10)

    distances = np.linalg.norm(mixture.spheres[:, None, :3] - expected_centers, axis=2)
    assert distances.min(axis=0).max() < 0.05
