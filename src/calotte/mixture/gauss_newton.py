"""EM with a Gauss-Newton M step, for any number of spheres."""

from copy import replace
from dataclasses import dataclass

import numpy as np

from calotte.mixture.e_step import MASS, SUM_EE, SUM_U, SUM_UU, Float64Array, run_e_step
from calotte.mixture.m_step import RadiusConstraint, apply_gauss_newton_step
from calotte.mixture.model import EMResult, Mixture

DAMPING_SCHEDULE = (1e-6, 0.03, 1.0)  # Tried in order. The last value cannot decrease the objective.
MIN_OUTLIER_WEIGHT = 1e-12
REFINEMENT_ROUNDS = 3
REFINEMENT_TOLERANCE = 1e-3  # objective per point
MIN_RECIPROCAL_CONDITION = 1e-14  # of a normal matrix that counts as invertible
MIN_DEGREES_OF_FREEDOM = 0.5


@dataclass(frozen=True)
class GaussNewton:
    """An EM solver. Lengths are in the unit of the points, and equal bounds on sigma fix it."""

    constraint: RadiusConstraint = RadiusConstraint()  # noqa: RUF009
    min_sigma: float = 1e-9
    max_sigma: float = np.inf

    def fit_mixture(self, points: Float64Array, mixture: Mixture, max_iterations: int, tolerance: float) -> EMResult:
        """Iterate until the objective increases by less than `tolerance`. Areas are fixed, so it never decreases."""
        objective, statistics = self._run_e_step(points, mixture)
        objectives = [objective]
        for _ in range(max_iterations):
            for damping in DAMPING_SCHEDULE:
                trial_mixture = self._run_m_step(mixture, statistics, len(points), damping)
                objective, trial_statistics = self._run_e_step(points, trial_mixture)
                if objective >= objectives[-1]:
                    break
            mixture = trial_mixture
            statistics = trial_statistics
            objectives.append(objective)
            if objectives[-1] - objectives[-2] < tolerance:
                return EMResult(mixture, statistics, objectives, has_converged=True)
        return EMResult(mixture, statistics, objectives, has_converged=False)

    def refine_mixture(self, points: Float64Array, mixture: Mixture, max_iterations: int) -> EMResult:
        """Refine a coarse `mixture`: alternate runs of EM with re-estimating each component's visible area."""
        spheres = mixture.spheres.copy()
        spheres[:, 3] = np.clip(spheres[:, 3], self.constraint.min_radius, self.constraint.max_radius)
        mixture = replace(mixture, spheres=spheres, sigmas=np.maximum(mixture.sigmas, self.min_sigma))
        for _ in range(REFINEMENT_ROUNDS):
            result = self.fit_mixture(points, mixture, max_iterations, REFINEMENT_TOLERANCE)
            mixture = result.mixture.normalize_over_caps(result.statistics)
        return replace(result, mixture=mixture)

    def _run_e_step(self, points: Float64Array, mixture: Mixture) -> tuple[float, Float64Array]:
        """Return the objective (log-likelihood plus log prior, per point) and the sufficient statistics."""
        log_likelihood, statistics = run_e_step(points, *mixture.kernel_arguments)
        radius_deviations = mixture.spheres[:, 3] - self.constraint.prior_mean
        log_prior = -0.5 * self.constraint.prior_precision * np.sum(radius_deviations**2)
        return (log_likelihood + log_prior) / len(points), statistics

    def _run_m_step(self, mixture: Mixture, statistics: Float64Array, n_points: int, damping: float) -> Mixture:
        masses = np.maximum(statistics[:, MASS], 1e-300)
        sigmas = np.clip(np.sqrt(statistics[:, SUM_EE] / masses), self.min_sigma, self.max_sigma)
        spheres = mixture.spheres.copy()
        for sphere, component_statistics, sigma in zip(spheres, statistics, sigmas, strict=True):
            apply_gauss_newton_step(sphere, component_statistics, sigma, self.constraint, damping)
        weights = masses / n_points
        outlier_weight = max(1 - masses.sum() / n_points, MIN_OUTLIER_WEIGHT) if mixture.outlier_weight else 0.0
        return replace(mixture, spheres=spheres, sigmas=sigmas, weights=weights, outlier_weight=outlier_weight)


def compute_standard_errors(result: EMResult, *, is_radius_fixed: bool, is_sigma_fixed: bool) -> Float64Array:
    """Return the standard errors (n_components, 4) of centers and radii, from sigma^2 (J'J)^-1.

    They are infinite for a component whose J'J is singular or that has no residual degrees of freedom.
    """
    n_parameters = 3 if is_radius_fixed else 4
    standard_errors = np.zeros((len(result.mixture), 4))
    for k, (statistics, sigma) in enumerate(zip(result.statistics, result.mixture.sigmas, strict=True)):
        normal_matrix = np.zeros((4, 4))
        normal_matrix[np.triu_indices(3)] = statistics[SUM_UU:]
        normal_matrix[:3, 3] = statistics[SUM_U : SUM_U + 3]
        normal_matrix[3, 3] = statistics[MASS]
        eigenvalues, eigenvectors = np.linalg.eigh(normal_matrix[:n_parameters, :n_parameters], UPLO="U")
        degrees_of_freedom = statistics[MASS] - (0 if is_sigma_fixed else n_parameters)
        if degrees_of_freedom > MIN_DEGREES_OF_FREEDOM and eigenvalues[0] > MIN_RECIPROCAL_CONDITION * eigenvalues[-1]:
            bias_correction = statistics[MASS] / degrees_of_freedom
            standard_errors[k, :n_parameters] = sigma * np.sqrt(eigenvectors**2 @ (bias_correction / eigenvalues))
        else:
            standard_errors[k, :n_parameters] = np.inf
    return standard_errors
