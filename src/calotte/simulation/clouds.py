"""Render a stage to a point cloud with its ground truth, from one sensor or from several. Lengths are metres."""

import math
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.mount import Mount
from calotte.geometry.voxels import compute_voxel_centroids
from calotte.simulation.lidars import Lidar
from calotte.simulation.noise import apply_noise
from calotte.simulation.people import Person
from calotte.simulation.primitives import (
    DROPOUT,
    END,
    HALF_WIDTH,
    HEAD_ID,
    NO_HEAD,
    SIDE,
    START,
    Solids,
    make_yaw_rotation,
    transform_solids,
)
from calotte.simulation.raycasting import NO_HIT, render_solids
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.scan_casting import cast_rays
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import MAX_DEPTH_ERROR_M, Stage

# A person is required if it passes these five limits.
MAX_REQUIRED_RANGE_M = 12.0
MIN_POINT_COUNT = 30
MIN_RING_COUNT = 3
MAX_TOP_OFFSET_M = 0.6
MIN_VISIBLE_FRACTION = 0.5

TOP_POINT_TOLERANCE_M = 0.08
MIN_OCCLUDER_GAP_M = 0.15  # from a sample of the upper body to a solid in front of it
NO_PERSON = -1
# Pairs of the distance from the head's center towards the body's centroid, and the offset across the line of sight.
UPPER_BODY_SAMPLES = np.array(
    [
        (0, -0.04),
        (0, 0.04),
        (0.12, 0),
        *((along, across) for along in (0.26, 0.38, 0.5, 0.62) for across in (-0.12, 0, 0.12)),
    ]
)


@dataclass(frozen=True)
class CloudPerson:
    """The ground truth of one person in one cloud."""

    id: int
    center: NDArray[np.float64]  # of the head, in the floor frame
    center_sensor: NDArray[np.float64]
    head_point_count: int
    body_point_count: int  # of the whole person, including the head
    top_point: NDArray[np.float64]  # optical frame: the centroid of the returns nearest to the head's center, or NaN
    required: bool  # whether not detecting the person is a false negative
    person: Person


@dataclass(frozen=True)
class RenderedCloud:
    points: NDArray[np.float32]  # (n, 3) in the optical frame of `mount`
    mount: Mount
    kind: str  # the scan pattern's or the camera's kind, or "merged"
    people: list[CloudPerson]  # all, including those without returns

    def replace_mount(self, mount: Mount) -> RenderedCloud:
        """Return a copy whose heads are in the floor frame of `mount`."""
        people = [replace(person, center=mount.to_floor(person.center_sensor)) for person in self.people]
        return replace(self, mount=mount, people=people)


class Viewpoint(NamedTuple):
    """A sensor whose own floor frame has its origin at `position`, and is rotated by `yaw` radians."""

    sensor: Lidar | Sensor
    mount: Mount
    position: tuple[float, float] = (0.0, 0.0)
    yaw: float = 0.0

    def to_local_floor(self, points: np.ndarray) -> NDArray[np.float64]:
        """Transform points (..., 3) from the stage's floor frame to the sensor's own."""
        return (points - (*self.position, 0)) @ make_yaw_rotation(self.yaw)

    def is_in_view(self, points: np.ndarray) -> NDArray[np.bool_]:
        """Return whether each of `points` (..., 3), in the stage's floor frame, is inside the field of view."""
        points = self.mount.to_sensor(self.to_local_floor(points))
        if isinstance(self.sensor, Lidar):
            return self.sensor.is_in_view(points)
        pixels = self.sensor.intrinsics.project_points(points)
        return (points[..., 2] > 0) & np.all((pixels >= 0) & (pixels < self.sensor.shape[::-1]), axis=-1)


class _Scan(NamedTuple):
    points: NDArray[np.float32]  # (n, 3)
    solid_indices: NDArray[np.int32]  # (n,), NO_HIT for an outlier
    ring_indices: NDArray[np.int64]  # (n,): rings, or image rows
    is_visible: NDArray[np.bool_]  # (n_people,): in range, and not occluded


