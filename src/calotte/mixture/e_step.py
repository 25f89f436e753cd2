"""The E step, in log space and in blocks of points, so that no (n_points, n_components) array is allocated.

The public kernels take `points` (n_points, 3), followed by `Mixture.kernel_arguments`:

spheres : (n_components, 4), center and radius
sigmas : (n_components,)
log_peaks : (n_components,), from `density.compute_log_peak`
log_outlier_density : the weighted log density of the outlier class, or -inf if there is none
"""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.kernel import kernel

Float64Array = NDArray[np.float64]

BLOCK_SIZE = 128  # points
MIN_EXPONENT = -36.0  # exp(-36) is about the machine epsilon of float64.
MAX_DENSITY_PRODUCT = 1e250  # Leaves a margin below overflow.

# Columns of the sufficient statistics, which are sums weighted by responsibility. With the residual
# e = |x - center| - radius and the unit normal u, the Jacobian of e is -(u, 1), so the columns hold J'J and J'e.
MASS = 0
SUM_EE = 1
SUM_E = 2
SUM_U = 3  # x, y, z
SUM_EU = 6  # x, y, z
SUM_UU = 9  # xx, xy, xz, yy, yz, zz
N_STATISTICS = 15

# Rows of a block's workspace, after x, y and z. The mixture density is exp(MAX_LOG_DENSITY) * NORMALIZER.
MAX_LOG_DENSITY = 3
NORMALIZER = 4
N_WORKSPACE_ROWS = 5


@kernel
def run_e_step(
    points: Float64Array,
    spheres: Float64Array,
    sigmas: Float64Array,
    log_peaks: Float64Array,
    log_outlier_density: float,
) -> tuple[float, Float64Array]:
    """Return the log-likelihood and the sufficient statistics (n_components, N_STATISTICS)."""
    workspace, responsibilities, is_active = _allocate_buffers(len(spheres))
    statistics = np.zeros((len(spheres), N_STATISTICS))
    log_likelihood = 0.0
    product = 1.0
    for start in range(0, len(points), BLOCK_SIZE):
        block = points[start : start + BLOCK_SIZE]
        _compute_block(block, spheres, sigmas, log_peaks, log_outlier_density, workspace, responsibilities, is_active)
        for k in range(len(spheres)):
            if is_active[k]:
                _accumulate_statistics(workspace, responsibilities[k], len(block), spheres[k], statistics[k])
        for i in range(len(block)):
            log_likelihood += workspace[MAX_LOG_DENSITY, i]
            product *= workspace[NORMALIZER, i]  # One logarithm per several hundred points.
            if product > MAX_DENSITY_PRODUCT:
                log_likelihood += math.log(product)
                product = 1.0
    return log_likelihood + math.log(product), statistics


@kernel
def assign_labels(
    points: Float64Array,
    spheres: Float64Array,
    sigmas: Float64Array,
    log_peaks: Float64Array,
    log_outlier_density: float,
) -> tuple[NDArray[np.int64], Float64Array, Float64Array]:
    """Return each point's most likely component (-1 for an outlier), its responsibility, and the log density."""
    workspace, responsibilities, is_active = _allocate_buffers(len(spheres))
    labels = np.empty(len(points), np.int64)
    max_responsibilities = np.empty(len(points))
    log_densities = np.empty(len(points))
    for start in range(0, len(points), BLOCK_SIZE):
        block = points[start : start + BLOCK_SIZE]
        _compute_block(block, spheres, sigmas, log_peaks, log_outlier_density, workspace, responsibilities, is_active)
        for i in range(len(block)):
            log_densities[start + i] = workspace[MAX_LOG_DENSITY, i] + math.log(workspace[NORMALIZER, i])
            labels[start + i] = -1
            max_responsibilities[start + i] = (
                _approximate_exp(log_outlier_density - workspace[MAX_LOG_DENSITY, i]) / workspace[NORMALIZER, i]
            )
            for k in range(len(spheres)):
                if is_active[k] and responsibilities[k, i] > max_responsibilities[start + i]:
                    labels[start + i] = k
                    max_responsibilities[start + i] = responsibilities[k, i]
    return labels, max_responsibilities, log_densities


@kernel
def compute_sparse_responsibilities(
    points: Float64Array,
    spheres: Float64Array,
    sigmas: Float64Array,
    log_peaks: Float64Array,
    log_outlier_density: float,
    threshold: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Float64Array]:
    """Return the responsibilities above `threshold` in CSC format: column offsets, point indices and values."""
    workspace, responsibilities, is_active = _allocate_buffers(len(spheres))
    offsets = np.zeros(len(spheres) + 1, np.int64)
    cursors = np.zeros(len(spheres), np.int64)
    indices = np.empty(0, np.int64)
    values = np.empty(0)
    for is_second_pass in range(2):  # The first pass counts the entries, and the second stores them.
        for start in range(0, len(points), BLOCK_SIZE):
            block = points[start : start + BLOCK_SIZE]
            _compute_block(
                block, spheres, sigmas, log_peaks, log_outlier_density, workspace, responsibilities, is_active
            )
            for k in range(len(spheres)):
                if not is_active[k]:
                    continue
                for i in range(len(block)):
                    if responsibilities[k, i] > threshold:
                        if is_second_pass:
                            indices[cursors[k]] = start + i
                            values[cursors[k]] = responsibilities[k, i]
                        cursors[k] += 1
        if not is_second_pass:
            for k in range(len(spheres)):
                offsets[k + 1] = offsets[k] + cursors[k]
                cursors[k] = offsets[k]
            indices = np.empty(offsets[-1], np.int64)
            values = np.empty(offsets[-1])
    return offsets, indices, values


