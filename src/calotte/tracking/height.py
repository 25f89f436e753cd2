"""A person's height, from the heads of one track."""

import math
from dataclasses import dataclass, field

from calotte.detection.ground import MIN_STANDING_CLEARANCE_M

HEAD_TOP_OFFSET_M = 0.11  # from the center of a head to its top
# The local ground applies if it was visible for this fraction of the weight and for more than one head.
MIN_GROUND_WEIGHT_FRACTION = 0.2
MIN_GROUND_WEIGHT = 1.2
MIN_GROUND_CORRECTION_M = 0.05  # A smaller one is noise.


@dataclass(slots=True)
class _WeightedMean:
    weighted_sum: float = 0.0
    weight: float = 0.0

    def add_value(self, value: float, weight: float) -> None:
        self.weighted_sum += weight * value
        self.weight += weight

    @property
    def mean(self) -> float:
        return self.weighted_sum / self.weight


@dataclass(slots=True)
class HeightEstimator:
    """The weighted mean height of the top of a head: above the local ground if that was visible, else the floor."""

    _above_floor: _WeightedMean = field(default_factory=_WeightedMean)
    _above_ground: _WeightedMean = field(default_factory=_WeightedMean)

    def add_head(self, z: float, ground_z: float | None, weight: float, is_walking: bool) -> None:
        """Add a head's center. A raised surface close below someone who does not walk is a seat, a bed or a desk."""
        self._above_floor.add_value(z, weight)
        if ground_z is not None and (ground_z <= 0 or is_walking or z - ground_z >= MIN_STANDING_CLEARANCE_M):
            self._above_ground.add_value(z - ground_z, weight)

    @property
    def weight(self) -> float:
        return self._above_floor.weight

    @property
    def height(self) -> float:
        floor, ground = self._above_floor, self._above_ground
        has_ground = ground.weight >= max(MIN_GROUND_WEIGHT_FRACTION * floor.weight, MIN_GROUND_WEIGHT)
        is_corrected = has_ground and not math.isclose(ground.mean, floor.mean, abs_tol=MIN_GROUND_CORRECTION_M)
        return (ground if is_corrected else floor).mean + HEAD_TOP_OFFSET_M