def render_scan(stage: Stage, lidar: Lidar, seed: int | RandomGenerator, mount: Mount | None = None) -> RenderedCloud:
    """Render one scan of `stage` by `lidar` at `mount`, by default the stage's. `seed` determines the noise."""
    mount = mount or stage.mount
    return render_cloud(stage, [Viewpoint(lidar, mount)], mount, seed)


def render_cloud(
    stage: Stage,
    viewpoints: Sequence[Viewpoint],
    mount: Mount,
    seed: int | RandomGenerator,
    voxel_size: float = 0.0,
    registration_sigma: float = 0.0,
) -> RenderedCloud:
    """Render `stage` from each of `viewpoints`, and merge the points in the optical frame of `mount`.

    A positive `voxel_size` keeps one centroid per voxel. `registration_sigma` is each sensor's position error.
    """
    rng = resolve_rng(seed)
    solids = np.vstack(stage.parts)
    owners_by_part = np.full(len(stage.parts), NO_PERSON)
    owners_by_part[[instance.part_index for instance in stage.people]] = np.arange(len(stage.people))
    # The index in `stage.people` of each solid. NO_HIT indexes the appended element.
    owners = np.append(np.repeat(owners_by_part, [len(part) for part in stage.parts]), NO_PERSON)

    scans = [_scan_stage(stage, solids, owners, viewpoint, rng) for viewpoint in viewpoints]
    point_sets = []
    for viewpoint, scan in zip(viewpoints, scans, strict=True):
        rotation = viewpoint.mount.rotation.T @ make_yaw_rotation(-viewpoint.yaw) @ mount.rotation
        position = np.array([*viewpoint.position, viewpoint.mount.height]) + [
            rng.gauss(0, registration_sigma) for _ in range(3)
        ]
        point_sets.append(_transform_points(scan.points, rotation, mount.to_sensor(position)))
    points = np.vstack(point_sets)
    solid_indices = np.concatenate([scan.solid_indices for scan in scans])
    ring_indices = np.concatenate([scan.ring_indices for scan in scans])
    if voxel_size > 0:
        centroids, first_indices = compute_voxel_centroids(points, voxel_size)
        points = centroids.astype(np.float32)
        solid_indices, ring_indices = solid_indices[first_indices], ring_indices[first_indices]

    point_owners = owners.take(solid_indices)
    owned_indices = np.flatnonzero(point_owners != NO_PERSON)
    point_owners = point_owners[owned_indices]
    people = []
    for person_index, instance in enumerate(stage.people):
        indices = owned_indices[point_owners == person_index]
        center_sensor = mount.to_sensor(instance.head_center)
        top_point = _compute_top_point(points[indices], center_sensor)
        required = (
            len(indices) >= MIN_POINT_COUNT
            and np.count_nonzero(np.bincount(ring_indices[indices])) >= MIN_RING_COUNT
            and math.dist(top_point, center_sensor) <= MAX_TOP_OFFSET_M
            and any(scan.is_visible[person_index] for scan in scans)
        )
        head_point_count = int(np.count_nonzero(solids[solid_indices[indices], HEAD_ID] != NO_HEAD))
        person = instance.person
        people.append(
            CloudPerson(
                person.id,
                instance.head_center,
                center_sensor,
                head_point_count,
                len(indices),
                top_point,
                bool(required),
                person,
            )
        )
    sensor = viewpoints[0].sensor
    kind = "merged" if len(viewpoints) > 1 else (sensor.pattern.kind if isinstance(sensor, Lidar) else sensor.kind)
    return RenderedCloud(points, mount, kind, people)


