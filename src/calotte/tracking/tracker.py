"""The life cycle of tracks: initiation, confirmation and termination."""

import math
from collections.abc import Callable, Iterable, Sequence

from calotte.detection.results import Body, Head
from calotte.errors import InputError
from calotte.geometry.pose import Pose
from calotte.tracking.association import associate_measurements
from calotte.tracking.config import TrackerConfig
from calotte.tracking.noise import NoiseEstimator
from calotte.tracking.synchronization import FrameClock
from calotte.tracking.track import Heading, Measurement, Track


class Tracker:
    """Tracks people on the floor plan, at any frame rate from 2 frames a second.

    Parameters
    ----------
    start_score : float
        The minimum score of a head that starts a track. Any head can continue one, so pass low-score heads too.
    config : TrackerConfig, optional
    clock : FrameClock, optional
        If given, observations carry its time, which never decreases, and `advance_time` takes that time.

    Attributes
    ----------
    ended_tracks : list of Track
        The confirmed tracks that the last call of `update`, `advance_time` or `finish` ended.
    predict_heading : callable
        Gives the direction in which a person who appears at (x, y) probably walks, or None. It decides between
        ambiguous matches at a low frame rate.
    """

    def __init__(
        self, *, start_score: float = 0.25, config: TrackerConfig | None = None, clock: FrameClock | None = None
    ) -> None:
        self.start_score = start_score
        self.config = config or TrackerConfig()
        self.ended_tracks: list[Track] = []
        self.predict_heading: Callable[[float, float], Heading | None] = lambda _x, _y: None
        self._tracks: list[Track] = []
        self._clock = clock or FrameClock(self.config)
        self._is_time_repaired = clock is not None
        self._frame_index = -1
        self._last_id = 0
        self._sensor_noise = NoiseEstimator(self.config)
        self._has_poses: bool | None = None  # set by the first frame

    def update(
        self,
        heads: Iterable[Head],
        time: float,
        frame: int | None = None,
        *,
        pose: Pose | None = None,
        bodies: Iterable[Body] = (),
    ) -> list[Track]:
        """Process one frame, and return the confirmed tracks, including those without a head in this frame.

        `time` is in seconds. `frame` is the frame's index, by default one more than the previous one.
        `pose` is that of a moving sensor's floor frame in the world frame at `time`. Tracks are then in the world
        frame. Give it for all frames or for none. An invalid `time` or `pose` leaves the tracker unchanged.
        `bodies` are the people whose head is hidden.
        """
        self._check_pose(pose)
        time_step_s = self._clock.register_frame(time)
        self._has_poses = pose is not None
        self._frame_index = self._frame_index + 1 if frame is None else frame
        self.ended_tracks = []
        for track in self._tracks:
            if track.id:
                track.observations.clear()

        if time_step_s is not None:  # A late frame is dropped.
            for track in self._tracks:
                track.time_since_update += time_step_s
            self._end_tracks(_is_lost)
            time = self._clock.time if self._is_time_repaired else time
            observed_tracks = self._apply_heads([_create_measurement(head, pose) for head in heads], time)
            if body_measurements := [_create_measurement(body, pose) for body in bodies]:
                self._apply_bodies(body_measurements, observed_tracks, time)
        return [track for track in self._tracks if track.id]

    def advance_time(self, time: float) -> list[Track]:
        """End the tracks that have timed out by `time` although no frame arrived, and return the confirmed ones.

        The other tracks are unchanged, so the next `update` treats them as if this had not been called.
        """
        elapsed_s = self._clock.compute_elapsed_time(time, is_repaired=self._is_time_repaired)
        return self._end_tracks(lambda track: track.time_since_update + elapsed_s > track.timeout_s)

    def finish(self) -> list[Track]:
        """End all tracks, as at the end of a recording, and return the confirmed ones."""
        return self._end_tracks(lambda _: True)

    @property
    def _is_low_rate(self) -> bool:
        return (self._clock.frame_interval_s or 0.0) > self.config.low_rate_min_interval_s

    def _check_pose(self, pose: object) -> None:
        if pose is not None and not isinstance(pose, Pose):
            raise InputError(f"pose={pose!r} is not a calotte.Pose. Give Pose(x, y, yaw), in metres and degrees.")
        if self._has_poses is not None and self._has_poses != (pose is not None):
            raise InputError(
                f"pose={pose!r}, but the earlier frames had {'a' if self._has_poses else 'no'} pose, which would mix "
                "world and floor coordinates. Give a pose for all frames or for none, and skip a frame whose pose "
                "is unknown."
            )

    def _end_tracks(self, has_ended: Callable[[Track], bool]) -> list[Track]:
        active_tracks = []
        self.ended_tracks = []
        for track in self._tracks:
            if not has_ended(track):
                active_tracks.append(track)
            elif track.id:
                self.ended_tracks.append(track)
        self._tracks = active_tracks
        return self.ended_tracks

    def _start_track(self, measurement: Measurement) -> Track:
        heading = self.predict_heading(measurement.x, measurement.y)
        self._tracks.append(Track(measurement, self.config, heading, self._sensor_noise))
        return self._tracks[-1]

    def _confirm_track(self, track: Track) -> None:
        self._last_id += 1
        track.id = self._last_id

    def _apply_heads(self, measurements: Sequence[Measurement], time: float) -> list[Track]:
        """Continue or start a track for each head that qualifies, and return those tracks."""
        observed_tracks = []
        # A low-score head beside a better one is that person's backpack or shoulder, and must not keep a track alive.
        measurements = [
            measurement
            for measurement in measurements
            if measurement.score >= self.start_score
            or _is_local_maximum(measurement, measurements, self.config.initiation_clearance_m)
        ]
        matched_tracks = associate_measurements(
            self._tracks, measurements, self.start_score, self.config, self._is_low_rate
        )
        for index, measurement in enumerate(measurements):
            track = matched_tracks.get(index)
            if track is None:
                if not self._is_track_start(measurement, measurements):
                    continue
                track = self._start_track(measurement)
            if not track.id:
                self._update_confirmation(track, measurement, measurements)
            track.update_state(measurement, self._frame_index, time)
            observed_tracks.append(track)
        return observed_tracks

    def _apply_bodies(self, measurements: Sequence[Measurement], observed_tracks: list[Track], time: float) -> None:
        """Continue or start a track for each body that is none of `observed_tracks`, which have a head this frame."""
        config = self.config
        remaining = []
        for measurement in measurements:
            if track := _find_nearest_track(observed_tracks, measurement, config.body_clearance_m):
                self._update_body_confirmation(track, measurement.score)  # The head's score was low.
            else:
                remaining.append(measurement)
        candidates = [track for track in self._tracks if track not in observed_tracks]
        # An infinite start score disables reacquisition, which would let a track jump to an object beside it.
        matched_tracks = associate_measurements(candidates, remaining, math.inf, config, self._is_low_rate)
        for index, measurement in enumerate(remaining):
            track = matched_tracks.get(index)
            if track is None:
                is_clear = _find_nearest_track(self._tracks, measurement, config.body_clearance_m) is None
                if measurement.score < config.body_start_score or not is_clear:
                    continue
                track = self._start_track(measurement)
            track.update_state(measurement, self._frame_index, time)
            self._update_body_confirmation(track, measurement.score)

    def _update_body_confirmation(self, track: Track, score: float) -> None:
        """Add a body to the confirmation score of a tentative track that was just updated, if the track walks."""
        config = self.config
        if track.id or track.speed < config.body_min_speed_mps:
            return
        neighbors = [other for other in self._tracks if other.id and not other.is_head_hidden]
        if any(math.dist(other.position, track.position) < config.body_limb_radius_m for other in neighbors):
            return
        # A person gives a body in nearly every frame and an object only in some, so a gap counts against the track.
        step_s = min(track.last_step_s, self._clock.frame_interval_s or config.max_frame_interval_s)
        increment = (score - config.body_score_penalty) * step_s - config.body_gap_penalty * (
            track.last_step_s - step_s
        )
        track.body_confirmation_score = max(track.body_confirmation_score + increment, 0.0)
        first = track.observations[0]
        has_moved = math.dist((first.x, first.y), track.position) >= config.body_min_displacement_m
        if has_moved and track.body_confirmation_score >= config.body_confirmation_threshold_s:
            self._confirm_track(track)

    def _is_track_start(self, measurement: Measurement, measurements: Sequence[Measurement]) -> bool:
        if measurement.score < self.start_score:
            return False
        if measurement.score >= self.config.high_confidence_score:
            return True
        return _is_local_maximum(measurement, measurements, self.config.initiation_clearance_m)

    def _update_confirmation(self, track: Track, measurement: Measurement, measurements: Sequence[Measurement]) -> None:
        """Add a measurement to a tentative track's confirmation score, and assign an id at the threshold."""
        config = self.config
        is_isolated = _is_local_maximum(measurement, measurements, config.isolation_radius_m)
        # Static clutter causes most false detections, so an isolated track that moves may have lower scores.
        if self._is_low_rate and track.observations:  # One long step measures the speed well enough.
            speed = math.dist(track.position, (measurement.x, measurement.y)) / track.time_since_update
        else:
            speed = track.speed if len(track.observations) > 1 else 0.0
        is_walking = is_isolated and speed > config.walking_min_speed_mps
        if is_walking:
            penalty = config.walking_score_penalty
        elif is_isolated:
            penalty = config.isolated_score_penalty
        else:
            penalty = config.crowded_score_penalty

        # The time step is capped, so that one false detection after a long gap cannot confirm a track.
        is_confident = is_walking or measurement.score > config.high_confidence_score
        max_step_s = config.max_confident_confirmation_step_s if is_confident else config.max_confirmation_step_s
        step_s = min(track.time_since_update, max_step_s)
        if self._is_low_rate and not track.observations:  # A passage may have only two observations.
            step_s = config.first_observation_step_s
        if measurement.z - (measurement.ground_z or 0.0) < config.low_head_max_height_m:
            penalty = max(penalty, config.low_head_score_penalty)
            step_s *= config.low_head_step_factor
        increment = (measurement.score - penalty) * step_s
        track.confirmation_score = max(track.confirmation_score + increment, config.min_confirmation_score_s)
        if track.confirmation_score >= config.confirmation_threshold_s:
            self._confirm_track(track)


def _create_measurement(detection: Head | Body, pose: Pose | None) -> Measurement:
    x, y, z = detection.center.tolist()
    if pose is not None:
        x, y = pose.transform_point(x, y)
    return Measurement(x, y, z, detection.score, detection.ground_z, isinstance(detection, Body))


def _find_nearest_track(tracks: Iterable[Track], measurement: Measurement, radius_m: float) -> Track | None:
    """Return the track whose predicted position is nearest to `measurement`, if it is within `radius_m`."""
    nearest_track = None
    for track in tracks:
        if (distance_m := math.dist(track.predict_state()[:2], (measurement.x, measurement.y))) < radius_m:
            nearest_track, radius_m = track, distance_m
    return nearest_track


def _is_lost(track: Track) -> bool:
    return track.time_since_update > track.timeout_s or (track.id > 0 and track.has_reversed_after_gap)


def _is_local_maximum(measurement: Measurement, measurements: Sequence[Measurement], radius_m: float) -> bool:
    """Return whether no measurement within `radius_m` on the floor plan has a higher score."""
    x, y, _, score, *_ = measurement
    return not any(other.score > score and math.hypot(other.x - x, other.y - y) < radius_m for other in measurements)
