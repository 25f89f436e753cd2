import csv
import io
import shutil
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing
from copy import replace
from datetime import date, datetime
from itertools import pairwise
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import anyio
import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from calotte import Line, Site
from calotte.config.calendar import Calendar
from calotte.errors import InputError
from calotte.service.routes.totals import create_totals_router
from calotte.service.routes.totals_formats import create_json_response
from calotte.service.storage.coverage import iter_covered_seconds
from calotte.service.storage.coverage_period import CoveragePeriod
from calotte.service.storage.day_range import DayRange
from calotte.service.storage.totals import iter_interval_totals, list_intervals

TIME_ZONE = "Europe/Paris"
OFFICE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def make_timestamp(*date_parts):
    return datetime(*date_parts, tzinfo=ZoneInfo(TIME_ZONE)).timestamp()


def make_site(*names):
    """The first line has the stable ID "door"."""
    lines = [Line(name, (0, 0), (1, 0)) for name in names]
    return Site(lines=(replace(lines[0], id="door"), *lines[1:]), service=Calendar(time_zone=TIME_ZONE))


def make_client(database, *names):
    app = FastAPI()
    app.include_router(create_totals_router(lambda: make_site(*names), database))
    return TestClient(app)


def insert_rows(database, statement, rows):
    with closing(sqlite3.connect(database.path)) as connection, connection:
        connection.executemany(statement, rows)


def insert_crossings(database, timestamps, stable_id="door"):
    statement = (
        "INSERT INTO events (time, kind, name, inward, track, height, child) VALUES (?, 'line', ?, 1, 1, 1.7, 0)"
    )
    insert_rows(database, statement, [(timestamp, stable_id) for timestamp in timestamps])


def insert_periods(database, periods):
    insert_rows(database, "INSERT INTO seeing (kind, name, start, end, fraction) VALUES (?, ?, ?, ?, ?)", periods)


@pytest.fixture
def hourly_database(database):
    """One entry per hour of 2025, with full coverage."""
    start = make_timestamp(2025, 1, 1)
    end = make_timestamp(2026, 1, 1)
    insert_crossings(database, np.arange(start + 1, end, 3600))
    insert_periods(database, [("line", "door", start, end, 1)])
    return database


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("interval=month&start=2025-02-10&end=2025-03-02", [("2025-02-01", 28 * 24), ("2025-03-01", 31 * 24 - 1)]),
        ("interval=1mo&start=2025-10-31&end=2025-11-01", [("2025-10-01", 31 * 24 + 1)]),
        ("interval=1w&start=2025-03-30&end=2025-04-01", [("2025-03-24", 167), ("2025-03-31", 168)]),
    ],
)
def test_weeks_and_months_follow_the_local_calendar(hourly_database, query, expected_rows):
    rows = make_client(hourly_database, "door").get(f"/totals?{query}").json()
    assert [(row["local_start"][:10], row["in"]) for row in rows] == expected_rows
    assert {(row["local_start"][11:16], row["coverage"]) for row in rows} == {("00:00", 1)}


def test_rows_have_current_and_unique_names(database):
    for stable_id in ("door", "old-1", "old-2"):
        insert_crossings(database, [make_timestamp(2025, 5, 5, 12)], stable_id)
    names = [("door", "outdated"), ("old-1", "Entrée"), ("old-2", "back")]
    insert_rows(database, "INSERT INTO regions (kind, id, name) VALUES ('line', ?, ?)", names)
    rows = make_client(database, "Entrée").get("/totals?interval=1d&end=2025-05-06").json()
    assert [(row["name"], row["in"]) for row in rows] == [("Entrée", 1), ("Entrée (deleted)", 1), ("back", 1)]


def test_coverage_equals_the_overlap_with_random_periods(database):
    generator = np.random.default_rng(0)
    starts = generator.uniform(-500, 6500, 300)
    ends = starts + generator.choice([2, 30, 3000], 300)
    fractions = generator.uniform(0, 1, 300)
    insert_periods(
        database, [CoveragePeriod("line", "door", *row) for row in zip(starts, ends, fractions, strict=True)]
    )
    intervals = list(pairwise(range(0, 6000, 10)))
    expected_seconds = [fractions @ (ends.clip(*interval) - starts.clip(*interval)) for interval in intervals]
    assert list(iter_covered_seconds(database, ("line", "door"), intervals)) == pytest.approx(expected_seconds)


def test_response_is_not_held_in_memory(database):
    site = make_site(*(f"line {index}" for index in range(30)))
    intervals = list_intervals(site.service, make_timestamp(2025, 1, 1), make_timestamp(2025, 3, 1), 3600)

    async def measure_response_size():
        response = create_json_response(iter_interval_totals(database, site, intervals))
        return sum([len(chunk) async for chunk in response.body_iterator])

    tracemalloc.start()
    response_bytes = anyio.run(measure_response_size)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < response_bytes / 2


