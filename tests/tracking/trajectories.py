"""Synthetic head trajectories for the tracking and counting tests. The door is y = 0, and "in" is towards -y."""

from typing import NamedTuple

import numpy as np
import pytest

from calotte import Head, Line, PeopleCounter, Site

DOOR = Line("door", (-1, 0), (1, 0))
SQUARE = ((-0.6, -0.6), (0.6, -0.6), (0.6, 0.6), (-0.6, 0.6))
DOOR_SITE = Site(lines=(DOOR,))

parametrize_fps = pytest.mark.parametrize("fps", [2, 4, 15, 30, 90])


class Trajectory:
    """A head that moves linearly between waypoints (time, x, y)."""

    def __init__(self, *waypoints, height=1.75, score=0.99):
        self.times, self.xs, self.ys = np.transpose(waypoints)
        self.height = height
        self.score = score

    def list_heads(self, time, jitter_m=0.0, rng=None):
        """Return the head at `time` in a list, which is empty outside the time range of the waypoints."""
        if not self.times[0] <= time <= self.times[-1]:
            return []
        x = np.interp(time, self.times, self.xs)
        y = np.interp(time, self.times, self.ys)
        center = np.array([x, y, self.height - 0.11])
        if jitter_m:
            center += rng.normal(0, jitter_m, 3)
        return [Head(center, 0.1, self.score)]


class CountingResult(NamedTuple):
    events: list
    track_ids: set

    @property
    def directions(self):
        return [event.direction for event in self.events]


def make_crossing(x=0.0, start_time=0.0, **head_options):
    """Return a trajectory that walks inward through the door, which it reaches after 1.65 s."""
    return Trajectory((start_time, x, 2), (start_time + 3.3, x, -2), **head_options)


def count_trajectories(
    trajectories, fps, *, duration_s=8, jitter_m=0.015, is_detected=lambda frame, time: True, site=DOOR_SITE, seed=0
):
    rng = np.random.default_rng(seed)
    counter = PeopleCounter(site)
    events = []
    track_ids = set()
    for frame in range(int(duration_s * fps)):
        time = frame / fps
        heads = []
        if is_detected(frame, time):
            heads = [head for trajectory in trajectories for head in trajectory.list_heads(time, jitter_m, rng)]
        events += counter.update(heads, time)
        track_ids |= {track.id for track in counter.tracks}
    return CountingResult(events + counter.finish(), track_ids)
