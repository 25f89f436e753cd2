"""Simulated lidars: a scan pattern with a noise model, and the mounts that suit it. Lengths are metres."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.mount import Mount
from calotte.kernel import kernel
from calotte.simulation.primitives import DROPOUT, END, HALF_WIDTH, ROUGHNESS, SIDE, START, Solids
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.scan_patterns import MAX_RAY_COUNT, ScanPattern, draw_pattern

MIN_MIXED_GAP_M = 0.1
MAX_MIXED_GAP_M = 1.2  # Echoes that are farther apart than the pulse's length do not merge.


class LidarNoise(NamedTuple):
    """The parameters of a lidar's noise. Fractions are in [0, 1]. The defaults describe an ideal lidar."""

    min_range: float = 0.1
    max_range: float = 100.0
    range_sigma: float = 0.0
    ring_bias_sigma: float = 0.0  # of each ring's constant range error
    range_step: float = 0.0001
    dropout_gain: float = 0.0  # the factor on each solid's dropout
    range_dropout: float = 0.0  # the fraction of rays without a return at max_range
    random_dropout: float = 0.0  # the fraction of all rays without a return
    divergence: float = 0.0  # radians by which silhouettes widen on each side
    mixed_fraction: float = 0.0  # of the rays at a depth edge, whose range is between both surfaces
    blocked_azimuth: float = 0.0  # radians: the center of a sector that the carrier blocks
    blocked_half_angle: float = 0.0  # radians


