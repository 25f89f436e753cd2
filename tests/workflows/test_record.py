import numpy as np
import pytest

import calotte
from calotte.sources.drivers.live import Connection, LiveSource
from calotte.sources.options import SourceOptions
from calotte.workflows import record


def test_recorded_case_gives_the_same_events_as_its_source(run_command, door_case, tmp_path):
    site_path = door_case / "site.toml"
    output_directory = tmp_path / "case"
    output = run_command("record", door_case, "--site", site_path, "--seconds", 4, "--output", output_directory)
    assert "Saved 60 frames" in output

    expected_events = calotte.count(door_case, site=site_path).events[:2]
    assert expected_events
    assert calotte.count(output_directory, site=output_directory / "site.toml").events[:2] == expected_events


@pytest.mark.parametrize("jump_s", [3600, -3600])
def test_clock_jump_is_not_elapsed_time(monkeypatch, tmp_path, jump_s):
    depth = np.full((48, 64), 2000, np.uint16)
    frames = (calotte.Frame(depth, time=index / 10 + jump_s * (index > 2)) for index in range(50))
    source = LiveSource("sensor", lambda: Connection(calotte.Camera(fx=50), frames))
    monkeypatch.setattr(record, "open_live_source", lambda *_, **__: source)
    frame_count = record.record_case(
        "sensor", SourceOptions(), site=calotte.Site(), mount=None, check=True, output_directory=tmp_path, duration_s=2
    )
    assert frame_count == 20
    assert calotte.Site.load(tmp_path / "site.toml").camera.fps == 10
