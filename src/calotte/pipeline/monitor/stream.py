"""Faults that each frame shows by itself, or together with its timestamp."""

import math
from collections import deque

from calotte.pipeline.measurements import FrameMeasurements

MIN_CLEAR_FRACTION = 0.02
MAX_ROUGH_FRACTION = 0.4
PROBLEM_DELAY_S = 3.0
MAX_REPEAT_S = 1.0  # A driver may repeat a frame for a moment.
CHECKSUM_HISTORY_LENGTH = 16  # A stalled driver may cycle through its buffers.
MAX_TRACKABLE_STEP_S = 0.6  # just over the step at 2 frames per second
MIN_STEP_LIMIT_S = 0.3  # 4 frames per second are always accepted.
GAP_TIME_CONSTANT_S = 10.0
MAX_GAP_FRACTION = 0.3
MAX_COUNTED_STEP_S = 2.0  # so that one pause, however long, is no low frame rate


def describe_low_frame_rate(step_s: float, max_step_s: float = MAX_TRACKABLE_STEP_S) -> str:
    return (
        f"the frame rate is {1 / step_s:.2g} per second, too low to track people here, which takes "
        f"{math.ceil(1 / max_step_s)} or more. Check --fps and the timestamps, raise the sensor's rate, "
        "or reduce the computer's load."
    )


class StreamCheck:
    def __init__(self) -> None:
        self._blank_time_s = 0.0
        self._rough_time_s = 0.0
        self._repeat_time_s = 0.0
        self._checksums: deque[int] = deque(maxlen=CHECKSUM_HISTORY_LENGTH)
        self._gap_fraction = 0.0  # of the recent time: that in steps too long to track
        self._last_gap_s = 0.0
        self._max_step_s = MAX_TRACKABLE_STEP_S
        self.is_frame_usable = True  # whether the last frame could show a head

    def add_frame(self, measurements: FrameMeasurements, step_s: float, max_step_s: float) -> None:
        """`step_s` is the time since the previous frame, and `max_step_s` the longest that the site's lines allow."""
        self._max_step_s = min(max(max_step_s, MIN_STEP_LIMIT_S), MAX_TRACKABLE_STEP_S)
        is_gap = step_s > self._max_step_s
        if is_gap:
            self._last_gap_s = step_s
        step_s = min(step_s, MAX_COUNTED_STEP_S)
        self._gap_fraction += (is_gap - self._gap_fraction) * step_s / GAP_TIME_CONSTANT_S

        is_blank = measurements.clear_fraction < MIN_CLEAR_FRACTION
        is_rough = not is_blank and measurements.rough_fraction > MAX_ROUGH_FRACTION
        is_repeated = not is_blank and measurements.checksum in self._checksums
        if not is_repeated:
            self._checksums.append(measurements.checksum)
        self._blank_time_s = self._blank_time_s + step_s if is_blank else 0.0
        self._rough_time_s = self._rough_time_s + step_s if is_rough else 0.0
        self._repeat_time_s = self._repeat_time_s + step_s if is_repeated else 0.0
        self.is_frame_usable = not (is_blank or is_rough or self._repeat_time_s > MAX_REPEAT_S)

    def get_problems(self) -> dict[str, str]:
        problems = {}
        if self._blank_time_s > PROBLEM_DELAY_S:
            problems["blocked"] = "the sensor returns almost no valid depth. Remove whatever covers it."
        if self._rough_time_s > PROBLEM_DELAY_S:
            problems["bad_frames"] = (
                "neighboring pixels are unrelated, so the frames are not depth images. A raw stream may be misaligned "
                "or float32: restart the program that writes it, and check --shape."
            )
        if self._repeat_time_s > PROBLEM_DELAY_S:
            problems["frozen"] = "the sensor repeats the same frame. Restart the sensor and its driver."
        if self._gap_fraction > MAX_GAP_FRACTION:
            problems["frame_rate"] = describe_low_frame_rate(self._last_gap_s, self._max_step_s)
        return problems
