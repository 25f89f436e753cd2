"""Injects faults into a running service, and checks that no served event is lost or doubled and no gap is hidden.

Needs Linux, mosquitto and libfaketime. Only the service's view of the clock changes. A full disk is simulated by a file
size limit.
"""

import argparse
import random
import resource
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from copy import replace
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path

from timing import simulate_doorway

from calotte.config.atomic_file import write_atomically
from calotte.config.calendar import SECONDS_PER_DAY
from calotte.config.site_writer import save_site

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "service"))
from running import ServiceProcess, wait_until
from test_event_writer import make_strip_zone
from test_mqtt import BrokerProcess, Subscriber

FPS = 30
EVENT_PAGE_SIZE = 10_000
MAX_DATE_ERROR_S = 0.5
MAX_SERVING_DELAY_S = 60  # from an event to its first appearance in the API
COVERAGE_TOLERANCE_S = 0.5  # per minute
MIN_COVERED_UPTIME_FRACTION = 0.5  # Without coverage outside the gaps, the check of the gaps could not fail.


class FaultInjector:
    """A service that receives frames, a broker, and a record of what the API has served."""

    def __init__(self, directory, seed):
        site, self._frames = simulate_doorway((160, 120), 12 * FPS)
        save_site(replace(site, zones=tuple(map(make_strip_zone, range(-4, 4)))), directory / "site.toml")
        self.line_name = site.lines[0].name
        self.rng = random.Random(seed)
        self.database_path = directory / "site.db"
        self.served_events = {}  # By ID: the record, and the range of its true time.
        self.gaps = []
        self.failures = []
        self.broker = BrokerProcess(directory)
        self.service = ServiceProcess(directory, "-", "--shape", "160x120", "--mqtt", f"127.0.0.1:{self.broker.port}")
        self._clock_path = directory / "clock"
        self.set_clock_error(0)
        library_path = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if library_path is None:
            sys.exit("libfaketime is missing. Install the Debian package libfaketime.")
        self.service.environment |= {
            "LD_PRELOAD": str(library_path),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock_path),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # The fix ends timed waits early, so threads spin on the GIL.
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def set_clock_error(self, error_s):
        self._clock_error_s = error_s
        write_atomically(self._clock_path, f"{error_s:+d}\n".encode())

    def start_service(self):
        self.service.start()
        threading.Thread(target=self._feed_frames, args=(self.service.process.stdin,), daemon=True).start()

    def _feed_frames(self, pipe):
        with suppress(OSError, ValueError):  # The service has exited.
            for depth in islice(cycle(self._frames), self.rng.randrange(len(self._frames)), None):
                pipe.write(depth.tobytes())
                pipe.flush()
                time.sleep(1 / FPS)

    @contextmanager
    def stop_service(self, signal_number, expects_failure=False):
        """Stop the service, and start it on exit. Records the gap."""
        self.record_events()
        status = self.service.stop(signal_number)
        gap_start = time.time()
        if signal_number == signal.SIGTERM and (status != 0) != expects_failure:
            self.failures.append(f"exit status {status} after {signal_number.name}")
        yield
        gap_end = time.time()
        self.start_service()
        self.gaps.append((gap_start, gap_end, time.time()))

    def read_events(self, after_id=0):
        events = []
        while page := self.service.get_json("/api/events", after=after_id, limit=EVENT_PAGE_SIZE):
            events += page
            after_id = page[-1]["id"]
            if len(page) < EVENT_PAGE_SIZE:
                break
        return events

    def record_events(self, is_dated_correctly=True):
        """Record and return the events that are served for the first time."""
        events = self.read_events(max(self.served_events, default=0))
        for event in events:
            time_range = (time.time() - MAX_SERVING_DELAY_S, time.time())
            if is_dated_correctly and not self._clock_error_s:
                time_range = (parse_time(event["time"]),) * 2
            self.served_events[event["id"]] = (event, time_range)
        return events

    def wait_for_problem(self, key, text=""):
        wait_until(
            lambda: any(name == key and text in message for name, message in self.service.get_problems().items())
        )

    def wait_for_pending_events(self):
        """Wait until a write has failed with events pending, and return how many events the database must end with."""
        self.wait_for_problem("storage", "Cannot store")
        pending_count = wait_until(lambda: self.service.get_json("/health")["waiting_events"])
        self.record_events()
        return len(self.served_events) + pending_count

    def wait_for_stored_events(self, expected_count):
        wait_until(lambda: self.record_events() is not None and len(self.served_events) >= expected_count)

    def wait_for_correct_dates(self):
        def is_newest_event_current():
            self.record_events(is_dated_correctly=False)
            (event,) = self.read_events(max(self.served_events) - 1)[:1]
            return abs(parse_time(event["time"]) - time.time()) < MAX_SERVING_DELAY_S

        wait_until(is_newest_event_current)

    def lock_database(self):
        connection = sqlite3.connect(self.database_path, isolation_level=None, timeout=30)
        connection.execute("BEGIN IMMEDIATE")
        return connection

    def limit_file_size(self, max_bytes):
        resource.prlimit(self.service.process.pid, resource.RLIMIT_FSIZE, (max_bytes, resource.RLIM_INFINITY))


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


