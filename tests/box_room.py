"""Scans of a rectangular room with three pillars of human size, in a frame with z up and the floor at z = 0."""

import numpy as np
from scipy.spatial.transform import Rotation

ROOM_BOUNDS = np.array([[-4, -3, 0], [5, 4, 3]])
PILLAR_BOUNDS = [np.array([[x - 0.2, y - 0.2, 0], [x + 0.2, y + 0.2, 1.7]]) for x, y in [(3, 0.4), (-2, 1), (1, -2)]]
OPTICAL_AXES = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # as columns, in REP 103 body axes


def make_rotation(roll=0, pitch=0, yaw=0):
    return Rotation.from_euler("xyz", [roll, pitch, yaw], degrees=True).as_matrix()


def make_directions(azimuths_deg, elevations_deg):
    azimuths, elevations = np.radians(np.broadcast_arrays(azimuths_deg, elevations_deg))
    horizontal = np.cos(elevations)
    return np.stack([horizontal * np.cos(azimuths), horizontal * np.sin(azimuths), np.sin(elevations)], axis=-1)


def make_ring_directions(azimuth_range=(-180, 180), ring_count=16, max_elevation=15):
    elevations = np.linspace(max_elevation, -max_elevation, ring_count)
    return make_directions(np.arange(*azimuth_range, 0.5)[::-1], elevations[:, None])


def make_random_directions(azimuth_range, elevation_range, count=8000):
    rng = np.random.default_rng(0)
    return make_directions(rng.uniform(*azimuth_range, count), rng.uniform(*elevation_range, count))


def make_pinhole_directions():
    v, u = np.mgrid[-36:36, -48:48] / 70
    directions = np.stack([np.ones_like(u), -u, -v], axis=-1)
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def scan_room(directions, position=(0, 0, 1), rotation=None):
    """Return the points that a sensor measures, in its own frame and in the room's."""
    room_directions = directions if rotation is None else directions @ rotation.T

    def intersect_slabs(bounds):
        with np.errstate(divide="ignore"):
            return np.sort((bounds - position) / room_directions[..., None, :], axis=-2)

    ranges = intersect_slabs(ROOM_BOUNDS)[..., 1, :].min(axis=-1)
    for bounds in PILLAR_BOUNDS:
        distances = intersect_slabs(bounds)
        entry_ranges, exit_ranges = distances[..., 0, :].max(axis=-1), distances[..., 1, :].min(axis=-1)
        ranges = np.where((entry_ranges > 0) & (entry_ranges < exit_ranges), np.minimum(entry_ranges, ranges), ranges)
    ranges = (ranges + np.random.default_rng(0).normal(0, 0.01, ranges.shape))[..., None]
    return directions * ranges, room_directions * ranges + position


def scan_merged_room():
    directions = make_random_directions((-180, 180), (-70, 70))
    return np.vstack([scan_room(directions, position)[1] for position in [(-3, -2, 2), (4, 3, 2), (2, -1, 1.5)]])


def transform_to_floor(transform, frame):
    """Return the points of `frame` (N, 3) in output coordinates, under the transform's nominal mount."""
    optical_frame = transform.transform_frame(frame)
    return transform.z_up_mount.to_floor(optical_frame.data.reshape(-1, 3) * np.float64(optical_frame.scale))
