from contextlib import closing

import numpy as np
import pytest

import calotte
from calotte.sources.drivers.live import SensorLostError
from calotte.sources.drivers.realsense import describe_sdk_error
from calotte.workflows.live import open_live_source


def test_sdk_playback_matches_the_file_reader(shared):
    pytest.importorskip("pyrealsense2", exc_type=ImportError)
    path = shared / "formats/files/realsense/sdk258_zstd_messages.db3"
    sdk_camera, sdk_frames = open_live_source(f"realsense:{path}").open_connection()
    with closing(sdk_frames):
        sdk_frame = next(sdk_frames)

    source = calotte.open_source(path)
    assert sdk_camera == source.first_file.camera
    assert sdk_frame.scale == 0.00025
    assert any(np.array_equal(sdk_frame.data, frame.data) for frame in source)


def test_missing_device_error_names_the_serial_number_and_remedy():
    pytest.importorskip("pyrealsense2", exc_type=ImportError)
    with pytest.raises(SensorLostError, match=r"RealSense 000 was not found.*USB"):
        open_live_source("realsense:000").open_connection()


@pytest.mark.parametrize(
    ("sdk_message", "expected_remedy"),
    [
        ("xioctl(VIDIOC_S_FMT) failed Last Error: Device or resource busy", "RealSense Viewer"),
        ("Cannot open '/dev/video0' Last Error: Permission denied", "udev"),
    ],
)
def test_sdk_error_has_a_specific_remedy(sdk_message, expected_remedy):
    assert expected_remedy in describe_sdk_error(sdk_message, "")
