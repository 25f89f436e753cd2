"""The tracker's parameters."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackerConfig:
    """Thresholds and noise levels of the tracker.

    A suffix gives the unit: `_m` metres, `_s` seconds, `_mps` m/s, `_m2` m², `_m2ps2` m²/s² and `_m2ps3` m²/s³.
    Scores run from 0 to 1, and costs are negative log-likelihoods.
    """

    # Timestamps
    max_lateness_s: float = 0.25  # A frame up to this late is dropped. A longer jump back is a clock reset.
    max_frame_interval_s: float = 0.1  # assumed for a repeated timestamp while the frame rate is unknown

    # Time without an observation after which a track ends
    tentative_timeout_s: float = 0.8
    moving_timeout_s: float = 1.1
    stationary_timeout_s: float = 4.0

    # Kalman filter, per axis
    measurement_variance_m2: float = 0.04**2  # of the center of a head with score 1, unless noise is higher
    zero_score_variance_factor: float = 4.0  # The measurement variance rises linearly to this multiple at score 0.
    initial_velocity_variance_m2ps2: float = 1.4**2
    acceleration_noise_m2ps3: float = 2.5  # spectral density
    maneuver_min_score: float = 0.5
    maneuver_min_sigmas: float = 3.0  # An innovation beyond this inflates the velocity variance.
    max_variance_inflation_m2ps2: float = 9.0

    # Estimation of the measurement variance
    max_measurement_variance_m2: float = 0.14**2
    noise_min_score: float = 0.5
    noise_max_span_s: float = 0.35  # of three consecutive observations
    noise_prior_sample_count: int = 2
    noise_max_sample_count: int = 25

    # Smoothing and motion state
    z_smoothing_rate_per_s: float = 8.0
    velocity_time_constant_s: float = 0.6
    stationary_max_speed_mps: float = 0.25
    stationary_min_age_s: float = 1.0
    min_gap_s: float = 0.3  # A longer time without an observation is a gap.
    min_gap_steps: float = 1.5  # For a reversal, a gap also exceeds this multiple of the previous time step.

    # A track that reverses right after a gap has switched to another person.
    reversal_min_speed_before_mps: float = 0.6
    reversal_min_speed_after_mps: float = 0.4  # against the direction before the gap
    reversal_window_s: float = 0.7

    # Association
    no_match_cost: float = 12.0  # A pair must cost less than this.
    tentative_track_cost: float = 1.5  # gives confirmed tracks priority
    search_half_width_m: float = 1.6  # of the square around the prediction in which heads are considered
    gate_radius_m: float = 1.1
    max_innovation_variance_m2: float = 0.4**2
    max_stationary_innovation_variance_m2: float = 0.2**2  # applies after `moving_timeout_s`
    z_std_m: float = 0.07
    z_std_growth_mps: float = 0.1
    z_std_max_growth_time_s: float = 1.0
    z_cost_per_sigma: float = 1.5  # slope of the linear tail, which limits the cost of an outlier

    # Association after a sharp turn, by distance from the last position and not from the prediction
    reacquisition_min_prediction_cost: float = 6.0  # A turn is considered if the prediction costs more than this.
    reacquisition_base_cost: float = 7.0
    reacquisition_innovation_cost: float = 2.0  # for an innovation as long as the search radius
    reacquisition_base_radius_m: float = 0.15
    reacquisition_speed_margin_mps: float = 1.0
    tentative_assumed_speed_mps: float = 2.3  # A tentative track's velocity estimate has not converged.

    # At a low frame rate, a step is as long as the distance between two people, so the nearest head is often wrong.
    low_rate_min_interval_s: float = 0.22  # The rules below apply to frames further apart than this.
    walking_speed_mps: float = 1.25  # expected of a new track, towards the nearest line
    walking_speed_std_mps: float = 0.45  # below that speed
    running_speed_std_mps: float = 0.7  # above it
    walking_lateral_std_mps: float = 0.25
    steady_velocity_std_mps: float = 0.25  # the change of a walker's velocity from one frame to the next
    unsteady_motion_cost: float = 3.0  # for any other motion
    first_observation_step_s: float = 0.14  # the weight of a track's first head in its confirmation score

    # Initiation: a head near one with a higher score is often a hand, a shoulder or a backpack.
    initiation_clearance_m: float = 0.35
    high_confidence_score: float = 0.9  # Such a head needs no clearance.

    # Confirmation: each observation adds (score - penalty) * time step to the confirmation score.
    confirmation_threshold_s: float = 0.09
    min_confirmation_score_s: float = -0.1
    isolation_radius_m: float = 0.55  # A head is isolated if none within this radius has a higher score.
    walking_min_speed_mps: float = 0.5
    walking_score_penalty: float = 0.1
    isolated_score_penalty: float = 0.5
    crowded_score_penalty: float = 0.6
    max_confirmation_step_s: float = 0.08
    max_confident_confirmation_step_s: float = 0.2  # for a walking track or a high-confidence head
    # Dogs and luggage move as walkers do, so a head at their height needs higher scores for longer.
    low_head_max_height_m: float = 1.0  # of the center above the ground
    low_head_score_penalty: float = 0.4
    low_head_step_factor: float = 0.5

    # Bodies: people whose head is hidden. They are matched after the heads, to the tracks that got none.
    body_position_variance_m2: float = 0.08**2  # at least
    body_z_std_m: float = 0.1  # added to `z_std_m`
    body_gate_radius_m: float = 0.5
    body_max_z_change_m: float = 0.3
    body_clearance_m: float = 0.55  # A body this near to a track is that person.
    body_limb_radius_m: float = 0.9  # A body this near to a seen head may be that walker's trailing leg.
    body_start_score: float = 0.6
    body_score_penalty: float = 0.5
    body_gap_penalty: float = 0.4
    body_confirmation_threshold_s: float = 0.1
    body_min_speed_mps: float = 0.3
    body_min_displacement_m: float = 0.5  # from a track's first observation, for confirmation by bodies