@dataclass(frozen=True)
class Lidar:
    pattern: ScanPattern
    noise_model: LidarNoise

    @classmethod
    def random(cls, seed: int | RandomGenerator, kind: str | None = None, max_ray_count: int = MAX_RAY_COUNT) -> Lidar:
        """Draw a lidar. See `draw_pattern` for `kind` and `max_ray_count`."""
        rng = resolve_rng(seed)
        pattern = draw_pattern(rng, kind, max_ray_count)
        noise_model = LidarNoise(
            min_range=rng.uniform(0.1, 0.9),
            max_range=rng.uniform(25, 100),
            range_sigma=rng.draw_log_uniform(0.005, 0.03),
            ring_bias_sigma=rng.draw_zero_inflated(0.6, 0, 0.012),
            range_step=rng.choice((0.001, 0.002, 0.004, 0.008)),
            dropout_gain=rng.uniform(0, 0.8),
            range_dropout=rng.draw_zero_inflated(0.6, 0.1, 1),
            random_dropout=rng.uniform(0, 0.02) + rng.draw_zero_inflated(0.08, 0.1, 0.6),
            divergence=rng.uniform(0.0003, 0.003),
            mixed_fraction=rng.draw_zero_inflated(0.7, 0.05, 0.6),
            blocked_azimuth=rng.draw_angle(),
            blocked_half_angle=rng.draw_zero_inflated(0.25, 0.03, 0.8) if pattern.max_azimuth > 120 else 0.0,
        )
        return cls(pattern, noise_model)

    def is_in_view(self, points: np.ndarray) -> NDArray[np.bool_]:
        """Return whether each of `points` (..., 3), in the optical frame, is in the unblocked field of view."""
        model = self.noise_model
        offsets = np.arctan2(points[..., 0], points[..., 2]) - model.blocked_azimuth
        return self.pattern.is_in_view(points) & (np.cos(offsets) <= math.cos(model.blocked_half_angle))

    def widen_solids(self, solids: Solids, height: float) -> Solids:
        """Return `solids` widened by the beam's footprint, for a lidar at `height` above the origin."""
        centers = (solids[:, START:END] + solids[:, END:SIDE]) / 2
        widened = solids.copy()
        distances = np.linalg.norm(centers - (0, 0, height), axis=1, keepdims=True)
        widened[:, HALF_WIDTH:DROPOUT] += self.noise_model.divergence * distances
        return widened

    def measure_points(
        self, ranges: NDArray[np.float32], hit_indices: NDArray[np.int32], solids: Solids, rng: RandomGenerator
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Convert the output of `cast_rays` to noisy points (n, 3) in the optical frame, and the ray of each."""
        pattern = self.pattern
        generator = np.random.default_rng(rng.getrandbits(64))
        ring_biases = generator.normal(0, self.noise_model.ring_bias_sigma, pattern.ring_indices.max() + 1)
        return _measure_points(
            pattern.directions,
            pattern.ring_indices,
            ring_biases,
            ranges,
            hit_indices,
            solids,
            self.noise_model,
            generator,
        )


def draw_lidar_mount(rng: RandomGenerator, pattern: ScanPattern) -> Mount:
    """Draw a mount on a robot or a tripod, on a wall, or under a ceiling, from which `pattern` covers people."""
    low, high = pattern.elevation_range
    tilt, roll = rng.gauss(0, 1.5), rng.gauss(0, 1.5)
    raised_height = rng.triangular(2, 6, 2.4)
    if pattern.kind == "dome":
        return Mount(max(raised_height, 2.3), tilt, 180 + roll)
    is_upward = high > -2 * low
    is_directional = pattern.kind in ("rosette", "raster")
    if not rng.draw_bernoulli(0.45 if is_upward or is_directional else 0.25):
        return Mount(rng.triangular(0.3, 2, 0.5 if is_upward else 0.9), tilt, roll)
    if is_upward:
        return Mount(raised_height, tilt + rng.draw_zero_inflated(0.3, 5, 40), 180 + roll)
    if is_directional or rng.draw_bernoulli(0.65):
        # The optical axis reaches chest height at this distance.
        tilt = math.degrees(math.atan2(raised_height - 1.2, rng.uniform(2, 9)))
    else:
        raised_height = min(raised_height, 1.5 + 5 * math.tan(math.radians(min(-low, high))))
    return Mount(raised_height, tilt, roll + 180 * rng.draw_bernoulli(0.2))


@kernel
def _measure_points(
    directions: NDArray[np.float32],
    ring_indices: NDArray[np.int64],
    ring_biases: NDArray[np.float64],
    ranges: NDArray[np.float32],
    hit_indices: NDArray[np.int32],
    solids: Solids,
    model: LidarNoise,
    generator: np.random.Generator,
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    ray_count = len(directions)
    points = np.empty((ray_count, 3), np.float32)
    ray_indices = np.empty(ray_count, np.int64)
    blocked_x, blocked_z = math.sin(model.blocked_azimuth), math.cos(model.blocked_azimuth)
    blocked_cosine = math.cos(model.blocked_half_angle)
    point_count = 0
    for i in range(ray_count):
        x, y, z, distance = directions[i, 0], directions[i, 1], directions[i, 2], float(ranges[i])
        if not model.min_range < distance < model.max_range:
            continue
        if model.blocked_half_angle > 0 and x * blocked_x + z * blocked_z > blocked_cosine * math.sqrt(x * x + z * z):
            continue
        # A dark surface is lost more often at long range, where its echo is weak.
        surface_dropout = solids[hit_indices[i], DROPOUT] * model.dropout_gain * min(0.5 + distance / 10, 1.25)
        range_dropout = model.range_dropout * (distance / model.max_range) ** 2
        if generator.random() > (1 - surface_dropout) * (1 - range_dropout) * (1 - model.random_dropout):
            continue
        for neighbor in (max(i - 1, 0), min(i + 1, ray_count - 1)):
            gap = ranges[neighbor] - ranges[i]
            is_edge = hit_indices[neighbor] != hit_indices[i] and MIN_MIXED_GAP_M < gap < MAX_MIXED_GAP_M
            if is_edge and generator.random() < model.mixed_fraction:
                distance = ranges[i] + gap * generator.random() ** 2
        sigma = math.sqrt(model.range_sigma**2 + solids[hit_indices[i], ROUGHNESS] ** 2)
        distance += ring_biases[ring_indices[i]] + sigma * generator.standard_normal()
        distance = np.rint(distance / model.range_step) * model.range_step
        points[point_count, 0], points[point_count, 1], points[point_count, 2] = (
            x * distance,
            y * distance,
            z * distance,
        )
        ray_indices[point_count] = i
        point_count += 1
    return points[:point_count], ray_indices[:point_count]
