"""The statistics that a report shows, in memory that does not grow with the length of the run."""

import math
import random
from collections import Counter
from collections.abc import Iterable

from calotte.counting.events import Event
from calotte.counting.intervals import IntervalTotals
from calotte.tracking.track import Track

HEAT_CELL_SIZE_M = 0.1
MAX_PATHS = 200
MAX_POINTS_PER_PATH = 300
MIN_POINT_SPACING_M = 0.08
MAX_INTERVALS = 60
INTERVAL_LENGTHS_S = (1, 5, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86400)  # Each divides the next.


class Summary:
    """Accumulates the statistics of a counting run.

    Attributes
    ----------
    duration : float
        The latest time, in seconds.
    frame_count : int
        Incremented by the caller, as not every update has a frame.
    track_count : int
    interval_totals : IntervalTotals
        Its intervals are merged as `duration` grows, so that it spans at most `MAX_INTERVALS`.
    heat_map : Counter
        The number of observations in each grid cell (x index, y index) of the floor plan.
    paths : dict
        The (x, y) points of a uniform sample of up to `MAX_PATHS` tracks, by track id.
    """

    def __init__(self) -> None:
        self.duration_s = 0.0
        self.frame_count = 0
        self.track_count = 0
        self.interval_totals = IntervalTotals(INTERVAL_LENGTHS_S[0])
        self.heat_map: Counter[tuple[int, int]] = Counter()
        self.paths: dict[int, list[tuple[float, float]]] = {}
        self._rng = random.Random(0)

    def add_update(self, time: float, tracks: Iterable[Track], events: Iterable[Event]) -> None:
        self.duration_s = max(self.duration_s, time)
        while self.duration_s / self.interval_totals.interval_s > MAX_INTERVALS:
            self.interval_totals.merge_intervals(_select_longer_interval(self.interval_totals.interval_s))
        for event in events:
            self.interval_totals.add_event(event)
        for track in tracks:
            if track.id > self.track_count:  # Ids are consecutive.
                self.track_count = track.id
                self._sample_track(track.id)
            self._add_observations(track)

    def _sample_track(self, track_id: int) -> None:
        """Decide by reservoir sampling whether to record the path of a new track."""
        if self._rng.random() < MAX_PATHS / self.track_count:
            if len(self.paths) == MAX_PATHS:
                del self.paths[self._rng.choice(list(self.paths))]
            self.paths[track_id] = []

    def _add_observations(self, track: Track) -> None:
        path = self.paths.get(track.id)
        for observation in track.observations:
            x, y = observation.x, observation.y
            self.heat_map[math.floor(x / HEAT_CELL_SIZE_M), math.floor(y / HEAT_CELL_SIZE_M)] += 1
            if path is None or len(path) >= MAX_POINTS_PER_PATH:
                continue
            if not path or math.dist(path[-1], (x, y)) > MIN_POINT_SPACING_M:
                path.append((x, y))


def _select_longer_interval(interval_s: float) -> float:
    """Return the next of `INTERVAL_LENGTHS_S`. Beyond one day, lengths grow by a factor of 7."""
    return next((length_s for length_s in INTERVAL_LENGTHS_S if length_s > interval_s), 7 * interval_s)
