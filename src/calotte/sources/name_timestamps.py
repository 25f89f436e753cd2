"""Timestamps in file names."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

NANOSECONDS_PER_SECOND = 10**9
NANOSECOND_DIGITS = 9
MIN_MEDIAN_STEP_NS = 2_000_000  # Numbers that are closer than this as times are counters.

_DATE_TIME_PATTERN = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_.T ]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?:(?P<separator>[-_.,]?)(?P<fraction>\d{1,9}))?(?!\d)"
)
# Each with the exponent of its unit in nanoseconds. The first match wins.
_NUMBER_PATTERNS = [
    (re.compile(rf"(?<![\d.])(?P<whole>{whole})(?:{fraction}){'' if is_required else '?'}(?!\d)"), exponent)
    for whole, fraction, is_required, exponent in (
        (r"0*[12]\d{9}", r"(?P<separator>[-_.])(?P<fraction>\d{1,9})", False, 9),  # Unix time
        (r"0*[12]\d{12}", r"(?P<separator>\.)(?P<fraction>\d+)", False, 6),
        (r"0*[12]\d{15}", r"(?P<separator>\.)(?P<fraction>\d+)", False, 3),
        (r"0*[12]\d{18}", r"(?P<separator>\.)(?P<fraction>\d+)", False, 0),
        (r"\d+", r"(?P<separator>\.)(?P<fraction>\d{14})", True, 6),  # the RealSense tools, on the device's clock
        (r"\d+", r"(?P<separator>\.)(?P<fraction>\d{3,9})", True, 9),  # seconds from any origin
    )
]


class TimestampField(NamedTuple):
    """The part of a name from `start` to `end`, which holds a timestamp."""

    start: int
    end: int
    whole: int  # in units of 10 ** `exponent` nanoseconds
    exponent: int
    separator: str
    fraction: str


def find_timestamp_field(stem: str) -> TimestampField | None:
    if match := _DATE_TIME_PATTERN.search(stem):
        try:
            year, month, day, hour, minute, second = map(int, match.groups()[:6])
            seconds = int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
            return _make_field(match, seconds, NANOSECOND_DIGITS)
        except ValueError:
            pass  # The digits are no date, but may be a Unix time.
    for pattern, exponent in _NUMBER_PATTERNS:
        if match := pattern.search(stem):
            return _make_field(match, int(match["whole"]), exponent)
    return None


def decode_timestamps(fields: Sequence[TimestampField]) -> list[int] | None:
    """Return the times of one series in nanoseconds, or None if its fields do not advance as times do."""
    fractions = [field.fraction for field in fields]
    digit_count = max(map(len, fractions))
    is_decimal = fields[0].separator in (".", ",")
    # ROS exporters print seconds and nanoseconds as two integers, often without zero padding.
    is_integer = not is_decimal or (
        digit_count == NANOSECOND_DIGITS and not any(fraction.startswith("0") for fraction in fractions)
    )
    if is_integer:
        fractions = [fraction.zfill(digit_count) for fraction in fractions]
    times = [_compute_nanoseconds(field, fraction) for field, fraction in zip(fields, fractions, strict=True)]
    if not is_decimal and digit_count < NANOSECOND_DIGITS and _is_counter(fields, fractions):
        times = [_compute_nanoseconds(field, "") for field in fields]
    steps = [later - earlier for earlier, later in pairwise(sorted(set(times)))]
    return times if steps and median(steps) >= MIN_MEDIAN_STEP_NS else None


def spread_equal_times(times_s: Sequence[float]) -> list[float]:
    """Spread the frames that share a whole second evenly over it. Finer times are returned unchanged."""
    if not all(time.is_integer() for time in times_s):
        return list(times_s)
    groups = [(time, len(list(group))) for time, group in groupby(times_s)]
    typical_count = median(count for _, count in groups[1:-1] or [max(groups, key=lambda group: group[1])])
    spread_times = []
    previous_time = None
    for time, count in groups:
        slot_count = max(count, typical_count)
        first_slot = 0 if previous_time == time - 1 else slot_count - count  # A series starts within a second.
        spread_times += [time + (first_slot + index) / slot_count for index in range(count)]
        previous_time = time
    return [time - spread_times[0] for time in spread_times]


def _make_field(match: re.Match[str], whole: int, exponent: int) -> TimestampField:
    return TimestampField(*match.span(), whole, exponent, match["separator"] or "", match["fraction"] or "")


def _compute_nanoseconds(field: TimestampField, fraction: str) -> int:
    return field.whole * 10**field.exponent + int(fraction or 0) * 10**field.exponent // 10 ** len(fraction)


def _is_counter(fields: Sequence[TimestampField], fractions: Sequence[str]) -> bool:
    """Whether the digits after the seconds count frames, and are no fraction of a second."""
    pairs = sorted({(field.whole, int(fraction or 0)) for field, fraction in zip(fields, fractions, strict=True)})
    steps = [later[1] - earlier[1] for earlier, later in pairwise(pairs) if later[0] == earlier[0]]
    return pairs[0][0] == pairs[-1][0] or bool(steps and median(steps) == 1)
