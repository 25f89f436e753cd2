"""The noise of measured head positions, which is several times higher for a sparse lidar than for a depth camera."""

from collections import deque

from calotte.tracking.config import TrackerConfig

MAX_SAMPLE_RATIO = 12.0  # to the current variance, which limits the effect of a wrong match


class NoiseEstimator:
    """Estimates the variance of x and of y from how far each position is off the line between its neighbors.

    An estimator with a `parent`, which stands for the sensor, starts from the parent's variance and updates it too.
    """

    def __init__(self, config: TrackerConfig, parent: NoiseEstimator | None = None) -> None:
        self._config = config
        self._parent = parent
        self._positions: deque[tuple[float, float, float]] = deque(maxlen=3)
        self._mean: float = parent._mean if parent else config.measurement_variance_m2
        self._sample_count = config.noise_prior_sample_count
        self.variance: float = parent.variance if parent else self._mean

    def add_position(self, time: float, x: float, y: float) -> None:
        self._positions.append((time, x, y))
        if len(self._positions) < 3:
            return
        (first_time, first_x, first_y), (middle_time, middle_x, middle_y), _ = self._positions
        if not 0 < time - first_time <= self._config.noise_max_span_s:  # Over a longer span, walkers accelerate.
            return
        fraction = (middle_time - first_time) / (time - first_time)
        dx = first_x + fraction * (x - first_x) - middle_x
        dy = first_y + fraction * (y - first_y) - middle_y
        sample = (dx * dx + dy * dy) / (2 * (1 + fraction**2 + (1 - fraction) ** 2))
        self._add_sample(sample)
        if self._parent:
            self._parent._add_sample(sample)

    def _add_sample(self, sample: float) -> None:
        config = self._config
        self._sample_count = min(self._sample_count + 1, config.noise_max_sample_count)
        self._mean += (min(sample, MAX_SAMPLE_RATIO * self.variance) - self._mean) / self._sample_count
        self.variance = min(max(self._mean, config.measurement_variance_m2), config.max_measurement_variance_m2)