def inject_sigkill(injector):
    with injector.stop_service(signal.SIGKILL):
        pass


def inject_sigterm(injector):
    with injector.stop_service(signal.SIGTERM):
        pass


def inject_lock(injector):
    with closing(injector.lock_database()):
        expected_count = injector.wait_for_pending_events()
        injector.wait_for_problem("storage", "locked")
    injector.wait_for_stored_events(expected_count)


def inject_lock_at_shutdown(injector):
    connection = injector.lock_database()
    expected_count = injector.wait_for_pending_events()
    with injector.stop_service(signal.SIGTERM):
        connection.close()
        spilled_event_count = Path(f"{injector.database_path}.spill").read_bytes().count(b'"track"')
    if len(injector.served_events) + spilled_event_count < expected_count:
        injector.failures.append(f"only {spilled_event_count} events were spilled")
    injector.wait_for_stored_events(expected_count)


def inject_full_disk(injector):
    injector.limit_file_size(0)
    expected_count = injector.wait_for_pending_events()
    injector.wait_for_problem("storage", "disk is full")
    injector.limit_file_size(resource.RLIM_INFINITY)
    injector.wait_for_stored_events(expected_count)


def inject_full_disk_at_shutdown(injector):
    injector.limit_file_size(0)
    injector.wait_for_pending_events()
    with injector.stop_service(signal.SIGTERM, expects_failure=True):
        pass


def inject_deletion(injector):
    for path in list(injector.database_path.parent.glob(injector.rng.choice(["site.db", "site.db*"]))):
        path.unlink(missing_ok=True)
    wait_until(injector.database_path.exists)
    injector.wait_for_problem("storage", "was deleted")


def inject_clock_step(injector):
    injector.set_clock_error(injector.rng.choice([-3600, 3600, -2 * SECONDS_PER_DAY, 400 * SECONDS_PER_DAY]))
    wait_until(lambda: any(abs(parse_time(event["time"]) - time.time()) > 600 for event in injector.record_events()))
    injector.set_clock_error(0)
    injector.wait_for_correct_dates()


def inject_start_in_1970(injector):
    with injector.stop_service(injector.rng.choice([signal.SIGKILL, signal.SIGTERM])):
        injector.set_clock_error(30 * SECONDS_PER_DAY - int(time.time()))
    wait_until(lambda: any(event["time"].startswith("1970") for event in injector.record_events()))
    injector.set_clock_error(0)
    injector.wait_for_correct_dates()


def inject_broker_outage(injector):
    injector.broker.stop()
    injector.wait_for_problem("mqtt")
    injector.wait_for_stored_events(len(injector.served_events) + 1)
    injector.broker.start()


# A fault that needs a restart takes several seconds, so most of those have the weight 1.
FAULT_WEIGHTS = {
    inject_sigkill: 2,
    inject_sigterm: 1,
    inject_lock: 2,
    inject_lock_at_shutdown: 1,
    inject_full_disk: 3,
    inject_full_disk_at_shutdown: 1,
    inject_deletion: 4,
    inject_clock_step: 3,
    inject_start_in_1970: 1,
    inject_broker_outage: 2,
}


def plan_faults(rng, round_count):
    """Return `round_count` faults in random order, with each kind at least once if there are enough rounds."""
    extra_count = max(round_count - len(FAULT_WEIGHTS), 0)
    faults = [*FAULT_WEIGHTS, *rng.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()), k=extra_count)]
    return rng.sample(faults, round_count)


