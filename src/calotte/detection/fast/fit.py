"""Stage 3: fit a mixture of one sphere and an outlier class around each candidate."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast.sampling import (
    DEPTH,
    RAY_X,
    RAY_Y,
    RAY_Z,
    SAMPLE_ROW_COUNT,
    DepthArray,
    Float32Array,
    ProjectionParams,
    sample_grid,
)
from calotte.kernel import kernel
from calotte.mixture.m_step import RadiusConstraint
from calotte.mixture.single_sphere import fit_single_sphere

# The prior on the radius.
HEAD_RADIUS_M = 0.095
RADIUS_STD_M = 0.006
MIN_RADIUS_M = 0.065
MAX_RADIUS_M = 0.135

INITIAL_CENTER_OFFSET_M = 0.85 * HEAD_RADIUS_M  # behind the candidate, along its line of sight
MAX_DRIFT_M = 0.13  # A sphere that moves farther from its initial center has converged on another object.

NEIGHBORHOOD_RADIUS_M = 0.18  # Only points this close to the center are fitted.
NEIGHBORHOOD_VOLUME_M3 = 4 / 3 * math.pi * NEIGHBORHOOD_RADIUS_M**3
MIN_POINT_COUNT = 8

# Sigma anneals from INITIAL_SIGMA_M to the sum of a head's deviation from a sphere and the sensor noise.
INITIAL_SIGMA_M = 0.035
HEAD_SHAPE_SIGMA_M = 0.012
SENSOR_SIGMA_PER_M2 = 0.001  # metres of noise per squared metre of depth
EM_STEPS_PER_ROUND = 3

# Columns of a fit. Columns 0 to 2 are the center in the optical frame.
RADIUS = 3
SIGMA = 4
WEIGHT = 5  # the sphere's mixing weight
RMS_ERROR = 6
VISIBLE_FRACTION = 7  # of the sphere's surface
FILL_FRACTION = 8  # of the grid's samples, those in the neighborhood
DRIFT = 9  # the distance from the initial center
FIT_COLUMN_COUNT = 10


def _make_disc_grid(sample_count: int, radius: float) -> Float32Array:
    """Return evenly spaced points (2, sample_count) in a disc, on a golden-angle spiral."""
    angles = np.arange(sample_count) * np.pi * (3 - np.sqrt(5))
    radii = radius * np.sqrt((np.arange(sample_count) + 0.5) / sample_count)
    return np.array([radii * np.cos(angles), radii * np.sin(angles)], np.float32)


DISC_GRID = _make_disc_grid(sample_count=128, radius=0.125)


def fit_candidates(
    depth: DepthArray, projection: ProjectionParams, candidates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Fit a sphere behind each of the surface points `candidates` (n, 3). Return the fits (n, FIT_COLUMN_COUNT)."""
    # numba types a global array as read-only, which would compile `sample_grid` twice. So the grid is an argument.
    return _fit_spheres(depth, projection, DISC_GRID, candidates)


@kernel
def _gather_neighbors(
    depth: DepthArray,
    projection: ProjectionParams,
    grid: Float32Array,
    center: NDArray[np.float64],
    samples: Float32Array,
    points: NDArray[np.float64],
) -> int:
    """Fill `points` with the valid samples within NEIGHBORHOOD_RADIUS_M of `center`, and return their count."""
    x, y, z = center[0], center[1], center[2]
    sample_grid(depth, projection, x, y, z, grid, samples)
    count = 0
    for i in range(grid.shape[1]):
        # Branchless: the next sample overwrites one that is not counted.
        sample_depth = samples[DEPTH, i]
        points[count, 0], points[count, 1] = samples[RAY_X, i] * sample_depth, samples[RAY_Y, i] * sample_depth
        points[count, 2] = samples[RAY_Z, i] * sample_depth
        squared_distance = (points[count, 0] - x) ** 2 + (points[count, 1] - y) ** 2 + (points[count, 2] - z) ** 2
        count += (sample_depth > 0) & (squared_distance < NEIGHBORHOOD_RADIUS_M**2)
    return count


@kernel
def _fit_spheres(
    depth: DepthArray, projection: ProjectionParams, grid: Float32Array, candidates: NDArray[np.float64]
) -> NDArray[np.float64]:
    fits = np.zeros((len(candidates), FIT_COLUMN_COUNT))
    samples = np.empty((SAMPLE_ROW_COUNT, grid.shape[1]), np.float32)
    points = np.empty((grid.shape[1], 3))
    sphere = np.empty((1, 4))  # EM updates this copy. `fit` receives it only if the drift is within the limit.
    constraint = RadiusConstraint(MIN_RADIUS_M, MAX_RADIUS_M, HEAD_RADIUS_M, RADIUS_STD_M**-2)
    for k in range(len(candidates)):
        distance = math.sqrt(candidates[k, 0] ** 2 + candidates[k, 1] ** 2 + candidates[k, 2] ** 2)
        ray_scale = 1 + INITIAL_CENTER_OFFSET_M / distance
        fit = fits[k]
        x, y, z = candidates[k, 0] * ray_scale, candidates[k, 1] * ray_scale, candidates[k, 2] * ray_scale
        fit[0], fit[1], fit[2], fit[RADIUS] = x, y, z, HEAD_RADIUS_M
        sphere[0, 0], sphere[0, 1], sphere[0, 2], sphere[0, RADIUS] = x, y, z, HEAD_RADIUS_M
        fit_depth = distance if projection.is_spherical else z
        fit[SIGMA] = min(HEAD_SHAPE_SIGMA_M + SENSOR_SIGMA_PER_M2 * fit_depth**2, INITIAL_SIGMA_M)

        # A candidate may lie at the side of its head, so the second round gathers points around the updated center.
        intermediate_sigma = math.sqrt(INITIAL_SIGMA_M * fit[SIGMA])
        for first_sigma, last_sigma in ((INITIAL_SIGMA_M, intermediate_sigma), (intermediate_sigma, fit[SIGMA])):
            point_count = _gather_neighbors(depth, projection, grid, fit, samples, points)
            fit[FILL_FRACTION] = point_count / grid.shape[1]
            if point_count < MIN_POINT_COUNT:
                break
            fit[WEIGHT], fit[RMS_ERROR], fit[VISIBLE_FRACTION] = fit_single_sphere(
                points[:point_count],
                sphere,
                constraint,
                first_sigma,
                last_sigma,
                NEIGHBORHOOD_VOLUME_M3,
                EM_STEPS_PER_ROUND,
            )
            fit[DRIFT] = math.sqrt((sphere[0, 0] - x) ** 2 + (sphere[0, 1] - y) ** 2 + (sphere[0, 2] - z) ** 2)
            if not fit[DRIFT] <= MAX_DRIFT_M:  # also true for NaN
                break
            fit[0], fit[1], fit[2], fit[RADIUS] = sphere[0, 0], sphere[0, 1], sphere[0, 2], sphere[0, RADIUS]
    return fits
