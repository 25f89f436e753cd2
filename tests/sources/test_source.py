import numpy as np
import pytest

from calotte import Frame, open_source
from calotte.sources.source import get_frame_time


def test_directory_of_stacks_is_sliced_by_frame_index_in_natural_order(tmp_path):
    frames = np.arange(1, 8, dtype="u2")[:, None, None] * np.ones((9, 9), "u2")
    np.save(tmp_path / "2", frames[:4])
    np.save(tmp_path / "10", frames[4])
    np.save(tmp_path / "11", frames[5:])
    (tmp_path / "notes.txt").write_text("not a frame")
    assert [lazy_frame().data[0, 0] for lazy_frame in open_source(tmp_path).iter_lazy_frames(3, 6)] == [4, 5, 6]


@pytest.mark.parametrize(("timestamp", "fps", "expected"), [(0.0, 10, 0.0), (None, 10, 0.5), (None, None, None)])
def test_frame_time_prefers_the_timestamp_to_the_frame_rate(timestamp, fps, expected):
    assert get_frame_time(Frame(np.zeros((8, 8), "u2"), time=timestamp), 5, fps) == expected