def count_event_errors(injector, subscriber):
    stored_events = {event["id"]: event for event in injector.read_events()}
    errors = dict.fromkeys(("lost", "misdated"), 0)
    for event_id, (event, (earliest, latest)) in injector.served_events.items():
        stored = stored_events.get(event_id)
        if stored is None or stored | {"time": None} != event | {"time": None}:
            errors["lost"] += 1
        elif not earliest - MAX_DATE_ERROR_S <= parse_time(stored["time"]) <= latest + MAX_DATE_ERROR_S:
            errors["misdated"] += 1
    distinct_events = {str(event | {"id": None}) for event in stored_events.values()}
    with suppress(TimeoutError):
        wait_until(lambda: stored_events.keys() <= subscriber.event_ids.copy())
    missing_ids = stored_events.keys() - subscriber.event_ids.copy()
    return errors | {"doubled": len(stored_events) - len(distinct_events), "missing from MQTT": len(missing_ids)}


def count_coverage_errors(injector, start, end):
    """Compare the line's coverage in each minute from `start` to `end` with the time that the service was running."""
    start_text = datetime.fromtimestamp(start, UTC).isoformat()
    rows = injector.service.get_json("/api/totals", interval="1min", start=start_text)
    overstated_count = 0
    total_covered_s = 0.0
    for row in (row for row in rows if row["name"] == injector.line_name):
        row_start = parse_time(row["start"])
        row_end = min(parse_time(row["end"]), time.time())
        gap_s = sum(max(min(ready, row_end) - max(stop, row_start), 0) for stop, _, ready in injector.gaps)
        covered_s = row["coverage"] * (row_end - row_start)
        total_covered_s += covered_s
        overstated_count += covered_s > row_end - row_start - gap_s + COVERAGE_TOLERANCE_S
    uptime_s = end - start - sum(ready - stop for stop, _, ready in injector.gaps)
    print(f"{len(injector.gaps)} gaps; coverage of {total_covered_s:.0f} s in {uptime_s:.0f} s of uptime")
    if total_covered_s < MIN_COVERED_UPTIME_FRACTION * uptime_s:
        injector.failures.append("the coverage outside the gaps is too low")
    return {"minutes with overstated coverage": overstated_count}


def count_database_errors(injector):
    with closing(sqlite3.connect(injector.database_path)) as connection:
        outages = connection.execute("SELECT start, end FROM outages WHERE cause = 'stopped'").fetchall()
        slot_counts = connection.execute("SELECT slot, sum(ins + outs) FROM sums GROUP BY 1").fetchall()
        event_counts = connection.execute("SELECT CAST(time / 900 AS INTEGER), count(*) FROM events GROUP BY 1")
        return {
            "gaps without an outage": sum(
                not any(start <= stop + MAX_DATE_ERROR_S and end >= launch for start, end in outages)
                for stop, launch, _ in injector.gaps
            ),
            "wrong sums": len(set(slot_counts) ^ set(event_counts)),
            "integrity errors": int(connection.execute("PRAGMA integrity_check").fetchone() != ("ok",)),
        }


def run_rounds(injector, round_count):
    """Return the number of errors of each kind."""
    subscriber = Subscriber(injector.broker.port)
    subscriber.client.loop_start()
    injector.start_service()
    start = time.time()
    faults = plan_faults(injector.rng, round_count)
    for number, inject_fault in enumerate(faults, start=1):
        print(f"round {number}: {inject_fault.__name__}", file=sys.stderr)
        wait_until(injector.record_events)
        time.sleep(injector.rng.uniform(0, 0.3))
        injector.record_events()
        inject_fault(injector)
    end = time.time()
    with injector.stop_service(signal.SIGTERM):
        pass
    print(dict(Counter(fault.__name__.removeprefix("inject_") for fault in faults)))
    print(f"{round_count} rounds in {end - start:.0f} s; {len(injector.served_events)} events served")
    errors = count_event_errors(injector, subscriber) | count_coverage_errors(injector, start, injector.gaps[-1][-1])
    injector.service.stop()
    return errors | count_database_errors(injector)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        injector = FaultInjector(Path(directory), arguments.seed)
        injector.broker.start()
        try:
            errors = run_rounds(injector, arguments.rounds)
        except Exception:
            print(injector.service.read_log(), file=sys.stderr)
            raise
        finally:
            if injector.service.process:
                injector.service.process.kill()
            injector.broker.stop()
    print(", ".join(f"{kind}: {count}" for kind, count in errors.items()), *injector.failures, sep="\n")
    return int(any(errors.values()) or bool(injector.failures))


if __name__ == "__main__":
    sys.exit(main())
