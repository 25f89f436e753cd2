"""Public files of every format, compared with the output of other readers."""

import json

import numpy as np
import pytest
from scenes import SHARED

import calotte
from calotte.geometry.depth_image import DepthImage

EXPECTED_PATH = SHARED / "formats" / "expected.json"
# The placeholder entry makes the test show as skipped when the samples are absent.
EXPECTED = json.loads(EXPECTED_PATH.read_text()) if EXPECTED_PATH.exists() else {"absent": {}}
REMEDIES_BY_FILE_PREFIX = {
    "colourised": "16-bit",
    "git_lfs": "git lfs pull",
    "grey_8bit": "16-bit",
    "no_depth": "The file has: /",
    "no_xyz": "fields",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_info_matches_the_reference_reader(shared, run_command, run_rejected_command, name):
    path = shared / "formats" / "files" / name
    expected = dict(EXPECTED[name])
    if expected["kind"] == "refuse":
        (remedy,) = [remedy for prefix, remedy in REMEDIES_BY_FILE_PREFIX.items() if path.name.startswith(prefix)]
        assert remedy in run_rejected_command("info", path)
        return
    options = expected.pop("options", "").split()
    probe = expected.pop("probe", None)
    expected.pop("probe_xyz", None)

    info = json.loads(run_command("info", path, "--json", *options))
    for key, value in expected.items():
        assert info[key] == pytest.approx(value, abs=2e-3 if key == "duration_s" else 1e-5), key
    if probe:
        row, column, expected_depth_m = probe
        frame_size = (info["width"], info["height"]) if "--shape" in options else None
        frame = next(iter(calotte.open_source(path, shape=frame_size)))
        assert frame.data[row, column] * info["depth_scale"] == pytest.approx(expected_depth_m, abs=1e-5)


def test_azure_kinect_distortion_is_corrected(shared):
    source = calotte.open_source(shared / "formats/files/azure_kinect/nfov_unbinned.mkv")
    frame = next(iter(source))
    camera = source.first_file.camera
    v, u, *expected_point = EXPECTED["azure_kinect/nfov_unbinned.mkv"]["probe_xyz"]

    points = camera.unproject_pixels(np.array([u]), np.array([v]), frame.to_meters()[[v], [u]], frame.data.shape)
    assert points[0] == pytest.approx(expected_point, abs=1e-3)
    assert camera.project_points(points, frame.data.shape)[0] == pytest.approx([u, v], abs=0.01)
    undistorted_points = DepthImage.from_frame(frame, camera).to_points()
    assert np.linalg.norm(undistorted_points - expected_point, axis=1).min() < 0.003
