from copy import replace

import numpy as np
import pytest

from calotte import Camera, Frame, InputError, open_source
from calotte.sources.options import SourceOptions

EMBEDDED = Camera(64, 48, 100.0, 100.0, 31.5, 23.5)
FRAME = Frame(np.ones((48, 64), np.uint16))
STACK = np.arange(1, 8, dtype=np.uint16)[:, None, None] * np.ones((9, 9), np.uint16)


@pytest.mark.parametrize(
    ("configured", "is_reported"),
    [(Camera(fx=100.01), False), (Camera(fx=102), True), (replace(EMBEDDED, distortion=(0.1,)), True)],
)
def test_recalibrated_intrinsics_are_used_and_reported(caplog, configured, is_reported):
    assert SourceOptions().resolve_camera(configured, EMBEDDED, FRAME) == configured
    assert ("from the source's own" in caplog.text) == is_reported


@pytest.mark.parametrize("changes", [{"fx": 110.0}, {"fy": 90.0}, {"cx": 40.0}])
def test_intrinsics_of_another_sensor_are_an_error_unless_explicit(changes):
    configured = replace(EMBEDDED, **changes)
    with pytest.raises(InputError, match="too much for a recalibration"):
        SourceOptions().resolve_camera(configured, EMBEDDED, FRAME)
    assert SourceOptions(camera=configured).resolve_camera(configured, EMBEDDED, FRAME) == configured


@pytest.mark.parametrize("frames", [(4, 7), [4, None], range(4, 99), slice(4, None)])
def test_frame_range_selects_frames(frames):
    source = open_source(STACK, frames=frames)
    assert source.indices == range(4, 7)
    assert [frame.data[0, 0] for frame in source] == [5, 6, 7]
    assert [lazy_frame().data[0, 0] for lazy_frame in source.iter_lazy_frames(1, 2)] == [6]
    assert [lazy_frame().data[0, 0] for lazy_frame in source.iter_frames_by_index(0, 6)] == [5, 6]


@pytest.mark.parametrize("frames", [(3, 3), (-1, 2), (0.5, 2), range(0, 4, 2), slice(0, 4, 2), 3, "12", (7, None)])
def test_invalid_frame_range_is_an_error(frames):
    with pytest.raises(InputError, match="range"):
        len(open_source(STACK, frames=frames))
