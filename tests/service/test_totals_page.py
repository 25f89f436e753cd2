import re
import sqlite3
from contextlib import closing
from copy import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from running import ServiceProcess

from calotte.config.calendar import SECONDS_PER_DAY, Calendar
from calotte.config.site_writer import save_site

FEBRUARY_START = datetime(2025, 2, 1, tzinfo=UTC).timestamp()
OUTAGE_START = datetime(2025, 3, 12, 14, 10, tzinfo=UTC).timestamp()
OUTAGE_END = OUTAGE_START + 1800
OPENING_HOURS = range(8, 20)
VIEWPORTS = {"phone": {"width": 360, "height": 800}, "desktop": {"width": 1280, "height": 900}}


def populate_database(path):
    """Store February and March 2025, with 100 entries times the hour in each opening hour, and one outage."""
    slot_rows = [
        ((FEBRUARY_START + day * SECONDS_PER_DAY) / 900 + 4 * hour, 100 * hour, 90 * hour)
        for day in range(59)
        for hour in OPENING_HOURS
    ]
    periods = [(FEBRUARY_START, OUTAGE_START), (OUTAGE_END, FEBRUARY_START + 59 * SECONDS_PER_DAY)]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("INSERT INTO sums VALUES (?, 'line', 'door', ?, ?, 0, 0, 0)", slot_rows)
        connection.execute("INSERT INTO sums VALUES (unixepoch() / 900, 'line', 'door', 123456, 123456, 0, 0, 0)")
        connection.executemany("INSERT INTO seeing (kind, name, start, end) VALUES ('line', 'door', ?, ?)", periods)
        connection.execute(
            "INSERT INTO outages (start, end, cause, message) VALUES (?, ?, 'blocked', '<b>Covered.</b>')",
            (OUTAGE_START, OUTAGE_END),
        )


@pytest.fixture
def service(doorway, database, tmp_path):
    populate_database(database.path)
    save_site(replace(doorway.site, service=Calendar(time_zone="UTC")), tmp_path / "site.toml")
    with ServiceProcess(tmp_path, "-", "--shape", "160x120") as service:
        yield service


def select_days(page, first_day, last_day):
    for selector, day in (("#first-day", first_day), ("#last-day", last_day)):
        page.fill(selector, day)
        page.locator(selector).blur()
    expect(page.locator("#csv")).to_have_attribute("href", re.compile(f"first_day={first_day}&last_day={last_day}"))


def assert_no_overflow(page):
    script = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.outerHTML)"
    assert page.locator("html, .metric, #totals, #totals-summary > div").evaluate_all(script) == []


def test_any_range_is_shown_and_downloaded(page, service):
    for viewport in VIEWPORTS.values():
        page.set_viewport_size(viewport)
        page.goto(service.url)
        expect(page.locator("#today")).to_contain_text("123456")
        expect(page.locator("#next-range")).to_be_disabled()
        assert_no_overflow(page)

        select_days(page, "2025-03-01", "2025-03-31")
        expect(page.locator("#totals-summary b.in")).to_have_text(["502,200", "453,600"])
        expect(page.locator("#totals-summary")).to_contain_text("+11%")
        expect(page.locator("#heat-map tr").nth(1).locator("th, td")).to_have_text(["08:00", *["800"] * 7])
        assert_no_overflow(page)
        page.select_option("#interval", "week")
        expect(page.locator("#chart .value")).to_have_text(["32,400", *["113,400"] * 4, "16,200"])
        page.click("#previous-range")
        expect(page.locator("#last-day")).to_have_value("2025-02-28")
        with page.expect_download() as download:
            page.click("#csv")
        assert download.value.suggested_filename == "totals_2025-02-01_to_2025-02-28_by_week.csv"

        select_days(page, "2025-03-12", "2025-03-12")
        expect(page.locator("#chart .value")).to_have_text([f"{100 * hour:,}" for hour in OPENING_HOURS])
        expect(page.locator("#outages li")).to_have_text(
            "12 Mar 14:10\u201314:40 (30 min): View blocked<b>Covered.</b>"
        )
        page.locator("#chart .outage").tap(force=True)
        expect(page.locator("#chart-details")).to_contain_text("14:001,400 in, 1,260 out · 50% counted")
        expect(page.locator("#chart-details")).to_contain_text("View blocked")


def test_every_module_is_preloaded(page, service):
    with page.expect_response(re.compile("api/totals/view")):
        page.goto(service.url)
    resource_urls = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    declared_urls = page.locator("script, [rel=modulepreload]").evaluate_all("tags => tags.map(t => t.src ?? t.href)")
    assert sorted(url for url in resource_urls if url.endswith(".js")) == sorted(declared_urls)
