"""From each frame's heads to counting events."""

from collections.abc import Iterable

from calotte.config.site import Site
from calotte.counting.events import Event, Totals
from calotte.counting.heading import compute_crossing_heading
from calotte.counting.transitions import LineState, RegionState, Transition, ZoneState, compute_hysteresis
from calotte.detection.results import Body, Head
from calotte.geometry.pose import Pose
from calotte.tracking.synchronization import FrameClock
from calotte.tracking.track import Track
from calotte.tracking.tracker import Tracker


class PeopleCounter:
    """Tracks people, and counts them at a site's lines and in its zones. `clock` is as for `Tracker`.

    Attributes
    ----------
    tracks : list of Track
        The confirmed tracks that have not ended.
    occupancy : dict of str to int
        The number of tracks in each zone, by zone name.
    totals : Totals
        The sums of all events so far.
    """

    def __init__(self, site: Site, *, clock: FrameClock | None = None) -> None:
        self.site = site
        self.tracker = Tracker(start_score=site.count.start_score, clock=clock)
        self.tracker.predict_heading = lambda x, y: compute_crossing_heading(self.site.lines, x, y)
        self.tracks: list[Track] = []
        self.occupancy = {zone.name: 0 for zone in site.zones}
        self.totals = Totals()
        self._states_by_track_id: dict[int, list[RegionState]] = {}

    def update(
        self,
        heads: Iterable[Head],
        time: float,
        frame: int | None = None,
        *,
        pose: Pose | None = None,
        bodies: Iterable[Body] = (),
    ) -> list[Event]:
        """Process the heads detected at `time`, in seconds, and return the events that this frame confirms.

        With `pose`, as for `Tracker.update`, lines and zones are in the world frame. Masks stay in the floor frame,
        where the detector applies them too, and so move with the sensor. `bodies` are as for `Tracker.update`.
        """
        heads, bodies = self.site.remove_masked(heads), self.site.remove_masked(bodies)
        self.tracks = self.tracker.update(heads, time, frame, pose=pose, bodies=bodies)
        events = self._end_tracks(self.tracker.ended_tracks)
        for track in self.tracks:
            if track.id not in self._states_by_track_id:
                self._states_by_track_id[track.id] = _create_region_states(self.site)
            hysteresis_m = compute_hysteresis(track)
            for observation in track.observations:
                for state in self._states_by_track_id[track.id]:
                    if transition := state.add_observation(observation, hysteresis_m):
                        events.append(self._record_event(track, state, transition))
        return events

    def advance_time(self, time: float) -> list[Event]:
        """End the tracks that have timed out by `time` although no frame arrived, and return their events."""
        ended_tracks = self.tracker.advance_time(time)
        self.tracks = [track for track in self.tracks if track not in ended_tracks]
        return self._end_tracks(ended_tracks)

    def update_site(self, site: Site) -> list[Event]:
        """Switch to a changed site, and return the events of tracks at lines and zones that were changed or removed.

        Tracks continue, unless the mount or the camera has changed.
        """
        has_geometry_changed = site.mount != self.site.mount or site.camera != self.site.camera
        events = self.finish() if has_geometry_changed else []
        for track in self.tracks:
            old_states = {_get_state_key(state): state for state in self._states_by_track_id[track.id]}
            new_states = []
            for initial_state in _create_region_states(site):
                state = old_states.pop(_get_state_key(initial_state), initial_state)
                state.region = initial_state.region
                new_states.append(state)
            self._states_by_track_id[track.id] = new_states
            events += self._end_region_states(track, old_states.values())
        occupancy_by_id = {zone.stable_id: self.occupancy[zone.name] for zone in self.site.zones}
        self.site = site
        self.tracker.start_score = site.count.start_score
        self.occupancy = {zone.name: occupancy_by_id.get(zone.stable_id, 0) for zone in site.zones}
        return events

    def finish(self) -> list[Event]:
        """End all tracks, as at the end of a recording, and return their events. A track in a zone leaves it."""
        self.tracks = []
        return self._end_tracks(self.tracker.finish())

    def _end_tracks(self, tracks: Iterable[Track]) -> list[Event]:
        events = []
        for track in tracks:
            events += self._end_region_states(track, self._states_by_track_id.pop(track.id))
        return events

    def _end_region_states(self, track: Track, states: Iterable[RegionState]) -> list[Event]:
        events = []
        for state in states:
            if transition := state.end_track(track):
                events.append(self._record_event(track, state, transition))
        return events

    def _record_event(self, track: Track, state: RegionState, transition: Transition) -> Event:
        """Create the event for a transition, and apply it to `occupancy` and `totals`."""
        name = state.region.name
        occupancy = None
        if isinstance(state, ZoneState):
            self.occupancy[name] += 1 if transition.is_inward else -1
            occupancy = self.occupancy[name]
        height = round(track.height, 2)
        event = Event.from_transition(
            state.kind,
            name,
            transition.is_inward,
            frame=transition.frame,
            time=round(transition.time, 3),
            track=track.id,
            height=height,
            child=height < self.site.count.child_height,
            occupancy=occupancy,
            dwell=None if transition.dwell_s is None else round(transition.dwell_s, 3),
        )
        self.totals.add_event(event)
        return event


def _get_state_key(state: RegionState) -> tuple[object, ...]:
    """Return what must be equal for a state to continue in a changed site. A renamed region keeps its states."""
    return state.kind, state.region.stable_id, state.region.path


def _create_region_states(site: Site) -> list[RegionState]:
    return [*map(LineState, site.lines), *map(ZoneState, site.zones)]
