"""Stairs, ramps and platforms that people stand on. Lengths are metres."""

import math
from dataclasses import dataclass

from calotte.simulation.primitives import BOX, SolidBuilder, Solids
from calotte.simulation.rng import RandomGenerator

FLOOR_EXTENT_M = 40.0
FOUNDATION_DEPTH_M = 3.0
HANDRAIL_HEIGHT_M = 0.92


@dataclass(frozen=True)
class Terrain:
    """A slope along +y that starts on the floor at the origin, followed by a level landing."""

    kind: str  # "stairs", "ramp" or "platform"
    width: float
    slope_length: float
    landing_length: float
    rise: float  # the height of the landing, negative below the floor
    step_count: int = 0  # 0 for a ramp
    has_handrails: bool = False

    @classmethod
    def from_rng(cls, rng: RandomGenerator, kind: str, max_rise: float = 2.4) -> Terrain:
        width = rng.uniform(1.0, 3.0)
        sign = -1 if rng.draw_bernoulli(0.18) else 1
        max_rise = min(max_rise, 1.5) if sign < 0 else max_rise
        has_handrails = rng.draw_bernoulli(0.65)
        if kind == "platform":
            return cls(kind, width + 1, 0.3, rng.uniform(1.5, 3), rng.uniform(0.2, min(max_rise, 1.3)), 1)
        if kind == "ramp":
            length = rng.uniform(2.5, 6)
            rise = sign * min(length * rng.uniform(0.06, 0.22), max_rise)
            return cls(kind, width, length, rng.uniform(0.8, 2), rise, 0, has_handrails)
        step_height = rng.uniform(0.15, 0.2)
        step_count = max(int(rng.uniform(0.35, 1) * max_rise / step_height), 2)
        length = step_count * rng.uniform(0.25, 0.32)
        return cls(kind, width, length, rng.uniform(0.8, 2), sign * step_count * step_height, step_count, has_handrails)

    @property
    def length(self) -> float:
        return self.slope_length + self.landing_length

    def compute_height(self, y: float) -> float:
        """Return the height of the surface at `y`."""
        progress = min(max(y / self.slope_length, 0), 1)
        return self.rise * (math.ceil(progress * self.step_count) / self.step_count if self.step_count else progress)

    def build_solids(self, floor_dropout: float = 0.0) -> Solids:
        """Build the terrain with the floor around it, which has an opening if the terrain descends."""
        builder = SolidBuilder(dropout=floor_dropout)
        half_width, extent = self.width / 2, FLOOR_EXTENT_M
        if self.rise > 0:
            _add_block(builder, (-extent, extent), (-extent, extent), 0)
        else:
            _add_block(builder, (-extent, -half_width), (-extent, extent), 0)
            _add_block(builder, (half_width, extent), (-extent, extent), 0)
            _add_block(builder, (-half_width, half_width), (-extent, 0), 0)
            _add_block(builder, (-half_width, half_width), (self.length, extent), 0)
        x_limits = (-half_width, half_width)
        _add_block(builder, x_limits, (self.slope_length, self.length), self.rise)
        for index in range(self.step_count):
            y_limits = (index * self.slope_length / self.step_count, (index + 1) * self.slope_length / self.step_count)
            _add_block(builder, x_limits, y_limits, self.compute_height(sum(y_limits) / 2))
        if not self.step_count:
            # The axis of the ramp's box is half its thickness below the surface, along the normal.
            half_thickness = abs(self.rise) / 2 + 0.01
            scale = half_thickness / math.hypot(self.slope_length, self.rise)
            y, z = self.rise * scale, -self.slope_length * scale
            builder.add_solid(BOX, (0, y, z), (0, y + self.slope_length, z + self.rise), half_width, half_thickness)
        if self.has_handrails:
            self._add_handrails(builder)
        return builder.to_solids()

    def _add_handrails(self, builder: SolidBuilder) -> None:
        builder.dropout = 0.0
        for x in (0.04 - self.width / 2, self.width / 2 - 0.04):
            end = (x, self.slope_length, self.rise + HANDRAIL_HEIGHT_M)
            builder.add_capsule((x, 0, HANDRAIL_HEIGHT_M), end, 0.025)
            for progress in (0, 1 / 3, 2 / 3, 1):
                y, z = progress * self.slope_length, progress * self.rise
                builder.add_rod((x, y, z - 0.2), (x, y, z + HANDRAIL_HEIGHT_M), 0.02)


def _add_block(
    builder: SolidBuilder, x_limits: tuple[float, float], y_limits: tuple[float, float], top_z: float
) -> None:
    center = (sum(x_limits) / 2, sum(y_limits) / 2, top_z - FOUNDATION_DEPTH_M / 2)
    builder.add_box(center, (x_limits[1] - x_limits[0], y_limits[1] - y_limits[0], FOUNDATION_DEPTH_M))
