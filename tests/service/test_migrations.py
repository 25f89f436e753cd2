import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from calotte import InputError
from calotte.config.calendar import SECONDS_PER_DAY
from calotte.service.storage import migrations
from calotte.service.storage.coverage_period import CoveragePeriod
from calotte.service.storage.database import Database


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.fixture
def version_1_path(tmp_path):
    path = tmp_path / "version-1.db"
    execute_script(path, Path(__file__).with_name("version-1.sql").read_text())
    return path


def test_version_1_database_opens_with_all_its_data(version_1_path):
    start = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    with closing(Database(version_1_path)) as database:
        assert database.id == "7075c0b7efff"
        assert [event["time"] for event in database.read_events(0, 9)] == ["2026-01-05T00:00:10.000Z"]
        assert database.read_totals(0, 2e9).row("line", "door")["in"] == 1
        expected_period = CoveragePeriod("line", "door", start, start + SECONDS_PER_DAY, fraction=1)
        assert database.read_coverage_periods(0, 2e9) == [expected_period]


def test_failed_migration_is_rolled_back_and_can_be_repeated(version_1_path, monkeypatch):
    released_migrations = migrations.MIGRATIONS
    add_column = "ALTER TABLE events ADD COLUMN speed REAL;"
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released_migrations, f"{add_column} DROP TABLE missing;"))
    with pytest.raises(InputError, match="no such table"):
        Database(version_1_path)

    monkeypatch.setattr(migrations, "MIGRATIONS", (*released_migrations, add_column))
    with closing(Database(version_1_path)) as database:
        assert len(database.read_events(0, 9)) == 1
    with closing(sqlite3.connect(version_1_path)) as connection:
        assert migrations.read_schema_version(connection) == len(released_migrations) + 1


@pytest.mark.parametrize(("version", "expected_message"), [(0, "another program"), (99, "later version")])
def test_unsupported_database_is_rejected_unmodified(tmp_path, version, expected_message):
    path = tmp_path / "other.db"
    execute_script(path, f"CREATE TABLE unrelated (x); PRAGMA user_version = {version}")
    original_bytes = path.read_bytes()
    with pytest.raises(InputError, match=expected_message):
        Database(path)
    assert path.read_bytes() == original_bytes


def test_sigkill_during_the_migration_leaves_version_1(version_1_path):
    script = """
import os, signal, sqlite3, sys
from calotte.service.storage.migrations import apply_migrations
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA journal_mode = WAL")
connection.set_trace_callback(lambda sql: "ALTER TABLE events" in sql and os.kill(os.getpid(), signal.SIGKILL))
apply_migrations(connection, 1)
"""
    with closing(sqlite3.connect(version_1_path)) as connection:
        original_dump = list(connection.iterdump())
    assert subprocess.run([sys.executable, "-c", script, version_1_path], check=False).returncode == -signal.SIGKILL
    with closing(sqlite3.connect(version_1_path)) as connection:
        assert migrations.read_schema_version(connection) == 1
        assert list(connection.iterdump()) == original_dump
    with closing(Database(version_1_path)) as database:
        assert len(database.read_events(0, 9)) == 1


def test_migration_rewrites_no_events(version_1_path):
    execute_script(
        version_1_path,
        """
        PRAGMA journal_mode = WAL;
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 50000)
        INSERT INTO events (time, kind, name, inward, track, height, child) SELECT n, 'line', 'door', 1, n, 1.7, 0
        FROM numbers;
        """,
    )
    with closing(sqlite3.connect(version_1_path)) as connection:
        migrations.apply_migrations(connection, 1)
        assert Path(f"{version_1_path}-wal").stat().st_size < version_1_path.stat().st_size / 20
