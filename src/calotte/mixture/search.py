"""A greedy search for spheres that is robust to clutter: accept one proposal at a time, and remove its inliers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from calotte.mixture.e_step import MASS, Float64Array
from calotte.mixture.gauss_newton import GaussNewton
from calotte.mixture.initialization import (
    INITIAL_OUTLIER_WEIGHT,
    SphereEstimate,
    build_initial_mixture,
    fit_algebraic_sphere,
)
from calotte.mixture.model import OutlierBox
from calotte.mixture.proposals import propose_spheres
from calotte.mixture.validity import MIN_POINT_COUNT, MINIMAL_SAMPLE_SIZE, find_rejection_reason, find_rejection_reasons

MAX_FAILURES = 16  # consecutive rejected proposals that end a round
PROPOSAL_RADIUS_MARGIN = 1.5  # factor by which a proposal may violate the radius bounds
MAX_RADIUS_TO_DIAGONAL_RATIO = 4.0  # bounds a proposal by the size of the cloud
INLIER_THRESHOLD_SIGMAS = 2.5
REMOVAL_THRESHOLD_SIGMAS = 3.5  # for the points of an accepted sphere
DUPLICATE_TOLERANCE_SIGMAS = 8  # difference in radius between similar spheres
MIN_GAIN_PER_POINT_NATS = 0.4  # A shell that only follows the boundary of clutter gains less.

# The local refinement of one proposal.
NEIGHBORHOOD_RADII = 1.7  # radius of the neighborhood / radius of the sphere
MAX_NEIGHBORHOOD_UPDATES = 3
MAX_LOCAL_POINTS = 4000
LOCAL_OUTLIER_WEIGHT = 0.3
MAX_RADIUS_GROWTH = 3  # factor per neighborhood update

# Components beyond those that the search accepts.
FILL_PROPOSAL_COUNT = 16
MIN_FILL_MASS = 8  # points


@dataclass(frozen=True)
class SphereSearch:
    solver: GaussNewton
    min_cap_fraction: float
    rng: np.random.Generator

    def find_spheres(self, points: Float64Array, max_count: int) -> list[SphereEstimate]:
        """Return at most `max_count` spheres that pass the validity and MDL tests, in order of acceptance."""
        points = _remove_duplicate_points(points)
        diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))
        volume = OutlierBox.from_points(points).volume
        accepted: list[SphereEstimate] = []
        remaining_points = points
        while len(accepted) < max_count and len(remaining_points) >= MIN_POINT_COUNT:
            previous_count = len(accepted)
            accepted, remaining_points = self._run_round(remaining_points, accepted, max_count, diagonal, volume)
            if len(accepted) == previous_count:
                break
        return self._validate_jointly(points, accepted, volume)

    def fill_components(
        self, points: Float64Array, estimates: list[SphereEstimate], n_components: int
    ) -> list[SphereEstimate]:
        """Extend `estimates` to `n_components` with the best fits to the unassigned points, valid or not."""
        estimates = list(estimates)
        is_unassigned = np.ones(len(points), bool)
        while len(estimates) < n_components:
            for estimate in estimates:
                is_unassigned &= ~estimate.compute_inlier_mask(points, INLIER_THRESHOLD_SIGMAS)
            remaining_points = points[is_unassigned] if is_unassigned.sum() >= MINIMAL_SAMPLE_SIZE else points
            estimates.append(self._fit_best_sphere(remaining_points, OutlierBox.from_points(points).volume))
        return estimates

    def _run_round(
        self, points: Float64Array, accepted: list[SphereEstimate], max_count: int, diagonal: float, volume: float
    ) -> tuple[list[SphereEstimate], Float64Array]:
        """Test one batch of proposals. Return `accepted` with the new spheres, and the points that are unassigned."""
        min_radius = self.solver.constraint.min_radius / PROPOSAL_RADIUS_MARGIN
        max_radius = min(
            self.solver.constraint.max_radius * PROPOSAL_RADIUS_MARGIN, MAX_RADIUS_TO_DIAGONAL_RATIO * diagonal
        )
        proposals = propose_spheres(points, min_radius, max_radius, self.min_cap_fraction, self.rng)
        tree = KDTree(points, balanced_tree=False)
        is_unassigned = np.ones(len(points), bool)
        accepted = list(accepted)
        rejected: list[SphereEstimate] = []
        failure_count = 0
        for proposal in map(SphereEstimate.from_proposal, proposals):
            if failure_count == MAX_FAILURES or len(accepted) == max_count:
                break
            if any(other.is_similar_to(proposal) for other in (*accepted, *rejected)):
                continue
            estimate, neighbor_indices = self._refine_locally(proposal, tree, is_unassigned)
            neighbors = points[neighbor_indices]
            if (
                not _is_duplicate(estimate, accepted)
                and find_rejection_reason(neighbors, estimate.sphere, estimate.sigma, self.min_cap_fraction) is None
                and _passes_mdl_test(estimate, neighbors, int(is_unassigned.sum()), diagonal, volume)
            ):
                accepted.append(estimate)
                is_inlier = estimate.compute_inlier_mask(neighbors, REMOVAL_THRESHOLD_SIGMAS)
                is_unassigned[neighbor_indices[is_inlier]] = False
                failure_count = 0
            else:
                rejected.append(proposal)
                failure_count += 1
        return accepted, points[is_unassigned]

    def _refine_locally(
        self, estimate: SphereEstimate, tree: KDTree, is_unassigned: NDArray[np.bool_]
    ) -> tuple[SphereEstimate, NDArray[np.int64]]:
        """Fit one component and an outlier class to the neighbors of `estimate`. Return it and its neighbor indices."""
        neighbor_indices = _find_neighbors(estimate, tree, is_unassigned)
        for _ in range(MAX_NEIGHBORHOOD_UPDATES):
            if len(neighbor_indices) < MIN_POINT_COUNT:
                break
            stride = len(neighbor_indices) // MAX_LOCAL_POINTS + 1
            neighbors = tree.data[neighbor_indices[::stride]]
            volume = min(_compute_neighborhood_volume(estimate), OutlierBox.from_points(neighbors).volume)
            mixture = build_initial_mixture([estimate], LOCAL_OUTLIER_WEIGHT, volume)
            mixture = self.solver.refine_mixture(neighbors, mixture, max_iterations=10).mixture
            # Run to convergence: on a noisy plane, the radius diverges only in many small steps.
            mixture = self.solver.fit_mixture(neighbors, mixture, max_iterations=40, tolerance=1e-6).mixture
            previous = estimate
            estimate = SphereEstimate.from_component(mixture, 0)
            neighbor_indices = _find_neighbors(estimate, tree, is_unassigned)
            if estimate.is_similar_to(previous) or estimate.radius > MAX_RADIUS_GROWTH * previous.radius:
                break
        return estimate, neighbor_indices

    def _validate_jointly(
        self, points: Float64Array, estimates: list[SphereEstimate], volume: float
    ) -> list[SphereEstimate]:
        """Fit `estimates` as one mixture, and return the components that still pass the validity tests."""
        if len(estimates) < 2:
            return estimates
        mixture = build_initial_mixture(estimates, INITIAL_OUTLIER_WEIGHT, volume)
        mixture = self.solver.refine_mixture(points, mixture, max_iterations=8).mixture
        reasons = find_rejection_reasons(points, mixture, self.min_cap_fraction)
        return [SphereEstimate.from_component(mixture, k) for k, reason in enumerate(reasons) if reason is None]

    def _fit_best_sphere(self, points: Float64Array, volume: float) -> SphereEstimate:
        """Refine the algebraic fit and the top proposals. Return the most likely result that has sufficient mass."""
        estimates = [fit_algebraic_sphere(points)]
        if len(points) >= 2 * MIN_POINT_COUNT:
            proposals = propose_spheres(points, 0.0, np.inf, self.min_cap_fraction, self.rng)
            estimates += map(SphereEstimate.from_proposal, proposals[:FILL_PROPOSAL_COUNT])
        mixtures = [build_initial_mixture([estimate], INITIAL_OUTLIER_WEIGHT, volume) for estimate in estimates]
        results = [self.solver.refine_mixture(points, mixture, max_iterations=20) for mixture in mixtures]
        min_mass = min(MIN_FILL_MASS, len(points) / 2)
        best_result = max(
            results, key=lambda result: result.objectives[-1] if result.statistics[0, MASS] > min_mass else -np.inf
        )
        return SphereEstimate.from_component(best_result.mixture, 0)


def _remove_duplicate_points(points: Float64Array) -> Float64Array:
    """Keep the first copy of each point.

    Merged scans and meshes repeat points, and the copies of any four points would fit a sphere exactly.
    """
    hashes = points @ (1.0, math.pi, math.e)
    _, first_indices = np.unique(hashes, return_index=True)
    return points[np.sort(first_indices)]


def _find_neighbors(estimate: SphereEstimate, tree: KDTree, is_unassigned: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the indices of the unassigned points in the neighborhood of `estimate`."""
    indices = np.array(tree.query_ball_point(estimate.center, NEIGHBORHOOD_RADII * estimate.radius), int)
    return indices[is_unassigned[indices]]


