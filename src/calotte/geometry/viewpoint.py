"""Choose the position from which a cloud is viewed. `points` (n, 3) are in the cloud's coordinates."""

import math
from itertools import product

import numpy as np

from calotte.geometry.cloud_floor import LOWEST_PERCENTILE, find_floor_layer
from calotte.geometry.cloud_metadata import AXES, ORIGIN_POSE, Y_AXIS, Z_AXIS, SensorPose, Vector
from calotte.geometry.cloud_shape import (
    MAX_MEDIAN_RANGE_CM,
    Points,
    compute_directions,
    compute_extents,
    compute_median_range,
    find_optical_sign,
    has_rings,
    infer_length_unit,
    measure_nonuniformity,
    measure_occlusion,
)

MAX_SENSOR_OCCLUSION = 0.2  # A sensor's own cloud has some, at depth edges and on distant ground.
MIN_EXTERIOR_OCCLUSION = 0.5
OCCLUSION_TOLERANCE = 0.02
MAX_RANGE_TO_EXTENT_RATIO = 5
MIN_SENSOR_HEIGHT_M = 0.05
MAX_BASE_HEIGHT_M = 0.3  # of a robot's origin above the floor
PROBE_HEIGHTS_M = (0.5, 1.0, 1.5, 2.0)
MIN_CENTERED_COSINE = 0.9

VIRTUAL_HEIGHTS_M = (2.5, 3.0, 2.0, 3.5, 1.5, 1.0)  # in order of preference
HEIGHT_RANK_COST = 0.01  # in units of occlusion
COST_PER_METER = 0.01  # of distance from the scene's centre
GRID_SIZE = 7  # candidate positions per horizontal axis
GRID_MARGIN_M = 1.0
MIN_CLEARANCE_M = 0.4
MAX_ORIGIN_DISTANCE_M = 3.0  # from the nearest point, horizontally
MAX_ORIGIN_EXTRA_COST = 0.3


def infer_scene_unit(points: Points) -> tuple[str, float]:
    """Return the name and the metres of the unit of a cloud with any origin. Its smallest extent is its height."""
    radius = compute_median_range(points - np.median(points, axis=0))
    return infer_length_unit(radius if radius > MAX_MEDIAN_RANGE_CM else float(compute_extents(points).min()))


def select_sensor_pose(points: Points, stated_poses: tuple[SensorPose, ...], scale: float | None) -> SensorPose | None:
    """Return the pose, of `stated_poses` and the origin, that recorded `points`, or None if none can have."""
    scene_scale = scale or infer_scene_unit(points)[1]
    is_sole_pose_trusted = len(stated_poses) == 1 and stated_poses[0].position.any()
    poses = [
        pose
        for pose in (*stated_poses, ORIGIN_POSE)
        if (is_sole_pose_trusted and pose is not ORIGIN_POSE) or _is_pose_plausible(points, pose, scene_scale)
    ]

    def rank_pose(pose: SensorPose) -> tuple[bool, float]:
        local_points = pose.to_sensor(points)
        is_ring_scan = has_rings(local_points, Z_AXIS)
        occlusion = measure_occlusion(points - pose.position)
        if pose is ORIGIN_POSE:  # Files state a pose also for points that are still in the sensor's frame.
            occlusion += -OCCLUSION_TOLERANCE if is_ring_scan or find_optical_sign(points) else OCCLUSION_TOLERANCE
        return not is_ring_scan, occlusion

    return min(poses, key=rank_pose) if len(poses) > 1 else next(iter(poses), None)


