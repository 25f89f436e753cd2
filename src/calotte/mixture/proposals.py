"""Sphere proposals, from RANSAC in local neighborhoods at every scale of a cloud."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from calotte.kernel import kernel
from calotte.mixture.e_step import Float64Array
from calotte.mixture.validity import MINIMAL_SAMPLE_SIZE

NEIGHBOR_COUNT = 128
POINTS_PER_NEIGHBORHOOD = 16  # One point in this many is the center of a neighborhood.
MIN_NEIGHBORHOOD_COUNT = 16  # per scale
TRIAL_COUNT = 64  # minimal samples per neighborhood
SAMPLE_POOL_SIZE = 16 * TRIAL_COUNT  # minimal samples per scale, which the neighborhoods reuse cyclically
DOWNSAMPLING_FACTOR = 3  # between consecutive scales
SHELL_WIDTH_COUNT = 9  # The half-widths are radius / 4, radius / 8, and so on.
MIN_PROPOSAL_CONTRAST = 2.5  # points in a shell / points in its flanks. A tangent plane gives 2.

# Columns of a proposal, after its center and radius.
HALF_WIDTH = 4
SCORE = 5
N_COLUMNS = 6


def propose_spheres(
    points: Float64Array, min_radius: float, max_radius: float, min_cap_fraction: float, rng: np.random.Generator
) -> Float64Array:
    """Return proposals (n_proposals, N_COLUMNS) in order of decreasing score.

    A sphere scores highest in a neighborhood of its own size, so the cloud is downsampled repeatedly.
    """
    proposals_by_scale = []
    subset = points[rng.permutation(len(points))]
    while True:
        neighbor_count = min(NEIGHBOR_COUNT, len(subset))
        neighborhood_count = max(len(subset) // POINTS_PER_NEIGHBORHOOD, MIN_NEIGHBORHOOD_COUNT)
        query_points = subset[np.arange(neighborhood_count) % len(subset)]
        _, neighborhoods = KDTree(subset, balanced_tree=False).query(query_points, neighbor_count)
        samples = _draw_minimal_samples(neighbor_count, rng)
        proposals_by_scale.append(
            _find_best_spheres(subset, neighborhoods, samples, min_radius, max_radius, min_cap_fraction)
        )
        if len(subset) <= NEIGHBOR_COUNT:
            break
        subset = subset[: max(len(subset) // DOWNSAMPLING_FACTOR, NEIGHBOR_COUNT)]
    proposals = np.vstack(proposals_by_scale)
    order = np.argsort(-proposals[:, SCORE], kind="stable")
    return proposals[order[: np.count_nonzero(proposals[:, SCORE])]]


def _draw_minimal_samples(neighbor_count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Return neighbor ranks (SAMPLE_POOL_SIZE, 4). Each row draws from the nearest fifth, half or all."""
    rank_limits = [neighbor_count // 5 + MINIMAL_SAMPLE_SIZE, neighbor_count // 2, neighbor_count]
    row_limits = rng.choice(rank_limits, (SAMPLE_POOL_SIZE, 1))
    return rng.integers(row_limits, size=(SAMPLE_POOL_SIZE, MINIMAL_SAMPLE_SIZE))


@kernel
def _compute_circumsphere(points: Float64Array, indices: NDArray[np.int64]) -> tuple[float, float, float, float]:
    """Return the sphere through four columns of `points` (3, n_points). It is not finite if they are coplanar."""
    x, y, z = points[0, indices[0]], points[1, indices[0]], points[2, indices[0]]
    ax, ay, az = points[0, indices[1]] - x, points[1, indices[1]] - y, points[2, indices[1]] - z
    bx, by, bz = points[0, indices[2]] - x, points[1, indices[2]] - y, points[2, indices[2]] - z
    cx, cy, cz = points[0, indices[3]] - x, points[1, indices[3]] - y, points[2, indices[3]] - z
    aa = ax * ax + ay * ay + az * az
    bb = bx * bx + by * by + bz * bz
    cc = cx * cx + cy * cy + cz * cz
    nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
    scale = 0.5 / (ax * nx + ay * ny + az * nz)
    dx = scale * (aa * nx + bb * (cy * az - cz * ay) + cc * (ay * bz - az * by))
    dy = scale * (aa * ny + bb * (cz * ax - cx * az) + cc * (az * bx - ax * bz))
    dz = scale * (aa * nz + bb * (cx * ay - cy * ax) + cc * (ax * by - ay * bx))
    return x + dx, y + dy, z + dz, math.sqrt(dx * dx + dy * dy + dz * dz)


@kernel
def _find_best_spheres(
    points: Float64Array,
    neighborhoods: NDArray[np.int64],
    samples: NDArray[np.int64],
    min_radius: float,
    max_radius: float,
    min_cap_fraction: float,
) -> Float64Array:
    """Return one proposal per row of `neighborhoods`: the shell with the highest contrast to its flanks.

    Each row holds indices into `points`, sorted by distance. A neighborhood without a valid shell has a score of zero.
    """
    proposals = np.zeros((len(neighborhoods), N_COLUMNS))
    neighbor_count = neighborhoods.shape[1]
    neighbors = np.empty((3, neighbor_count))
    abs_residuals = np.empty(neighbor_count)
    inverse_distances = np.empty(neighbor_count)
    for row in range(len(neighborhoods)):
        for i in range(neighbor_count):
            for axis in range(3):
                neighbors[axis, i] = points[neighborhoods[row, i], axis]
        neighborhood_radius = math.sqrt(
            (neighbors[0, -1] - neighbors[0, 0]) ** 2
            + (neighbors[1, -1] - neighbors[1, 0]) ** 2
            + (neighbors[2, -1] - neighbors[2, 0]) ** 2
        )
        for trial in range(TRIAL_COUNT):
            x, y, z, radius = _compute_circumsphere(neighbors, samples[(row * TRIAL_COUNT + trial) % len(samples)])
            if not min_radius <= radius <= max_radius:
                continue
            for i in range(neighbor_count):
                dx, dy, dz = neighbors[0, i] - x, neighbors[1, i] - y, neighbors[2, i] - z
                distance = math.sqrt(dx**2 + dy**2 + dz**2)
                abs_residuals[i] = abs(distance - radius)
                inverse_distances[i] = 1 / (distance + 1e-300)

            # A shell's flanks are the rest of the previous shell, which is twice as wide.
            half_width = radius / 2
            previous_count = 0.0
            for width_index in range(SHELL_WIDTH_COUNT + 1):
                inlier_count = ux = uy = uz = 0.0
                for i in range(neighbor_count):
                    indicator = 1.0 if abs_residuals[i] < half_width else 0.0
                    inlier_count += indicator
                    scale = indicator * inverse_distances[i]
                    ux += scale * (neighbors[0, i] - x)
                    uy += scale * (neighbors[1, i] - y)
                    uz += scale * (neighbors[2, i] - z)
                support = inlier_count - MINIMAL_SAMPLE_SIZE  # The sample itself always fits.
                flank_count = previous_count - inlier_count + 0.5
                if support < 1 or 1 - math.sqrt(ux * ux + uy * uy + uz * uz) / inlier_count < min_cap_fraction / 2:
                    break
                if width_index > 0 and support > MIN_PROPOSAL_CONTRAST * flank_count:
                    # The logarithm discounts a shell so thick that it contains the whole neighborhood.
                    excess_support = support - MIN_PROPOSAL_CONTRAST * flank_count
                    score = excess_support * math.log(neighborhood_radius / (3 * half_width))
                    if score > proposals[row, SCORE]:
                        proposal = proposals[row]
                        proposal[0], proposal[1], proposal[2], proposal[3] = x, y, z, radius
                        proposal[HALF_WIDTH] = half_width
                        proposal[SCORE] = score
                half_width /= 2
                previous_count = inlier_count
    return proposals
