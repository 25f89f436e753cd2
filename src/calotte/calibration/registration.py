"""Align two backgrounds of one room on the floor plan: a rotation about the vertical, and a shift."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.field_of_view import compute_scene_depth_limit
from calotte.detection.background import MIN_STRUCTURE_HEIGHT_M, Background, compute_depth_tolerance
from calotte.geometry.camera import Intrinsics
from calotte.geometry.pose import Pose
from calotte.geometry.projection import project_point
from calotte.kernel import kernel

if TYPE_CHECKING:
    from scipy.spatial import KDTree

MIN_DEPTH_LIMIT_M = 7.0
MAX_STRUCTURE_HEIGHT_M = 4.0  # bounds the voxel grid
MIN_POINT_COUNT = 40
SEARCH_POINT_COUNT = 120
REFINEMENT_POINT_COUNT = 500
VOXEL_SIZE_M = 0.1
MAX_MATCH_DISTANCE_M = 0.4  # truncates the cost of a point that has no counterpart
YAW_STEP_DEG = 4.0
MAX_SHIFT_M = 1.2
SHIFT_STEP_M = 0.15
HYPOTHESIS_COUNT = 8
REFINEMENT_ITERATION_COUNT = 20
DISTINCT_DISPLACEMENT_M = 0.25
AMBIGUITY_MARGIN = 0.05  # of the support


class Registration(NamedTuple):
    transform: Pose  # of the old floor frame in the new one
    # The fraction of the old scene's points that the new scene confirms, less the fraction that it sees through.
    support: float
    identity_support: float  # the same, for a sensor that has not moved on the floor plan
    consistency: float  # the fraction that is confirmed, of the old points that the new scene can see
    extent_m: float  # of the confirmed points: one piece of furniture proves nothing about the sensor
    is_ambiguous: bool  # whether a clearly different transform fits about as well, as along a bare corridor


def register_backgrounds(old: Background, new: Background) -> Registration | None:
    """Find the transform from the floor frame of `old` to that of `new`, or None if either shows only the floor."""
    old_points = _extract_structure(old)[:REFINEMENT_POINT_COUNT]
    new_points = _extract_structure(new)
    if min(len(old_points), len(new_points)) < MIN_POINT_COUNT:
        return None
    from scipy.spatial import KDTree  # SciPy is slow to import, and most runs never get here.

    tree = KDTree(new_points)
    starts = [Pose(0, 0, 0), *_search_transforms(old_points[:SEARCH_POINT_COUNT], new_points)]
    transforms = [_refine_transform(start, old_points, new_points, tree) for start in starts]
    supports = [_compare_points(transform.transform_points(old_points), new).mean() for transform in transforms]
    best = transforms[int(np.argmax(supports))]
    best_points = best.transform_points(old_points)
    for angle in np.arange(8) * math.pi / 4:
        x = best.x + 1.1 * DISTINCT_DISPLACEMENT_M * math.cos(angle)
        y = best.y + 1.1 * DISTINCT_DISPLACEMENT_M * math.sin(angle)
        transforms.append(Pose(x, y, best.yaw))
    rival_points = [transform.transform_points(old_points) for transform in transforms]
    is_ambiguous = any(
        _compare_points(points, new).mean() > max(supports) - AMBIGUITY_MARGIN
        for points in rival_points
        if _compute_displacement(points, best_points) > DISTINCT_DISPLACEMENT_M
    )
    verdicts = _compare_points(best_points, new)
    return Registration(
        transform=best,
        support=float(max(supports)),
        identity_support=float(_compare_points(old_points, new).mean()),
        consistency=float(np.sum(verdicts > 0) / max(np.sum(verdicts != 0), 1)),
        extent_m=_compute_extent(best_points[verdicts > 0]),
        is_ambiguous=is_ambiguous,
    )


def _extract_structure(background: Background) -> NDArray[np.float64]:
    """Return the points (n, 3) of the floor frame that stand above the floor, in random order."""
    points = background.compute_floor_points()
    is_structure = (points[..., 2] > MIN_STRUCTURE_HEIGHT_M) & (points[..., 2] < MAX_STRUCTURE_HEIGHT_M)
    is_structure &= background.cells.depth < compute_scene_depth_limit(background.cells.depth, MIN_DEPTH_LIMIT_M)
    return np.random.default_rng(0).permutation(points[is_structure & (background.cells.valid_fraction > 0.5)])


def _compute_displacement(points: NDArray[np.float64], other_points: NDArray[np.float64]) -> float:
    return float(np.linalg.norm(points - other_points, axis=1).mean())


def _compute_extent(points: NDArray[np.float64]) -> float:
    if len(points) == 0:
        return 0.0
    low, high = np.percentile(points[:, :2], [5, 95], axis=0)
    return math.dist(low, high)


def _search_transforms(old_points: NDArray[np.float64], new_points: NDArray[np.float64]) -> list[Pose]:
    """Return the best local minima of the chamfer distance over a grid of transforms."""
    from scipy import ndimage

    origin = new_points.min(axis=0) - MAX_MATCH_DISTANCE_M
    voxels = ((new_points - origin) / VOXEL_SIZE_M).astype(int)
    is_empty = np.ones(voxels.max(axis=0) + 1 + round(MAX_MATCH_DISTANCE_M / VOXEL_SIZE_M), bool)
    is_empty[tuple(voxels.T)] = False
    distances = np.minimum(ndimage.distance_transform_edt(is_empty, VOXEL_SIZE_M), MAX_MATCH_DISTANCE_M)

    yaws = np.radians(np.arange(-180, 180, YAW_STEP_DEG))
    shifts = np.arange(-MAX_SHIFT_M, MAX_SHIFT_M + SHIFT_STEP_M / 2, SHIFT_STEP_M)
    costs = _compute_chamfer_costs(old_points, distances, origin, yaws, shifts)
    minima = np.argwhere(costs == ndimage.minimum_filter(costs, 3, mode=("wrap", "nearest", "nearest")))
    best_minima = minima[np.argsort(costs[tuple(minima.T)], kind="stable")[:HYPOTHESIS_COUNT]]
    return [Pose(shifts[j], shifts[k], math.degrees(yaws[i])) for i, j, k in best_minima]


@kernel
def _compute_chamfer_costs(
    points: NDArray[np.float64],
    distances: NDArray[np.float64],
    origin: NDArray[np.float64],
    yaws: NDArray[np.float64],
    shifts: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the sum of the voxel `distances` at `points`, for each (yaw, x shift, y shift)."""
    costs = np.zeros((len(yaws), len(shifts), len(shifts)))
    for yaw_index in range(len(yaws)):
        cos, sin = math.cos(yaws[yaw_index]), math.sin(yaws[yaw_index])
        for point in points:
            x = cos * point[0] - sin * point[1] - origin[0]
            y = sin * point[0] + cos * point[1] - origin[1]
            k = math.floor((point[2] - origin[2]) / VOXEL_SIZE_M)
            for x_index in range(len(shifts)):
                i = math.floor((x + shifts[x_index]) / VOXEL_SIZE_M)
                for y_index in range(len(shifts)):
                    j = math.floor((y + shifts[y_index]) / VOXEL_SIZE_M)
                    is_inside = (
                        0 <= i < distances.shape[0] and 0 <= j < distances.shape[1] and 0 <= k < distances.shape[2]
                    )
                    costs[yaw_index, x_index, y_index] += distances[i, j, k] if is_inside else MAX_MATCH_DISTANCE_M
    return costs


