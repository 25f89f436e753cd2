"""The ray directions of lidars, and the distribution of each kind's parameters.

Directions are in the optical frame, where the spin axis is -y. Azimuth runs from +z towards +x, and elevation towards
-y. Angles are degrees.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calotte.simulation.rng import RandomGenerator

PATTERN_KIND_WEIGHTS = {
    "16 beams": 0.35, "32 beams": 0.1, "32 non-uniform beams": 0.09, "64 beams": 0.13, "128 beams": 0.08,
    "dome": 0.06, "rosette": 0.07, "non-repetitive": 0.08, "raster": 0.04,
}  # fmt: skip
MAX_RAY_COUNT = 33_000  # A random pattern with more rays is limited to a sector.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class ScanPattern:
    kind: str
    directions: NDArray[np.float32]  # (n, 3) unit vectors in scan order, ring by ring
    ring_indices: NDArray[np.int64]  # (n,); without rings, bands of elevation as wide as the mean ray spacing
    elevation_range: tuple[float, float]
    max_azimuth: float = 180.0  # The field of view is symmetric about +z.
    max_cone_angle: float = 180.0  # from +z

    @classmethod
    def from_beams(
        cls,
        kind: str,
        elevations: np.ndarray,
        azimuth_step: float,
        max_azimuth: float = 180.0,
        azimuth_offsets: np.ndarray | float = 0.0,
    ) -> ScanPattern:
        """Return the pattern of a spinning lidar. `azimuth_offsets` has one element per beam, like `elevations`."""
        columns = np.arange(-max_azimuth, max_azimuth - azimuth_step / 2, azimuth_step)
        azimuths = columns + np.broadcast_to(azimuth_offsets, len(elevations))[:, None]
        directions = _to_directions(azimuths, elevations[:, None])
        ring_indices = np.repeat(np.arange(len(elevations)), len(columns))
        return cls(kind, directions, ring_indices, (float(elevations.min()), float(elevations.max())), max_azimuth)

    def is_in_view(self, points: np.ndarray) -> NDArray[np.bool_]:
        """Return whether each of `points` (..., 3), in the optical frame, is inside the field of view."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        elevations = np.degrees(np.arctan2(-y, np.hypot(x, z)))
        return (
            (elevations >= self.elevation_range[0])
            & (elevations <= self.elevation_range[1])
            & (np.degrees(np.abs(np.arctan2(x, z))) <= self.max_azimuth)
            & (np.degrees(np.arctan2(np.hypot(x, y), z)) <= self.max_cone_angle)
        )


def draw_pattern(rng: RandomGenerator, kind: str | None = None, max_ray_count: int = MAX_RAY_COUNT) -> ScanPattern:
    """Draw a pattern of at most about `max_ray_count` rays. `kind` is a key of PATTERN_KIND_WEIGHTS, or is drawn."""
    kind = kind or rng.draw_categorical(PATTERN_KIND_WEIGHTS)
    if kind == "rosette":
        return _draw_rosette(rng, min(int(rng.draw_log_uniform(9_000, 36_000)), max_ray_count))
    if kind == "non-repetitive":
        return _draw_non_repetitive(rng, int(rng.draw_log_uniform(18_000, 100_000)), max_ray_count)
    elevations, azimuth_step = _draw_beams(rng, kind)
    max_azimuth = min(60 if kind == "raster" else 180, max_ray_count / len(elevations) * azimuth_step / 2)
    # The beams of one column fire in sequence, and many lidars have their emitters in staggered groups.
    beam_indices = np.arange(len(elevations))
    stagger = 0 if kind in ("16 beams", "raster") else rng.draw_zero_inflated(0.6, 0.3, 2.8)
    offsets = (beam_indices % 4 - 1.5) * stagger + azimuth_step * (rng.random() + beam_indices * rng.random() % 1)
    return ScanPattern.from_beams(kind, elevations, azimuth_step, max_azimuth, offsets)


