"""Estimate the mount from walkers: they give the vertical, and identify the floor or substitute for it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from calotte.calibration import constraints
from calotte.calibration.bodies import Bodies, measure_bodies
from calotte.calibration.floor import (
    MAX_PARALLEL_ANGLE_DEG,
    MAX_SENSOR_HEIGHT_M,
    MIN_SENSOR_HEIGHT_M,
    check_not_slope,
    compute_below_fraction,
    make_no_floor_error,
)
from calotte.calibration.foreground import GridSequence
from calotte.calibration.mount_fit import Constraints, MountEstimate, fit_mount, make_tangents
from calotte.calibration.people_search import detect_moving_heads
from calotte.calibration.planes import Float64Array, Plane, PlaneSegmentation
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount

SEARCH_STD_DEG = 15.0  # of the mount under which the people were found
MIN_POSITION_COUNT = 4
MIN_IMAGE_COUNT_WITHOUT_FLOOR = 16
MAX_ANGLE_STD_WITHOUT_FLOOR_DEG = 1.6
POSTURE_STD_DEG = 1.0  # of the error that the axes and the paths of all walkers share
AXIS_IMAGE_COUNT = 12
AXIS_ITERATION_COUNT = 3
PATH_ITERATION_COUNT = 3
MAX_HYPOTHESIS_ANGLE_DEG = 8.0  # between two verticals that agree
MAX_HEAD_LEVEL_OFFSET_M = 0.15

# The height of the taller people's heads above a floor. Above a table, it is under MIN_STANDING_HEAD_HEIGHT_M.
HEAD_QUANTILE = 0.75
MIN_HEAD_HEIGHT_M = 0.85
MIN_STANDING_HEAD_HEIGHT_M = 1.3
MIN_ADULT_HEAD_HEIGHT_M = 1.5
MAX_HEAD_HEIGHT_M = 2.0
MAX_HEIGHT_DISAGREEMENT_M = 0.2  # between the feet and the stature
MIN_ROOM_SIZED_MINOR_STD_M = 0.5  # Furniture is smaller.
MIN_ROOM_SIZED_FRACTION = 0.1  # of the image
MIN_FLOOR_MAJOR_STD_M = 0.25
MAX_BELOW_FRACTION = 0.02  # of the image
MIN_FLOOR_DROP_M = 0.15  # between two planes that are different surfaces
MAX_FLOOR_ANGLE_DEG = 6.0  # to the vertical from all other evidence, plus two of its standard deviations
MAX_SMALL_FLOOR_ANGLE_DEG = 4.0  # the same for a plane under MIN_ROOM_SIZED_FRACTION
MAX_SMALL_FLOOR_VERTICAL_STD_DEG = 3.0  # A less certain vertical agrees with some small plane by chance.


class NoWalkersError(Exception):
    """Too few people move to determine the vertical."""


class WalkerHypothesis(NamedTuple):
    """The result of refining one approximate mount."""

    vertical: MountEstimate  # Only its angles are valid.
    bodies: Bodies
    groups: list[Constraints]  # that determine `vertical`
    floor: Plane | None


def iter_walker_hypotheses(
    images: Sequence[DepthImage], grids: GridSequence, segmentation: PlaneSegmentation, mounts: Iterable[Mount]
) -> Iterator[WalkerHypothesis]:
    """Refine the approximate `mounts`, and yield the hypotheses in the order to try them.

    The detector also finds heads under a wrong mount, and their bodies then confirm it. A hypothesis without a
    room-sized floor must therefore agree with the one that has the most heads at a common height.
    """
    hypotheses = []
    for mount in mounts:
        try:
            hypothesis = _refine_mount(images, grids, segmentation, mount)
        except NoWalkersError:
            continue
        hypotheses.append(hypothesis)
        if _has_room_sized_floor(hypothesis):
            yield hypothesis
    for hypothesis in filterfalse(_has_room_sized_floor, hypotheses):
        best_up = max(hypotheses, key=_count_level_heads).vertical.mount.up
        if hypothesis.vertical.mount.up @ best_up > np.cos(np.radians(MAX_HYPOTHESIS_ANGLE_DEG)):
            yield hypothesis


def estimate_from_walkers(
    hypothesis: WalkerHypothesis, segmentation: PlaneSegmentation, image_count: int
) -> MountEstimate:
    """Fit the mount to `hypothesis`, or raise `NoFloorError`."""
    vertical, bodies, groups, floor = hypothesis
    if floor:
        check_not_slope(floor, segmentation.planes)
        feet = constraints.constrain_by_feet(bodies, vertical.mount.up)
        groups = [] if _is_room_sized(floor) else [*groups, *filter(None, [feet])]
        return fit_mount([constraints.constrain_by_floor(floor, segmentation), *groups], floor.mount)
    if image_count < MIN_IMAGE_COUNT_WITHOUT_FLOOR:
        raise make_no_floor_error(f"no floor is visible, and {image_count} frames of people are too few to infer it")
    return _estimate_without_floor(bodies, vertical.mount.up, groups, segmentation)


def _refine_mount(
    images: Sequence[DepthImage], grids: GridSequence, segmentation: PlaneSegmentation, approximate_mount: Mount
) -> WalkerHypothesis:
    vertical, bodies, groups = _estimate_vertical(images, grids, segmentation, approximate_mount)
    floor = _select_floor(segmentation, bodies, vertical)
    if floor is None:
        # The detector finds more heads, and fewer false ones, under the improved mount.
        up = vertical.mount.up
        height = constraints.MEAN_HEAD_HEIGHT_M - np.median(bodies.heads @ up)
        improved_mount = Mount.from_up(up, np.clip(height, MIN_SENSOR_HEIGHT_M, MAX_SENSOR_HEIGHT_M))
        vertical, bodies, groups = _estimate_vertical(images, grids, segmentation, improved_mount)
        floor = _select_floor(segmentation, bodies, vertical)
    return WalkerHypothesis(vertical, bodies, groups, floor)


def _has_room_sized_floor(hypothesis: WalkerHypothesis) -> bool:
    return hypothesis.floor is not None and _is_room_sized(hypothesis.floor)


def _count_level_heads(hypothesis: WalkerHypothesis) -> int:
    """Return the number of heads within MAX_HEAD_LEVEL_OFFSET_M of their median height."""
    levels = hypothesis.bodies.heads @ hypothesis.vertical.mount.up
    return int(np.sum(np.abs(levels - np.median(levels)) < MAX_HEAD_LEVEL_OFFSET_M))


def _estimate_without_floor(
    bodies: Bodies, up: Float64Array, groups: list[Constraints], segmentation: PlaneSegmentation
) -> MountEstimate:
    """Take the height from the walkers' feet and from their stature."""
    levels = list(
        filter(None, (constraints.constrain_by_feet(bodies, up), constraints.constrain_by_stature(bodies, up)))
    )
    if not levels:
        raise make_no_floor_error("people are visible, but neither their feet nor the floor that they stand on")
    heights = [level.target - float(np.median(level.vectors @ up)) for level in levels]
    if np.ptp(heights) < MAX_HEIGHT_DISAGREEMENT_M and MIN_SENSOR_HEIGHT_M < heights[0] < MAX_SENSOR_HEIGHT_M:
        estimate = fit_mount([*levels, *groups], Mount.from_up(up, heights[0]))
        is_adult_height = _compute_head_height(estimate.mount, bodies) > MIN_ADULT_HEAD_HEIGHT_M
        if estimate.angle_std_deg > MAX_ANGLE_STD_WITHOUT_FLOOR_DEG:
            raise make_no_floor_error(f"no floor is visible, and the people give only an uncertain mount: {estimate}")
        if is_adult_height and _is_supporting(estimate.mount, bodies, segmentation):
            has_structure = bool(constraints.constrain_by_structure(segmentation.planes, up))
            return estimate if has_structure else _add_posture_error(estimate, levels[0].vectors)
    raise make_no_floor_error("people are visible, but the floor that they stand on is not")


