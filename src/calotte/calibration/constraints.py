"""What planes and bodies imply about the mount, as constraints for `fit_mount`."""

from collections.abc import Sequence

import numpy as np

from calotte.calibration.bodies import Bodies
from calotte.calibration.mount_fit import Constraints, make_tangents
from calotte.calibration.planes import Float64Array, Plane, PlaneSegmentation, compute_plane_tolerance

POSITION_CELL_M = 0.5  # Observations within one cell are not independent.

# Planes.
MAX_FLOOR_INDEPENDENT_COUNT = 50
MAX_ALIGNMENT_ERROR_DEG = 8.0  # of a plane that is taken to be horizontal or vertical
MIN_STRUCTURE_FRACTION = 0.03  # of the image
MIN_STRUCTURE_MINOR_STD_M = 0.15
BASE_NORMAL_STD_DEG = 1.2
PLANE_WARP_M = 0.01  # Divided by a plane's extent, it adds to the error of the normal.

# Bodies.
AXIS_STD_DEG = 6.0
MAX_AXIS_INDEPENDENT_COUNT = 16  # The bias from seeing one side of each body does not average out.
FOOT_STD_M = 0.05
FOOT_QUANTILE = 0.15  # A foot that is raised, or partly without depth, is too high.
MIN_FOOT_COUNT = 10
MIN_FOOT_POSITION_COUNT = 4
MIN_FOOT_FRACTION = 0.4  # of the visible feet, at the floor's level
MAX_FOOT_INDEPENDENT_COUNT = 4
MIN_WALKER_COUNT = 6  # observations
MIN_HEAD_LEVEL_STD_M = 0.04
MAX_WALKER_INDEPENDENT_COUNT = 40

# Stature, as the height of the head's center.
MEAN_HEAD_HEIGHT_M = 1.61
HEAD_HEIGHT_STD_M = 0.12
MAX_ADULT_DEVIATION_M = 0.3  # from the median
STATURE_BIN_M = 0.04
MIN_STATURE_OBSERVATIONS = 50
MIN_STATURE_PERPLEXITY = 8.5  # occupied bins; one person occupies about 2, and a population 12
STATURE_INDEPENDENT_COUNT = 8  # limited by the differences between populations


def count_positions(points: Float64Array) -> int:
    """Return the number of cells of POSITION_CELL_M that `points` (n, 3) occupy."""
    return len(np.unique(np.floor(points / POSITION_CELL_M), axis=0))


def constrain_by_floor(floor: Plane, segmentation: PlaneSegmentation) -> Constraints:
    points = segmentation.points[floor.inlier_mask]
    std = np.hypot(
        np.std(floor.compute_heights(points)), np.median(compute_plane_tolerance(points, floor.distance)) / 4
    )
    return Constraints(points, float(std), min(count_positions(points), MAX_FLOOR_INDEPENDENT_COUNT), height_factor=1)


def constrain_by_structure(planes: Sequence[Plane], up: Float64Array) -> list[Constraints]:
    """Walls are vertical; ceilings and tables are horizontal. `up` determines which plane is which."""
    groups = []
    for plane in planes:
        if plane.image_fraction < MIN_STRUCTURE_FRACTION or plane.minor_std < MIN_STRUCTURE_MINOR_STD_M:
            continue
        std = float(np.radians(BASE_NORMAL_STD_DEG) + PLANE_WARP_M / plane.minor_std)
        angle_to_horizontal = abs(plane.compute_angle(up) - 90)
        if angle_to_horizontal < MAX_ALIGNMENT_ERROR_DEG:
            groups.append(Constraints(plane.normal[None], std, 1))
        elif angle_to_horizontal > 90 - MAX_ALIGNMENT_ERROR_DEG:
            groups.append(Constraints(make_tangents(plane.normal), std, 2))
    return groups


def constrain_by_axes(bodies: Bodies) -> Constraints:
    """The bodies of walkers are vertical."""
    is_used = np.isfinite(bodies.axes[:, 0])
    tangents = make_tangents(bodies.axes[is_used]).reshape(-1, 3)
    independent_count = min(count_positions(bodies.heads[is_used]), MAX_AXIS_INDEPENDENT_COUNT)
    return Constraints(tangents, float(np.radians(AXIS_STD_DEG)), 2 * independent_count)


def constrain_by_paths(bodies: Bodies, up: Float64Array) -> list[Constraints]:
    """The heads of walkers move in horizontal planes."""
    heads = _select_adult_walkers(bodies, up)
    if len(heads) < MIN_WALKER_COUNT:
        return []
    offsets = heads - heads.mean(axis=0)
    std = max(float(np.std(offsets @ up)), MIN_HEAD_LEVEL_STD_M)
    return [Constraints(offsets, std, min(count_positions(heads) / 2, MAX_WALKER_INDEPENDENT_COUNT))]


def constrain_by_feet(bodies: Bodies, up: Float64Array) -> Constraints | None:
    """Return the feet near the lowest level, or None if too few of them share it."""
    feet = bodies.feet[np.isfinite(bodies.feet[:, 0])]
    if len(feet) < MIN_FOOT_COUNT:
        return None
    levels = feet @ up
    floor_feet = feet[np.abs(levels - np.quantile(levels, FOOT_QUANTILE)) < 2 * FOOT_STD_M]
    position_count = count_positions(floor_feet)
    if position_count < MIN_FOOT_POSITION_COUNT or len(floor_feet) < MIN_FOOT_FRACTION * len(feet):
        return None
    independent_count = min(position_count, MAX_FOOT_INDEPENDENT_COUNT)
    return Constraints(floor_feet, FOOT_STD_M, independent_count, height_factor=1)


def constrain_by_stature(bodies: Bodies, up: Float64Array) -> Constraints | None:
    """Walkers have an adult's mean stature. Return None unless their heights vary like those of many people."""
    heads = _select_adult_walkers(bodies, up)
    if len(heads) < MIN_STATURE_OBSERVATIONS:
        return None
    _, bin_counts = np.unique(np.floor(heads @ up / STATURE_BIN_M), return_counts=True)
    fractions = bin_counts / len(heads)
    if np.exp(-fractions @ np.log(fractions)) < MIN_STATURE_PERPLEXITY:
        return None
    mean_head = heads.mean(axis=0, keepdims=True)
    std = HEAD_HEIGHT_STD_M / STATURE_INDEPENDENT_COUNT**0.5
    return Constraints(mean_head, std, 1, height_factor=1, target=MEAN_HEAD_HEIGHT_M)


def _select_adult_walkers(bodies: Bodies, up: Float64Array) -> Float64Array:
    levels = bodies.heads @ up
    return bodies.heads[np.abs(levels - np.median(levels)) < MAX_ADULT_DEVIATION_M]