def _draw_beams(rng: RandomGenerator, kind: str) -> tuple[np.ndarray, float]:
    """Draw the beams' elevations and the azimuth step."""
    rotation_step = rng.choice((0.2, 0.2, 0.1, 0.4, rng.uniform(0.1, 0.4), rng.uniform(0.4, 0.9)))
    encoder_step = 360 / rng.choice((512, 1024, 1024, 2048))
    match kind:
        case "16 beams":
            return np.linspace(-15, 15, 16), rotation_step
        case "32 beams":
            low, high = rng.choice(((-30.67, 10.67), (-16, 15), (-22.5, 22.5), (-45, 45)))
            return np.linspace(low, high, 32), rng.choice((rotation_step, encoder_step))
        case "32 non-uniform beams":
            # Dense at the horizon, and sparse at both ends.
            steps = np.arange(-19, 13)
            dense_step = rng.uniform(0.33, 0.7)
            tails = np.where(
                steps < 0, -(25 - 19 * dense_step) * (steps / 19) ** 6, (15 - 12 * dense_step) * (steps / 12) ** 6
            )
            return steps * dense_step + tails, rotation_step
        case "64 beams" | "128 beams":
            low, high = rng.choice(((-11.25, 11.25), (-16.6, 16.6), (-22.5, 22.5), (-22.5, 22.5), (-45, 45), (-25, 15)))
            return np.linspace(low, high, int(kind.split()[0])), encoder_step
        case "dome":
            return np.linspace(rng.uniform(0, 3), 89, rng.choice((32, 64, 128))), rng.choice((0.2, encoder_step))
        case "raster":
            return np.linspace(-12.5, 12.5, rng.choice((64, 96, 126))), rng.uniform(0.18, 0.3)
    raise ValueError(f"unknown scan pattern {kind!r}: expected one of {', '.join(PATTERN_KIND_WEIGHTS)}")


def _draw_rosette(rng: RandomGenerator, ray_count: int) -> ScanPattern:
    """Draw the trace of two counter-rotating prisms, which is densest at the center of a 70 degree cone."""
    cone_angle = 35.0
    turns = np.arange(ray_count, dtype=np.float32) * np.float32(2 * math.pi / rng.draw_log_uniform(120, 900))
    first = turns + np.float32(rng.draw_angle())
    second = turns * np.float32(-rng.uniform(0.6, 0.66)) + np.float32(rng.draw_angle())
    azimuths = (np.cos(first) + np.cos(second)) * (cone_angle / 2)
    elevations = (np.sin(first) + np.sin(second)) * (cone_angle / 2)
    bands = _to_bands(elevations, math.sqrt(math.pi * cone_angle**2 / ray_count))
    directions = _to_directions(azimuths, elevations)
    return ScanPattern("rosette", directions, bands, (-cone_angle, cone_angle), cone_angle, cone_angle)


def _draw_non_repetitive(rng: RandomGenerator, full_ray_count: int, max_ray_count: int) -> ScanPattern:
    """Draw a trace that oscillates over 59 degrees of elevation while it spins, with `full_ray_count` in 360."""
    low, high = -7.0, 52.0
    sector_fraction = min(max_ray_count / full_ray_count, 1)
    max_azimuth = 180 * sector_fraction
    rays_per_turn = rng.uniform(400, 1100)
    turns = np.arange(int(full_ray_count * sector_fraction)) / (rays_per_turn * sector_fraction) + rng.random()
    whole_turns = np.floor(turns)
    azimuths = (turns - whole_turns - 0.5) * 2 * max_azimuth
    phases = whole_turns * GOLDEN_RATIO / 2 + azimuths / 360 * rng.uniform(0.1, 1.2) + rng.random()
    elevations = low + (high - low) * 2 * np.abs(phases - np.floor(phases) - 0.5)
    bands = _to_bands(elevations, math.sqrt(360 * (high - low) / full_ray_count))
    return ScanPattern("non-repetitive", _to_directions(azimuths, elevations), bands, (low, high), max_azimuth)


def _to_bands(elevations: np.ndarray, band_width: float) -> NDArray[np.int64]:
    return ((elevations + 90) / band_width).astype(np.int64)


def _to_directions(azimuths: np.ndarray, elevations: np.ndarray) -> NDArray[np.float32]:
    """Return unit vectors (n, 3). `elevations` is broadcast to the shape of `azimuths`."""
    azimuths, elevations = (angles.astype(np.float32) * np.float32(math.pi / 180) for angles in (azimuths, elevations))
    planar = np.cos(elevations)
    directions = np.empty((*azimuths.shape, 3), np.float32)
    directions[..., 0] = np.sin(azimuths) * planar
    directions[..., 1] = -np.sin(elevations)
    directions[..., 2] = np.cos(azimuths) * planar
    return directions.reshape(-1, 3)