@pytest.mark.parametrize(
    ("days", "expected_days"),
    [
        (("2024-03-01", "2024-03-31"), ("2024-02-01", "2024-02-29")),
        (("2025-01-01", "2025-12-31"), ("2024-01-01", "2024-12-31")),
        (("2025-03-01", "2025-03-07"), ("2025-02-22", "2025-02-28")),
    ],
)
def test_previous_period_has_as_many_months_or_days(days, expected_days):
    assert DayRange(*map(date.fromisoformat, days)).shift_by_periods(-1) == DayRange(
        *map(date.fromisoformat, expected_days)
    )


def test_view_is_clipped_to_its_range(hourly_database):
    insert_crossings(hourly_database, [make_timestamp(2025, 10, 28, 9, 30)] * 4)
    outage = (make_timestamp(2025, 10, 21, 23), make_timestamp(2025, 10, 22, 1), "blocked", "Covered.")
    insert_rows(hourly_database, "INSERT INTO outages (start, end, cause, message) VALUES (?, ?, ?, ?)", [outage])
    client = make_client(hourly_database, "door")
    view = client.get("/totals/view?first_day=2025-10-22&last_day=2025-11-04&interval=week").json()
    assert view["series"]["in"] == [5 * 24 + 1, 168 + 4, 48]
    assert (view["total"]["in"], view["previous_total"]["in"]) == (14 * 24 + 5, 14 * 24)
    expected_heat_map = np.ones((7, 24))
    expected_heat_map[1, 9] = 3  # The mean of two Tuesdays.
    assert view["heat_map"] == expected_heat_map.tolist()
    assert [(item["local_start"], item["cause"]) for item in view["outages"]] == [
        ("2025-10-22T00:00:00+02:00", "blocked")
    ]
    with pytest.raises(InputError, match="1 to 3,660 days"):
        client.get("/totals/view?first_day=2025-10-22&last_day=2025-10-21")


def test_period_in_progress_is_compared_to_the_same_local_time(hourly_database, monkeypatch):
    monkeypatch.setattr("time.time", lambda: make_timestamp(2025, 3, 31, 10, 20))
    view = make_client(hourly_database, "door").get("/totals/view").json()
    assert view["previous_total"]["in"] == 10  # 00:00 to 10:00, without the skipped 02:00.


def test_csv_for_programs_keeps_its_columns(hourly_database):
    response = make_client(hourly_database, "door").get("/totals?format=csv&interval=1d&end=2025-01-03")
    assert response.content.decode().splitlines() == [
        "start,end,local_start,kind,name,in,out,children_in,children_out,mean_dwell,coverage",
        "2025-01-01T23:00:00.000Z,2025-01-02T23:00:00.000Z,2025-01-02T00:00:00+01:00,line,door,24,0,0,0,,1.0",
    ]


def test_spreadsheet_has_the_selected_range(hourly_database):
    client = make_client(hourly_database, "door")
    response = client.get("/totals/spreadsheet?first_day=2025-01-30&last_day=2025-02-03&interval=month")
    assert "totals_2025-01-30_to_2025-02-03_by_month.csv" in response.headers["Content-Disposition"]
    rows = csv.DictReader(io.StringIO(response.content.decode()))
    assert [(row["\ufeffdate"], row["in"]) for row in rows] == [("2025-01-30", "48"), ("2025-02-01", "72")]


@pytest.mark.skipif(shutil.which("soffice") is None, reason="LibreOffice is not installed")
def test_libreoffice_reads_dates_as_dates_and_names_as_text(hourly_database, tmp_path):
    names = ("Entrée", "=1+1", "007", "1e3", "2025-01-01")
    response = make_client(hourly_database, *names).get("/totals/spreadsheet?last_day=2025-07-01")
    (tmp_path / "totals.csv").write_bytes(response.content)
    profile_option = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    # Comma, double quote, UTF-8, and no detection of special numbers. Headless, version 7.4 ignores the BOM.
    filter_option = "--infilter=CSV:44,34,76,1,,0,false,false"
    command = ["soffice", profile_option, filter_option, "--convert-to", "fods", "totals.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows = ElementTree.parse(tmp_path / "totals.fods").findall(".//{*}table-row")[1 : 1 + len(names)]
    assert [row[0].get(f"{OFFICE_NAMESPACE}date-value") for row in rows] == ["2025-07-01"] * len(names)
    assert [row[3].get(f"{OFFICE_NAMESPACE}value-type") for row in rows] == ["string"] * len(names)
    assert [row[3].findtext("{*}p").removeprefix("'") for row in rows] == list(names)
