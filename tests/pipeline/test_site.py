import pytest
from tracking.trajectories import DOOR, make_crossing

from calotte import Camera, InputError, Site
from calotte.detection.results import FrameDetections
from calotte.pipeline.site import SitePipeline

FPS = 10
TRAJECTORY = make_crossing(start_time=5)


def run_pipeline(timestamps, fps):
    pipeline = SitePipeline(Site(Camera(fps=fps), lines=(DOOR,)))
    return [
        pipeline.add_detections(FrameDetections(index, "frame", timestamp, TRAJECTORY.list_heads(index / FPS)))
        for index, timestamp in enumerate(timestamps)
    ]


@pytest.mark.parametrize(
    ("timestamps", "fps"),
    [
        pytest.param([0.0] * 100, FPS, id="constant"),
        pytest.param([index // FPS for index in range(100)], FPS, id="whole seconds"),
        pytest.param([index / FPS - 3600 * (index >= 30) for index in range(100)], None, id="reset"),
    ],
)
def test_updates_and_events_have_the_repaired_time(timestamps, fps):
    updates = run_pipeline(timestamps, fps)
    assert [update.time for update in updates] == pytest.approx([index / FPS for index in range(100)])
    assert [event.time for update in updates for event in update.events] == [pytest.approx(6.65, abs=0.01)]


def test_constant_timestamps_without_fps_are_an_error():
    with pytest.raises(InputError, match=r"same timestamp.*--fps"):
        run_pipeline([0.0] * 100, None)
