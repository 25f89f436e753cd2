"""The commands, on a simulated lidar recording."""

import json

import numpy as np
import pytest
from PIL import Image

import calotte
from calotte.cli.simulate import SENSOR_KINDS
from calotte.simulation.scan_patterns import PATTERN_KIND_WEIGHTS
from calotte.workflows.evaluate import evaluate_crossings, evaluate_heads


def read_rows(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def test_every_scan_pattern_has_an_option():
    assert set(PATTERN_KIND_WEIGHTS) < set(SENSOR_KINDS.values())


def test_heads_and_crossings_match_the_ground_truth(lidar_case):
    heads = evaluate_heads(lidar_case).total
    crossings = evaluate_crossings(lidar_case)

    assert heads.true_positives > 20
    assert heads.f1 > 0.8
    assert crossings["out"].true_positives >= 3  # of 4 in single file, where a child is occluded by its followers
    assert crossings["in"].false_positives == crossings["out"].false_positives == 0


@pytest.mark.parametrize("arguments", [("lidar-dome",), ("lidar-16", "--height", 2.5, "--tilt", 20, "--roll", 5)])
def test_tracks_and_labels_agree_with_the_saved_mount_and_the_clouds(run_command, tmp_path, arguments):
    run_command("simulate", tmp_path, "--frames", 8, "--fps", 4, "--sensor", *arguments)
    labels, tracks = read_rows(tmp_path / "labels.csv"), read_rows(tmp_path / "tracks.csv")

    mount = calotte.detect(tmp_path / "depth", site=tmp_path / "site.toml").site.mount

    np.testing.assert_allclose(mount.to_floor(calotte.convert_to_optical(labels[:, 1:4])), tracks[:, 2:5], atol=0.005)
    frame_index, *center, _ = labels[labels[:, 4] == 1][-1]
    points = np.load(tmp_path / "depth" / f"{frame_index:06.0f}.npy")
    assert np.linalg.norm(points - center, axis=1).min() < 0.2


def test_rooms_have_labels_and_no_crossings(run_command, tmp_path):
    run_command("simulate", tmp_path, "--scene", "rooms", "--sensor", "lidar-32", "--frames", 3)

    assert len(read_rows(tmp_path / "labels.csv")) > 0
    assert not (tmp_path / "crossings.csv").exists()


@pytest.mark.parametrize("option", [("--size", "320x240"), ("--view", 90)])
def test_camera_options_are_rejected_for_a_lidar(run_rejected_command, tmp_path, option):
    assert option[0] in run_rejected_command("simulate", tmp_path, "--sensor", "lidar-16", *option)


def test_point_labels_are_rejected_for_depth_images(run_command, run_rejected_command, tmp_path):
    run_command("simulate", tmp_path, "--frames", 1, "--size", "160x120")
    (tmp_path / "labels.csv").write_text("frame,x,y,z\n0,1,0,-0.5\n")

    assert "Give u, v and z" in run_rejected_command("evaluate", tmp_path)


def test_count_writes_a_video_and_a_report(run_command, lidar_case, tmp_path):
    outputs = ("--video", tmp_path / "door.gif", "--report", tmp_path / "report.html")
    run_command("count", lidar_case, "--site", lidar_case / "site.toml", *outputs)

    with Image.open(tmp_path / "door.gif") as video:
        assert video.n_frames > 20
        assert 0.5 < video.width / video.height < 2
    footprint = (tmp_path / "report.html").read_text().partition('class="footprint" points="')[2].partition('"')[0]
    corners = np.array([point.split(",") for point in footprint.split()], float)
    assert np.all(corners.min(axis=0) < -5)
    assert np.all(corners.max(axis=0) > 5)


def test_info_describes_the_range_image(run_command, lidar_case):
    description = json.loads(run_command("info", lidar_case, "--json"))

    low, high = description["elevation_range_deg"]
    assert -46 < low < -10 < 10 < high < 46
    assert description["range_image_size"][0] >= 360
    assert description["detection_range_m"] > 6


def test_recorded_clouds_equal_those_of_the_source(run_command, lidar_case, tmp_path):
    run_command("record", lidar_case, "--site", lidar_case / "site.toml", "--seconds", 0.3, "--output", tmp_path)

    assert calotte.Site.load(tmp_path / "site.toml") == calotte.Site.load(lidar_case / "site.toml")
    assert len(list((tmp_path / "depth").iterdir())) == 3
    for path in (tmp_path / "depth").iterdir():
        np.testing.assert_allclose(np.load(path), np.load(lidar_case / "depth" / path.name), atol=1e-5)


def test_clouds_whose_pose_would_be_lost_are_not_recorded(run_rejected_command, lidar_case, tmp_path):
    arguments = ("--sensor-position", 0.5, 0, 0, "--fps", 10, "--seconds", 1, "--output", tmp_path / "case")

    assert "cannot store it" in run_rejected_command("record", lidar_case, *arguments)
    assert not (tmp_path / "case").exists()
