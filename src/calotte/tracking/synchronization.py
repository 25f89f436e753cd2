"""A time that never decreases, from timestamps that may be late, repeated, reset or corrupt."""

import math

from calotte.errors import InputError
from calotte.tracking.config import TrackerConfig

MIN_JUMP_S = 60.0  # A longer step forward counts only once the next frame confirms it.
MAX_PAUSE_S = 365 * 86400.0  # A longer step forward is a clock that was set.
MAX_FRAME_INTERVAL_S = 0.6  # A longer step is a pause, and no estimate of the frame interval.


def _check_time(time: float | None) -> None:
    if time is None or not math.isfinite(time):
        raise InputError(f"time={time} is not a finite number of seconds. Give each frame's time, such as index / fps.")


class FrameClock:
    """Converts the timestamps of consecutive frames to time steps, and to a time that never decreases.

    Attributes
    ----------
    time : float
        The time of the last frame, in seconds. It equals the timestamp as long as the timestamps increase.
    fps : float or None
        The frame rate to assume until the timestamps show one.
    repeat_count : int
        How many consecutive frames have repeated the previous timestamp.
    """

    def __init__(self, config: TrackerConfig, fps: float | None = None) -> None:
        self.time = 0.0
        self.fps = fps
        self.repeat_count = 0
        self._config = config
        self._last_timestamp: float | None = None
        self._measured_interval_s: float | None = None
        self._is_first_timestamp = True
        self._offset_s = 0.0  # from a timestamp to its time
        self._previous_offset_s = 0.0  # restored if the last jump proves to be an outlier
        self._is_pause_unconfirmed = False
        self._is_after_jump = False

    @property
    def frame_interval_s(self) -> float | None:
        """The time between two frames, or None if neither the timestamps nor `fps` give it."""
        return self._measured_interval_s or (1 / self.fps if self.fps else None)

    def register_frame(self, timestamp: float) -> float | None:
        """Move the clock to a frame's `timestamp`, and return the time step since the previous frame.

        A repeated timestamp is taken as the next frame, one frame interval later. The step is infinite for the first
        frame and after a jump. It is None for a late frame, which leaves the clock unchanged.
        """
        _check_time(timestamp)
        if self._last_timestamp is None:
            self._last_timestamp = timestamp
            self.time = timestamp
            return math.inf
        elapsed_s = timestamp - self._last_timestamp
        if -self._config.max_lateness_s <= elapsed_s < 0:
            return None
        self._last_timestamp = timestamp
        interval_s = self.frame_interval_s or self._config.max_frame_interval_s
        if elapsed_s == 0:
            self.repeat_count += 1
            self.time += interval_s
            return interval_s

        if self._is_pause_unconfirmed and elapsed_s > 0:
            step_s = self._confirm_pause(timestamp)
        elif elapsed_s < 0 or elapsed_s > MIN_JUMP_S or self._is_return_from_jump(timestamp, interval_s):
            step_s = self._apply_jump(timestamp, elapsed_s, interval_s)
        else:
            step_s = self._apply_step(timestamp, elapsed_s, interval_s)
        self.repeat_count = 0
        self._is_first_timestamp = False
        return step_s

    def compute_elapsed_time(self, time: float, *, is_repaired: bool = False) -> float:
        """Return the seconds from the last frame to `time`, or 0 if `time` is not later. The clock is unchanged.

        `time` is a timestamp or, with `is_repaired`, on the scale of the attribute `time`.
        """
        _check_time(time)
        if self._last_timestamp is None:
            return 0.0
        return max(time - (self.time if is_repaired else self._last_timestamp), 0.0)

    def _apply_step(self, timestamp: float, elapsed_s: float, interval_s: float) -> float:
        step_s = timestamp + self._offset_s - self.time
        if step_s < -self._config.max_lateness_s:  # The timestamps stalled, and resume without catching up.
            self.time += interval_s
            self._offset_s = self.time - timestamp
            return interval_s
        measured_interval_s = elapsed_s / (self.repeat_count + 1)
        is_partial = self._is_first_timestamp and self.repeat_count > 0  # A run may start within a coarse timestamp.
        if measured_interval_s <= MAX_FRAME_INTERVAL_S and not is_partial:
            self._measured_interval_s = measured_interval_s
        self.time = max(self.time, timestamp + self._offset_s)
        return step_s if step_s > measured_interval_s / 2 or step_s > interval_s else interval_s

    def _is_return_from_jump(self, timestamp: float, interval_s: float) -> bool:
        """Whether `timestamp` continues the timestamps from before the last jump."""
        error_s = abs(timestamp + self._previous_offset_s - self.time - interval_s)
        current_error_s = abs(timestamp + self._offset_s - self.time - interval_s)
        return self._is_after_jump and error_s < min(current_error_s, MAX_FRAME_INTERVAL_S)

    def _apply_jump(self, timestamp: float, elapsed_s: float, interval_s: float) -> float:
        self._is_pause_unconfirmed = False
        if self._is_return_from_jump(timestamp, interval_s):
            self._is_after_jump = False
            self._offset_s = self._previous_offset_s
            self.time = max(self.time, timestamp + self._offset_s)
            return math.inf
        self._is_after_jump = True
        self._is_pause_unconfirmed = 0 < elapsed_s <= MAX_PAUSE_S
        self._previous_offset_s = self._offset_s
        self.time += interval_s
        self._offset_s = self.time - timestamp
        return math.inf

    def _confirm_pause(self, timestamp: float) -> float:
        self._is_pause_unconfirmed = False
        self._is_after_jump = False
        self._offset_s = self._previous_offset_s
        self.time = max(self.time, timestamp + self._offset_s)
        return math.inf
