import math

import numpy as np
import pytest

from calotte.tracking.config import TrackerConfig
from calotte.tracking.synchronization import FrameClock


@pytest.mark.parametrize(
    ("times", "expected_steps"),
    [
        pytest.param([5.05, 5.05, 5.1], [0.05, 0.05, 0.05], id="repeated"),
        pytest.param([7, 7], [2, 0.1], id="repeated after a gap"),
        pytest.param([4.75, 5.1], [None, 0.1], id="late"),
        pytest.param([4.7, 4.8], [math.inf, 0.1], id="reset"),
    ],
)
def test_irregular_timestamps_give_time_steps(times, expected_steps):
    clock = FrameClock(TrackerConfig())
    assert clock.register_frame(5) == math.inf
    assert [clock.register_frame(time) for time in times] == pytest.approx(expected_steps)


def repair_times(timestamps, fps=None):
    clock = FrameClock(TrackerConfig(), fps)
    times = []
    for timestamp in timestamps:
        clock.register_frame(timestamp)
        times.append(clock.time)
    return times


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        pytest.param([0, 0, 0, 0], [0, 0.5, 1, 1.5], id="constant"),
        pytest.param([0, 0, 1, 1, 2, 2], [0, 0.5, 1, 1.5, 2, 2.5], id="whole seconds"),
        pytest.param([0, 0.4, 0.4, 0.4, 0.4, 0.8], [0, 0.4, 0.8, 1.2, 1.6, 2], id="stalled"),
        pytest.param([0, 0.4, 0.3, 0.8], [0, 0.4, 0.4, 0.8], id="late"),
        pytest.param([0, 0.4, -3600, -3599.6], [0, 0.4, 0.8, 1.2], id="reset"),
        pytest.param([0, 0.4, -5, 1.2, 1.6], [0, 0.4, 0.8, 1.2, 1.6], id="early outlier"),
        pytest.param([0, 0.4, -1e9, -1e9, 1.6], [0, 0.4, 0.8, 1.2, 1.6], id="unset timestamps"),
        pytest.param([0, 0.4, 1e6, 1.2, 1.6], [0, 0.4, 0.8, 1.2, 1.6], id="future outlier"),
        pytest.param([0, 0.4, 1.7e9, 1.7e9 + 0.4], [0, 0.4, 0.8, 1.2], id="clock set"),
        pytest.param([0, 0.4, 3600, 3600.4, 3600.8], [0, 0.4, 0.8, 3600.4, 3600.8], id="pause"),
    ],
)
def test_time_is_repaired(timestamps, expected):
    assert repair_times(timestamps, fps=2) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_time_never_decreases(seed):
    rng = np.random.default_rng(seed)
    timestamps = np.cumsum(rng.choice([0.03, 0.03, 0.5, 0, -0.1, -2, 2, -100, 100], 500))
    assert np.diff(repair_times(timestamps.tolist())).min() >= 0
