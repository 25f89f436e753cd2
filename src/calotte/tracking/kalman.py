"""A constant-velocity Kalman filter on the floor plan."""

from calotte.tracking.config import TrackerConfig


class ConstantVelocityFilter:
    """Estimates position and velocity, in metres and seconds.

    The x and y axes are independent and have equal noise, so they use one 2x2 covariance matrix, held as three
    scalars. The state is that of the last measurement; `dt` is the time since then.
    """

    def __init__(self, x: float, y: float, variance: float, config: TrackerConfig) -> None:
        self.x, self.y = x, y
        self.vx, self.vy = 0.0, 0.0
        self._config = config
        self._position_variance = variance
        self._covariance = 0.0  # of position and velocity
        self._velocity_variance = config.initial_velocity_variance_m2ps2

    def predict_state(self, dt: float, hold_position: bool) -> tuple[float, float, float]:
        """Return the predicted x, y and position variance. With `hold_position`, the velocity is not applied."""
        acceleration_noise = self._config.acceleration_noise_m2ps3
        variance = self._position_variance + dt * (
            2 * self._covariance + dt * (self._velocity_variance + dt * acceleration_noise / 3)
        )
        motion_dt = 0.0 if hold_position else dt
        return self.x + motion_dt * self.vx, self.y + motion_dt * self.vy, variance

    def update_state(self, x: float, y: float, variance: float, score: float, dt: float, hold_position: bool) -> None:
        """Predict over `dt`, then correct with the measurement (x, y), whose `variance` applies at a `score` of 1."""
        config = self._config
        predicted_x, predicted_y, position_variance = self.predict_state(dt, hold_position)
        covariance = self._covariance + dt * (self._velocity_variance + dt * config.acceleration_noise_m2ps3 / 2)
        velocity_variance = self._velocity_variance + dt * config.acceleration_noise_m2ps3

        max_factor = config.zero_score_variance_factor
        measurement_variance = variance * (max_factor - (max_factor - 1) * score)
        dx, dy = x - predicted_x, y - predicted_y
        squared_innovation = dx * dx + dy * dy

        # After a sharp turn the old velocity is wrong: inflate its variance so that the measurement replaces it.
        is_outlier = squared_innovation > config.maneuver_min_sigmas**2 * (position_variance + measurement_variance)
        if is_outlier and dt > 0 and score > config.maneuver_min_score:
            inflation = min(squared_innovation / (4 * dt * dt), config.max_variance_inflation_m2ps2)
            position_variance += inflation * dt * dt
            covariance += inflation * dt
            velocity_variance += inflation

        innovation_variance = position_variance + measurement_variance
        position_gain = position_variance / innovation_variance
        velocity_gain = covariance / innovation_variance
        self.x = predicted_x + position_gain * dx
        self.y = predicted_y + position_gain * dy
        self.vx += velocity_gain * dx
        self.vy += velocity_gain * dy
        self._position_variance = position_variance * (1 - position_gain)
        self._covariance = covariance * (1 - position_gain)
        self._velocity_variance = velocity_variance - velocity_gain * covariance
