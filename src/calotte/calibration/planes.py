"""Segment the large planes in a few depth images."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.field_of_view import compute_scene_depth_limit
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import is_valid_depth
from calotte.geometry.mount import MAX_HEIGHT_M, MIN_HEIGHT_M, Mount

type Float64Array = NDArray[np.float64]

# Sampling.
CELLS_PER_IMAGE = 5000
MAX_POINT_COUNT = 8000
MIN_DEPTH_LIMIT_M = 9.0

# The inlier tolerance.
BASE_TOLERANCE_M = 0.02
NOISE_TOLERANCE_PER_M = 0.007  # multiplies the point's depth and the plane's distance
MAX_TOLERANCE_M = 0.35

# Accepted planes.
MAX_PLANE_COUNT = 10
MIN_IMAGE_FRACTION = 0.012
MIN_MINOR_STD_M = 0.08
MIN_DISTANCE_M = 0.05

# Hypotheses. A cosine compares a point's normal with the plane's.
MIN_REMAINING_POINTS = 30
HYPOTHESIS_COUNT = 80
VOTER_COUNT = 1200
MIN_VOTER_COSINE = 0.85
MIN_COPLANAR_COSINE = 0.5

# Refinement.
BAND_FACTORS = (2, 2, 2, 2, 1.5, 1.5, 1, 1, 1)  # of the tolerance, per iteration
NOISY_BAND_FACTOR = 3
MIN_INLIER_COSINE = 0.7
MIN_INLIER_COUNT = 10
NOISE_TEST_ITERATION = 3
MAX_MEDIAN_RESIDUAL = 2  # in quarters of the tolerance; a plane with more is noisy
RESAMPLE_ITERATION = 2
RESAMPLE_HYPOTHESIS_COUNT = 60
RESAMPLE_VOTER_COUNT = 600
MIN_RESAMPLE_COSINE = 0.9  # to the current normal


@dataclass(frozen=True)
class Plane:
    normal: Float64Array  # unit vector towards the sensor
    distance: float  # from the sensor, in metres
    image_fraction: float  # the fraction of the images that its inliers cover
    minor_std: float  # the standard deviation of its inliers along its shorter axis, in metres
    major_std: float  # the same along its longer axis
    inlier_mask: NDArray[np.bool_]  # over `PlaneSegmentation.points`

    def compute_heights(self, points: Float64Array) -> Float64Array:
        """Return the signed distances of `points` (..., 3), positive on the sensor's side."""
        return points @ self.normal + self.distance

    def compute_angle(self, normal: Float64Array) -> float:
        """Return the angle in degrees between the plane's normal and the unit vector `normal`."""
        return compute_angle(self.normal, normal)

    def flip_normal(self) -> Plane:
        return replace(self, normal=-self.normal, distance=-self.distance)

    @property
    def mount(self) -> Mount:
        """The mount for which this plane is the floor."""
        mount = Mount.from_up(self.normal, min(max(self.distance, MIN_HEIGHT_M), MAX_HEIGHT_M))
        return Mount(round(mount.height, 3), round(mount.tilt, 2), round(mount.roll, 2))


@dataclass(frozen=True)
class PlaneSegmentation:
    points: Float64Array  # (n, 3) in the optical frame, sampled uniformly from the images
    planes: list[Plane]  # by descending image_fraction
    valid_fraction: float  # the fraction of the images that `points` represent


@dataclass(frozen=True)
class _PointSample:
    points: Float64Array  # (n, 3) in the optical frame
    normals: Float64Array  # (n, 3), zero where unknown
    fraction_per_point: float  # the fraction of the images that one point represents


