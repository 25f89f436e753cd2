from contextlib import closing
from copy import replace

import numpy as np
import pytest
from running import STOP_TIMEOUT_S, ServiceProcess, wait_until

from calotte import Area
from calotte.config.site_writer import save_site
from calotte.service.storage.database import Database


@pytest.mark.parametrize(
    ("arguments", "token", "expected_message"),
    [
        (["demo", "--host", "0.0.0.0"], "", "needs a token"),
        (["demo", "--allow-host", "door.example"], "", "needs a token"),
        (["demo"], "short", "too easy"),
        (["demo", "--mqtt", "mqtt://me:secret@127.0.0.1"], "", "CALOTTE_MQTT_PASSWORD"),
        (["-"], "", "--shape"),
    ],
)
def test_unsafe_or_incomplete_options_are_rejected(
    run_rejected_command, monkeypatch, tmp_path, arguments, token, expected_message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALOTTE_TOKEN", token)
    message = run_rejected_command("serve", *arguments)
    assert expected_message in message
    assert "me:secret" not in message


def test_database_or_port_in_use_is_rejected(make_replay_service, run_rejected_command, tmp_path):
    command = ("serve", "demo", "--site", tmp_path / "site.toml", "--database", tmp_path / "site.db")
    with make_replay_service() as service:
        assert "another service" in run_rejected_command(*command, "--port", 0)
        assert "--port" in run_rejected_command(*command, "--port", service.port)


def test_end_of_standard_input_stores_all_events_and_exits(doorway, door_frames, tmp_path):
    zone = Area("footprint", ((-4, -4), (4, -4), (4, 4), (-4, 4)))
    save_site(replace(doorway.site, zones=(zone,)), tmp_path / "site.toml")
    remaining_frames = iter(door_frames)

    def stream_and_get_occupancy():
        service.stream_frames([next(remaining_frames)])
        return service.get_json("/api/occupancy")["zones"].get(zone.name)

    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", doorway.fps) as service:
        wait_until(stream_and_get_occupancy)
        service.write_frames(next(remaining_frames)[:50])  # The writer dies within a frame.
        service.process.stdin.close()
        assert service.process.wait(STOP_TIMEOUT_S) == 2
    _, message = service.read_log().splitlines()
    assert message.startswith("calotte: standard input: ")
    assert (tmp_path / "site.background").exists()
    with closing(Database(tmp_path / "site.db")) as database:
        counts = database.read_totals(0, 1e10).counts_by_region["zone", zone.name]
    assert counts["in"] == counts["out"] > 0


def test_replay_keeps_serving_after_its_end_and_leaves_the_background_alone(doorway, door_frames, tmp_path):
    save_site(doorway.site, tmp_path / "site.toml")
    np.save(tmp_path / "door.npy", door_frames[:15])
    background_path = tmp_path / "site.background"
    background_path.write_text("of the live sensor")
    with ServiceProcess(tmp_path, "door.npy") as service:
        wait_until(lambda: service.get_problems() == {"no_frames": "The source has ended."})
    assert service.process.returncode == 0
    assert background_path.read_text() == "of the live sensor"
    assert "background" not in service.read_log()
