"""State machines for one track at one line or zone.

Both apply hysteresis: a transition counts once the head is clear of the boundary, so jitter causes no events.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from calotte.geometry.regions import Area, Line
from calotte.tracking.track import Observation, Track

HYSTERESIS_M = 0.12
HYSTERESIS_SIGMAS = 3.0  # of the measurement noise, if that is more
TRACK_END_HYSTERESIS_M = HYSTERESIS_M / 4  # for a track that ends while moving
MIN_CROSSING_SPEED_MPS = 0.4  # for a track that starts or ends within HYSTERESIS_M of a line
MIN_APPROACH_SPEED_MPS = 0.15  # the mean since a track was last clear of the line, if it ends slower than that
ZONE_DEBOUNCE_S = 1.0  # This long on the other side of a zone's boundary counts even within HYSTERESIS_M.


class Transition(NamedTuple):
    """A confirmed crossing of a boundary, with the frame and time at which the head passed it."""

    is_inward: bool
    frame: int
    time: float
    dwell_s: float | None = None  # on leaving a zone


def compute_hysteresis(track: Track) -> float:
    """Return the metres by which `track` must be clear of a boundary."""
    return max(HYSTERESIS_M, HYSTERESIS_SIGMAS * math.sqrt(track.get_measurement_variance(track.is_head_hidden)))


def _is_faster_than(start: Observation, end: Observation, speed_mps: float) -> bool:
    return math.hypot(end.x - start.x, end.y - start.y) > speed_mps * (end.time - start.time)


def _extrapolate_half_frame(neighbor: Observation, end: Observation) -> Observation:
    """Extend a path by half a frame interval beyond its `end`, where on average it enters or leaves the view.

    If a track is split in two, the extensions of the parts do not overlap, so no crossing is counted twice.
    """
    factor = 0.5 / max(abs(end.frame - neighbor.frame), 1)
    return end._replace(
        frame=end.frame + (end.frame > neighbor.frame),
        time=end.time + factor * (end.time - neighbor.time),
        x=end.x + factor * (end.x - neighbor.x),
        y=end.y + factor * (end.y - neighbor.y),
    )


@dataclass(slots=True)
class LineState:
    """Detects one track's crossings of a line."""

    kind: ClassVar[str] = "line"
    region: Line
    last_observation: Observation | None = None
    start_on_line: Observation | None = None  # the first observation, until the track is first clear of the line
    previous_observation: Observation | None = None  # the one before the last
    last_clear_observation: Observation | None = None  # the last that was clear of the line
    net_crossings: int = 0  # inward minus outward, since the track was last clear of the line
    crossing_frame: int = 0
    crossing_time: float = 0.0

    def add_observation(self, observation: Observation, hysteresis_m: float) -> Transition | None:
        previous = self.last_observation
        self.last_observation = observation
        if previous is None:
            return None
        if self.previous_observation is None:
            self._start_path(previous, observation, hysteresis_m)
        self.previous_observation = previous

        self._add_segment(previous, observation)
        if self._is_near_line(observation, hysteresis_m):
            return None
        self.last_clear_observation = observation
        return self._resolve_crossing(observation)

    def end_track(self, track: Track) -> Transition | None:
        """Count the crossing of a track that leaves the field of view just past the line."""
        last = self.last_observation
        previous = self.previous_observation
        if last is None or previous is None:
            return None
        is_walking = track.speed > MIN_CROSSING_SPEED_MPS
        origin = self.last_clear_observation
        if not (is_walking or (origin and _is_faster_than(origin, last, MIN_APPROACH_SPEED_MPS))):
            return None
        end = last
        if is_walking and track.time_since_update > 0:  # The last frame did not show the head.
            end = _extrapolate_half_frame(previous, last)
            self._add_segment(last, end)
        if self.region.compute_distance(end.x, end.y) <= TRACK_END_HYSTERESIS_M:
            return None
        return self._resolve_crossing(end)

    def _start_path(self, first: Observation, second: Observation, hysteresis_m: float) -> None:
        start = first
        if first.frame > 0 and _is_faster_than(first, second, MIN_CROSSING_SPEED_MPS):
            start = _extrapolate_half_frame(second, first)
            self._add_segment(start, first)
            self.crossing_time = first.time  # An earlier time could precede the run.
        if self._is_near_line(start, hysteresis_m):
            self.start_on_line = start
        else:
            self.last_clear_observation = start

    def _add_segment(self, start: Observation, end: Observation) -> None:
        net_crossings, fraction = self.region.count_crossings(start.x, start.y, end.x, end.y)
        if net_crossings:
            self.net_crossings += net_crossings
            self.crossing_frame = math.ceil(start.frame + fraction * (end.frame - start.frame))
            self.crossing_time = start.time + fraction * (end.time - start.time)

    def _is_near_line(self, observation: Observation, hysteresis_m: float) -> bool:
        return self.region.compute_distance(observation.x, observation.y) < hysteresis_m

    def _resolve_crossing(self, observation: Observation) -> Transition | None:
        start = self.start_on_line
        net_crossings = self.net_crossings
        self.start_on_line = None
        self.net_crossings = 0
        if net_crossings == 0:
            return None
        # A track that started on the line came from neither side, unless it was already moving.
        if start is not None and not _is_faster_than(start, observation, MIN_CROSSING_SPEED_MPS):
            return None
        return Transition(net_crossings > 0, self.crossing_frame, self.crossing_time)


@dataclass(slots=True)
class ZoneState:
    """Detects when one track enters and leaves a zone."""

    kind: ClassVar[str] = "zone"
    region: Area
    last_observation: Observation | None = None
    entry_time: float | None = None  # None while the track is outside
    pending_crossing: Observation | None = None  # the first observation on the other side of the boundary

    def add_observation(self, observation: Observation, hysteresis_m: float) -> Transition | None:
        self.last_observation = observation
        was_inside = self.entry_time is not None
        if self.region.contains_point(observation.x, observation.y) == was_inside:
            self.pending_crossing = None
            return None
        if self.pending_crossing is None:
            self.pending_crossing = observation
        is_recent = observation.time - self.pending_crossing.time < ZONE_DEBOUNCE_S
        if is_recent and self.region.compute_distance(observation.x, observation.y) < hysteresis_m:
            return None
        return self._toggle_state(self.pending_crossing)

    def end_track(self, track: Track) -> Transition | None:
        """A track that ends inside the zone leaves it."""
        if self.last_observation is None or self.entry_time is None:
            return None
        return self._toggle_state(self.pending_crossing or self.last_observation)

    def _toggle_state(self, crossing: Observation) -> Transition:
        self.pending_crossing = None
        if self.entry_time is None:
            self.entry_time = crossing.time
            return Transition(is_inward=True, frame=crossing.frame, time=crossing.time)
        dwell_s = crossing.time - self.entry_time
        self.entry_time = None
        return Transition(is_inward=False, frame=crossing.frame, time=crossing.time, dwell_s=dwell_s)


type RegionState = LineState | ZoneState
