"""Initial estimates of spheres, and the mixture from which EM starts."""

from copy import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from calotte.mixture.e_step import Float64Array
from calotte.mixture.model import Mixture
from calotte.mixture.proposals import HALF_WIDTH

INITIAL_OUTLIER_WEIGHT = 0.1
INITIAL_RELATIVE_SIGMA = 0.15  # sigma / radius, for a center that the user supplies
SIMILARITY_TOLERANCE_RADII = 0.25


class SphereEstimate(NamedTuple):
    sphere: Float64Array  # (4,): center and radius
    sigma: float

    @classmethod
    def from_proposal(cls, proposal: Float64Array) -> Self:
        return cls(proposal[:4], proposal[HALF_WIDTH] / 2)

    @classmethod
    def from_component(cls, mixture: Mixture, index: int) -> Self:
        return cls(mixture.spheres[index], mixture.sigmas[index])

    @property
    def center(self) -> Float64Array:
        return self.sphere[:3]

    @property
    def radius(self) -> float:
        return self.sphere[3]

    def compute_inlier_mask(self, points: Float64Array, threshold_sigmas: float) -> NDArray[np.bool_]:
        residuals = np.linalg.norm(points - self.center, axis=1) - self.radius
        return np.abs(residuals) < threshold_sigmas * self.sigma

    def is_similar_to(self, other: SphereEstimate) -> bool:
        return bool(np.linalg.norm(self.sphere - other.sphere) < SIMILARITY_TOLERANCE_RADII * self.radius)


def build_initial_mixture(estimates: list[SphereEstimate], outlier_weight: float, outlier_volume: float) -> Mixture:
    """Return a mixture of hemispheres with equal weights."""
    spheres = np.reshape([estimate.sphere for estimate in estimates], (-1, 4))
    sigmas = np.array([estimate.sigma for estimate in estimates])
    weights = np.full(len(estimates), (1 - outlier_weight) / max(len(estimates), 1))
    mixture = Mixture.from_whole_spheres(spheres, sigmas, weights, outlier_weight, outlier_volume)
    return replace(mixture, areas=mixture.areas / 2)


def initialize_from_centers(
    points: Float64Array, centers: Float64Array, radii: Float64Array | None
) -> list[SphereEstimate]:
    """Return an estimate per center. If `radii` is None, use the modal distance of the points nearest to each."""
    distances, labels = KDTree(centers).query(points)
    estimates = []
    for k, center in enumerate(centers):
        if radii is not None:
            radius = radii[k]
        elif np.any(labels == k):
            radius = _find_modal_distance(distances[labels == k])
        else:
            radius = _find_modal_distance(np.linalg.norm(points - center, axis=1))
        estimates.append(SphereEstimate(np.append(center, radius), INITIAL_RELATIVE_SIGMA * radius))
    return estimates


def _find_modal_distance(distances: Float64Array) -> float:
    """Return the element of `distances` with the highest density in a window of +-15 %."""
    distances = np.sort(distances) + 1e-12
    neighbor_counts = np.searchsorted(distances, 1.15 * distances) - np.searchsorted(distances, 0.85 * distances) - 1
    return distances[np.argmax(neighbor_counts / distances)]


def fit_algebraic_sphere(points: Float64Array) -> SphereEstimate:
    """Fit |x|^2 = 2 c.x + d by linear least squares. This is biased on a cap, but needs no initial estimate."""
    centroid = points.mean(axis=0)
    offsets = points - centroid
    design_matrix = np.column_stack([2 * offsets, np.ones(len(points))])
    center = np.linalg.lstsq(design_matrix, np.sum(offsets**2, axis=1))[0][:3]
    distances = np.linalg.norm(offsets - center, axis=1)
    return SphereEstimate(np.append(center + centroid, distances.mean() + 1e-9), 1.5 * distances.std() + 1e-9)