def compute_angle(direction: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """Return the angle in degrees between two unit vectors."""
    return float(np.degrees(np.arccos(np.clip(direction @ other, -1, 1))))


def compute_plane_tolerance(points: Float64Array, distance: float | Float64Array) -> Float64Array:
    """Return the inlier tolerance in metres of `points` (..., 3), for a plane at `distance` from the sensor.

    Depth noise acts along the ray, so its component along the normal is smaller at a grazing angle.
    """
    return np.minimum(BASE_TOLERANCE_M + NOISE_TOLERANCE_PER_M * np.abs(points[..., 2]) * distance, MAX_TOLERANCE_M)


def segment_planes(images: Sequence[DepthImage]) -> PlaneSegmentation:
    """Extract planes sequentially: select the best tangent plane, refine it, and remove its points."""
    rng = np.random.default_rng(0)
    sample = _sample_points(images, rng)
    has_normal = np.linalg.norm(sample.normals, axis=1) > 0.5
    min_point_count = max(MIN_IMAGE_FRACTION / (sample.fraction_per_point or 1), MIN_REMAINING_POINTS)
    is_unassigned = np.ones(len(sample.points), bool)
    planes = []
    for _ in range(MAX_PLANE_COUNT):
        candidate_indices = np.flatnonzero(is_unassigned & has_normal)
        if len(candidate_indices) < min_point_count:
            break
        normal, distance = _select_tangent_plane(sample, candidate_indices, rng)
        plane = _refine_plane(sample, is_unassigned, normal, distance, rng)
        is_unassigned &= ~(plane.inlier_mask | _is_coplanar(sample, plane))
        if (
            plane.image_fraction >= MIN_IMAGE_FRACTION
            and plane.minor_std >= MIN_MINOR_STD_M
            and plane.distance > MIN_DISTANCE_M
        ):
            planes.append(plane)
    planes.sort(key=lambda plane: -plane.image_fraction)
    return PlaneSegmentation(sample.points, planes, sample.fraction_per_point * len(sample.points))


def _sample_points(images: Sequence[DepthImage], rng: np.random.Generator) -> _PointSample:
    """Return up to MAX_POINT_COUNT valid grid points of `images`, in random order."""
    grids = [_unproject_grid(image) for image in images]
    points = np.vstack([grid.reshape(-1, 3) for grid in grids])
    normals = np.vstack([_estimate_normals(grid).reshape(-1, 3) for grid in grids])
    valid_indices = np.flatnonzero(np.isfinite(points[:, 2]))
    indices = rng.permutation(valid_indices)[:MAX_POINT_COUNT]
    fraction_per_point = len(valid_indices) / max(len(indices), 1) / len(points)
    return _PointSample(points[indices], normals[indices], fraction_per_point)


def _unproject_grid(image: DepthImage) -> Float64Array:
    """Return a point (rows, columns, 3) for each of about CELLS_PER_IMAGE cells, or NaN for an invalid cell."""
    stride = max(round(np.sqrt(image.depth.size / CELLS_PER_IMAGE)), 1)
    row_count, column_count = (size // stride for size in image.depth.shape)
    # The median of nine pixels per cell, which is invalid if the majority is.
    offsets = (stride // 6, stride // 2, 5 * stride // 6)
    pixels = [image.depth[v::stride, u::stride][:row_count, :column_count] for v in offsets for u in offsets]
    median = np.sort(pixels, axis=0)[len(pixels) // 2]
    depth_m = np.where(is_valid_depth(median), median * image.scale, np.nan)
    depth_m[depth_m >= compute_scene_depth_limit(depth_m, MIN_DEPTH_LIMIT_M)] = np.nan
    v, u = np.indices(depth_m.shape) * stride + stride // 2
    return image.intrinsics.unproject_pixels(u, v, depth_m)


def _estimate_normals(grid: Float64Array) -> Float64Array:
    """Return the unit normals of `grid` (rows, columns, 3) by central differences, or zero where unknown."""
    normals = np.zeros(grid.shape)
    normals[2:-2, 2:-2] = np.cross(grid[4:, 2:-2] - grid[:-4, 2:-2], grid[2:-2, 4:] - grid[2:-2, :-4])
    return np.nan_to_num(normals / (np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12))


def _select_tangent_plane(
    sample: _PointSample, candidate_indices: NDArray[np.intp], rng: np.random.Generator
) -> tuple[Float64Array, float]:
    """Return the normal and the distance of the random tangent plane that has the most inliers."""
    hypothesis_indices = rng.permutation(candidate_indices)[:HYPOTHESIS_COUNT]
    voter_indices = rng.permutation(candidate_indices)[:VOTER_COUNT]
    normals = sample.normals[hypothesis_indices]
    distances = -np.sum(sample.points[hypothesis_indices] * normals, axis=1)
    voters = sample.points[voter_indices]
    is_near = np.abs(voters @ normals.T + distances) < 2 * compute_plane_tolerance(voters[:, None], distances)
    is_aligned = sample.normals[voter_indices] @ normals.T > MIN_VOTER_COSINE
    best_index = np.argmax(np.sum(is_near & is_aligned, axis=0))
    return normals[best_index], distances[best_index]


def _refine_plane(
    sample: _PointSample,
    is_unassigned: NDArray[np.bool_],
    normal: Float64Array,
    distance: float,
    rng: np.random.Generator,
) -> Plane:
    """Refine a plane by iteratively reweighted least squares. Furniture legs would bias an unweighted fit."""
    variances = np.zeros(3)
    is_noisy = False
    for iteration, scheduled_factor in enumerate(BAND_FACTORS):
        # A band narrower than the noise would preserve the error of the initial normal.
        band_factor = NOISY_BAND_FACTOR if is_noisy else scheduled_factor
        band = band_factor * compute_plane_tolerance(sample.points, distance)
        is_aligned = sample.normals @ normal > MIN_INLIER_COSINE
        if iteration > 0:
            is_aligned |= ~sample.normals.any(axis=1)
        inlier_mask = is_unassigned & is_aligned & (np.abs(sample.points @ normal + distance) < band)
        inliers = sample.points[inlier_mask]
        if len(inliers) < MIN_INLIER_COUNT:
            break

        residual_scales = compute_plane_tolerance(inliers, distance) / 4
        if iteration == RESAMPLE_ITERATION:
            normal, distance = _resample_plane(inliers, residual_scales, normal, distance, rng)
        residuals = (inliers @ normal + distance) / residual_scales
        median_residual = np.median(np.abs(residuals))
        if iteration == NOISE_TEST_ITERATION:
            is_noisy = bool(median_residual > MAX_MEDIAN_RESIDUAL)
        loss_scale = max(3 * median_residual - 2, 1)
        weights = 1 / (1 + (residuals / loss_scale) ** 2) ** 2 + 1e-9  # Geman-McClure
        normal, distance, variances = fit_weighted_plane(inliers, weights)
    return Plane(
        normal,
        distance,
        image_fraction=float(inlier_mask.sum() * sample.fraction_per_point),
        minor_std=abs(variances[1]) ** 0.5,
        major_std=abs(variances[2]) ** 0.5,
        inlier_mask=inlier_mask,
    )


def _resample_plane(
    inliers: Float64Array,
    residual_scales: Float64Array,
    normal: Float64Array,
    distance: float,
    rng: np.random.Generator,
) -> tuple[Float64Array, float]:
    """Escape a local optimum: return the best of the current plane and planes through three random `inliers`."""
    a, b, c = inliers[rng.integers(len(inliers), size=(3, RESAMPLE_HYPOTHESIS_COUNT))]
    normals = np.vstack([normal, np.cross(b - a, c - a)])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    distances = np.append(distance, -np.sum(a * normals[1:], axis=1))
    voters = slice(RESAMPLE_VOTER_COUNT)
    residuals = (inliers[voters] @ normals.T + distances) / residual_scales[voters, None]
    support = np.sum(1 / (1 + residuals**2), axis=0)
    best_index = np.argmax(support * (np.abs(normals @ normal) > MIN_RESAMPLE_COSINE))
    return normals[best_index], distances[best_index]


def fit_weighted_plane(points: Float64Array, weights: Float64Array) -> tuple[Float64Array, float, Float64Array]:
    """Return the normal towards the sensor, the distance, and the ascending variances (3,) along the principal axes."""
    centroid = weights @ points / weights.sum()
    centered = points - centroid
    variances, axes = np.linalg.eigh(centered.T * weights @ centered / weights.sum())
    normal = axes[:, 0] * -np.sign(axes[:, 0] @ centroid)
    return normal, float(-normal @ centroid), variances


def _is_coplanar(sample: _PointSample, plane: Plane) -> NDArray[np.bool_]:
    """Return the mask of the points that are within twice the tolerance of `plane` and have a similar normal."""
    is_near = np.abs(plane.compute_heights(sample.points)) < 2 * compute_plane_tolerance(sample.points, plane.distance)
    return is_near & (sample.normals @ plane.normal >= MIN_COPLANAR_COSINE)
