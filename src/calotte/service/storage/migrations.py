"""The database schema, as migrations that are numbered by SQLite's `user_version`."""

import sqlite3

from calotte.errors import InputError

# Duration of one row of `sums`. Midnight in every time zone is on a slot boundary.
# Released databases have this value in their trigger, so a change needs a migration.
SLOT_DURATION_S = 900

# MIGRATIONS[i] upgrades version i to version i + 1. Append only: never edit a released migration.
MIGRATIONS = (
    f"""
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        inward INTEGER NOT NULL, track INTEGER NOT NULL, height REAL NOT NULL, child INTEGER NOT NULL,
        occupancy INTEGER, dwell REAL
    );
    CREATE INDEX events_by_time ON events (time);

    -- Event totals per region and time slot.
    CREATE TABLE sums (
        slot INTEGER, kind TEXT, name TEXT,
        ins INTEGER, outs INTEGER, child_ins INTEGER, child_outs INTEGER, dwell REAL,
        PRIMARY KEY (slot, kind, name)
    ) WITHOUT ROWID;
    CREATE TRIGGER add_to_sums AFTER INSERT ON events BEGIN
        INSERT INTO sums (slot, kind, name, ins, outs, child_ins, child_outs, dwell) VALUES (
            CAST(new.time / {SLOT_DURATION_S} AS INTEGER), new.kind, new.name, new.inward, NOT new.inward,
            new.child AND new.inward, new.child AND NOT new.inward, coalesce(new.dwell, 0)
        ) ON CONFLICT DO UPDATE SET
            ins = ins + excluded.ins, outs = outs + excluded.outs, child_ins = child_ins + excluded.child_ins,
            child_outs = child_outs + excluded.child_outs, dwell = dwell + excluded.dwell;
    END;

    -- Coverage periods per region.
    CREATE TABLE seeing (
        kind TEXT, name TEXT, start REAL, end REAL NOT NULL, PRIMARY KEY (kind, name, start)
    ) WITHOUT ROWID;

    CREATE TABLE state (key TEXT PRIMARY KEY, value NOT NULL);
    INSERT INTO state (key, value) VALUES ('id', lower(hex(randomblob(6))));
    """,
    """
    -- The mean fraction of the region that was being counted in the period.
    ALTER TABLE seeing ADD COLUMN fraction REAL NOT NULL DEFAULT 1;

    -- From this version, `name` in events, sums and seeing is the region's stable ID. This table has the latest name
    -- of each ID, also of a deleted region. An ID without a row is its own name. `path` is JSON.
    CREATE TABLE regions (
        kind TEXT, id TEXT, name TEXT NOT NULL, path TEXT, is_entrance INTEGER NOT NULL DEFAULT 1,
        PRIMARY KEY (kind, id)
    ) WITHOUT ROWID;

    -- When and why counting was impaired. `cause` is a problem key of /health, or 'stopped'.
    CREATE TABLE outages (
        start REAL, end REAL NOT NULL, cause TEXT, message TEXT NOT NULL, run INTEGER, PRIMARY KEY (start, cause)
    ) WITHOUT ROWID;

    -- One row per start of the service. `clock_offset` is the Unix time minus the time since boot, by which its rows
    -- are dated. `sequence` is the number of its last stored batch. Its events have IDs above `after_event_id`.
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, boot_id TEXT NOT NULL, clock_offset REAL NOT NULL, start REAL NOT NULL,
        end REAL NOT NULL, sequence INTEGER NOT NULL, after_event_id INTEGER NOT NULL
    );
    -- NULL in the rows of version 1. Adding a column rewrites no row.
    ALTER TABLE events ADD COLUMN run INTEGER;
    ALTER TABLE seeing ADD COLUMN run INTEGER;
    """,
)


def read_schema_version(connection: sqlite3.Connection) -> int:
    """Return the schema version, which is 0 for an empty database. Writes nothing.

    Raises InputError if the database belongs to another program or to a later release.
    """
    if connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        return 0
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version < 1:
        raise InputError("this database is from another program. Specify another file with --database.")
    if version > len(MIGRATIONS):
        raise InputError(
            f"this database is from a later version of calotte (schema version {version}, "
            f"supported: up to {len(MIGRATIONS)}). Upgrade calotte, or specify another file with --database."
        )
    return version


def apply_migrations(connection: sqlite3.Connection, current_version: int) -> None:
    """Apply the migrations after `current_version`, one transaction per migration."""
    for version, script in enumerate(MIGRATIONS[current_version:], start=current_version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {version}; COMMIT;")
