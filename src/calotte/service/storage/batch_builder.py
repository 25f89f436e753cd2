"""Accumulates events, coverage periods and outages, and dates them."""

import math
from collections.abc import Mapping

from calotte.counting.events import Event, RegionKey
from calotte.service.storage.batch import Batch, Outage
from calotte.service.storage.coverage_period import CoveragePeriod
from calotte.service.storage.region_ids import StoredRegion
from calotte.service.storage.run_clock import RunClock

GAP_TIMEOUT_S = 2.0  # A step of this duration between the arrivals of two frames has no coverage.


class BatchBuilder:
    """Takes the times of `read_steady_time`. An open period or outage is in each batch, with its latest end."""

    def __init__(self, clock: RunClock) -> None:
        self._clock = clock
        self._sequence = 0
        self._frame_time = -math.inf
        self._events: list[tuple[float, Event]] = []
        self._open_periods: dict[RegionKey, CoveragePeriod] = {}
        self._closed_periods: list[CoveragePeriod] = []
        self._open_outages: dict[str, Outage] = {}  # By cause.
        self._closed_outages: list[Outage] = []

    @property
    def has_events(self) -> bool:
        return bool(self._events)

    def add_event(self, steady_time: float, event: Event) -> None:
        self._events.append((self._clock.to_timestamp(steady_time), event))

    def extend_coverage(self, fractions: Mapping[RegionKey, float], steady_time: float) -> None:
        previous_time = self._frame_time
        self._frame_time = steady_time
        if not 0 < steady_time - previous_time < GAP_TIMEOUT_S:
            return
        start = self._clock.to_timestamp(previous_time)
        end = self._clock.to_timestamp(steady_time)
        for region_key, fraction in fractions.items():
            if fraction > 0:
                self._add_period(region_key, CoveragePeriod(*region_key, start, end, fraction))

    def extend_outages(self, messages: Mapping[str, str], start_time: float, end_time: float) -> None:
        start = self._clock.to_timestamp(start_time)
        end = self._clock.to_timestamp(end_time)
        previous_outages = self._open_outages
        self._open_outages = {}
        for cause, message in messages.items():
            previous = previous_outages.pop(cause, None)
            self._open_outages[cause] = Outage(previous.start if previous else start, end, cause, message)
        self._closed_outages += previous_outages.values()

    def build_batch(self, steady_time: float, regions: list[StoredRegion]) -> Batch:
        """Return what was recorded since the previous call."""
        self._sequence += 1
        batch = Batch(
            run=self._clock.run,
            sequence=self._sequence,
            end=self._clock.to_timestamp(steady_time),
            events=self._events,
            periods=[*self._closed_periods, *self._open_periods.values()],
            outages=[*self._closed_outages, *self._open_outages.values()],
            regions=regions,
        )
        self._events = []
        self._closed_periods = []
        self._closed_outages = []
        return batch

    def close_periods(self) -> None:
        """End the open periods and outages as they are in the last batch. Call this before the clock steps."""
        self._open_periods.clear()
        self._open_outages.clear()

    def _add_period(self, region_key: RegionKey, period: CoveragePeriod) -> None:
        if open_period := self._open_periods.get(region_key):
            if open_period.can_merge(period):
                period = open_period.merge_with(period)
            else:
                self._closed_periods.append(open_period)
        self._open_periods[region_key] = period
