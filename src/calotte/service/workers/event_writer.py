"""Writes to the database asynchronously, so that a slow or full disk does not block frame processing."""

import math
import sqlite3
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import override

from calotte.counting.events import Event, RegionKey
from calotte.errors import InputError
from calotte.service.storage.batch import Batch
from calotte.service.storage.batch_builder import BatchBuilder
from calotte.service.storage.database import Database
from calotte.service.storage.errors import RestoreError, describe_database_error
from calotte.service.storage.region_ids import encode_regions
from calotte.service.storage.run_clock import read_steady_time
from calotte.service.storage.spill_file import SpillFile
from calotte.service.workers.background_thread import BackgroundThread

MAX_PENDING_EVENTS = 200_000  # Bounds the memory while writes fail.
POLL_INTERVAL_S = 0.25  # Between checks of the database file, the clock and the site.
WRITE_INTERVAL_S = 5.0  # Between writes of the coverage periods. An event triggers a write immediately.
SPILL_INTERVAL_S = 60.0  # Replaces WRITE_INTERVAL_S while writes fail, because the batches then accumulate.


class EventWriter(BackgroundThread):
    """Holds batches in memory until their transaction has committed, and in the spill file while it fails.

    The times that it takes are those of `read_steady_time`, and regions are identified by their stable IDs.

    Attributes
    ----------
    pending_count : int
        The number of events that are not in the database yet.
    lost_count : int
        The number of events that were discarded because `pending_count` had reached MAX_PENDING_EVENTS.
    fatal_error : InputError or None
        Set after `stop` if data is neither in the database nor in the spill file.
    """

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._spill_file = SpillFile(database.path)
        self._batches = self._spill_file.read_batches()
        self._builder = BatchBuilder(database.clock)
        self._batch_time = -math.inf
        self._site = database.get_site()
        self._spill_error: OSError | None = None
        self._lock = threading.Lock()
        self._write_requested = threading.Event()
        self.pending_count = _count_events(self._batches)
        self.lost_count = 0
        self.fatal_error: InputError | None = None

    @property
    def is_discarding(self) -> bool:
        return self.pending_count >= MAX_PENDING_EVENTS

    def enqueue_events(self, events: Iterable[tuple[float, Event]]) -> None:
        """Queue (time, event) pairs for writing."""
        with self._lock:
            for steady_time, event in events:
                if not self.is_discarding:
                    self._builder.add_event(steady_time, event)
                    self.pending_count += 1
                    self._write_requested.set()
                else:
                    self.lost_count += 1

    def extend_coverage(self, fractions: Mapping[RegionKey, float], steady_time: float) -> None:
        """Record the `fractions` of the regions that were being counted from the previous call until `steady_time`."""
        with self._lock:
            self._builder.extend_coverage({} if self.is_discarding else fractions, steady_time)

    def extend_outages(self, messages: Mapping[str, str], start: float, end: float) -> None:
        """Record that the causes in `messages`, and no others, impaired counting from `start` to `end`."""
        with self._lock:
            self._builder.extend_outages(messages, start, end)

    @override
    def _run_iteration(self) -> float:
        self._write_requested.clear()
        self._collect_batches(is_final=False)
        self._store_batches()
        self._write_requested.wait(POLL_INTERVAL_S)
        return 0.0

    @override
    def _interrupt_iteration(self) -> None:
        self._write_requested.set()

    @override
    def _flush_pending_work(self) -> None:
        self._collect_batches(is_final=True)
        try:
            self._store_batches()
        except Exception as error:
            cause = f"{self._database.path}: {describe_database_error(error)}"
            if self._spill_error:
                self.fatal_error = InputError(
                    f"{cause} {self._spill_file.path} cannot be written either ({self._spill_error.strerror}), "
                    f"so up to {self.pending_count} events are lost."
                )
            elif isinstance(error, RestoreError):
                self.fatal_error = InputError(f"{cause} Its events are lost, except those in {self._spill_file.path}.")
            raise

    def _collect_batches(self, *, is_final: bool) -> None:
        """Move the recorded data to `_batches` if a write is due, and follow a step of the clock."""
        clock = self._database.clock
        site = self._database.get_site()
        now = read_steady_time()
        interval_s = SPILL_INTERVAL_S if self._batches else WRITE_INTERVAL_S
        is_due = is_final or site is not self._site or now - self._batch_time >= interval_s
        step_s = clock.measure_step()
        with self._lock:
            if not (is_due or step_s or self._builder.has_events):
                return
            regions = encode_regions(site)
            self._batches.append(self._builder.build_batch(now, regions))
            if step_s:
                self._builder.close_periods()
                clock.apply_step(step_s)
                self._batches.append(self._builder.build_batch(now, regions))  # Its insertion corrects the dates.
        self._site = site
        self._batch_time = now

    def _store_batches(self) -> None:
        try:
            self._database.store_batches(self._batches)
        except Exception:
            self._spill_batches()
            raise
        if self._batches:
            with self._lock:
                self.pending_count -= _count_events(self._batches)
            self._batches.clear()
            with suppress(OSError):  # The database ignores the batches of a remaining file.
                self._spill_file.delete_file()
        self.last_error = self._database.restore_notice

    def _spill_batches(self) -> None:
        try:
            self._spill_file.write_batches(self._batches)
            self._spill_error = None
        except OSError as error:
            self._spill_error = error

    @override
    def _format_error(self, error: Exception) -> str:
        is_database_error = isinstance(error, sqlite3.Error | OSError)
        cause = describe_database_error(error) if is_database_error else f"{super()._format_error(error)}."
        location = "memory" if self._spill_error else self._spill_file.path.name
        return f"Cannot store events: {cause} New events are queued in {location}."


def _count_events(batches: Iterable[Batch]) -> int:
    return sum(len(batch.events) for batch in batches)
