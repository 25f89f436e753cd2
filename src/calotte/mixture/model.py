"""The parameters of a mixture, the support of its outlier class, and the result of fitting it."""

from copy import replace
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calotte.mixture.density import compute_effective_area, compute_log_peak
from calotte.mixture.e_step import Float64Array, assign_labels
from calotte.mixture.m_step import estimate_visible_fraction

MIN_BOX_ASPECT_RATIO = 0.05  # shortest side / longest side


@dataclass(frozen=True)
class Mixture:
    """Spherical components and a uniform outlier class. An `outlier_weight` of zero disables that class."""

    spheres: Float64Array  # (n_components, 4): center and radius
    sigmas: Float64Array  # (n_components,)
    weights: Float64Array  # (n_components,)
    areas: Float64Array  # (n_components,): the surface area over which each density is normalized
    outlier_weight: float = 0.0
    outlier_volume: float = 1.0

    @classmethod
    def from_whole_spheres(
        cls,
        spheres: Float64Array,
        sigmas: Float64Array,
        weights: Float64Array,
        outlier_weight: float = 0.0,
        outlier_volume: float = 1.0,
    ) -> Self:
        radii = spheres[:, 3]
        areas = np.array([compute_effective_area(radius, sigma) for radius, sigma in zip(radii, sigmas, strict=True)])
        return cls(np.ascontiguousarray(spheres), sigmas, weights, areas, outlier_weight, outlier_volume)

    def __len__(self) -> int:
        return len(self.spheres)

    @property
    def kernel_arguments(self) -> tuple[Float64Array, Float64Array, Float64Array, float]:
        """The `spheres`, `sigmas`, `log_peaks` and `log_outlier_density` that the kernels of `e_step` take."""
        log_peaks = np.array(list(map(compute_log_peak, self.weights, self.sigmas, self.areas, strict=True)))
        log_outlier_density = np.log(self.outlier_weight / self.outlier_volume) if self.outlier_weight > 0 else -np.inf
        return self.spheres, self.sigmas, log_peaks, float(log_outlier_density)

    def classify_points(self, points: Float64Array) -> tuple[NDArray[np.int64], Float64Array, Float64Array]:
        """Return each point's most likely component (-1 for an outlier), its responsibility, and the log density."""
        return assign_labels(points, *self.kernel_arguments)

    def reorder_components(self, order: NDArray[np.int64]) -> Mixture:
        return replace(
            self,
            spheres=self.spheres[order],
            sigmas=self.sigmas[order],
            weights=self.weights[order],
            areas=self.areas[order],
        )

    def normalize_over_spheres(self) -> Mixture:
        """Return a copy whose densities are normalized over whole spheres, as in the published model."""
        return self.from_whole_spheres(
            self.spheres, self.sigmas, self.weights, self.outlier_weight, self.outlier_volume
        )

    def normalize_over_caps(self, statistics: Float64Array) -> Mixture:
        """Return a copy whose densities are normalized over the visible caps, estimated from E-step `statistics`.

        Normalized over the whole sphere, a cap's density is too low, and its points are assigned to the outlier class.
        """
        visible_fractions = [estimate_visible_fraction(row) for row in statistics]
        return replace(self, areas=self.normalize_over_spheres().areas * visible_fractions)


@dataclass(frozen=True)
class EMResult:
    mixture: Mixture
    statistics: Float64Array  # (n_components, N_STATISTICS), from the last E step
    objectives: list[float]  # means per point: the initial value, then one per iteration
    has_converged: bool


@dataclass(frozen=True)
class OutlierBox:
    """The support of the outlier class: a cloud's principal-axis bounding box.

    It is equivariant to rotations, and has a positive volume even for a planar cloud.
    """

    center: Float64Array
    edges: Float64Array  # (3, 3), one edge vector per row

    @classmethod
    def from_points(cls, points: Float64Array) -> Self:
        origin = points[0]  # A local origin avoids cancellation with survey coordinates.
        offsets = points - origin
        mean = np.einsum("ij->j", offsets) / len(offsets)
        covariance = offsets.T @ offsets / len(offsets) - np.outer(mean, mean)
        axes = np.linalg.eigh(covariance).eigenvectors.T
        projections = axes @ offsets.T
        lower = projections.min(axis=1)
        upper = projections.max(axis=1)
        side_lengths = np.maximum(upper - lower, MIN_BOX_ASPECT_RATIO * max(np.max(upper - lower), 1e-30))
        return cls(origin + (lower + upper) / 2 @ axes, axes * side_lengths[:, None])

    @property
    def volume(self) -> float:
        return float(np.prod(np.linalg.norm(self.edges, axis=1)))

    def sample_points(self, n_samples: int, rng: np.random.Generator) -> Float64Array:
        return self.center + rng.uniform(-0.5, 0.5, (n_samples, 3)) @ self.edges
