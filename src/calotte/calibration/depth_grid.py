"""A coarse grid of a static scene, and its dominant planes.

A plane's inverse depth is linear in the image coordinates. Planes are fitted in that form, with a relative tolerance,
so the same cells are inliers under any depth scale and any focal length. That is what a test of those settings needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.planes import compute_angle
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH
from calotte.geometry.mount import MAX_HEIGHT_M, MIN_HEIGHT_M, Mount

type Float64Array = NDArray[np.float64]

CELL_COUNT = 3000
MIN_VALID_SAMPLE_FRACTION = 0.4  # of a cell's pixels in all images

# The inlier tolerance, as a fraction of the depth.
BASE_TOLERANCE = 0.01
NOISE_TOLERANCE_FACTOR = 4.0
NOISE_QUANTILE = 0.3  # below the median, which clutter would raise
STEP_TOLERANCE_FACTOR = 0.7
MIN_DISTINCT_VALUE_COUNT = 10  # for measuring their spacing
MAX_TOLERANCE = 0.04

MAX_PLANE_COUNT = 4
MIN_IMAGE_FRACTION = 0.02
MIN_INLIER_COUNT = 12
HYPOTHESIS_COUNT = 64
VOTER_COUNT = 500
BAND_FACTORS = (2.0, 1.5, 1.0)  # of the tolerance, per refinement
RIDGE = 1e-10  # relative to the largest squared coordinate; keeps a fit without inliers solvable at any depth scale
MIN_NORMAL_COSINE = 0.8  # between an inlier's normal and the plane's
MIN_RELATIVE_DROP = 0.1  # A cell is below a plane if it is beyond it by this fraction of the plane's distance.


class GridPlane(NamedTuple):
    normal: Float64Array  # unit vector towards the sensor
    distance: float  # from the sensor, in metres
    inlier_mask: NDArray[np.bool_]  # (rows, columns)
    inliers: Float64Array  # (n, 3) in the optical frame
    minor_std: float  # the standard deviation of its inliers along its shorter axis, in metres
    roughness: float  # the RMS distance of its inliers, in metres
    below_fraction: float  # of the valid cells

    @property
    def image_fraction(self) -> float:
        return float(self.inlier_mask.mean())

    def compute_angle(self, normal: Float64Array) -> float:
        """Return the angle in degrees between the plane's normal and the unit vector `normal`."""
        return compute_angle(self.normal, normal)

    @property
    def mount(self) -> Mount:
        """The mount for which this plane is the floor."""
        return make_mount(self.normal, self.distance)


