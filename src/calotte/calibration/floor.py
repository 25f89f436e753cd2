"""Select the floor among a scene's planes: the plane that supports people and objects, which is seldom the largest."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.planes import Plane, PlaneSegmentation, compute_plane_tolerance
from calotte.errors import InputError
from calotte.geometry.mount import Mount

type PeopleScorer = Callable[[Mount], float]

# Floor candidates.
MIN_SENSOR_HEIGHT_M = 0.25
MAX_SENSOR_HEIGHT_M = 12.5
MAX_UNCONFIRMED_HEIGHT_M = 7.0  # Without people, a more distant floor is more likely a wrong depth unit.
MIN_CANDIDATE_MAJOR_STD_M = 0.3
MIN_CANDIDATE_FRACTION = 0.02  # of the image
MAX_CANDIDATE_BELOW_FRACTION = 0.12  # of the points
BELOW_PLANE_MARGIN_M = 0.15
MAX_PARALLEL_ANGLE_DEG = 15
MIN_LOWER_PLANE_DROP_M = 0.25
MIN_LOWER_PLANE_AREA_RATIO = 0.04  # to the candidate
MIN_LANDING_AREA_RATIO = 2.0  # to the candidate
MAX_SLOPE_DEG = 45
MIN_CEILING_HEIGHT_M = 2.0
MIN_CEILING_MINOR_STD_M = 0.2

# Selection by people.
MIN_PEOPLE_SCORE = 4.0  # about one high-confidence head
MIN_VETO_SCORE = 0.5  # A possible person on another plane prevents a selection by geometry.
MIN_RATIO_TO_BEST_SCORE = 0.7
MIN_RATIO_TO_HIDDEN_FLOOR_SCORE = 0.6
TYPICAL_UPRIGHT_MOUNTS = (Mount(1.2, 0), Mount(2.5, 12), Mount(2.6, 35))
TABLE_HEIGHT_M = 0.75
MAX_LOWERED_FLOOR_SCORE_RATIO = 1.15
WALL_TEST_HEIGHTS_M = (1.3, 2.6)
WALL_TEST_STEP_DEG = 45

# Selection by geometry.
MIN_VISIBLE_FLOOR_FRACTION = 0.03  # of the image
MAX_BOUNDARY_BELOW_FRACTION = 0.04  # of the points, behind a plane that bounds the room
MAX_BELOW_TO_AREA_RATIO = 0.35
MAX_UPRIGHT_ROLL_DEG = 30
MIN_UPRIGHT_TILT_DEG = -25
MAX_UPRIGHT_TILT_DEG = 65
MIN_OVERHEAD_TILT_DEG = 55
MIN_OVERHEAD_HEIGHT_M = 1.9
MIN_OVERHEAD_FRACTION = 0.25  # An empty floor fills much of an overhead image.
MIN_RIVAL_TILT_DEG = 70  # of a smaller plane that may be the floor under an overhead sensor beside a wall
MIN_RIVAL_MINOR_STD_M = 0.4  # that of a strip 1.4 m wide
MIN_PERPENDICULAR_ANGLE_DEG = 75
MAX_PERPENDICULAR_FRACTION = 0.04  # of the image
MAX_CORRIDOR_WIDTH_M = 1.5
MAX_WALL_MINOR_STD_M = 1.0  # that of a wall 3.5 m high
MAX_UNSUPPORTED_FRACTION = 0.05  # of the points
UNSUPPORTED_WEIGHT = 2
MIN_LAYOUT_SCORE_MARGIN = 0.02

# Tables, and objects without support.
MAX_TABLE_ANGLE_DEG = 8
MIN_TABLE_HEIGHT_M = 0.6
MAX_TABLE_HEIGHT_M = 0.95
MAX_TABLE_MAJOR_STD_M = 0.6
MAX_BELOW_TABLE_FRACTION = 0.005  # of the points
BOUNDARY_MARGIN_M = 0.05
VOXEL_SIZE_M = 0.15
MAX_VOXEL_COUNT = 5e6
MAX_SUPPORTED_BASE_HEIGHT_M = 1.0


class NoFloorError(InputError):
    """No plane can be identified as the floor with confidence."""


def make_no_floor_error(cause: str) -> NoFloorError:
    return NoFloorError(
        f"{cause}. Give the mount with --height, --tilt and --roll, or under [mount] in the site file; or record "
        "while people walk through the view, with their feet or some floor visible."
    )


@dataclass(frozen=True)
class Floor:
    plane: Plane
    people_score: float  # of the upright people on it; zero if it was selected by geometry


def find_floor(segmentation: PlaneSegmentation, score_people: PeopleScorer) -> Floor:
    """Select the floor, or raise `NoFloorError`. `score_people` scores the upright people under a mount."""
    candidates = _find_candidates(segmentation)
    scores = [score_people(plane.mount) for plane in candidates]
    best_plane = candidates[np.argmax(scores)]
    # People may also stand on a floor outside the image.
    hidden_floor_score = max(map(score_people, TYPICAL_UPRIGHT_MOUNTS))
    if max(scores) >= MIN_PEOPLE_SCORE or hidden_floor_score >= MIN_PEOPLE_SCORE / 2:
        floors = _filter_by_people(candidates, scores, hidden_floor_score)
        candidates = [floor.plane for floor in floors]
        if all(_is_parallel(plane, candidates[0].normal) for plane in candidates):
            _check_not_table(floors[0], score_people)
            return floors[0]

    plane = _select_by_geometry(candidates, segmentation)
    if plane.distance > MAX_UNCONFIRMED_HEIGHT_M and score_people(plane.mount) < MIN_PEOPLE_SCORE / 2:
        raise make_no_floor_error(f"the floor is {plane.distance:.0f} m away, with nobody on it: check --depth-scale")
    if plane.image_fraction < MIN_VISIBLE_FLOOR_FRACTION:
        raise make_no_floor_error(f"the floor covers less than {MIN_VISIBLE_FLOOR_FRACTION:.0%} of the image")
    if max(map(score_people, _make_wall_mounts(plane))) >= max(MIN_PEOPLE_SCORE, *scores):
        raise make_no_floor_error("the visible plane is a wall, with people upright beside it")
    if max(scores) > MIN_VETO_SCORE and best_plane.compute_angle(plane.normal) > MIN_PERPENDICULAR_ANGLE_DEG:
        raise make_no_floor_error("the floor cannot be distinguished from a wall")
    if not _is_upright(plane) and not _has_floor_features(plane, segmentation):
        raise make_no_floor_error("the visible plane may be a wall, as nobody and nothing stands on it")
    return Floor(plane, 0.0)


def check_not_slope(floor: Plane, planes: list[Plane]) -> None:
    """Raise `NoFloorError` if a much larger plane is oblique to `floor`, as a landing is to its stairs."""
    for plane in planes:
        is_larger = plane.image_fraction > MIN_LANDING_AREA_RATIO * floor.image_fraction
        if is_larger and MAX_PARALLEL_ANGLE_DEG < plane.compute_angle(floor.normal) < MAX_SLOPE_DEG:
            raise make_no_floor_error("the floor cannot be distinguished from stairs or a ramp")


def _find_candidates(segmentation: PlaneSegmentation) -> list[Plane]:
    """Return the planes that can be the floor, largest first. Raise `NoFloorError` if there are none."""
    candidates = [plane for plane in segmentation.planes if _is_floor_candidate(plane, segmentation)]
    if not candidates:
        distances = [plane.distance for plane in segmentation.planes if plane.distance > MAX_SENSOR_HEIGHT_M]
        hint = f" (a plane is {distances[0]:.0f} m away: check --depth-scale)" if distances else ""
        raise make_no_floor_error(f"no floor is visible{hint}")
    return candidates


def _is_floor_candidate(plane: Plane, segmentation: PlaneSegmentation) -> bool:
    for other in segmentation.planes:
        height = _compute_median_height(other, plane, segmentation)
        is_lower_plane = (
            _is_parallel(other, plane.normal)
            and height < -MIN_LOWER_PLANE_DROP_M
            and other.image_fraction > MIN_LOWER_PLANE_AREA_RATIO * plane.image_fraction
        )
        is_low_ceiling = (
            _is_parallel(other, -plane.normal)
            and 0 < height < MIN_CEILING_HEIGHT_M
            and other.minor_std > MIN_CEILING_MINOR_STD_M
        )
        if is_lower_plane or is_low_ceiling:
            return False
    return (
        MIN_SENSOR_HEIGHT_M < plane.distance < MAX_SENSOR_HEIGHT_M
        and plane.major_std > MIN_CANDIDATE_MAJOR_STD_M
        and plane.image_fraction > MIN_CANDIDATE_FRACTION
        and compute_below_fraction(plane.mount, segmentation) < MAX_CANDIDATE_BELOW_FRACTION
    )


def _filter_by_people(candidates: list[Plane], scores: list[float], hidden_floor_score: float) -> list[Floor]:
    """Return the `candidates` whose people score is near the best. Raise `NoFloorError` if there are none."""
    min_score = max(
        MIN_RATIO_TO_BEST_SCORE * max(scores),
        MIN_RATIO_TO_HIDDEN_FLOOR_SCORE * hidden_floor_score,
        MIN_PEOPLE_SCORE / 2,
    )
    floors = [Floor(plane, score) for plane, score in zip(candidates, scores, strict=True) if score >= min_score]
    if not floors:
        raise make_no_floor_error("people are visible, but the floor that they stand on is not")
    return floors


def _check_not_table(floor: Floor, score_people: PeopleScorer) -> None:
    """Raise `NoFloorError` if people score clearly higher on a floor that is TABLE_HEIGHT_M lower."""
    mount = floor.plane.mount
    lowered_floor_score = score_people(Mount(mount.height + TABLE_HEIGHT_M, mount.tilt, mount.roll))
    if lowered_floor_score > MAX_LOWERED_FLOOR_SCORE_RATIO * floor.people_score:
        raise make_no_floor_error("the lowest visible plane is too near the people's heads to be the floor")


def _make_wall_mounts(plane: Plane) -> list[Mount]:
    """Return low and high mounts under which `plane` is vertical, with up in each direction along it."""
    x, y, _ = plane.mount.rotation
    angles = np.radians(range(0, 360, WALL_TEST_STEP_DEG))
    up_vectors = [np.cos(angle) * x + np.sin(angle) * y for angle in angles]
    return [Mount.from_up(up, height) for up in up_vectors for height in WALL_TEST_HEIGHTS_M]


def _select_by_geometry(candidates: list[Plane], segmentation: PlaneSegmentation) -> Plane:
    """Select the floor without people. The sensor must be upright or overhead, and the scene unambiguous."""
    candidates = [plane for plane in candidates if _has_few_points_below(plane, segmentation)]
    upright = next(filter(_is_upright, candidates), None)
    overhead = next(filter(_is_overhead, candidates), None)
    if upright and overhead and not _is_parallel(upright, overhead.normal):
        # A floor below an upright sensor with a wall ahead resembles a wall beside an overhead sensor with a floor.
        margin = _compute_layout_margin(upright, overhead, segmentation)
        if abs(margin) < MIN_LAYOUT_SCORE_MARGIN:
            raise make_no_floor_error("the floor cannot be distinguished from a wall")
        return upright if margin > 0 else overhead

    plane = upright or overhead
    if plane is None:
        raise make_no_floor_error("no visible plane is clearly the floor")
    for rival in candidates:
        if (
            _is_overhead_rival(rival, plane)
            and _compute_layout_margin(plane, rival, segmentation) < MIN_LAYOUT_SCORE_MARGIN
        ):
            raise make_no_floor_error("the floor cannot be distinguished from a wall")
    # A wall ahead resembles a floor from above, except for horizontal planes and objects that do not touch the wall.
    if _compute_perpendicular_fraction(plane, segmentation) > MAX_PERPENDICULAR_FRACTION or (
        upright is None and _compute_unsupported_fraction(plane, segmentation) > MAX_UNSUPPORTED_FRACTION
    ):
        raise make_no_floor_error("the visible plane may be a wall")
    return plane


def _has_floor_features(plane: Plane, segmentation: PlaneSegmentation) -> bool:
    """Return whether `plane` is too large for a wall, carries a table, or lies between the walls of a corridor."""
    walls = [other for other in segmentation.planes if other.compute_angle(plane.normal) > MIN_PERPENDICULAR_ANGLE_DEG]
    return (
        plane.minor_std > MAX_WALL_MINOR_STD_M
        or _compute_table_fraction(plane, segmentation) > 0
        or any(_is_corridor(*pair, segmentation) for pair in combinations(walls, 2))
    )


def _is_parallel(plane: Plane, normal: NDArray[np.float64]) -> bool:
    return plane.compute_angle(normal) < MAX_PARALLEL_ANGLE_DEG


def _is_upright(plane: Plane) -> bool:
    """Return whether the image is approximately upright if `plane` is the floor."""
    mount = plane.mount
    return abs(mount.roll) < MAX_UPRIGHT_ROLL_DEG and MIN_UPRIGHT_TILT_DEG < mount.tilt < MAX_UPRIGHT_TILT_DEG


def _is_overhead(plane: Plane) -> bool:
    """Return whether `plane` resembles a floor under an overhead sensor."""
    return (
        plane.mount.tilt > MIN_OVERHEAD_TILT_DEG
        and plane.distance > MIN_OVERHEAD_HEIGHT_M
        and plane.image_fraction > MIN_OVERHEAD_FRACTION
    )


def _is_overhead_rival(plane: Plane, floor: Plane) -> bool:
    """Return whether `plane` may be a partly visible floor under an overhead sensor, and `floor` a wall beside it."""
    return (
        plane.mount.tilt > MIN_RIVAL_TILT_DEG
        and plane.distance > MIN_OVERHEAD_HEIGHT_M
        and plane.minor_std > MIN_RIVAL_MINOR_STD_M
        and plane.compute_angle(floor.normal) > MIN_PERPENDICULAR_ANGLE_DEG
    )


def _has_few_points_below(plane: Plane, segmentation: PlaneSegmentation) -> bool:
    """A large floor may have reflections or noise below it. A plane of a table's size may not."""
    max_fraction = max(MAX_BOUNDARY_BELOW_FRACTION, MAX_BELOW_TO_AREA_RATIO * plane.image_fraction)
    if plane.major_std < MAX_TABLE_MAJOR_STD_M:
        max_fraction = MAX_BELOW_TABLE_FRACTION
    return compute_below_fraction(plane.mount, segmentation) < max_fraction


