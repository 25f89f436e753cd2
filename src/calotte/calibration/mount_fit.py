"""Fit a mount to measurements that are linear in the up vector and the height, by robust least squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calotte.calibration.planes import Float64Array
from calotte.geometry.mount import MAX_HEIGHT_M, MIN_HEIGHT_M, Mount

ITERATION_COUNT = 8
LOSS_SCALE = 2.5  # of the Cauchy loss, in standard deviations
# A weak prior on each step keeps unobserved parameters finite: two angles in radians, and the height in metres.
STEP_PRIOR_STDS = np.array([0.5, 0.5, 2.0])


class MountEstimate(NamedTuple):
    mount: Mount
    height_std_m: float
    angle_std_deg: float  # of the up vector, in its least certain direction

    def __str__(self) -> str:
        return f"{self.mount} (standard deviation {self.height_std_m:.2f} m and {self.angle_std_deg:.1f} degrees)"


class Constraints(NamedTuple):
    """For each of `vectors`: vector @ up + height_factor * height = target, with the standard deviation `std`."""

    vectors: Float64Array  # (n, 3) in the optical frame
    std: float
    independent_count: float  # Correlated rows together weigh as much as this many independent ones.
    height_factor: float = 0.0  # 1 for points, and 0 for directions
    target: float = 0.0


def make_tangents(directions: Float64Array) -> Float64Array:
    """Return two orthonormal vectors (..., 2, 3) that are perpendicular to each of `directions` (..., 3)."""
    return np.linalg.svd(directions[..., None, :]).Vh[..., 1:, :]


def fit_mount(constraint_groups: Sequence[Constraints], initial: Mount) -> MountEstimate:
    """Return the mount near `initial` that best satisfies the constraints, with the uncertainty that they leave."""
    groups = [group for group in constraint_groups if len(group.vectors)]
    vectors = np.vstack([np.empty((0, 3)), *(group.vectors for group in groups)])
    parameters = np.reshape([group[1:] for group in groups], (-1, 4))
    row_counts = np.array([len(group.vectors) for group in groups], int)
    stds, independent_counts, height_factors, targets = np.repeat(parameters, row_counts, axis=0).T
    base_weights = np.minimum(independent_counts / np.repeat(row_counts, row_counts), 1) / stds**2

    up = initial.up
    height = initial.height
    for _ in range(ITERATION_COUNT):
        tangents = make_tangents(up)
        jacobian = np.column_stack([vectors @ tangents.T, height_factors])
        residuals = targets - vectors @ up - height_factors * height
        weighted_jacobian = jacobian.T * base_weights / (1 + (residuals / stds / LOSS_SCALE) ** 2)
        covariance = np.linalg.inv(weighted_jacobian @ jacobian + np.diag(STEP_PRIOR_STDS**-2))
        step = covariance @ weighted_jacobian @ residuals
        up = up + step[:2] @ tangents
        up /= np.linalg.norm(up)
        height = float(np.clip(height + step[2], MIN_HEIGHT_M, MAX_HEIGHT_M))
    angle_std = np.sqrt(np.linalg.eigvalsh(covariance[:2, :2])[-1])
    return MountEstimate(Mount.from_up(up, height), float(np.sqrt(covariance[2, 2])), float(np.degrees(angle_std)))
