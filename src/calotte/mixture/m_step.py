"""The two M steps for one component's center and radius.

Both minimize the weighted squared residuals and ignore that the normalizing constant depends on the radius: on a cap,
least squares is correct, whereas the exact likelihood of a whole sphere underestimates the radius.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.kernel import kernel
from calotte.mixture.e_step import MASS, SUM_E, SUM_EU, SUM_U, SUM_UU, Float64Array

MIN_VISIBLE_FRACTION = 1e-4


class RadiusConstraint(NamedTuple):
    """Bounds on a radius, and a normal prior on it. Equal bounds fix the radius."""

    min_radius: float = 0.0
    max_radius: float = math.inf
    prior_mean: float = 0.0
    prior_precision: float = 0.0  # 1 / variance; zero disables the prior


@kernel
def estimate_visible_fraction(statistics: Float64Array) -> float:
    """Return the fraction of a sphere's area that its points cover. Exact for a uniformly sampled cap."""
    resultant_length = math.sqrt(statistics[SUM_U] ** 2 + statistics[SUM_U + 1] ** 2 + statistics[SUM_U + 2] ** 2)
    return max(1 - resultant_length / (statistics[MASS] + 1e-300), MIN_VISIBLE_FRACTION)


@kernel
def apply_gauss_newton_step(
    sphere: Float64Array, statistics: Float64Array, sigma: float, constraint: RadiusConstraint, damping: float
) -> None:
    """Update `sphere` (4,) in place from its sufficient `statistics` (N_STATISTICS,).

    `damping` ranges from 0, plain Gauss-Newton, to 1, where the quadratic model majorizes the cost, so that the step
    cannot increase it. It is dimensionless and isotropic.
    """
    mass = statistics[MASS]
    hessian_weight = 1 - damping
    prior_weight = constraint.prior_precision * sigma * sigma

    # The center's block of the damped normal matrix, and its cofactors.
    xx = hessian_weight * statistics[SUM_UU] + damping * mass
    xy = hessian_weight * statistics[SUM_UU + 1]
    xz = hessian_weight * statistics[SUM_UU + 2]
    yy = hessian_weight * statistics[SUM_UU + 3] + damping * mass
    yz = hessian_weight * statistics[SUM_UU + 4]
    zz = hessian_weight * statistics[SUM_UU + 5] + damping * mass
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    if not determinant > 0:
        return

    # The center moves by center_step - (radius step) * coupling. The radius step follows from the Schur complement.
    gx = statistics[SUM_EU] / determinant
    gy = statistics[SUM_EU + 1] / determinant
    gz = statistics[SUM_EU + 2] / determinant
    ux = statistics[SUM_U] / determinant
    uy = statistics[SUM_U + 1] / determinant
    uz = statistics[SUM_U + 2] / determinant
    center_step = (a * gx + b * gy + c * gz, b * gx + d * gy + e * gz, c * gx + e * gy + f * gz)
    coupling = (a * ux + b * uy + c * uz, b * ux + d * uy + e * uz, c * ux + e * uy + f * uz)
    reduced_gradient = statistics[SUM_E] + prior_weight * (constraint.prior_mean - sphere[3])
    schur_complement = mass + prior_weight
    for axis in range(3):
        reduced_gradient -= statistics[SUM_U + axis] * center_step[axis]
        schur_complement -= statistics[SUM_U + axis] * coupling[axis]
    unbounded_radius = sphere[3] + reduced_gradient / max(schur_complement, 1e-12 * mass)
    radius = min(max(unbounded_radius, constraint.min_radius), constraint.max_radius)
    for axis in range(3):
        sphere[axis] += center_step[axis] - (radius - sphere[3]) * coupling[axis]
    sphere[3] = radius


@kernel
def backfit_sphere(
    points: Float64Array,
    indices: NDArray[np.int64],
    weights: Float64Array,
    constraint: RadiusConstraint,
    tolerance: float,
    max_iterations: int,
) -> tuple[Float64Array, float]:
    """Alternate the published updates of center and radius, starting at the weighted centroid of `points[indices]`.

    Return the sphere (4,) and its mean squared residual. The prior of `constraint` is ignored.
    """
    n_points = len(indices)
    mass = 0.0
    coordinates = np.empty((3, n_points))
    weighted_sum = np.zeros(3)
    for i in range(n_points):
        mass += weights[i]
        for axis in range(3):
            coordinates[axis, i] = points[indices[i], axis]
            weighted_sum[axis] += weights[i] * coordinates[axis, i]
    mean_x, mean_y, mean_z = weighted_sum[0] / mass, weighted_sum[1] / mass, weighted_sum[2] / mass

    cx, cy, cz = mean_x, mean_y, mean_z
    radius = math.inf
    center_shift = math.inf
    variance = 0.0
    for iteration in range(max_iterations + 1):
        first_moment = second_moment = ux = uy = uz = 0.0
        for i in range(n_points):
            dx, dy, dz = coordinates[0, i] - cx, coordinates[1, i] - cy, coordinates[2, i] - cz
            distance = math.sqrt(dx * dx + dy * dy + dz * dz)
            scale = weights[i] / (distance + 1e-300)
            first_moment += weights[i] * distance
            second_moment += weights[i] * distance * distance
            ux, uy, uz = ux + scale * dx, uy + scale * dy, uz + scale * dz
        previous_radius = radius
        radius = min(max(first_moment / mass, constraint.min_radius), constraint.max_radius)
        variance = max((second_moment - 2 * radius * first_moment) / mass + radius * radius, 0.0)
        if iteration == max_iterations or (center_shift < tolerance and abs(radius - previous_radius) < tolerance):
            break
        x, y, z = mean_x - radius * ux / mass, mean_y - radius * uy / mass, mean_z - radius * uz / mass
        center_shift = math.sqrt((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2)
        cx, cy, cz = x, y, z
    return np.array([cx, cy, cz, radius]), variance
