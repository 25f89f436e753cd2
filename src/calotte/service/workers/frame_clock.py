"""Relates frame times, whose origin depends on the source, to the steady time."""

import math

from calotte.service.storage.run_clock import read_steady_time

# An event outside these limits dates from before a jump in the frame times.
MAX_EVENT_AGE_S = 600.0
MAX_EVENT_LEAD_S = 1.0


class FrameClock:
    def __init__(self) -> None:
        self._frame_time = 0.0
        self._offset_s = 0.0
        self._processing_time = -math.inf

    @property
    def frame_age_s(self) -> float:
        """The time since the last frame, which is infinite before the first."""
        return read_steady_time() - self._processing_time

    def record_frame(self, frame_time: float, arrival_time: float) -> None:
        self._frame_time = frame_time
        self._offset_s = arrival_time - frame_time
        self._processing_time = read_steady_time()

    def extrapolate_frame_time(self) -> float:
        """Return the time that a frame would have if it arrived now."""
        return self._frame_time + self.frame_age_s

    def to_steady_time(self, event_time: float) -> float:
        """Convert an event's frame time to steady time. If the result is implausible, return the current time."""
        now = read_steady_time()
        steady_time = event_time + self._offset_s
        return steady_time if now - MAX_EVENT_AGE_S < steady_time <= now + MAX_EVENT_LEAD_S else now