def _compute_median_height(plane: Plane, floor: Plane, segmentation: PlaneSegmentation) -> float:
    """Return the median height of the inliers of `plane` above `floor`."""
    return float(np.median(floor.compute_heights(segmentation.points[plane.inlier_mask])))


def compute_below_fraction(mount: Mount, segmentation: PlaneSegmentation) -> float:
    """Return the fraction of the points that are clearly below the floor of `mount`."""
    margins = BELOW_PLANE_MARGIN_M + 3 * compute_plane_tolerance(segmentation.points, mount.height)
    return float(np.mean(segmentation.points @ mount.up + mount.height < -margins))


def _compute_perpendicular_fraction(plane: Plane, segmentation: PlaneSegmentation) -> float:
    """Return the image fraction of the planes that are perpendicular to `plane` and level for an upright sensor."""
    return sum(
        other.image_fraction
        for other in segmentation.planes
        if _is_upright(other)
        and other.compute_angle(plane.normal) > MIN_PERPENDICULAR_ANGLE_DEG
        and not any(_is_corridor(other, opposite, segmentation) for opposite in segmentation.planes)
    )


def _is_corridor(plane: Plane, opposite: Plane, segmentation: PlaneSegmentation) -> bool:
    """Return whether the planes bound the room, and face each other too closely to be a floor and a ceiling."""
    return (
        _is_parallel(opposite, -plane.normal)
        and plane.distance + opposite.distance < MAX_CORRIDOR_WIDTH_M
        and _is_boundary(plane, segmentation)
        and _is_boundary(opposite, segmentation)
    )


