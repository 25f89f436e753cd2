"""Test what the pixel values measure. Planes are flat only if the values are read as what they are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.depth_grid import DepthGrid, GridPlane

MAX_ALTERNATIVE_PLANE_COUNT = 3
MAX_OVERLAP_FRACTION = 0.2
MIN_SOLID_FRACTION = 0.12  # of the image: the interior of a plane that counts despite an overlap
ERROR_FLOOR = 0.003  # relative depth: a real sensor warps a plane by this much


class Interpretation(NamedTuple):
    """Another interpretation of the pixel values."""

    grid: DepthGrid
    planes: list[GridPlane]
    flatness_gain: float  # positive if the scene is flatter with it


def compare_disparity_interpretation(grid: DepthGrid, planes: list[GridPlane]) -> Interpretation:
    """Read `grid`, which has `planes`, as disparity. The result's depth is the reciprocal, in no particular unit."""
    return _compare_interpretation(grid, planes, grid._replace(depth=1 / grid.depth))


def compare_radial_interpretation(grid: DepthGrid, planes: list[GridPlane], radial_range: bool) -> Interpretation:
    """Read `grid`, which has `planes` and was converted with `radial_range`, with the opposite setting."""
    ray_lengths = np.linalg.norm(grid.rays, axis=2)
    depth = grid.depth * ray_lengths if radial_range else grid.depth / ray_lengths
    return _compare_interpretation(grid, planes, grid._replace(depth=depth))


def _compare_interpretation(grid: DepthGrid, planes: list[GridPlane], alternative: DepthGrid) -> Interpretation:
    """Sum, over the planes of both interpretations, the image fraction times the log ratio of planarity errors.

    Under the wrong interpretation, a plane is curved, and grazes several true ones in narrow bands. So a plane
    counts by its interior, and not at all if it is small and overlaps a larger one.
    """
    alternative_planes = alternative.find_planes(MAX_ALTERNATIVE_PLANE_COUNT)
    masks = [plane.inlier_mask for plane in (*planes, *alternative_planes)]
    is_explained = np.zeros(grid.depth.shape, bool)
    flatness_gain = 0.0
    for mask in sorted(masks, key=_compute_interior_fraction, reverse=True):
        if is_explained[mask].mean() <= MAX_OVERLAP_FRACTION or _compute_interior_fraction(mask) >= MIN_SOLID_FRACTION:
            is_explained |= mask
            error = math.hypot(grid.compute_planarity_error(mask), ERROR_FLOOR)
            alternative_error = math.hypot(alternative.compute_planarity_error(mask), ERROR_FLOOR)
            flatness_gain += _compute_interior_fraction(mask) * math.log(error / alternative_error)
    return Interpretation(alternative, alternative_planes, flatness_gain)


def _compute_interior_fraction(mask: NDArray[np.bool_]) -> float:
    """Return the fraction of the cells that are in `mask` with their four neighbors."""
    is_interior = mask[1:-1, 1:-1] & mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
    return float(is_interior.sum() / mask.size)
