"""Brazey and Portier's method, as published. docs/method.md maps the code to the paper."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from calotte.config.settings import PaperSettings
from calotte.detection.results import Component, Explanation
from calotte.geometry.mount import Mount
from calotte.geometry.voxels import compute_voxel_centroids
from calotte.mixture.ascending import AscendingSearch
from calotte.mixture.backfitting import Backfitting, initialize_with_kmeans, run_em
from calotte.mixture.e_step import Float64Array
from calotte.mixture.model import Mixture

# The paper gives no depth threshold. The default is the depth at which the optical axis descends to CUTOFF_HEIGHT_M.
CUTOFF_HEIGHT_M = 1.2
MIN_HEIGHT_ABOVE_CUTOFF_M = 0.5  # A lower sensor uses MAX_DEPTH_THRESHOLD_M.
MAX_DEPTH_THRESHOLD_M = 4.0
MIN_POINTS_PER_COMPONENT = 10
MAX_LATERAL_RATIO = 2.0  # |x| or |y| / depth threshold. It removes points only outside a field of view of 127 degrees.


@dataclass(frozen=True)
class PaperMethod:
    settings: PaperSettings
    mount: Mount

    @property
    def depth_threshold(self) -> float:
        """The maximum depth of the points that are fitted, in metres."""
        if self.settings.depth_threshold is not None:
            return self.settings.depth_threshold
        height_above_cutoff = self.mount.height - CUTOFF_HEIGHT_M
        sin_tilt = -self.mount.up[2]
        if height_above_cutoff > MIN_HEIGHT_ABOVE_CUTOFF_M and sin_tilt > 0:
            return min(height_above_cutoff / sin_tilt, MAX_DEPTH_THRESHOLD_M)
        return MAX_DEPTH_THRESHOLD_M

    def explain_points(self, sensor_points: Float64Array) -> Explanation:
        """Fit the mixture to `sensor_points` (N, 3) in the optical frame, and apply the published rules to it."""
        settings = self.settings
        # A wide cloud has points behind the sensor, and distant points beside it whose depth is near zero.
        max_coordinates = self.depth_threshold * np.array([MAX_LATERAL_RATIO, MAX_LATERAL_RATIO, 1])
        foreground_indices = np.flatnonzero(np.all(np.abs(sensor_points) <= max_coordinates, axis=1))
        points = self.mount.to_floor(sensor_points)
        labels = np.full(len(points), -1)

        sample = _subsample_points(points[foreground_indices], settings.voxel_size, settings.max_points)
        unique_point_count = len(np.unique(sample, axis=0))
        max_components = min(settings.max_components, unique_point_count // MIN_POINTS_PER_COMPONENT)
        if max_components < settings.min_components:
            return Explanation("paper", [], points, labels, {})

        search = AscendingSearch(settings.beta, settings.lookahead, settings.restarts)
        mixture, log_likelihoods = search.select_mixture(
            partial(self._fit_mixture, sample), range(settings.min_components, max_components + 1), len(sample)
        )
        best_labels, responsibilities, _ = mixture.classify_points(points[foreground_indices])
        labels[foreground_indices] = np.where(responsibilities >= settings.min_responsibility, best_labels, -1)

        mean_squared_errors = _compute_mean_squared_errors(points, labels, mixture.spheres)
        reasons = apply_rules(mixture.spheres, mean_squared_errors, settings)
        components = [
            Component(sphere[:3], float(sphere[3]), float(sigma), float(weight), float(reason is None), reason)
            for sphere, sigma, weight, reason in zip(
                mixture.spheres, mixture.sigmas, mixture.weights, reasons, strict=True
            )
        ]
        return Explanation("paper", components, points, labels, log_likelihoods)

    def _fit_mixture(self, points: Float64Array, component_count: int, seed: int) -> tuple[Mixture, float]:
        """Run EM from the k-means clustering with `seed`. Return the mixture and its log-likelihood."""
        settings = self.settings
        backfitting = Backfitting(settings.backfit_tolerance, settings.backfit_rounds, settings.sigma)
        initial_mixture = initialize_with_kmeans(points, component_count, backfitting, seed)
        return run_em(points, initial_mixture, backfitting, settings.em_iterations)


def _subsample_points(points: Float64Array, voxel_size: float, max_point_count: int) -> Float64Array:
    """Return a seeded random sample of the centroids of the occupied voxels, or of `points` if `voxel_size` is 0.

    Pixels are densest on near surfaces that face the sensor. Voxels weight all surfaces by area, so a head's sides
    count as much as its top, and backfitting underestimates its radius less.
    """
    if voxel_size:
        points, _ = compute_voxel_centroids(points, voxel_size)
    return points[np.random.default_rng(0).permutation(len(points))[:max_point_count]]


def _compute_mean_squared_errors(
    points: Float64Array, labels: NDArray[np.int64], spheres: Float64Array
) -> Float64Array:
    """Return the mean squared distance from each sphere's surface to its points, or infinity if it has none."""
    is_assigned = labels >= 0
    sphere_indices = labels[is_assigned]
    residuals = np.linalg.norm(points[is_assigned] - spheres[sphere_indices, :3], axis=1) - spheres[sphere_indices, 3]
    point_counts = np.bincount(sphere_indices, minlength=len(spheres))
    squared_errors = np.bincount(sphere_indices, residuals**2, len(spheres))
    return np.where(point_counts > 0, squared_errors / np.maximum(point_counts, 1), np.inf)


def apply_rules(spheres: Float64Array, mean_squared_errors: Float64Array, settings: PaperSettings) -> list[str | None]:
    """Return the rejection reason of each of `spheres` (K, 4) in the floor frame, or None for a head."""
    reasons = [
        _check_potential_head(sphere, error, settings)
        for sphere, error in zip(spheres, mean_squared_errors, strict=True)
    ]
    heights = spheres[:, 2]
    head_indices: list[int] = []
    for index in np.argsort(-heights):  # In descending order, so that `head_indices` has every head above `index`.
        if reasons[index] is not None:
            continue
        horizontal_distances = np.linalg.norm(spheres[:, :2] - spheres[index, :2], axis=1)
        if np.any(horizontal_distances[head_indices] <= settings.above_reach):
            reasons[index] = "another head is above it"
        elif not np.any((horizontal_distances <= settings.below_reach) & (heights < heights[index])):
            reasons[index] = "no body is below it"
        else:
            head_indices.append(int(index))
    return reasons


def _check_potential_head(sphere: Float64Array, mean_squared_error: float, settings: PaperSettings) -> str | None:
    """Return the rejection reason if `sphere` fails the rule on radius, height or fit error, else None."""
    _, _, height, radius = sphere
    if not settings.min_radius <= radius <= settings.max_radius:
        return f"its radius of {radius:.3f} m is outside {settings.min_radius:g} to {settings.max_radius:g} m"
    if not height > settings.min_height:
        return f"its height of {height:.2f} m is not over {settings.min_height:g} m"
    if not mean_squared_error < settings.max_mean_square:
        return (
            f"its points' mean square distance of {mean_squared_error:.6f} m2 "
            f"is not under {settings.max_mean_square:g} m2"
        )
    return None
