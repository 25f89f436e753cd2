"""The state of one tracked person. Positions are in the floor frame, or in the world frame if frames have poses."""

import math
from collections import deque
from typing import NamedTuple

from calotte.tracking.config import TrackerConfig
from calotte.tracking.height import HeightEstimator
from calotte.tracking.kalman import ConstantVelocityFilter
from calotte.tracking.noise import NoiseEstimator

MIN_HEAD_WEIGHT_RATIO = 0.2  # to the weight of the bodies, for the height to be that of the heads
MAX_PENDING_OBSERVATIONS = 256  # bounds the memory of a track that is never confirmed

type Heading = tuple[float, float]  # a unit vector on the floor plan


class Measurement(NamedTuple):
    """A head's center, detected or estimated from a body. Python floats are faster here than an array."""

    x: float
    y: float
    z: float
    score: float
    ground_z: float | None = None
    is_body: bool = False


class Observation(NamedTuple):
    """A track's filtered position at a frame in which its head or its body was detected."""

    frame: int
    time: float
    x: float
    y: float
    z: float


class _Gap(NamedTuple):
    """A period without observations: the track's velocity before it, and the track's age at its end."""

    vx: float
    vy: float
    end_age_s: float


class Track:
    """A tracked person, in metres and seconds. The tracker updates it in place at each frame.

    Attributes
    ----------
    id : int
        0 while the track is tentative, and counted from 1 once it is confirmed.
    x, y, z : float
        The filtered center of the head at the last observation: in the floor frame or, with poses, the world frame.
    time_since_update : float
        Seconds from the last observation to the last frame.
    last_step_s : float
        Seconds between the last two observations, or 0 after the first.
    expected_heading : (x, y) or None
        The unit vector along which the person is expected to walk from the first observation.
    confirmation_score, body_confirmation_score : float
        Score-weighted seconds for which the head, and the walking body, were observed while the track was tentative.
    is_head_hidden : bool
        Whether the last observation was of a body.
    observations : deque of Observation
        Those of the last update. The update that confirms the track also gives all earlier ones.
    """

    def __init__(
        self,
        measurement: Measurement,
        config: TrackerConfig,
        expected_heading: Heading | None = None,
        sensor_noise: NoiseEstimator | None = None,
    ) -> None:
        self.id = 0
        self.z = measurement.z
        self.time_since_update = 0.0
        self.last_step_s = 0.0
        self.expected_heading = expected_heading
        self.confirmation_score = 0.0
        self.body_confirmation_score = 0.0
        self.is_head_hidden = measurement.is_body
        self.observations: deque[Observation] = deque(maxlen=MAX_PENDING_OBSERVATIONS)
        self._config = config
        self._noise = NoiseEstimator(config, sensor_noise)
        variance = self.get_measurement_variance(measurement.is_body)
        self._filter = ConstantVelocityFilter(measurement.x, measurement.y, variance, config)
        self._smoothed_vx, self._smoothed_vy = 0.0, 0.0
        self._age_s = 0.0
        self._last_gap: _Gap | None = None
        self._head_height = HeightEstimator()
        self._body_height = HeightEstimator()

    def __repr__(self) -> str:
        return f"Track(id={self.id}, x={self.x:.3f}, y={self.y:.3f}, z={self.z:.3f}, speed={self.speed:.2f})"

    @property
    def x(self) -> float:
        return self._filter.x

    @property
    def y(self) -> float:
        return self._filter.y

    @property
    def position(self) -> tuple[float, float]:
        return self._filter.x, self._filter.y

    @property
    def velocity(self) -> tuple[float, float]:
        return self._filter.vx, self._filter.vy

    @property
    def speed(self) -> float:
        return math.hypot(self._filter.vx, self._filter.vy)

    @property
    def height(self) -> float:
        """The person's height: the score-weighted mean height of the top of the head above the ground."""
        is_head_seen = self._head_height.weight >= MIN_HEAD_WEIGHT_RATIO * self._body_height.weight
        return (self._head_height if is_head_seen else self._body_height).height

    @property
    def is_stationary(self) -> bool:
        return (
            self._age_s > self._config.stationary_min_age_s
            and math.hypot(self._smoothed_vx, self._smoothed_vy) < self._config.stationary_max_speed_mps
        )

    @property
    def has_reversed_after_gap(self) -> bool:
        """Whether the direction reversed right after a gap, as when one person exits and another enters there."""
        gap = self._last_gap
        if gap is None or self._age_s > gap.end_age_s + self._config.reversal_window_s:
            return False
        vx, vy = self.velocity
        return vx * gap.vx + vy * gap.vy < -self._config.reversal_min_speed_after_mps * math.hypot(gap.vx, gap.vy)

    @property
    def timeout_s(self) -> float:
        """The `time_since_update` beyond which the track ends."""
        if not self.id:
            return self._config.tentative_timeout_s
        return self._config.stationary_timeout_s if self.is_stationary else self._config.moving_timeout_s

    def get_measurement_variance(self, is_body: bool = False) -> float:
        """Return the variance of each of x and y of this person's head or body, in square metres."""
        return max(self._noise.variance, self._config.body_position_variance_m2) if is_body else self._noise.variance

    def predict_state(self) -> tuple[float, float, float]:
        """Return the predicted x and y of the head at the last frame, and the variance of each."""
        return self._filter.predict_state(self.time_since_update, self._is_position_held())

    def update_state(self, measurement: Measurement, frame: int, time: float) -> None:
        """Correct the state with the head detected in `frame`, and append the result to `observations`."""
        config = self._config
        kalman_filter = self._filter
        x, y, z, score, ground_z, is_body = measurement
        dt = self.time_since_update
        is_gap = dt > max(config.min_gap_s, config.min_gap_steps * self.last_step_s)
        if is_gap and self.speed > config.reversal_min_speed_before_mps:
            self._last_gap = _Gap(kalman_filter.vx, kalman_filter.vy, self._age_s + dt)

        if score >= config.noise_min_score and not is_body:
            self._noise.add_position(self._age_s + dt, x, y)
        kalman_filter.update_state(x, y, self.get_measurement_variance(is_body), score, dt, self._is_position_held())
        self.z += (z - self.z) * score * min(config.z_smoothing_rate_per_s * dt, 1)

        smoothing_factor = min(dt / config.velocity_time_constant_s, 1)
        self._smoothed_vx += smoothing_factor * (kalman_filter.vx - self._smoothed_vx)
        self._smoothed_vy += smoothing_factor * (kalman_filter.vy - self._smoothed_vy)

        weight = score * score + 1e-9  # `height` divides by the sum, also if all scores are 0.
        height_estimator = self._body_height if is_body else self._head_height
        height_estimator.add_head(z, ground_z, weight, self.speed > config.walking_min_speed_mps)

        self._age_s += dt
        self.is_head_hidden = is_body
        self.last_step_s = dt
        self.time_since_update = 0.0
        self.observations.append(Observation(frame, time, kalman_filter.x, kalman_filter.y, self.z))

    def _is_position_held(self) -> bool:
        """A stationary track's velocity is noise, so it is not extrapolated across a gap."""
        return self.time_since_update > self._config.min_gap_s and self.is_stationary
