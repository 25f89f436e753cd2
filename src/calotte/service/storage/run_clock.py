"""Dates the rows of one run of the service, on a computer whose wall clock may be unset or may step."""

import logging
import secrets
import time
from pathlib import Path
from typing import NamedTuple

logger = logging.getLogger("calotte")

MIN_PLAUSIBLE_TIMESTAMP = 1_767_225_600.0  # 2026-01-01. A wall clock before this date has not been set.
MIN_STEP_S = 2.0
MAX_READ_DURATION_S = 0.1  # A thread that is preempted between reading two clocks must not infer a step.
MAX_CORRECTION_AGE_S = 3 * 86400  # A run with plausible dates is no longer corrected after this duration.
RUN_ID_BITS = 47  # SQLite stores such an integer in 6 bytes.

# Both clocks are slewed with the wall clock, and advance during a suspend. Only Linux has the first.
_CLOCK_ID = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")
_INITIAL_OFFSET_S = time.time() - time.clock_gettime(_CLOCK_ID)


def read_steady_time() -> float:
    """Return the Unix time as it would be if the wall clock had not stepped since the process started."""
    return time.clock_gettime(_CLOCK_ID) + _INITIAL_OFFSET_S


class Run(NamedTuple):
    """A row of the table `runs`, without its progress."""

    id: int
    boot_id: str
    clock_offset_s: float  # Unix time minus the time since boot
    start: float  # Unix time


class RunClock:
    """Converts steady time to Unix time. One thread calls `apply_step`; any thread may read."""

    def __init__(self) -> None:
        boot_id = _BOOT_ID_PATH.read_text().strip() if _BOOT_ID_PATH.exists() else secrets.token_hex()
        self.run = Run(secrets.randbits(RUN_ID_BITS), boot_id, _INITIAL_OFFSET_S, read_steady_time())

    def to_timestamp(self, steady_time: float) -> float:
        return steady_time + (self.run.clock_offset_s - _INITIAL_OFFSET_S)

    def read_timestamp(self) -> float:
        return self.to_timestamp(read_steady_time())

    def measure_step(self) -> float:
        """Return the seconds by which the wall clock is ahead of this clock, or 0 if that is not a step to follow."""
        timestamp = self.read_timestamp()
        wall_timestamp = time.time()
        step_s = wall_timestamp - timestamp
        is_accurate = self.read_timestamp() - timestamp < MAX_READ_DURATION_S
        is_unset = wall_timestamp < MIN_PLAUSIBLE_TIMESTAMP <= timestamp
        return step_s if is_accurate and not is_unset and abs(step_s) >= MIN_STEP_S else 0.0

    def apply_step(self, step_s: float) -> None:
        """Follow a step. It corrects the run's dates, or starts a new run if they are past MAX_CORRECTION_AGE_S."""
        run = self.run
        timestamp = self.read_timestamp()
        if run.start >= MIN_PLAUSIBLE_TIMESTAMP and timestamp - run.start > MAX_CORRECTION_AGE_S:
            run = run._replace(id=secrets.randbits(RUN_ID_BITS), start=timestamp)
        self.run = run._replace(clock_offset_s=run.clock_offset_s + step_s, start=run.start + step_s)
        logger.warning(
            "The clock stepped by %+.0f s. Correcting the dates of the last %.0f s.", step_s, timestamp - run.start
        )
