import time

from running import ServiceProcess


def test_changed_calendar_keeps_the_occupancy(database, tmp_path):
    (tmp_path / "site.toml").write_text('[service]\nnightly_reset = "never"\n')
    database.write_state(reset_time=time.time() - 2 * 86400, reset_to=7)
    with ServiceProcess(tmp_path, "-", "--shape", "160x120") as service:
        service.http.patch("/api/site/settings", json={"nightly_reset": "03:00"}).raise_for_status()
        assert service.get_json("/api/occupancy")["occupancy"] == 7
        site = service.http.put("/api/site/time-zone", json={"name": "Asia/Tokyo"}).json()
        assert site["settings"] == {"time_zone": "Asia/Tokyo", "nightly_reset": "03:00", "child_height": 1.4}
        assert service.get_json("/api/occupancy")["occupancy"] == 7
        response = service.http.patch("/api/site/settings", json={"time_zone": "Mars"})
        assert response.status_code == 422
        assert "unknown time zone 'Mars'" in response.json()["detail"]