def _is_boundary(plane: Plane, segmentation: PlaneSegmentation) -> bool:
    """Return whether `plane` bounds the room, unlike a surface of furniture, which has points behind it."""
    return compute_below_fraction(plane.mount, segmentation) < MAX_BOUNDARY_BELOW_FRACTION


def _compute_layout_margin(floor: Plane, rival: Plane, segmentation: PlaneSegmentation) -> float:
    return _score_layout(floor, segmentation) - _score_layout(rival, segmentation)


def _score_layout(floor: Plane, segmentation: PlaneSegmentation) -> float:
    """Score the scene's plausibility with this `floor`: tables raise the score, and unsupported objects lower it."""
    unsupported_fraction = _compute_unsupported_fraction(floor, segmentation)
    return _compute_table_fraction(floor, segmentation) - UNSUPPORTED_WEIGHT * unsupported_fraction


def _compute_table_fraction(floor: Plane, segmentation: PlaneSegmentation) -> float:
    return sum(
        plane.image_fraction
        for plane in segmentation.planes
        if plane.compute_angle(floor.normal) < MAX_TABLE_ANGLE_DEG
        and MIN_TABLE_HEIGHT_M < _compute_median_height(plane, floor, segmentation) < MAX_TABLE_HEIGHT_M
    )


