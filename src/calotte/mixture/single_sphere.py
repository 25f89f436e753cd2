"""EM for one sphere among outliers, as one kernel. The fast method runs it for each candidate."""

import math

import numpy as np

from calotte.kernel import kernel
from calotte.mixture.density import compute_log_peak
from calotte.mixture.e_step import MASS, SUM_EE, Float64Array, run_e_step
from calotte.mixture.m_step import RadiusConstraint, apply_gauss_newton_step, estimate_visible_fraction

DAMPING = 0.05
INITIAL_WEIGHT = 0.7
MAX_WEIGHT = 0.99


@kernel
def fit_single_sphere(
    points: Float64Array,
    sphere: Float64Array,
    constraint: RadiusConstraint,
    initial_sigma: float,
    final_sigma: float,
    outlier_volume: float,
    n_iterations: int,
) -> tuple[float, float, float]:
    """Refine `sphere` (1, 4) in place on `points` (n_points, 3), annealing from `initial_sigma` to `final_sigma`.

    Return the sphere's mixing weight, its root mean square residual, and its visible fraction.
    """
    sigmas = np.empty(1)
    log_peaks = np.empty(1)
    weight = INITIAL_WEIGHT
    rms_residual = initial_sigma
    visible_fraction = 0.5
    for iteration in range(n_iterations):
        sigmas[0] = initial_sigma * (final_sigma / initial_sigma) ** (iteration / max(n_iterations - 1, 1))
        hemisphere_area = 2 * math.pi * sphere[0, 3] ** 2  # The part that is visible to one sensor.
        log_peaks[0] = compute_log_peak(weight, sigmas[0], hemisphere_area)
        log_outlier_density = math.log((1 - weight) / outlier_volume)
        statistics = run_e_step(points, sphere, sigmas, log_peaks, log_outlier_density)[1][0]
        if statistics[MASS] < 1:
            return 0.0, rms_residual, visible_fraction
        apply_gauss_newton_step(sphere[0], statistics, sigmas[0], constraint, DAMPING)
        weight = min(statistics[MASS] / len(points), MAX_WEIGHT)
        rms_residual = math.sqrt(statistics[SUM_EE] / statistics[MASS])
        visible_fraction = estimate_visible_fraction(statistics)
    return weight, rms_residual, visible_fraction