def _compute_neighborhood_volume(estimate: SphereEstimate) -> float:
    return 4 / 3 * math.pi * (NEIGHBORHOOD_RADII * estimate.radius) ** 3


def _is_duplicate(estimate: SphereEstimate, accepted: list[SphereEstimate]) -> bool:
    return any(
        other.is_similar_to(estimate) and abs(other.radius - estimate.radius) < DUPLICATE_TOLERANCE_SIGMAS * other.sigma
        for other in accepted
    )


def _passes_mdl_test(
    estimate: SphereEstimate, neighbors: Float64Array, n_points: int, diagonal: float, volume: float
) -> bool:
    """Return whether the component shortens the description of its inliers by more than its parameters cost.

    `n_points`, `diagonal` and `volume` describe the cloud: its unassigned points and its bounding box.
    """
    inliers = neighbors[estimate.compute_inlier_mask(neighbors, INLIER_THRESHOLD_SIGMAS)]
    cap_fraction = 1 - np.linalg.norm(np.mean(inliers - estimate.center, axis=0)) / estimate.radius
    thickness = math.sqrt(2 * math.pi * math.e) * estimate.sigma
    shell_volume = thickness * 4 * math.pi * estimate.radius**2 * max(cap_fraction, 1e-3)
    # The null model is uniform, with the higher of the global and the local point density.
    volume_per_point = min(volume / n_points, _compute_neighborhood_volume(estimate) / len(neighbors))
    gain_nats = len(inliers) * math.log(len(inliers) * volume_per_point / shell_volume)
    parameter_cost_nats = 5 * math.log(diagonal / estimate.sigma) + 2 * math.log(n_points)
    return gain_nats - MIN_GAIN_PER_POINT_NATS * len(inliers) > parameter_cost_nats
