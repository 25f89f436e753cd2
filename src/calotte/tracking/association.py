"""Assignment of a frame's measurements to tracks. Costs are negative log-likelihoods."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from calotte.tracking.config import TrackerConfig
from calotte.tracking.track import Measurement, Track


def associate_measurements(
    tracks: Sequence[Track],
    measurements: Sequence[Measurement],
    start_score: float,
    config: TrackerConfig,
    is_low_rate: bool,
) -> dict[int, Track]:
    """Solve the minimum-cost assignment, and return the track for the index of each matched measurement."""
    if not tracks or not measurements:
        return {}
    costs = _compute_cost_matrix(tracks, measurements, start_score, config, is_low_rate)
    rows, columns = linear_sum_assignment(costs)
    return {
        column: tracks[row]
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if costs[row, column] < config.no_match_cost
    }


def _compute_cost_matrix(
    tracks: Sequence[Track],
    measurements: Sequence[Measurement],
    start_score: float,
    config: TrackerConfig,
    is_low_rate: bool,
) -> NDArray[np.float64]:
    """Return the costs, of shape (n_tracks, n_measurements), capped at `config.no_match_cost`."""
    costs = np.full((len(tracks), len(measurements)), config.no_match_cost)
    half_width_m = config.search_half_width_m
    for row, track in enumerate(tracks):
        predicted_x, predicted_y, position_variance = track.predict_state()
        priority_cost = 0.0 if track.id else config.tentative_track_cost
        max_variance = _get_max_innovation_variance(track, config)

        for column, (x, y, z, score, _, is_body) in enumerate(measurements):
            if abs(x - predicted_x) > half_width_m or abs(y - predicted_y) > half_width_m:
                continue
            innovation_m = math.hypot(x - predicted_x, y - predicted_y)
            if is_body and not is_low_rate and innovation_m > config.body_gate_radius_m:
                continue
            if is_body and abs(z - track.z) > config.body_max_z_change_m:
                continue
            if innovation_m < config.gate_radius_m:
                variance = min(position_variance + track.get_measurement_variance(is_body), max_variance)
                base_cost = priority_cost + math.log(variance / config.measurement_variance_m2)
                position_cost = base_cost + innovation_m * innovation_m / (2 * variance)
            else:
                position_cost = config.no_match_cost
            if is_low_rate:
                walking_cost = priority_cost + _compute_walking_cost(track, x, y, config)
                position_cost = min(position_cost + config.unsteady_motion_cost, walking_cost)
            if position_cost > config.reacquisition_min_prediction_cost and score >= start_score:
                position_cost = min(position_cost, _compute_reacquisition_cost(track, x, y, innovation_m, config))
            cost = position_cost + _compute_height_cost(track, z, is_body, config) - math.log(score + 1e-3)
            costs[row, column] = min(cost, config.no_match_cost)
    return costs


def _get_max_innovation_variance(track: Track, config: TrackerConfig) -> float:
    """Return the cap that keeps a track in a gap from capturing other people's heads."""
    if track.time_since_update < config.moving_timeout_s:
        return config.max_innovation_variance_m2
    return config.max_stationary_innovation_variance_m2


def _compute_reacquisition_cost(track: Track, x: float, y: float, innovation_m: float, config: TrackerConfig) -> float:
    """Return the cost of explaining (x, y) by a sharp turn, or infinity if the track cannot have moved that far."""
    if track.time_since_update >= config.min_gap_s:
        return math.inf
    speed = track.speed if track.id else max(track.speed, config.tentative_assumed_speed_mps)
    radius_m = config.reacquisition_base_radius_m + track.time_since_update * (
        speed + config.reacquisition_speed_margin_mps
    )
    if math.dist((x, y), track.position) < radius_m:
        return config.reacquisition_base_cost + config.reacquisition_innovation_cost * innovation_m / radius_m
    return math.inf


def _compute_walking_cost(track: Track, x: float, y: float, config: TrackerConfig) -> float:
    """Return the cost of explaining (x, y) by steady motion: at the track's velocity, or else along its heading."""
    dt = track.time_since_update
    if track.last_step_s:
        predicted_x, predicted_y, _ = track.predict_state()
        along_m = x - predicted_x
        across_m = y - predicted_y
        along_std_mps = config.steady_velocity_std_mps
        across_std_mps = config.steady_velocity_std_mps
    elif track.expected_heading:
        heading_x, heading_y = track.expected_heading
        dx, dy = x - track.x, y - track.y
        along_m = dx * heading_x + dy * heading_y - config.walking_speed_mps * dt
        across_m = dx * heading_y - dy * heading_x
        along_std_mps = config.running_speed_std_mps if along_m > 0 else config.walking_speed_std_mps
        across_std_mps = config.walking_lateral_std_mps
    else:
        return math.inf
    cost = 0.0
    for residual_m, std_mps in ((along_m, along_std_mps), (across_m, across_std_mps)):
        variance = 2 * config.measurement_variance_m2 + (std_mps * dt) ** 2
        squared_sigmas = residual_m * residual_m / variance
        cost += (math.log(variance / config.measurement_variance_m2) + squared_sigmas) / 2
    return cost


def _compute_height_cost(track: Track, z: float, is_body: bool, config: TrackerConfig) -> float:
    """Return a robust cost of the change in z: quadratic near 0, and linear in the tails."""
    std_m = config.z_std_m * math.sqrt(track.get_measurement_variance() / config.measurement_variance_m2)
    std_m += config.z_std_growth_mps * min(track.time_since_update, config.z_std_max_growth_time_s)
    if is_body or track.is_head_hidden:
        std_m += config.body_z_std_m
    residual = (z - track.z) / std_m
    return min(residual * residual / 2, abs(residual) * config.z_cost_per_sigma)
