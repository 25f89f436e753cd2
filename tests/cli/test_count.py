from copy import replace
from html.parser import HTMLParser

import numpy as np
import pedpy
import pytest
from PIL import Image
from scenes import parse_csv, read_json_lines

import calotte

UNSAFE_NAME = "=<script>alert(1)</script>"


@pytest.fixture
def site_path(door_case, tmp_path):
    zone = '\n[[zone]]\nname = "mat"\npoints = [[-0.9, -0.4], [0.9, -0.4], [0.9, 0.4], [-0.9, 0.4]]\n'
    (tmp_path / "site.toml").write_text((door_case / "site.toml").read_text().replace("door", UNSAFE_NAME) + zone)
    return tmp_path / "site.toml"


def test_command_and_function_write_the_same_results(run_command, door_case, site_path, tmp_path):
    file_names = {"output": "e.jsonl", "tracks": "t.txt", "video": "v.gif"}
    output_options = [f"--{option}={tmp_path / name}" for option, name in file_names.items()]
    assert UNSAFE_NAME in run_command("count", door_case, "--site", site_path, *output_options)
    events = read_json_lines(tmp_path / "e.jsonl")
    crossings = [event for event in events if event["type"] == "crossing"]
    expected = parse_csv((door_case / "crossings.csv").read_text())
    assert sorted(event["direction"] for event in crossings) == sorted(row["direction"] for row in expected) != []
    assert {"type", "line", "direction", "frame", "time", "track"} <= set(crossings[0])

    counts = calotte.count(door_case, site=site_path, video=tmp_path / "v.webp", tracks=tmp_path / "t.csv")
    assert [event.frame for event in counts.events] == [event["frame"] for event in events]
    assert counts.totals[0]["in"] + counts.totals[0]["out"] == len(expected)
    assert min(Image.open(tmp_path / name).n_frames for name in ("v.gif", "v.webp")) > 10

    trajectories = pedpy.load_trajectory(trajectory_file=tmp_path / "t.txt")
    assert trajectories.frame_rate == 15
    assert set(trajectories.data.id) == {int(row["track"]) for row in parse_csv((tmp_path / "t.csv").read_text())}
    assert set(trajectories.data.groupby("id").frame.diff().dropna()) == {1}


def test_report_is_self_contained_and_escapes_names(run_command, door_case, site_path, tmp_path):
    run_command("count", door_case, "--site", site_path, "--report", tmp_path / "report.html")
    tags = set()
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert UNSAFE_NAME in texts
    assert "svg" in tags
    assert not tags & {"script", "link", "img"}


def test_interval_totals_sum_to_the_events_and_escape_formulas(run_command, door_case, site_path, tmp_path):
    stdout = run_command("count", door_case, "--site", site_path, "--interval", "2s", "--output", tmp_path / "e.csv")
    line_rows = parse_csv(stdout)[::2]
    crossings = [row for row in parse_csv((tmp_path / "e.csv").read_text()) if row["type"] == "crossing"]
    assert [float(row["start"]) for row in line_rows] == [0, 2, 4]
    assert sum(int(row["in"]) + int(row["out"]) for row in line_rows) == len(crossings)
    assert line_rows[0]["name"] == crossings[0]["line"] == f"'{UNSAFE_NAME}"


def test_line_outside_the_footprint_logs_a_warning(door_case, caplog):
    site = replace(calotte.Site.load(door_case / "site.toml"), lines=(calotte.Line("far", (4, 4), (5, 4)),))
    calotte.count(door_case, site=site)
    assert "0% of the line 'far'" in caplog.text


def test_invalid_options_and_sites_are_rejected(run_rejected_command, door_case, site_path, tmp_path):
    command = ("count", door_case, "--site", site_path)
    assert "15min" in run_rejected_command(*command, "--interval", "often")
    assert ".gif" in run_rejected_command(*command, "--video", tmp_path / "v.mp4")
    assert "same name" in run_rejected_command(*command, "--output", tmp_path / "a.csv", "--tracks", tmp_path / "a.csv")
    text = site_path.read_text()
    for invalid_text, message in (
        (text.replace("fps = 15.0", ""), "--fps"),
        (text[: text.index("[[line]]")], "nothing to count"),
        (text + text[text.index("[[zone]]") :], "more than one zone named 'mat'"),
        (text.replace("0.4]", "400]"), "in metres"),
    ):
        site_path.write_text(invalid_text)
        assert message in run_rejected_command(*command)


def test_blank_frames_lower_the_coverage_and_are_reported(door_case, tmp_path):
    frames = np.array([frame.data for frame in calotte.open_source(door_case)] * 2)
    frames[60:120] = 0
    counts = calotte.count(frames, site=door_case / "site.toml", interval="4s", report=tmp_path / "report.html")
    assert [row["coverage"] for row in counts.intervals] == pytest.approx([1, 0, 1], abs=0.1)
    assert counts.totals[0]["coverage"] == pytest.approx(107 / 167, abs=0.07)
    assert "no valid depth" in counts.warnings[-1]
    assert counts.warnings[-1] in (tmp_path / "report.html").read_text()


def test_frame_rate_too_low_to_track_is_rejected(run_rejected_command, door_case, site_path):
    assert "frame rate is 1 per second" in run_rejected_command("count", door_case, "--site", site_path, "--fps", 1)