def _add_posture_error(estimate: MountEstimate, level_points: Float64Array) -> MountEstimate:
    """Add the bias of a vertical that no plane confirms. The height's error grows with the points' distance."""
    distance = np.linalg.norm(np.cross(level_points.mean(axis=0), estimate.mount.up))
    return estimate._replace(
        height_std_m=float(np.hypot(estimate.height_std_m, distance * np.radians(POSTURE_STD_DEG))),
        angle_std_deg=float(np.hypot(estimate.angle_std_deg, POSTURE_STD_DEG)),
    )


def _estimate_vertical(
    images: Sequence[DepthImage], grids: GridSequence, segmentation: PlaneSegmentation, initial: Mount
) -> tuple[MountEstimate, Bodies, list[Constraints]]:
    """Return an estimate of which only the angles are valid, the walkers' bodies under it, and its constraints."""
    heads_by_image = detect_moving_heads(images, grids, initial)
    heads = np.vstack([np.empty((0, 3)), *heads_by_image.values()])
    if len(heads) < constraints.MIN_WALKER_COUNT or constraints.count_positions(heads) < MIN_POSITION_COUNT:
        raise NoWalkersError
    prior = Constraints(make_tangents(initial.up), float(np.radians(SEARCH_STD_DEG)), 2)
    mount = initial
    head_subset = dict(islice(heads_by_image.items(), AXIS_IMAGE_COUNT))
    for _ in range(AXIS_ITERATION_COUNT):  # A body's points are selected along the current vertical.
        bodies = measure_bodies(grids, head_subset, mount.up)
        mount = fit_mount([prior, constraints.constrain_by_axes(bodies)], mount).mount
    bodies = measure_bodies(grids, heads_by_image, mount.up)
    groups = [prior, constraints.constrain_by_axes(bodies)]
    for _ in range(PATH_ITERATION_COUNT):  # The spread of the heads' heights depends on the vertical.
        mount = fit_mount([*groups, *constraints.constrain_by_paths(bodies, mount.up)], mount).mount
    groups += constraints.constrain_by_paths(bodies, mount.up)
    groups += constraints.constrain_by_structure(segmentation.planes, mount.up)
    vertical = fit_mount(groups, mount)
    return vertical, measure_bodies(grids, heads_by_image, vertical.mount.up), groups