def _scan_stage(stage: Stage, solids: Solids, owners: np.ndarray, viewpoint: Viewpoint, rng: RandomGenerator) -> _Scan:
    """Render the points of one viewpoint, in its optical frame."""
    sensor, mount = viewpoint.sensor, viewpoint.mount
    samples = _sample_upper_bodies(stage, solids, owners, np.array([*viewpoint.position, mount.height]))
    sample_points = mount.to_sensor(viewpoint.to_local_floor(samples))
    sample_ranges = np.linalg.norm(sample_points, axis=2)
    sample_directions = (sample_points / sample_ranges[..., None]).reshape(-1, 3).astype(np.float32)
    solids = transform_solids(solids, make_yaw_rotation(-viewpoint.yaw), viewpoint.to_local_floor(np.zeros(3)))

    if isinstance(sensor, Lidar):
        ray_count = len(sensor.pattern.directions)
        directions = np.vstack([sensor.pattern.directions, sample_directions])
        ranges, hit_indices = cast_rays(sensor.widen_solids(solids, mount.height), directions, mount)
        points, ray_indices = sensor.measure_points(ranges[:ray_count], hit_indices[:ray_count], solids, rng)
        solid_indices, ring_indices = hit_indices.take(ray_indices), sensor.pattern.ring_indices.take(ray_indices)
        ranges, hit_indices = ranges[ray_count:], hit_indices[ray_count:]
    else:
        points, solid_indices, ring_indices = _render_camera_points(solids, sensor, mount, rng)
        ranges, hit_indices = cast_rays(solids, sample_directions, mount)

    is_in_view = viewpoint.is_in_view(samples)
    is_on_person = owners[hit_indices].reshape(sample_ranges.shape) == np.arange(len(samples))[:, None]
    is_unoccluded = is_on_person | (ranges.reshape(sample_ranges.shape) > sample_ranges - MIN_OCCLUDER_GAP_M)
    visible_fractions = np.sum(is_in_view & is_unoccluded, axis=1) / np.maximum(is_in_view.sum(axis=1), 1)
    is_in_range = sample_ranges[:, 0] <= MAX_REQUIRED_RANGE_M
    return _Scan(points, solid_indices, ring_indices, is_in_range & (visible_fractions >= MIN_VISIBLE_FRACTION))


def _render_camera_points(
    solids: Solids, sensor: Sensor, mount: Mount, rng: RandomGenerator
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int64]]:
    """Return a depth camera's points, and the solid and the image row of each."""
    true_depth, hit_indices = render_solids(solids, sensor.intrinsics, sensor.shape, mount)
    depth = apply_noise(true_depth, hit_indices, solids, sensor.intrinsics, sensor.noise_model, rng) / np.float32(1000)
    hit_indices[np.abs(depth - true_depth) > MAX_DEPTH_ERROR_M] = NO_HIT
    is_valid = depth > 0
    v, u = np.nonzero(is_valid)
    points = sensor.intrinsics.unproject_pixels(u.astype(np.float32), v.astype(np.float32), depth[is_valid])
    return points.astype(np.float32, copy=False), hit_indices[is_valid], v


def _sample_upper_bodies(stage: Stage, solids: Solids, owners: np.ndarray, sensor_position: np.ndarray) -> np.ndarray:
    """Return points (n_people, n_samples, 3) in the floor frame, on each head and torso as the sensor sees them."""
    heads = np.array([instance.head_center for instance in stage.people]).reshape(-1, 3)
    is_owned = owners[:-1] != NO_PERSON
    starts, ends = solids[is_owned, START:END], solids[is_owned, END:SIDE]
    volumes = np.linalg.norm(ends - starts, axis=1) * solids[is_owned, HALF_WIDTH:DROPOUT].prod(axis=1)
    weights = (owners[:-1][is_owned] == np.arange(len(heads))[:, None]) * volumes
    along = weights @ (starts + ends) / (2 * weights.sum(axis=1, keepdims=True)) - heads
    across = np.cross(along, heads - sensor_position)
    axes = np.stack([along, across], axis=1)
    axes /= np.maximum(np.linalg.norm(axes, axis=2, keepdims=True), 1e-9)
    scales = np.array([instance.person.height / Person.height for instance in stage.people])
    return heads[:, None] + UPPER_BODY_SAMPLES @ axes * scales[:, None, None]


def _compute_top_point(points: np.ndarray, head_center: np.ndarray) -> NDArray[np.float64]:
    if not len(points):
        return np.full(3, np.nan)
    distances = np.linalg.norm(points - head_center, axis=1)
    return points[distances <= distances.min() + TOP_POINT_TOLERANCE_M].mean(axis=0, dtype=np.float64)


def _transform_points(
    points: NDArray[np.float32], rotation: np.ndarray, translation: np.ndarray
) -> NDArray[np.float32]:
    transformed = points @ rotation.astype(np.float32)
    for axis in range(3):  # Broadcasting over a last axis of length 3 is several times slower.
        transformed[:, axis] += np.float32(translation[axis])
    return transformed