def _compute_unsupported_fraction(floor: Plane, segmentation: PlaneSegmentation) -> float:
    """Return the fraction of the points that belong to connected components far above `floor`."""
    from scipy import ndimage

    voxels = np.floor(segmentation.points / VOXEL_SIZE_M).astype(int)
    voxels -= voxels.min(axis=0)
    grid_shape = voxels.max(axis=0) + 1
    object_mask = _compute_object_mask(segmentation)
    if not object_mask.any() or np.prod(grid_shape, dtype=float) > MAX_VOXEL_COUNT:
        return 0.0

    object_voxels = tuple(voxels[object_mask].T)
    occupancy = np.zeros(grid_shape, bool)
    occupancy[object_voxels] = True
    label_grid, _ = ndimage.label(occupancy, np.ones((3, 3, 3)))
    labels = label_grid[object_voxels]
    base_heights = np.full(labels.max() + 1, np.inf)
    np.minimum.at(base_heights, labels, floor.compute_heights(segmentation.points)[object_mask])
    return float(np.sum(base_heights[labels] > MAX_SUPPORTED_BASE_HEIGHT_M) / len(voxels))


def _compute_object_mask(segmentation: PlaneSegmentation) -> NDArray[np.bool_]:
    """Return the mask of the points that are on no boundary plane of the room, which would connect all objects."""
    object_mask = np.ones(len(segmentation.points), bool)
    for plane in segmentation.planes:
        if _is_boundary(plane, segmentation):
            margins = BOUNDARY_MARGIN_M + 2 * compute_plane_tolerance(segmentation.points, plane.distance)
            object_mask &= np.abs(plane.compute_heights(segmentation.points)) > margins
    return object_mask
