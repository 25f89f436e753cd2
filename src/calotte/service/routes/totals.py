"""Endpoints for totals: rows for programs, and the page's view and download."""

import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Response

from calotte.config.calendar import SECONDS_PER_DAY, SECONDS_PER_HOUR, Calendar, IntervalLength
from calotte.config.site import Site
from calotte.counting.intervals import parse_interval
from calotte.errors import InputError
from calotte.service.routes.totals_formats import create_csv_response, create_json_response, create_spreadsheet_response
from calotte.service.storage.database import Database
from calotte.service.storage.day_range import DayRange
from calotte.service.storage.totals import iter_interval_totals, list_intervals
from calotte.service.storage.totals_view import build_totals_view

MAX_INTERVAL_DAYS = 1000
MAX_RANGE_DAYS = 3660
MIN_YEAR = 1972
MAX_YEAR = 2999

CalendarUnit = Literal["hour", "day", "week", "month"]
_LENGTHS_BY_UNIT: dict[str, IntervalLength] = {
    "hour": SECONDS_PER_HOUR,
    "day": SECONDS_PER_DAY,
    "week": "week",
    "month": "month",
}
_UNITS_BY_SYMBOL = {"1w": "week", "1week": "week", "1mo": "month", "1month": "month"}


def create_totals_router(get_site: Callable[[], Site], database: Database) -> APIRouter:
    router = APIRouter()

    @router.get("/totals")
    def get_totals(
        interval: str = "1h",
        start: datetime | None = None,
        end: datetime | None = None,
        days: Annotated[int, Query(ge=1, le=36_500, description="Number of days up to `end`, if no `start`")] = 1,
        format: Literal["json", "csv"] = "json",
    ) -> Response:
        """Totals per line or zone and interval. Times without a UTC offset are in the site's time zone."""
        site = get_site()
        length = _parse_interval_length(interval)
        start_time, end_time = _resolve_time_range(site.service, start, end, days)
        rows = iter_interval_totals(database, site, list_intervals(site.service, start_time, end_time, length))
        return create_json_response(rows) if format == "json" else create_csv_response(rows)

    @router.get("/totals/view")
    def get_totals_view(
        first_day: date | None = None,
        last_day: date | None = None,
        interval: CalendarUnit = "hour",
        kind: Literal["line", "zone"] = "line",
        id: str | None = None,
    ) -> Response:
        """What the page shows of one line or zone, from `first_day` to `last_day` inclusive. Default: today."""
        site = get_site()
        days = _resolve_day_range(site.service, first_day, last_day)
        view = build_totals_view(database, site, days, _LENGTHS_BY_UNIT[interval], None if id is None else (kind, id))
        return Response(msgspec.json.encode(view), media_type="application/json")

    @router.get("/totals/spreadsheet")
    def get_spreadsheet(
        first_day: date | None = None, last_day: date | None = None, interval: CalendarUnit = "hour"
    ) -> Response:
        """CSV for a spreadsheet, of all lines and zones from `first_day` to `last_day` inclusive. Default: today."""
        site = get_site()
        days = _resolve_day_range(site.service, first_day, last_day)
        rows = iter_interval_totals(database, site, days.list_intervals(site.service, _LENGTHS_BY_UNIT[interval]))
        dates = days.first_day if days.first_day == days.last_day else f"{days.first_day}_to_{days.last_day}"
        return create_spreadsheet_response(rows, f"totals_{dates}_by_{interval}.csv", is_hourly=interval == "hour")

    return router


def _parse_interval_length(interval: str) -> IntervalLength:
    """Return the length of an interval that can be aligned to midnight."""
    text = "".join(interval.lower().split())
    if length := _LENGTHS_BY_UNIT.get(_UNITS_BY_SYMBOL.get(text, text)):
        return length
    interval_s = parse_interval(interval)
    unit_s = 60 if interval_s <= SECONDS_PER_DAY else SECONDS_PER_DAY
    if interval_s % unit_s or interval_s > MAX_INTERVAL_DAYS * SECONDS_PER_DAY:
        raise InputError(
            f"interval must be whole minutes up to a day, or whole days up to {MAX_INTERVAL_DAYS}, "
            f"got {interval!r}. Use a value such as 15min, 1h, 1d, week or month."
        )
    return interval_s


def _check_years(**dates: date | None) -> None:
    for name, value in dates.items():
        if value is not None and not MIN_YEAR <= value.year <= MAX_YEAR:
            raise InputError(
                f"{name} is out of range: the year must be {MIN_YEAR} to {MAX_YEAR}, got {value.year}. "
                "Use a date such as 2026-03-01."
            )


def _resolve_time_range(
    calendar: Calendar, start: datetime | None, end: datetime | None, day_count: int
) -> tuple[float, float]:
    """Return Unix timestamps. By default the range ends now, and covers `day_count` local days including the last."""
    _check_years(start=start, end=end)
    end_time = time.time() if end is None else calendar.to_timestamp(end)
    if start is None:
        last_day = calendar.to_local_time(end_time - 1).date()  # `end` is exclusive.
        start_time = calendar.compute_timestamp(last_day - timedelta(days=day_count - 1))
    else:
        start_time = calendar.to_timestamp(start)
    if start_time >= end_time:
        raise InputError("start is not before end. Swap them.")
    return start_time, end_time


def _resolve_day_range(calendar: Calendar, first_day: date | None, last_day: date | None) -> DayRange:
    """`last_day` defaults to today, and `first_day` to `last_day`."""
    _check_years(first_day=first_day, last_day=last_day)
    last_day = last_day or calendar.to_local_time(time.time()).date()
    first_day = first_day or last_day
    if not 0 <= (last_day - first_day).days < MAX_RANGE_DAYS:
        raise InputError(
            f"the range must have 1 to {MAX_RANGE_DAYS:,} days, got {first_day} to {last_day}. "
            "Choose a last day that is on or after the first, and within ten years of it."
        )
    return DayRange(first_day, last_day)
