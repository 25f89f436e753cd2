"""A range of local days, as the page selects it."""

from dataclasses import dataclass
from datetime import date, timedelta

from calotte.config.calendar import MONTHS_PER_YEAR, Calendar, Interval, IntervalLength, shift_month
from calotte.service.storage.totals import list_intervals

ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class DayRange:
    """The days from `first_day` to `last_day`, both included."""

    first_day: date
    last_day: date

    def shift_by_periods(self, period_count: int) -> DayRange:
        """Return the range `period_count` lengths later. Whole calendar months shift by months, others by days."""
        end_day = self.last_day + ONE_DAY
        if self.first_day.day == end_day.day == 1:
            month_count = (end_day.year - self.first_day.year) * MONTHS_PER_YEAR + end_day.month - self.first_day.month
            month_offset = period_count * month_count
            return DayRange(shift_month(self.first_day, month_offset), shift_month(end_day, month_offset) - ONE_DAY)
        offset = period_count * (end_day - self.first_day)
        return DayRange(self.first_day + offset, self.last_day + offset)

    def compute_bounds(self, calendar: Calendar) -> Interval:
        return calendar.compute_timestamp(self.first_day), calendar.compute_timestamp(self.last_day + ONE_DAY)

    def list_intervals(self, calendar: Calendar, length: IntervalLength) -> list[Interval]:
        """Return the intervals of `length`, with the first and the last clipped to the range."""
        start, end = self.compute_bounds(calendar)
        return [(max(lower, start), min(upper, end)) for lower, upper in list_intervals(calendar, start, end, length)]
