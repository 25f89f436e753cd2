"""Segment the planes in clouds that have no pixel grid: lidar scans and merged clouds.

A range image repeats each ring in the gaps beside it, which turns a floor into steps. This uses the points themselves.
A point on a single ring has no normal, so a point supports each plane along whose normal its neighborhood is thin.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.planes import Float64Array, Plane, PlaneSegmentation, fit_weighted_plane

MAX_RANGE_M = 25.0
MAX_INPUT_POINT_COUNT = 200_000
VOXEL_SIZE_M = 0.15
MAX_POINT_COUNT = 6000
NEIGHBOR_COUNT = 10
HYPOTHESIS_NEIGHBOR_COUNT = 40  # An arc of this many voxels is curved enough to define a plane.

MAX_THICKNESS_M = 0.035  # the standard deviation of a neighborhood along a plane's normal
BASE_TOLERANCE_M = 0.04
TOLERANCE_PER_M = 0.004  # of range: no floor is exactly flat, and no beam's elevation is exact

MAX_PLANE_COUNT = 20
HYPOTHESIS_COUNT = 60
BAND_FACTORS = (3, 3, 2, 2, 2, 2)  # of the tolerance, per iteration
MIN_INLIER_COUNT = 20
MIN_MINOR_STD_M = 0.08


def segment_cloud_planes(clouds: Sequence[Float64Array]) -> PlaneSegmentation:
    """Extract planes sequentially from the union of `clouds` (n, 3). An `image_fraction` is one of the points."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    centroids = _compute_voxel_centroids(np.vstack(clouds), rng)
    points = rng.permutation(centroids)[:MAX_POINT_COUNT]
    if len(points) < HYPOTHESIS_NEIGHBOR_COUNT:
        return PlaneSegmentation(points, [], 1.0)
    tree = KDTree(centroids)
    covariances = _compute_covariances(centroids[tree.query(points, NEIGHBOR_COUNT)[1]])
    tolerances = compute_cloud_tolerance(points)
    is_unassigned = np.linalg.eigvalsh(covariances)[:, 0] < MAX_THICKNESS_M**2
    planes = []
    for _ in range(MAX_PLANE_COUNT):
        indices = np.flatnonzero(is_unassigned)
        if len(indices) < MIN_INLIER_COUNT:
            break
        seeds = points[rng.permutation(indices)[:HYPOTHESIS_COUNT]]
        remaining = points[indices]
        neighbor_count = min(HYPOTHESIS_NEIGHBOR_COUNT, len(indices))
        neighborhoods = remaining[KDTree(remaining).query(seeds, neighbor_count)[1]]
        normals = np.linalg.eigh(_compute_covariances(neighborhoods)).eigenvectors[..., 0]
        distances = -np.sum(neighborhoods.mean(axis=1) * normals, axis=1)
        is_inlier = np.abs(normals @ remaining.T + distances[:, None]) < 2 * tolerances[indices]
        best_index = np.argmax(np.sum(is_inlier & _is_thin(covariances[indices], normals), axis=1))
        plane = _refine_plane(points, covariances, is_unassigned, normals[best_index], distances[best_index])
        is_coplanar = np.abs(plane.compute_heights(points)) < 2 * tolerances
        is_unassigned &= ~(is_coplanar & _is_thin(covariances, plane.normal))
        if plane.inlier_mask.sum() >= MIN_INLIER_COUNT and plane.minor_std >= MIN_MINOR_STD_M:
            planes.append(plane)
    return PlaneSegmentation(points, sorted(planes, key=lambda plane: -plane.image_fraction), 1.0)


def compute_cloud_tolerance(points: Float64Array) -> Float64Array:
    """Return the inlier tolerance in metres of `points` (n, 3)."""
    return BASE_TOLERANCE_M + TOLERANCE_PER_M * np.linalg.norm(points, axis=1)


def _compute_voxel_centroids(points: Float64Array, rng: np.random.Generator) -> Float64Array:
    """Return one point per occupied voxel, so that a surface counts by its area, however near it is."""
    if len(points) > MAX_INPUT_POINT_COUNT:
        points = points[rng.integers(len(points), size=MAX_INPUT_POINT_COUNT)]
    points = points[np.linalg.norm(points, axis=1) < MAX_RANGE_M]
    voxels = ((points + MAX_RANGE_M) / VOXEL_SIZE_M).astype(np.int64)
    _, labels, counts = np.unique(voxels @ (1, 1 << 16, 1 << 32), return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(labels, coordinates) / counts for coordinates in points.T])


def _compute_covariances(neighborhoods: Float64Array) -> Float64Array:
    """Return the covariance (n, 3, 3) of each of `neighborhoods` (n, k, 3)."""
    centered = neighborhoods - neighborhoods.mean(axis=1, keepdims=True)
    return centered.mT @ centered / neighborhoods.shape[1]


def _is_thin(covariances: Float64Array, normals: Float64Array) -> NDArray[np.bool_]:
    """Return the mask (..., n) of the `covariances` (n, 3, 3) that are thin along each of `normals` (..., 3)."""
    outer_products = (normals[..., :, None] * normals[..., None, :]).reshape(*normals.shape[:-1], 9)
    return outer_products @ covariances.reshape(-1, 9).T < MAX_THICKNESS_M**2


def _refine_plane(
    points: Float64Array,
    covariances: Float64Array,
    is_unassigned: NDArray[np.bool_],
    normal: Float64Array,
    distance: float,
) -> Plane:
    tolerances = compute_cloud_tolerance(points)
    variances = np.zeros(3)
    for band_factor in BAND_FACTORS:
        residuals = (points @ normal + distance) / (band_factor * tolerances)
        inlier_mask = is_unassigned & (np.abs(residuals) < 1) & _is_thin(covariances, normal)
        if inlier_mask.sum() < MIN_INLIER_COUNT / 2:
            break
        weights = (1 - residuals[inlier_mask] ** 2) ** 2  # Tukey's biweight
        normal, distance, variances = fit_weighted_plane(points[inlier_mask], weights)
    _, minor_std, major_std = np.sqrt(np.abs(variances)).tolist()
    return Plane(normal, distance, float(inlier_mask.mean()), minor_std, major_std, inlier_mask)
