import json

import numpy as np
import pytest
from clouds import sample_cap
from PIL import Image

CENTER = (500_000, 5_400_000, 100)
RADIUS = 50
NAN_POINT_INDEX = 7


@pytest.fixture
def scan_path(tmp_path):
    points = sample_cap(np.random.default_rng(0), CENTER, RADIUS, 0.5)
    points[NAN_POINT_INDEX] = np.nan
    path = tmp_path / "scan.xyz"
    np.savetxt(path, points)
    return path


def test_fit_prints_spheres_in_file_units_and_saves_labels_and_figure(run_command, scan_path, tmp_path):
    labels_path = tmp_path / "labels.txt"
    figure_path = tmp_path / "fit.png"
    output = run_command("fit", scan_path, "--json", "--labels", labels_path, "--picture", figure_path)

    (sphere,) = json.loads(output)["spheres"]
    assert [*sphere["center"], sphere["radius"]] == pytest.approx([*CENTER, RADIUS], abs=0.3)
    labels = np.loadtxt(labels_path)
    assert len(labels) == 500
    assert labels[NAN_POINT_INDEX] == -1
    assert np.median(labels) == 0
    assert Image.open(figure_path).width > 100


def test_fit_prints_a_summary_without_json(run_command, scan_path):
    assert "Spheres: 1" in run_command("fit", scan_path, "--components", 1, "--radius", RADIUS)


def test_fit_accepts_the_ascending_search(run_command, scan_path):
    (sphere,) = json.loads(run_command("fit", scan_path, "--components", "ascending", "--json"))["spheres"]
    assert sphere["radius"] == pytest.approx(RADIUS, abs=0.3)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--components", 200, "at least 4"), ("--components", "two", "an integer, 'auto'"), ("--radius", -1, "radius")],
)
def test_fit_rejects_invalid_options(run_rejected_command, scan_path, option, value, message):
    assert message in run_rejected_command("fit", scan_path, option, value)


def test_fit_rejects_a_depth_image(run_rejected_command, door_case):
    assert "not a cloud" in run_rejected_command("fit", door_case / "depth" / "000000.png")


def test_fit_refuses_to_overwrite_its_input(run_rejected_command, scan_path, tmp_path):
    array_path = tmp_path / "scan.npy"
    np.save(array_path, np.loadtxt(scan_path))
    assert "would be lost" in run_rejected_command("fit", array_path, "--labels", array_path)


def test_undetermined_radius_error_is_not_printed_as_zero(run_command, tmp_path):
    (tmp_path / "four.xyz").write_text("1 0 0\n0 1 0\n0 0 1\n-1 0 0\n")
    assert "undetermined" in run_command("fit", tmp_path / "four.xyz", "--components", 1)