class DepthGrid(NamedTuple):
    rays: Float64Array  # (rows, columns, 3), with z = 1
    depth: Float64Array  # (rows, columns) in metres, NaN if invalid
    relative_step: float  # the spacing of the sensor's values at the median depth, as a fraction of that depth

    @classmethod
    def from_images(cls, images: Sequence[DepthImage]) -> DepthGrid:
        """Take each cell's median over `images`, which removes noise and people who move."""
        reference = images[len(images) // 2]
        stride = max(round(np.sqrt(reference.depth.size / CELL_COUNT)), 1)
        row_count, column_count = (max(size // stride, 1) for size in reference.depth.shape)
        offsets = np.array([stride // 4, 3 * stride // 4])
        rows = np.minimum(np.arange(row_count)[:, None] * stride + offsets, reference.depth.shape[0] - 1)
        columns = np.minimum(np.arange(column_count)[:, None] * stride + offsets, reference.depth.shape[1] - 1)
        # Each cloud is rendered with its own intrinsics.
        aligned_images = [image for image in images if _is_aligned(image, reference)]
        pixels = np.stack([image.depth[rows[:, None, :, None], columns[:, None, :]] for image in aligned_images], -1)
        samples = np.sort(np.where(pixels == 0, INVALID_DEPTH, pixels).reshape(row_count, column_count, -1))
        valid_counts = np.sum(samples < INVALID_DEPTH, axis=2, keepdims=True)
        middle_indices = np.concatenate([np.maximum(valid_counts - 1, 0) // 2, valid_counts // 2], axis=2)
        medians = np.take_along_axis(samples, middle_indices, axis=2).mean(axis=2) * reference.scale
        is_valid = valid_counts[..., 0] > MIN_VALID_SAMPLE_FRACTION * samples.shape[2]
        u, v = np.meshgrid(columns.mean(axis=1), rows.mean(axis=1))
        rays = reference.intrinsics.unproject_pixels(u, v, np.ones_like(u))
        return cls(rays, np.where(is_valid, medians, np.nan), _estimate_relative_step(samples[samples < INVALID_DEPTH]))

    def get_points(self, mask: NDArray[np.bool_]) -> Float64Array:
        """Return the cells in `mask` as points (n, 3) in the optical frame."""
        return self.rays[mask] * self.depth[mask][:, None]

    def compute_planarity_error(self, mask: NDArray[np.bool_]) -> float:
        """Return the RMS relative depth error of the best plane through the cells in `mask`."""
        points = self.get_points(mask)
        return float(np.sqrt(np.mean((points @ _fit_coefficients(points) - 1) ** 2)))

    def find_planes(self, max_count: int = MAX_PLANE_COUNT) -> list[GridPlane]:
        """Return up to `max_count` planes, largest first."""
        is_valid = np.isfinite(self.depth)
        points = self.get_points(is_valid)
        tangents = self._compute_tangent_planes()[is_valid]
        normals = tangents / np.linalg.norm(tangents, axis=1, keepdims=True)
        tolerance = self._estimate_tolerance()
        min_count = max(MIN_IMAGE_FRACTION * self.depth.size, MIN_INLIER_COUNT)
        is_unassigned = np.ones(len(points), bool)
        planes = []
        for _ in range(max_count):
            seed_indices = np.flatnonzero(is_unassigned & np.isfinite(normals[:, 0]))
            if len(seed_indices) < min_count:
                break
            coefficients = _select_tangent_plane(points[seed_indices], tangents[seed_indices], tolerance)
            for _ in range(2):
                # A cell without a normal has NaN, and so is not misaligned.
                is_misaligned = normals @ coefficients < MIN_NORMAL_COSINE * np.linalg.norm(coefficients)
                is_inlier = np.abs(points @ coefficients - 1) < tolerance
                is_inlier &= is_unassigned & ~is_misaligned
                if is_inlier.sum() < MIN_INLIER_COUNT:
                    break
                coefficients = _fit_coefficients(points[is_inlier])
            is_unassigned &= np.abs(points @ coefficients - 1) > 2 * tolerance
            if is_inlier.sum() >= min_count:
                inlier_mask = is_valid.copy()
                inlier_mask[is_valid] = is_inlier
                planes.append(_make_plane(coefficients, points, points[is_inlier], inlier_mask))
        return sorted(planes, key=lambda plane: -plane.image_fraction)

    def _compute_tangent_planes(self) -> Float64Array:
        """Return each cell's plane coefficients (rows, columns, 3) by central differences, or NaN where unknown."""
        inverse = 1 / self.depth
        x = self.rays[..., 0]
        y = self.rays[..., 1]
        tangents = np.full(self.rays.shape, np.nan)
        tangents[:, 1:-1, 0] = (inverse[:, 2:] - inverse[:, :-2]) / (x[:, 2:] - x[:, :-2])
        tangents[1:-1, :, 1] = (inverse[2:] - inverse[:-2]) / (y[2:] - y[:-2])
        tangents[..., 2] = inverse - tangents[..., 0] * x - tangents[..., 1] * y
        return tangents

    def _estimate_tolerance(self) -> float:
        """Return the inlier tolerance, from the quantization and from the second differences along the rows."""
        errors = self.depth[:, 1:-1] * (1 / self.depth[:, 2:] + 1 / self.depth[:, :-2]) / 2 - 1
        errors = np.abs(errors[np.isfinite(errors)])
        noise = float(np.quantile(errors, NOISE_QUANTILE)) if len(errors) else 0.0
        return min(
            BASE_TOLERANCE + max(NOISE_TOLERANCE_FACTOR * noise, STEP_TOLERANCE_FACTOR * self.relative_step),
            MAX_TOLERANCE,
        )


def make_mount(up: Float64Array, height: float) -> Mount:
    """Return the mount with the upward unit vector `up`, with `height` clamped to the valid range."""
    return Mount.from_up(up, min(max(height, MIN_HEIGHT_M), MAX_HEIGHT_M))


def _estimate_relative_step(values: NDArray[np.uint16]) -> float:
    """Return the spacing of `values` at their median, divided by it. For triangulation it grows with the square."""
    distinct = np.flatnonzero(np.bincount(values)).astype(float)
    if len(distinct) < MIN_DISTINCT_VALUE_COUNT:
        return 0.0
    return float(np.median(np.diff(distinct) / distinct[1:] ** 2) * np.median(values))


def _is_aligned(image: DepthImage, other: DepthImage) -> bool:
    return (image.depth.shape, image.scale, image.intrinsics) == (other.depth.shape, other.scale, other.intrinsics)


def _select_tangent_plane(points: Float64Array, tangents: Float64Array, tolerance: float) -> Float64Array:
    """Return the coefficients (3,) of the one with the most inliers among evenly spaced `tangents` (n, 3)."""
    normals = tangents / np.linalg.norm(tangents, axis=1, keepdims=True)
    indices = np.linspace(0, len(points) - 1, HYPOTHESIS_COUNT).astype(int)
    stride = len(points) // VOTER_COUNT + 1
    voters = points[::stride]
    is_aligned = normals[indices] @ normals[::stride].T > MIN_NORMAL_COSINE
    outer_products = (voters[:, :, None] * voters[:, None, :]).reshape(-1, 9)
    hypotheses = tangents[indices]
    ridge = RIDGE * outer_products.max()
    # A tangent plane is noisy, so each is refitted to its inliers before they are compared.
    for band_factor in BAND_FACTORS:
        weights = is_aligned * _compute_weights(hypotheses @ voters.T - 1, band_factor * tolerance)
        matrices = (weights @ outer_products).reshape(-1, 3, 3) + ridge * np.eye(3)
        hypotheses = np.linalg.solve(matrices, (weights @ voters)[..., None])[..., 0]
    support = np.sum(is_aligned * _compute_weights(hypotheses @ voters.T - 1, tolerance), axis=1)
    return hypotheses[np.argmax(support)]


def _compute_weights(errors: Float64Array, band: float) -> Float64Array:
    """Return Tukey's biweight of `errors`, which is zero beyond `band`."""
    return np.maximum(1 - (errors / band) ** 2, 0) ** 2


def _fit_coefficients(points: Float64Array) -> Float64Array:
    """Return the least-squares solution c (3,) of points @ c = 1. Its residuals are relative depth errors."""
    return np.linalg.lstsq(points, np.ones(len(points)))[0]


def _make_plane(
    coefficients: Float64Array, points: Float64Array, inliers: Float64Array, inlier_mask: NDArray[np.bool_]
) -> GridPlane:
    distance = float(1 / np.linalg.norm(coefficients))
    roughness, minor_std, _ = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(inliers.T)))).tolist()
    below_fraction = float(np.mean(points @ coefficients > 1 + MIN_RELATIVE_DROP))
    return GridPlane(-coefficients * distance, distance, inlier_mask, inliers, minor_std, roughness, below_fraction)
