import json

import pytest

import calotte


def test_detect_keeps_the_indices_and_times_of_the_whole_source(run_command, door_case, tmp_path):
    command = ("detect", door_case, "--site", door_case / "site.toml", "--output")
    run_command(*command, tmp_path / "all.jsonl")
    run_command(*command, tmp_path / "range.jsonl", "--frames", "30:50")
    lines = (tmp_path / "range.jsonl").read_text().splitlines()
    assert lines == (tmp_path / "all.jsonl").read_text().splitlines()[30:50]
    assert json.loads(lines[0])["frame"] == 30


def test_count_reports_only_the_intervals_of_the_range(door_case):
    site = calotte.Site.load(door_case / "site.toml")
    all_events = calotte.count(door_case, site=site).events
    counts = calotte.count(door_case, site=site, frames=(24, None), interval="1s")
    expected_times = [event.time for event in all_events if event.frame > 24]
    assert [event.time for event in counts.events] == pytest.approx(expected_times, abs=0.05) != []
    assert counts.intervals[0]["start"] == pytest.approx(24 / site.camera.fps, abs=1e-3)
    assert sum(row["in"] + row["out"] for row in counts.intervals) == len(counts.events)
    assert min(row["coverage"] for row in counts.intervals + counts.totals) > 0.9