def _refine_transform(
    transform: Pose, old_points: NDArray[np.float64], new_points: NDArray[np.float64], tree: KDTree
) -> Pose:
    """Run iterative closest point, with a match distance that shrinks to one voxel."""
    for max_distance in np.geomspace(MAX_MATCH_DISTANCE_M, VOXEL_SIZE_M, REFINEMENT_ITERATION_COUNT):
        distances, indices = tree.query(transform.transform_points(old_points), distance_upper_bound=max_distance)
        is_matched = np.isfinite(distances)
        if is_matched.sum() < MIN_POINT_COUNT / 2:
            break
        # As complex numbers, the least-squares rotation is the angle of one inner product.
        sources = old_points[is_matched, :2] @ (1, 1j)
        targets = new_points[indices[is_matched], :2] @ (1, 1j)
        yaw = float(np.angle(np.vdot(sources - sources.mean(), targets - targets.mean())))
        shift = targets.mean() - np.exp(1j * yaw) * sources.mean()
        transform = Pose(shift.real, shift.imag, math.degrees(yaw))
    return transform


def _compare_points(floor_points: NDArray[np.float64], scene: Background) -> NDArray[np.int64]:
    """Return for each point 1 if `scene` confirms it, -1 if `scene` shows free space there, and 0 if it is hidden."""
    return _compare_sensor_points(
        scene.mount.to_sensor(floor_points), scene.cells.depth, scene.cells.noise, scene.intrinsics
    )


@kernel
def _compare_sensor_points(
    points: NDArray[np.float64],
    depth: NDArray[np.float32],
    noise: NDArray[np.float32],
    intrinsics: Intrinsics,
) -> NDArray[np.int64]:
    verdicts = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        u, v, z = project_point(intrinsics, points[i, 0], points[i, 1], points[i, 2])
        if z < VOXEL_SIZE_M:
            continue
        # The offset makes a point at a cell's center use the same four cells whatever its rounding error.
        left = math.floor(u + 1e-3)
        top = math.floor(v + 1e-3)
        is_confirmed = False
        free_count = 0
        for row in range(max(top, 0), min(top + 2, depth.shape[0])):
            for column in range(max(left, 0), min(left + 2, depth.shape[1])):
                tolerance = compute_depth_tolerance(z, noise[row, column])
                is_confirmed |= abs(depth[row, column] - z) < tolerance
                free_count += depth[row, column] > z + tolerance
        verdicts[i] = 1 if is_confirmed else -(free_count >= 3)
    return verdicts