@kernel
def _allocate_buffers(n_components: int) -> tuple[Float64Array, Float64Array, NDArray[np.bool_]]:
    """Return the `workspace`, `responsibilities` and `is_active` arrays of `_compute_block`."""
    workspace = np.empty((N_WORKSPACE_ROWS, BLOCK_SIZE))
    responsibilities = np.empty((n_components, BLOCK_SIZE))
    return workspace, responsibilities, np.empty(n_components, np.bool_)


@kernel
def _compute_block(
    points: Float64Array,
    spheres: Float64Array,
    sigmas: Float64Array,
    log_peaks: Float64Array,
    log_outlier_density: float,
    workspace: Float64Array,
    responsibilities: Float64Array,
    is_active: NDArray[np.bool_],
) -> None:
    """Fill `workspace`, `responsibilities` and `is_active` for at most BLOCK_SIZE `points`.

    A component is active if it has a nonzero responsibility in the block. The rows of the others are undefined.
    """
    n_points = len(points)
    for i in range(n_points):
        workspace[0, i], workspace[1, i], workspace[2, i] = points[i, 0], points[i, 1], points[i, 2]
        workspace[MAX_LOG_DENSITY, i] = log_outlier_density

    # `responsibilities` first holds the weighted log densities. A softmax then converts them in place.
    for k in range(len(spheres)):
        cx, cy, cz, radius = spheres[k, 0], spheres[k, 1], spheres[k, 2], spheres[k, 3]
        log_peak = log_peaks[k]
        half_precision = 0.5 / (sigmas[k] * sigmas[k])
        for i in range(n_points):
            # Subtract before squaring: survey coordinates run to millions of meters.
            dx, dy, dz = workspace[0, i] - cx, workspace[1, i] - cy, workspace[2, i] - cz
            residual = math.sqrt(dx * dx + dy * dy + dz * dz) - radius
            responsibilities[k, i] = log_peak - half_precision * residual * residual
        for i in range(n_points):
            log_density = responsibilities[k, i]
            maximum = workspace[MAX_LOG_DENSITY, i]
            workspace[MAX_LOG_DENSITY, i] = log_density if log_density > maximum else maximum

    for i in range(n_points):
        workspace[NORMALIZER, i] = _approximate_exp(log_outlier_density - workspace[MAX_LOG_DENSITY, i])
    for k in range(len(spheres)):
        nonzero_count = 0
        for i in range(n_points):
            nonzero_count += responsibilities[k, i] - workspace[MAX_LOG_DENSITY, i] > MIN_EXPONENT
        is_active[k] = nonzero_count > 0
        if is_active[k]:
            for i in range(n_points):
                responsibilities[k, i] = _approximate_exp(responsibilities[k, i] - workspace[MAX_LOG_DENSITY, i])
                workspace[NORMALIZER, i] += responsibilities[k, i]
    for k in range(len(spheres)):
        if is_active[k]:
            for i in range(n_points):
                responsibilities[k, i] /= workspace[NORMALIZER, i]


@kernel
def _accumulate_statistics(
    workspace: Float64Array, weights: Float64Array, n_points: int, sphere: Float64Array, statistics: Float64Array
) -> None:
    """Add one block to one component's `statistics` (N_STATISTICS,). `weights` are its responsibilities."""
    cx, cy, cz, radius = sphere[0], sphere[1], sphere[2], sphere[3]
    # Each accumulator is named by its factors: e is the residual, and x, y, z are the unit normal's components.
    mass = ee = e = x = y = z = ex = ey = ez = xx = xy = xz = yy = yz = zz = 0.0
    for i in range(n_points):
        dx, dy, dz = workspace[0, i] - cx, workspace[1, i] - cy, workspace[2, i] - cz
        distance = math.sqrt(dx * dx + dy * dy + dz * dz)
        inverse_distance = 1 / (distance + 1e-300)
        residual = distance - radius
        ux, uy, uz = dx * inverse_distance, dy * inverse_distance, dz * inverse_distance
        wx, wy, wz = weights[i] * ux, weights[i] * uy, weights[i] * uz
        weighted_residual = weights[i] * residual
        mass += weights[i]
        ee += weighted_residual * residual
        e += weighted_residual
        x, y, z = x + wx, y + wy, z + wz
        ex, ey, ez = ex + weighted_residual * ux, ey + weighted_residual * uy, ez + weighted_residual * uz
        xx, xy, xz, yy, yz, zz = xx + wx * ux, xy + wx * uy, xz + wx * uz, yy + wy * uy, yz + wy * uz, zz + wz * uz
    block_statistics = (mass, ee, e, x, y, z, ex, ey, ez, xx, xy, xz, yy, yz, zz)
    for column in range(N_STATISTICS):
        statistics[column] += block_statistics[column]


@kernel
def _approximate_exp(x: float) -> float:
    """Return exp(x) for x <= 0 to 13 digits, by a Taylor series and squaring. Unlike libm's, this one vectorizes."""
    y = max(x, MIN_EXPONENT) / 256
    series_tail = 1 / 720 + y * (1 / 5040 + y * (1 / 40320 + y / 362880))
    result = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * series_tail)))))
    for _ in range(8):
        result *= result
    return result if x > MIN_EXPONENT else 0.0
