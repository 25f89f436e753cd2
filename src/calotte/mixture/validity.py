"""Tests that reject a component fitted to a plane, a cylinder, a corner or clutter."""

import math

import numpy as np

from calotte.mixture.e_step import Float64Array
from calotte.mixture.model import Mixture

MINIMAL_SAMPLE_SIZE = 4  # points that determine a sphere exactly
MIN_POINT_COUNT = 10  # to detect a sphere
MAX_RELATIVE_THICKNESS = 0.21  # sigma / lateral standard deviation of the cap; 12 % of the radius for a hemisphere
MIN_SHELL_CONTRAST = 4.0  # points within 2 sigma of the surface / points from 3 to 5 sigma
MAX_PLANE_INLIER_RATIO = 0.96  # points within 2 sigma of the best plane / points within 2 sigma of the sphere
MAX_CURVATURE_ANISOTROPY = 0.5  # difference of the principal curvatures / curvature of the sphere; 1 for a cylinder
QUADRATIC_PRIOR_STD = 0.05  # of each second-order coefficient of the relative residuals


def compute_cap_fraction(half_angle_deg: float) -> float:
    """Return the fraction of a sphere's area that a cap covers."""
    return (1 - math.cos(math.radians(half_angle_deg))) / 2


def find_rejection_reasons(points: Float64Array, mixture: Mixture, min_cap_fraction: float) -> list[str | None]:
    """Apply `find_rejection_reason` to each component, on its assigned points and the outliers."""
    labels, _, _ = mixture.classify_points(points)
    return [
        find_rejection_reason(points[(labels == k) | (labels < 0)], sphere, sigma, min_cap_fraction)
        for k, (sphere, sigma) in enumerate(zip(mixture.spheres, mixture.sigmas, strict=True))
    ]


def find_rejection_reason(
    points: Float64Array, sphere: Float64Array, sigma: float, min_cap_fraction: float
) -> str | None:
    """Return the first test that `sphere` (4,) fails, as the text of the `doubt` output key, or None.

    `points` (n_points, 3) must exclude the points of other components.
    """
    radius = sphere[3]
    offsets = points - sphere[:3]
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    residuals = distances - radius
    is_inlier = np.abs(residuals) < 2 * sigma
    inlier_count = np.count_nonzero(is_inlier)
    if inlier_count < MIN_POINT_COUNT - 1:
        return "it has too few points"

    flank_count = np.count_nonzero(np.abs(np.abs(residuals) - 4 * sigma) < sigma)
    required_count = MIN_SHELL_CONTRAST * flank_count
    # Add three Poisson standard deviations: a search tests many spheres, so a small count can be high by chance.
    if inlier_count - MINIMAL_SAMPLE_SIZE < required_count + 3 * math.sqrt(required_count):
        return "it does not stand out from the points round it"

    normals = offsets[is_inlier] / distances[is_inlier, None]
    variances, principal_axes = np.linalg.eigh(np.cov(normals.T))
    if sigma > MAX_RELATIVE_THICKNESS * radius * math.sqrt(max(variances[1], 0)):
        return "its points form no thin shell"

    # On a uniformly sampled cap, the standard deviation of the normals along its axis is cap_fraction / sqrt(3).
    cap_fraction = math.sqrt(3 * max(variances[0], 0))
    nearby_offsets = offsets[np.abs(residuals) < 5 * sigma]
    plane_residuals = (nearby_offsets - offsets[is_inlier].mean(axis=0)) @ principal_axes[:, 0]
    plane_inlier_count = np.count_nonzero(np.abs(plane_residuals) < 2 * sigma)
    if cap_fraction < min_cap_fraction or plane_inlier_count > MAX_PLANE_INLIER_RATIO * inlier_count:
        return "its points are too near a plane"

    anisotropy = _estimate_curvature_anisotropy(normals @ principal_axes, residuals[is_inlier] / radius)
    if anisotropy > MAX_CURVATURE_ANISOTROPY:
        return "its points curve more one way than the other"
    return None


def _estimate_curvature_anisotropy(normals: Float64Array, relative_residuals: Float64Array) -> float:
    """Estimate the relative difference of the principal curvatures, by regression on second-order harmonics."""
    x, y, z = normals.T
    linear_basis = np.column_stack([np.ones_like(x), normals])  # Spans a change of radius and center.
    quadratic_basis = np.column_stack(
        [y * y - z * z, 2 * y * z, 2 * x * y, 2 * x * z, (2 * x * x - y * y - z * z) / math.sqrt(3)]
    )
    quadratic_basis -= linear_basis @ np.linalg.lstsq(linear_basis, quadratic_basis)[0]
    # The ridge penalty shrinks to zero the coefficients that the points do not determine.
    ridge_penalty = np.mean(relative_residuals**2) / QUADRATIC_PRIOR_STD**2 + 1e-12
    normal_matrix = quadratic_basis.T @ quadratic_basis + ridge_penalty * np.eye(5)
    coefficients = np.linalg.solve(normal_matrix, quadratic_basis.T @ relative_residuals)
    return 4 * float(np.linalg.norm(coefficients))