def choose_virtual_viewpoint(points: Points, up: Vector, floor_level: float) -> Vector:
    """Return a position in free space from which few points are occluded. All lengths are in metres.

    A position above the origin is preferred, because output coordinates then equal the cloud's.
    """
    horizontal = points - np.outer(points @ up, up)
    lower, upper = np.percentile(horizontal, [1, 99], axis=0)
    center = (lower + upper) / 2

    def compute_cost(ground_position: Vector, height: float) -> float:
        offsets = points - ground_position - up * (floor_level + height)
        is_obstructed = np.einsum("ij,ij->i", offsets, offsets).min() < MIN_CLEARANCE_M**2
        # Occlusion alone would accept a view of a single scan from behind.
        view_cost = measure_occlusion(offsets) + measure_nonuniformity(offsets)
        return view_cost + is_obstructed + HEIGHT_RANK_COST * VIRTUAL_HEIGHTS_M.index(height)

    def find_best_position(ground_position: Vector) -> tuple[float, Vector]:
        cost, height = min((compute_cost(ground_position, height), height) for height in VIRTUAL_HEIGHTS_M)
        return cost, ground_position + up * round(floor_level + height, 2)

    # The grid extends past the points, because a single sensor stands outside its own cloud.
    margin = GRID_MARGIN_M * (1 - np.abs(up))
    axis_values = [np.unique(values) for values in np.linspace(lower - margin, upper + margin, GRID_SIZE).round().T]
    _, grid_height = min((compute_cost(center, height), height) for height in VIRTUAL_HEIGHTS_M)
    grid_position = min(
        map(np.array, product(*axis_values)),
        key=lambda position: compute_cost(position, grid_height) + COST_PER_METER * math.dist(position, center),
    )
    best_cost, best_position = find_best_position(grid_position)
    if np.linalg.norm(horizontal, axis=1).min() > MAX_ORIGIN_DISTANCE_M:
        return best_position
    origin_cost, origin_position = find_best_position(np.zeros(3))
    return origin_position if origin_cost <= best_cost + MAX_ORIGIN_EXTRA_COST else best_position


def _is_pose_plausible(points: Points, pose: SensorPose, scene_scale: float) -> bool:
    """Return whether a sensor at `pose` can have recorded `points`."""
    offsets = points - pose.position
    is_distant = compute_median_range(offsets) > MAX_RANGE_TO_EXTENT_RATIO * np.linalg.norm(compute_extents(offsets))
    offsets_m = offsets * scene_scale
    if pose is ORIGIN_POSE and (optical_sign := find_optical_sign(offsets)):
        if optical_sign < 0 and _is_origin_on_floor(offsets_m, Y_AXIS):
            return False
        is_exterior_view = is_distant or measure_occlusion(offsets) >= MIN_EXTERIOR_OCCLUSION
        return not (is_exterior_view and _is_world_cloud(offsets_m))
    if is_distant:
        return False
    if has_rings(pose.to_sensor(points), Z_AXIS):
        return True
    if any(_is_origin_on_floor(offsets_m, up) for up in (Z_AXIS, Y_AXIS)):
        return False
    occlusion = measure_occlusion(offsets)
    return occlusion <= MAX_SENSOR_OCCLUSION and not _has_better_view_above(offsets_m, occlusion)


def _is_origin_low(points_m: Points, up: Vector) -> bool:
    return bool(np.percentile(points_m @ up, LOWEST_PERCENTILE) > -MAX_BASE_HEIGHT_M)


def _is_origin_on_floor(points_m: Points, up: Vector) -> bool:
    """Return whether the origin is on or under a floor."""
    floor = find_floor_layer(points_m, up) if _is_origin_low(points_m, up) else None
    if floor is None or floor.level <= -MIN_SENSOR_HEIGHT_M:
        return False
    # A plane beyond the origin with nothing on it is a surface that the sensor faces.
    return floor.level < MIN_SENSOR_HEIGHT_M or floor.supports_objects


def _has_better_view_above(points_m: Points, origin_occlusion: float) -> bool:
    """Return whether the origin is that of a robot's base, under a sensor that may see too little of the floor."""
    return _is_origin_low(points_m, Z_AXIS) and any(
        measure_occlusion(points_m - height * Z_AXIS) < origin_occlusion - OCCLUSION_TOLERANCE
        for height in PROBE_HEIGHTS_M
    )


def _is_world_cloud(points_m: Points) -> bool:
    """Return whether a cloud in a cone around z is a room far from the origin, and not in a camera's frame.

    A level camera has a floor along -y too, but its cloud is centred on the z axis.
    """
    center = compute_directions(points_m.mean(axis=0, keepdims=True))[0]
    up_axes = (Z_AXIS, Y_AXIS) if abs(center[2]) > MIN_CENTERED_COSINE else AXES.values()
    floors = (find_floor_layer(points_m, up) for up in up_axes)
    return any(floor and floor.supports_objects for floor in floors)
