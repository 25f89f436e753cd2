"""The EM of Brazey and Portier: k-means initialization and a backfitting M step."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from calotte.mixture.e_step import Float64Array, compute_sparse_responsibilities, run_e_step
from calotte.mixture.m_step import RadiusConstraint, backfit_sphere
from calotte.mixture.model import EMResult, Mixture
from calotte.mixture.validity import MINIMAL_SAMPLE_SIZE

MIN_RESPONSIBILITY = 1e-6
MIN_COMPONENT_MASS = MINIMAL_SAMPLE_SIZE - 0.5  # points
MIN_OUTLIER_MASS = 0.5  # points
MIN_SIGMA_TO_TOLERANCE_RATIO = 1e-3


@dataclass(frozen=True)
class Backfitting:
    """An EM solver with the published M step. Lengths are in the unit of the points."""

    backfit_tolerance: float
    max_backfit_iterations: int
    sigma: float | None  # None estimates it per component.
    constraint: RadiusConstraint = RadiusConstraint()  # noqa: RUF009

    def fit_mixture(self, points: Float64Array, mixture: Mixture, max_iterations: int, tolerance: float) -> EMResult:
        """Iterate until the mean log-likelihood, normalized over the visible caps, changes by less than `tolerance`."""
        objectives = [-np.inf]
        has_converged = False
        while len(objectives) <= max_iterations and not has_converged:
            mixture = self.run_iteration(points, mixture)
            _, statistics = run_e_step(points, *mixture.kernel_arguments)
            mixture = mixture.normalize_over_caps(statistics)
            log_likelihood, statistics = run_e_step(points, *mixture.kernel_arguments)
            objectives.append(log_likelihood / len(points))
            has_converged = abs(objectives[-1] - objectives[-2]) < tolerance
        return EMResult(mixture, statistics, objectives, has_converged)

    def run_iteration(self, points: Float64Array, mixture: Mixture) -> Mixture:
        offsets, indices, values = compute_sparse_responsibilities(
            points, *mixture.kernel_arguments, MIN_RESPONSIBILITY
        )
        memberships = [(indices[start:stop], values[start:stop]) for start, stop in pairwise(offsets.tolist())]
        return self.run_m_step(points, memberships, mixture.outlier_volume if mixture.outlier_weight else None)

    def run_m_step(
        self,
        points: Float64Array,
        memberships: Iterable[tuple[NDArray[np.int64], Float64Array]],
        outlier_volume: float | None,
    ) -> Mixture:
        """Fit a component to each pair of point indices and responsibilities, unless its mass is too small.

        An `outlier_volume` of None disables the outlier class.
        """
        spheres = []
        sigmas = []
        masses = []
        for indices, responsibilities in memberships:
            mass = responsibilities.sum()
            if mass > MIN_COMPONENT_MASS:
                sphere, variance = backfit_sphere(
                    points,
                    indices,
                    responsibilities,
                    self.constraint,
                    self.backfit_tolerance,
                    self.max_backfit_iterations,
                )
                min_sigma = MIN_SIGMA_TO_TOLERANCE_RATIO * self.backfit_tolerance
                spheres.append(sphere)
                sigmas.append(self.sigma or max(np.sqrt(variance), min_sigma))
                masses.append(mass)
        outlier_mass = max(len(points) - sum(masses), MIN_OUTLIER_MASS) if outlier_volume else 0.0
        total_mass = (sum(masses) + outlier_mass) or 1.0
        return Mixture.from_whole_spheres(
            spheres=np.reshape(spheres, (-1, 4)),
            sigmas=np.array(sigmas),
            weights=np.array(masses) / total_mass,
            outlier_weight=outlier_mass / total_mass,
            outlier_volume=outlier_volume or 1.0,
        )


def initialize_with_kmeans(points: Float64Array, n_components: int, solver: Backfitting, seed: int) -> Mixture:
    """Fit a sphere to each k-means cluster."""
    from sklearn.cluster import KMeans  # Slow to import, and the fast method does not need it.

    labels = KMeans(n_components, n_init=1, random_state=seed).fit_predict(points)
    clusters = [np.flatnonzero(labels == k) for k in range(n_components)]
    memberships = [(indices, np.ones(len(indices))) for indices in clusters]
    return solver.run_m_step(points, memberships, outlier_volume=None)


def run_em(points: Float64Array, mixture: Mixture, solver: Backfitting, max_iterations: int) -> tuple[Mixture, float]:
    """Iterate until every center and radius changes by less than `solver.backfit_tolerance`, as published.

    Return the mixture and its log-likelihood.
    """
    for _ in range(max_iterations):
        previous_spheres = mixture.spheres
        mixture = solver.run_iteration(points, mixture)
        has_same_count = len(mixture) == len(previous_spheres)
        if has_same_count and np.all(np.abs(mixture.spheres - previous_spheres) < solver.backfit_tolerance):
            break
    if len(mixture) == 0:
        return mixture, -np.inf
    log_likelihood, _ = run_e_step(points, *mixture.kernel_arguments)
    return mixture, log_likelihood
