import json
from itertools import takewhile

from running import wait_until

from calotte import Site


def read_stream_message(lines):
    """Return the fields of the next server-sent event."""
    return dict(line.split(": ", 1) for line in takewhile(bool, lines))


def test_totals_events_and_occupancy_are_consistent(make_replay_service, tmp_path):
    site_path = tmp_path / "site.toml"
    site_path.write_text("# The shop\n" + site_path.read_text())
    with make_replay_service() as service:
        wait_until(lambda: service.get_json("/api/events"))
        assert service.get_json("/health")["ok"]

        # The line is outside the footprint, and a spreadsheet would read its name as a formula.
        distant_line = {"name": "=far", "start": [4, 4], "end": [5, 4]}
        site = service.http.put("/api/site", json={"line": [distant_line], "zone": [], "mask": []}).json()
        assert "sees 0%" in site["warnings"][0]
        assert site_path.read_text().startswith("# The shop")

        frame_count = service.get_json("/health")["frames"]
        wait_until(lambda: service.get_json("/health")["frames"] > frame_count + 30)
        rows = service.get_json("/api/totals", interval="1d", days=3)
        assert [row["in"] for row in rows[:2]] == [None, None]  # The first day has no coverage.
        assert (rows[-2]["name"], rows[-2]["in"], rows[-2]["coverage"]) == ("=far", None, 0)
        assert sum((row["in"] or 0) + (row["out"] or 0) for row in rows) == len(service.get_json("/api/events"))
        assert ",'=far," in service.http.get("/api/totals?format=csv").text
        assert service.http.post("/api/occupancy/reset", json={"to": 7}).json()["occupancy"] == 7
        assert "/api/totals" in service.get_json("/openapi.json")["paths"]


def test_invalid_requests_are_rejected(make_replay_service, doorway, tmp_path):
    with make_replay_service() as service:
        for query in ("interval=often", "interval=1min&days=9000", "start=2999-01-01", "start=0001-01-01", "days=0"):
            assert service.http.get(f"/api/totals?{query}").status_code == 422

        line = {"name": "duplicate", "start": [4, 4], "end": [5, 4]}
        response = service.http.put("/api/site", json={"line": [line, line], "zone": [], "mask": []})
        assert "more than one line" in response.json()["detail"]
        assert [line.name for line in Site.load(tmp_path / "site.toml").lines] == [doorway.site.lines[0].name]


def test_event_stream_resumes_from_its_initial_id(make_replay_service):
    with make_replay_service() as service:
        wait_until(lambda: service.get_json("/api/events"))
        with service.http.stream("GET", "/api/events/stream") as response:
            initial_id = read_stream_message(response.iter_lines())["id"]
        assert int(initial_id) > 0
        wait_until(lambda: service.get_json("/api/events", after=initial_id))  # Stored while disconnected.

        for last_event_id in (initial_id, "0"):
            with service.http.stream("GET", "/api/events/stream", headers={"Last-Event-ID": last_event_id}) as response:
                lines = response.iter_lines()
                assert read_stream_message(lines) == {"id": last_event_id}
                message = read_stream_message(lines)
            expected_event = service.get_json("/api/events", after=last_event_id)[0]
            assert json.loads(message["data"]) == expected_event
            assert int(message["id"]) == expected_event["id"]
