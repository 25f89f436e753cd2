from contextlib import closing
from copy import replace

import pytest
from running import ServiceProcess, wait_until

from calotte import Line, Site
from calotte.config.site_writer import save_site
from calotte.service.storage.database import Database
from calotte.service.storage.region_ids import adopt_stored_ids, encode_regions


def make_line(name, y, **options):
    return Line(name, (0, y), (1, y), **options)


@pytest.mark.parametrize(
    ("lines", "expected_ids"),
    [
        pytest.param([make_line("renamed", 0), make_line("back", 1)], ["front", "rear"], id="renamed"),
        pytest.param([make_line("front", 5), make_line("back", 6)], ["front", "rear"], id="moved"),
        pytest.param([make_line("back", 0), make_line("front", 1)], ["front", "rear"], id="swapped"),
        pytest.param([make_line("renamed", 0), make_line("front", 7)], ["front", "front+"], id="reused name"),
        pytest.param([make_line("front", 0), make_line("copy", 0)], ["front", "copy"], id="copied"),
        pytest.param([make_line("front", 0, id="new")], ["new"], id="explicit"),
    ],
)
def test_edited_lines_adopt_the_ids_of_their_history(lines, expected_ids):
    stored_regions = encode_regions(Site(lines=(make_line("front", 0), make_line("back", 1, id="rear"))))
    site = adopt_stored_ids(Site(lines=tuple(lines)), stored_regions)
    assert [line.stable_id for line in site.lines] == expected_ids


def test_manual_rename_keeps_the_history(make_replay_service, doorway, tmp_path):
    def get_crossings():
        return [event for event in service.get_json("/api/events") if event["type"] == "crossing"]

    with make_replay_service() as service:
        wait_until(get_crossings)
    (line,) = doorway.site.lines
    save_site(replace(doorway.site, lines=(replace(line, name="renamed"),)), tmp_path / "site.toml")
    assert "id =" not in (tmp_path / "site.toml").read_text()
    with make_replay_service() as service:
        crossing_count = len(get_crossings())
        wait_until(lambda: len(get_crossings()) > crossing_count)
        assert {event["line"] for event in get_crossings()} == {"renamed"}
    with closing(Database(tmp_path / "site.db")) as database, database.open_reader() as connection:
        rows = connection.execute("SELECT name FROM events WHERE kind = 'line' UNION SELECT name FROM seeing")
        assert "renamed" not in {row["name"] for row in rows}
        assert database.read_events(0, 1)[0].get("line", "renamed") == "renamed"
        assert "stopped" in {row["cause"] for row in connection.execute("SELECT cause FROM outages")}


@pytest.mark.usefixtures("make_replay_service")
@pytest.mark.parametrize("source", ["door.npy", "demo"])
def test_replay_does_not_write_the_live_database(tmp_path, source):
    with ServiceProcess(tmp_path, source, "--site", "site.toml", *(("--fps", 15) if source != "demo" else ())):
        assert [path.name for path in tmp_path.glob("*.db")] == ["site.replay.db"]
