"""The `[service]` table, and the days and hours of the site's time zone."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import count, pairwise
from typing import Literal
from zoneinfo import ZoneInfo

from calotte.errors import InputError
from calotte.geometry.validation import ValidatedStruct

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86400
DAYS_PER_WEEK = 7
MONTHS_PER_YEAR = 12

type Interval = tuple[float, float]  # the start and the exclusive end
type IntervalLength = float | Literal["week", "month"]  # seconds, or a calendar unit


class Calendar(ValidatedStruct, frozen=True):
    """Timestamps are Unix times in seconds."""

    time_zone: str | None = None  # such as "Europe/Paris"; default: the system's
    nightly_reset: str = "03:00"  # of the occupancy; or "never"

    def __post_init__(self) -> None:
        try:
            _ = self.tzinfo
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"unknown time zone {self.time_zone!r}: give a name such as 'Europe/Paris'") from error
        if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d|never", self.nightly_reset):
            raise InputError(
                f"nightly_reset = {self.nightly_reset!r} is not a time of day: give a value such as '03:00', or 'never'"
            )

    @property
    def tzinfo(self) -> ZoneInfo | None:
        return None if self.time_zone is None else ZoneInfo(self.time_zone)

    def to_local_time(self, timestamp: float) -> datetime:
        return datetime.fromtimestamp(timestamp, self.tzinfo).astimezone(self.tzinfo)

    def to_timestamp(self, date_time: datetime) -> float:
        """Convert `date_time`. A naive one is in the site's time zone."""
        if date_time.tzinfo is None:
            date_time = date_time.replace(tzinfo=self.tzinfo)
        return date_time.timestamp()

    def compute_timestamp(self, day: date, time_of_day: time = time.min) -> float:
        return self.to_timestamp(datetime.combine(day, time_of_day))

    def find_last_reset(self, now: float) -> float:
        """Return the timestamp of the latest nightly reset at or before `now`, or 0 if resets are disabled."""
        if self.nightly_reset == "never":
            return 0.0
        hour, minute = map(int, self.nightly_reset.split(":"))
        today = self.to_local_time(now).date()
        resets = (self.compute_timestamp(today - timedelta(days=days_ago), time(hour, minute)) for days_ago in range(3))
        return next(reset for reset in resets if reset <= now)

    def iter_intervals(self, start: float, end: float, length: IntervalLength) -> Iterator[Interval]:
        """Yield the intervals of `length` that overlap `start` to `end`.

        Intervals are aligned to local midnight, and a day may have 23 or 25 hours. A week starts on Monday.
        """
        days = _iter_first_days(self.to_local_time(start).date(), length)
        for period_start, period_end in pairwise(map(self.compute_timestamp, days)):
            if period_start >= end:
                return
            if isinstance(length, str) or length >= SECONDS_PER_DAY:
                boundaries = [period_start, period_end]
            else:
                boundaries = [*range(int(period_start), int(period_end), int(length)), period_end]
            for interval_start, interval_end in pairwise(boundaries):
                if interval_end > start and interval_start < end:
                    yield interval_start, interval_end


def shift_month(day: date, month_count: int) -> date:
    """Return the first day of the month that is `month_count` months after the month of `day`."""
    year, month_index = divmod(day.year * MONTHS_PER_YEAR + day.month - 1 + month_count, MONTHS_PER_YEAR)
    return date(year, month_index + 1, 1)


def _iter_first_days(day: date, length: IntervalLength) -> Iterator[date]:
    """Yield the first days of consecutive periods of `length`, or of one day at least. The first contains `day`."""
    if length == "month":
        return (shift_month(day, index) for index in count())
    if length == "week":
        return (day + timedelta(weeks=index, days=-day.weekday()) for index in count())
    day_count = max(round(length / SECONDS_PER_DAY), 1)
    return (day + timedelta(days=index * day_count) for index in count())
