"""The part of service_speed.py that uses a year of events: the migration, the page's views and the largest request."""

import shutil
import sqlite3
import time
from contextlib import closing
from copy import replace
from datetime import date, timedelta

import psutil
from playwright.sync_api import sync_playwright
from running import ServiceProcess
from timing import simulate_doorway, time_call

from calotte.config.calendar import SECONDS_PER_DAY, Calendar
from calotte.config.site_writer import save_site
from calotte.service.storage.database import Database
from calotte.service.storage.migrations import MIGRATIONS
from calotte.service.storage.totals import MAX_INTERVAL_COUNT

SECONDS_PER_YEAR = 365 * SECONDS_PER_DAY
COVERAGE_PERIOD_S = 600
EVENT_COUNT = 5_000_000
BUSY_LINE_COUNT = 4
LARGEST_REQUEST_LINE_COUNT = 32
VIEW_REPEAT_COUNT = 3
BROWSER_STARTUP_MS = 2000  # Chromium's own start-up keeps two cores busy after `launch` returns.
VIEWS = ((1, "hour"), (7, "hour"), (31, "day"), (365, "month"), (365, "week"), (365, "day"), (365, "hour"))

_INSERT_EVENTS = """
    WITH RECURSIVE indices (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM indices WHERE i + 1 < :event_count)
    INSERT INTO events (time, kind, name, inward, track, height, child)
    SELECT :start + i * :spacing_s, 'line', 'line ' || (i / 2 % :line_count), i % 2, i, 1.7, 0 FROM indices
"""
# Sets a promise of the milliseconds from the navigation to the first animation frame after the chart is painted.
_TIME_LOAD_SCRIPT = """window.loadTimeMs = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.querySelector("#chart .in")) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now())));
}).observe(document, { childList: true, subtree: true }))"""
# Returns the milliseconds from a change of the selection to the first animation frame after the chart is painted.
_TIME_VIEW_SCRIPT = """async ([id, value]) => {
    const drawn = new Promise((resolve) =>
        new MutationObserver(resolve).observe(document.getElementById("chart"), { childList: true }));
    const start = performance.now();
    const control = document.getElementById(id);
    control.value = value;
    control.dispatchEvent(new Event("change"));
    await drawn;
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return performance.now() - start;
}"""


def populate_version_1_database(path):
    """Store a year of crossings, spread evenly over BUSY_LINE_COUNT lines, in the schema of release 0.1.0."""
    start = time.time() - SECONDS_PER_YEAR
    parameters = {
        "start": start,
        "spacing_s": SECONDS_PER_YEAR / EVENT_COUNT,
        "event_count": EVENT_COUNT,
        "line_count": BUSY_LINE_COUNT,
    }
    periods = (
        (f"line {index}", start + offset_s, start + offset_s + COVERAGE_PERIOD_S - 1)
        for index in range(BUSY_LINE_COUNT)
        for offset_s in range(0, SECONDS_PER_YEAR, COVERAGE_PERIOD_S)
    )
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1;")
        connection.execute(_INSERT_EVENTS, parameters)
        connection.executemany("INSERT INTO seeing VALUES ('line', ?, ?, ?)", periods)
    print(f"A year of {EVENT_COUNT:,} events on {BUSY_LINE_COUNT} lines: {path.stat().st_size / 1e6:.0f} MB")


def measure_cpu_time(process):
    return sum(process.cpu_times()[:2])


def report_view_latency(service):
    process = psutil.Process(service.process.pid)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        load_times_ms = []
        for _ in range(VIEW_REPEAT_COUNT):
            page = browser.new_page()  # in a new context, with an empty cache
            page.add_init_script(_TIME_LOAD_SCRIPT)
            page.wait_for_timeout(BROWSER_STARTUP_MS)
            page.goto(service.url)
            load_times_ms.append(page.evaluate("loadTimeMs"))
            if len(load_times_ms) < VIEW_REPEAT_COUNT:
                page.close()
        print(f"Loading the page with an empty cache: {', '.join(f'{time_ms:.0f}' for time_ms in load_times_ms)} ms")
        today = date.fromisoformat(page.input_value("#last-day"))
        for day_count, interval in VIEWS:
            page.evaluate(_TIME_VIEW_SCRIPT, ["first-day", str(today - timedelta(days=day_count - 1))])
            start_cpu_s = measure_cpu_time(process)
            times_ms = [page.evaluate(_TIME_VIEW_SCRIPT, ["interval", interval]) for _ in range(VIEW_REPEAT_COUNT)]
            cpu_ms = 1e3 * (measure_cpu_time(process) - start_cpu_s) / VIEW_REPEAT_COUNT
            print(f"{day_count} days by {interval}: at most {max(times_ms):.0f} ms, {cpu_ms:.0f} ms of service CPU")


def report_request_memory(service):
    """Report the growth of the resident memory, sampled at each chunk of the response."""
    process = psutil.Process(service.process.pid)
    initial_bytes = process.memory_info().rss
    for response_format in ("json", "csv"):
        query = {"interval": "15min", "days": MAX_INTERVAL_COUNT // 96, "format": response_format}
        peak_bytes = 0
        with service.http.stream("GET", "/api/totals", params=query) as response:
            for _ in response.raise_for_status().iter_raw():
                peak_bytes = max(peak_bytes, process.memory_info().rss)
        print(
            f"{query['days']} days by 15 min, {LARGEST_REQUEST_LINE_COUNT} lines, {response_format}: "
            f"{response.num_bytes_downloaded / 1e6:.0f} MB sent, {(peak_bytes - initial_bytes) / 1e6:.0f} MB more RSS"
        )


def run_totals_benchmarks(directory):
    populate_version_1_database(directory / "site.db")
    database, migration_s = time_call(Database, directory / "site.db")
    database.close()
    print(f"Migration from version 1: {migration_s:.2f} s")

    site, _ = simulate_doorway((160, 120), 0)
    calendar = Calendar(time_zone="Europe/Paris")
    measurements = ((BUSY_LINE_COUNT, report_view_latency), (LARGEST_REQUEST_LINE_COUNT, report_request_memory))
    for line_count, report_measurement in measurements:
        lines = tuple(replace(site.lines[0], name=f"line {index}") for index in range(line_count))
        save_site(replace(site, lines=lines, service=calendar), directory / "site.toml")
        with ServiceProcess(directory, "-", "--shape", "160x120") as service:
            report_measurement(service)
