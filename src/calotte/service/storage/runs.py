"""Maintains the table `runs`, the outages between runs, and the dates of a run's rows when its clock has stepped."""

import sqlite3

from calotte.service.storage.migrations import SLOT_DURATION_S
from calotte.service.storage.run_clock import MIN_PLAUSIBLE_TIMESTAMP, MIN_STEP_S, Run

STOPPED_CAUSE = "stopped"
STOPPED_MESSAGE = "The service was not running."

_RUN_EVENTS = "id > :after_event_id AND run = :id"
_ADD_RUN_TO_SUMS = f"""
    INSERT INTO sums (slot, kind, name, ins, outs, child_ins, child_outs, dwell)
    SELECT CAST(time / {SLOT_DURATION_S} AS INTEGER), kind, name, :sign * sum(inward), :sign * sum(NOT inward),
        :sign * sum(child AND inward), :sign * sum(child AND NOT inward), :sign * total(dwell)
    FROM events WHERE {_RUN_EVENTS} GROUP BY 1, 2, 3
    ON CONFLICT DO UPDATE SET
        ins = ins + excluded.ins, outs = outs + excluded.outs, child_ins = child_ins + excluded.child_ins,
        child_outs = child_outs + excluded.child_outs, dwell = dwell + excluded.dwell
"""
# Version 1 has no runs, so its last activity is the end of its coverage.
_SELECT_PREVIOUS_END = """
    SELECT coalesce(
        (SELECT max(end) FROM runs WHERE start < :start AND start >= :min_start),
        (SELECT max(end) FROM seeing WHERE run IS NULL AND start < :start AND start >= :min_start)
    )
"""


def advance_run(connection: sqlite3.Connection, run: Run, sequence: int, end: float) -> bool:
    """Record that `run` has reached batch `sequence` at `end`. Return False, and write nothing, if that is known.

    If the run's clock offset has changed, its stored rows are redated.
    """
    stored = connection.execute("SELECT * FROM runs WHERE id = ?", (run.id,)).fetchone()
    if stored is None:
        connection.execute(
            "INSERT INTO runs (id, boot_id, clock_offset, start, end, sequence, after_event_id) "
            "SELECT ?, ?, ?, ?, ?, ?, coalesce(max(id), 0) FROM events",
            (*run, end, sequence),
        )
    elif sequence <= stored["sequence"]:
        return False
    if stored is None or stored["clock_offset"] != run.clock_offset_s:
        _correct_dates(connection, run, end)
    connection.execute("UPDATE runs SET sequence = ?, end = ? WHERE id = ?", (sequence, end, run.id))
    return True


def _correct_dates(connection: sqlite3.Connection, run: Run, now: float) -> None:
    """Apply the clock offset of `run` to its rows, and to earlier runs of the same boot whose clock was never set."""
    rows = connection.execute(
        "SELECT * FROM runs WHERE id = ? OR (boot_id = ? AND start < ? AND ?) ORDER BY start - clock_offset",
        (run.id, run.boot_id, MIN_PLAUSIBLE_TIMESTAMP, run.start >= MIN_PLAUSIBLE_TIMESTAMP),
    ).fetchall()
    for row in rows:
        step_s = run.clock_offset_s - row["clock_offset"]
        connection.execute(
            "DELETE FROM outages WHERE run = ? AND cause = ? AND end = ?", (row["id"], STOPPED_CAUSE, row["start"])
        )
        if step_s:
            _shift_run(connection, {**row, "step_s": step_s, "clock_offset": run.clock_offset_s})
        _insert_stopped_outage(connection, row["id"], row["start"] + step_s)
    if now >= MIN_PLAUSIBLE_TIMESTAMP:
        # A reset that was dated by a clock that ran ahead would suppress every nightly reset until that date.
        connection.execute(
            "UPDATE state SET value = ? WHERE key = 'reset_time' AND value > ?", (run.start, now + MIN_STEP_S)
        )


def _shift_run(connection: sqlite3.Connection, parameters: dict[str, object]) -> None:
    """Add `step_s` to every date of a run. `parameters` also has the run's columns."""
    connection.execute(_ADD_RUN_TO_SUMS, parameters | {"sign": -1})
    connection.execute("DELETE FROM sums WHERE ins = 0 AND outs = 0")
    connection.execute(f"UPDATE events SET time = time + :step_s WHERE {_RUN_EVENTS}", parameters)
    connection.execute(_ADD_RUN_TO_SUMS, parameters | {"sign": 1})
    # `start` is part of the primary key, so an UPDATE could collide with a row that it has not shifted yet.
    for table, columns in (("seeing", "kind, name, fraction, run"), ("outages", "cause, message, run")):
        rows = connection.execute(
            f"DELETE FROM {table} WHERE run = :id RETURNING start + :step_s, end + :step_s, {columns}", parameters
        ).fetchall()
        placeholders = ", ".join("?" for _ in columns.split(","))
        connection.executemany(f"REPLACE INTO {table} (start, end, {columns}) VALUES (?, ?, {placeholders})", rows)
    connection.execute(
        "UPDATE state SET value = value + :step_s "
        "WHERE key = 'reset_time' AND (SELECT value FROM state WHERE key = 'reset_run') = :id",
        parameters,
    )
    connection.execute(
        "UPDATE runs SET start = start + :step_s, end = end + :step_s, clock_offset = :clock_offset WHERE id = :id",
        parameters,
    )
    connection.execute(
        "INSERT INTO state (key, value) VALUES ('date_revision', 1) ON CONFLICT DO UPDATE SET value = value + 1"
    )


def _insert_stopped_outage(connection: sqlite3.Connection, run_id: int, start: float) -> None:
    """Record the time between the previous run and the one that began at `start`."""
    parameters = {"start": start, "min_start": MIN_PLAUSIBLE_TIMESTAMP}
    (previous_end,) = connection.execute(_SELECT_PREVIOUS_END, parameters).fetchone()
    if previous_end is not None and previous_end < start:
        connection.execute(
            "REPLACE INTO outages (start, end, cause, message, run) VALUES (?, ?, ?, ?, ?)",
            (previous_end, start, STOPPED_CAUSE, STOPPED_MESSAGE, run_id),
        )
