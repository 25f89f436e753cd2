import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scenes import parse_csv, read_json_lines

import calotte


@pytest.fixture
def frame_directory(door_case, tmp_path):
    """Three frames with people, whose names sort correctly only in natural order."""
    (tmp_path / "frames").mkdir()
    for name, index in (("=2.png", 24), ("=10.png", 25), ("=11.png", 26)):
        shutil.copy(door_case / "depth" / f"{index:06}.png", tmp_path / "frames" / name)
    return tmp_path / "frames"


@pytest.fixture
def command(frame_directory, door_case):
    return "detect", frame_directory, "--site", door_case / "site.toml"


def test_json_lines_and_csv_agree_in_natural_order(run_command, command, tmp_path):
    run_command(*command, "--output", tmp_path / "heads.jsonl")
    run_command(*command, "--output", tmp_path / "heads.csv")
    records = read_json_lines(tmp_path / "heads.jsonl")
    rows = parse_csv((tmp_path / "heads.csv").read_text())
    assert [(record["frame"], record["source"]) for record in records] == list(
        enumerate(["=2.png", "=10.png", "=11.png"])
    )
    assert records[1]["time"] == pytest.approx(1 / 15, abs=1e-5)
    assert set(records[0]["heads"][0]) == {"center", "center_sensor", "radius", "score", "pixel"}
    centers = [head["center"] for record in records for head in record["heads"]]
    assert [[float(row[axis]) for axis in "xyz"] for row in rows] == centers
    assert rows[0]["source"] == "'=2.png"  # A spreadsheet reads it as text, not as a formula.


@pytest.mark.parametrize("method", ["fast", "paper"])
def test_table_images_and_explanations_are_written(run_command, command, tmp_path, method):
    stdout = run_command(*command, "--method", method, "--pictures", tmp_path / "p", "--explain", tmp_path / "e")
    assert "=10.png" in stdout
    assert len(list((tmp_path / "p").glob("*.png"))) == len(list((tmp_path / "e").glob("*.png"))) == 3
    components = json.loads((tmp_path / "e" / "000000-mixture.json").read_text())["components"]
    assert 0 <= np.load(tmp_path / "e" / "000000-mixture.npz")["labels"].max() < len(components)


@pytest.mark.parametrize(
    ("image", "expected_message"),
    [
        (np.zeros((240, 320), "u1"), "8-bit"),
        (np.zeros((240, 320, 3), "u1"), "colour"),
        (np.full((100, 100), 2000, "u2"), "100x100, but the camera is 320x240"),
    ],
)
def test_failure_on_the_first_frame_preserves_the_previous_output(
    run_rejected_command, command, frame_directory, tmp_path, image, expected_message
):
    Image.fromarray(image).save(frame_directory / "=1.png")
    (tmp_path / "heads.jsonl").write_text("previous")
    message = run_rejected_command(*command, "--output", tmp_path / "heads.jsonl")
    assert "=1.png" in message
    assert expected_message in message
    assert (tmp_path / "heads.jsonl").read_text() == "previous"


def test_corrupt_frame_preserves_earlier_results(run_rejected_command, command, frame_directory, tmp_path):
    (frame_directory / "=11.png").write_bytes((frame_directory / "=11.png").read_bytes()[:3000])
    assert "=11.png" in run_rejected_command(*command, "--output", tmp_path / "heads.jsonl")
    assert [record["frame"] for record in read_json_lines(tmp_path / "heads.jsonl")] == [0, 1]


def test_invalid_paths_and_options_are_named(run_rejected_command, command, tmp_path):
    assert "missing" in run_rejected_command("detect", tmp_path / "missing", *command[2:])
    assert "missing.toml" in run_rejected_command(*command[:3], tmp_path / "missing.toml")
    assert ".jsonl" in run_rejected_command(*command, "--output", tmp_path / "heads.xlsx")
    assert "directory" in run_rejected_command(*command, "--output", tmp_path / "missing" / "heads.csv")
    assert "probability" in run_rejected_command(*command, "--threshold", "7")
    assert "no scores" in run_rejected_command(*command, "--threshold", "0.7", "--method", "paper")
    assert "--help" in run_rejected_command(*command, "--metod", "fast")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_resume_completes_an_output_truncated_at_any_offset(
    run_command, run_rejected_command, door_case, tmp_path, name
):
    path = tmp_path / name
    command = ("detect", door_case, "--site", door_case / "site.toml", "--output", path)
    run_command(*command)
    expected = path.read_bytes()
    line_end = expected.index(b"\n", len(expected) // 2) + 1
    for offset in (0, 5, 200, line_end, len(expected) - 3, len(expected)):
        path.write_bytes(expected[:offset])
        run_command(*command, "--resume")
        assert path.read_bytes() == expected
    assert "differs" in run_rejected_command(*command, "--fps", 7, "--resume")
    assert path.read_bytes() == expected
    path.write_text("my notes")
    assert "cannot be resumed" in run_rejected_command(*command, "--resume")
    assert path.read_text() == "my notes"


def test_resume_and_plot_use_the_indices_of_a_frame_range(run_command, door_case, tmp_path):
    path = tmp_path / "heads.jsonl"
    command = ("detect", door_case, "--site", door_case / "site.toml", "--frames", "60:70", "--output", path)
    run_command(*command)
    expected = path.read_bytes()
    path.write_bytes(expected[: len(expected) // 2])
    run_command(*command, "--resume")
    assert path.read_bytes() == expected
    detections = calotte.detect(door_case, site=door_case / "site.toml", frames=(60, 70))
    assert detections.plot(2).axes[0].get_title().startswith("Frame 62")