def _select_floor(segmentation: PlaneSegmentation, bodies: Bodies, vertical: MountEstimate) -> Plane | None:
    """Return the largest horizontal plane that can support the people and has no such plane below it."""
    candidates = [
        plane
        for plane in segmentation.planes
        if _is_horizontal(plane, vertical)
        and plane.major_std > MIN_FLOOR_MAJOR_STD_M
        and _is_supporting(plane.mount, bodies, segmentation, is_room_sized=_is_room_sized(plane))
    ]
    for plane in candidates:
        levels = [np.median(plane.compute_heights(segmentation.points[other.inlier_mask])) for other in candidates]
        if _is_room_sized(plane) or min(levels) > -MIN_FLOOR_DROP_M:
            return plane
    return None


def _is_horizontal(plane: Plane, vertical: MountEstimate) -> bool:
    """Return whether `vertical` confirms that `plane` is horizontal. A smaller plane needs stronger evidence."""
    angle = plane.compute_angle(vertical.mount.up)
    excess_angle = angle - 2 * vertical.angle_std_deg
    if plane.image_fraction < MIN_ROOM_SIZED_FRACTION:
        return vertical.angle_std_deg < MAX_SMALL_FLOOR_VERTICAL_STD_DEG and excess_angle < MAX_SMALL_FLOOR_ANGLE_DEG
    return angle < MAX_PARALLEL_ANGLE_DEG and (_is_room_sized(plane) or excess_angle < MAX_FLOOR_ANGLE_DEG)


def _is_room_sized(plane: Plane) -> bool:
    return plane.minor_std > MIN_ROOM_SIZED_MINOR_STD_M and plane.image_fraction > MIN_ROOM_SIZED_FRACTION


def _compute_head_height(mount: Mount, bodies: Bodies) -> float:
    return float(np.quantile(bodies.heads @ mount.up + mount.height, HEAD_QUANTILE))


def _is_supporting(mount: Mount, bodies: Bodies, segmentation: PlaneSegmentation, is_room_sized: bool = False) -> bool:
    """Return whether the floor of `mount` is at a plausible distance below the heads, with nothing real below it."""
    head_height = _compute_head_height(mount, bodies)
    is_lowest = compute_below_fraction(mount, segmentation) * segmentation.valid_fraction < MAX_BELOW_FRACTION
    if MIN_STANDING_HEAD_HEIGHT_M < head_height < MAX_HEAD_HEIGHT_M:
        return is_lowest or is_room_sized  # Points below such a floor are reflections, or stairs.
    # Children on a floor resemble standing adults behind a table.
    feet = bodies.feet[np.isfinite(bodies.feet[:, 0])]
    has_feet = len(feet) > 0 and abs(float(np.median(feet @ mount.up)) + mount.height) < MIN_FLOOR_DROP_M
    return MIN_HEAD_HEIGHT_M < head_height < MAX_HEAD_HEIGHT_M and is_lowest and (is_room_sized or has_feet)
