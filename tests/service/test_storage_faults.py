"""The writer against a real database that is locked, overwritten, deleted or replaced."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from running import wait_until

from calotte import InputError
from calotte.service.storage import connection_pool
from calotte.service.storage.database import Database
from calotte.service.storage.errors import describe_database_error
from calotte.service.storage.run_clock import read_steady_time
from calotte.service.workers.event_writer import EventWriter


@pytest.fixture(autouse=True)
def shorten_busy_timeout(monkeypatch):
    monkeypatch.setattr(connection_pool, "BUSY_TIMEOUT_S", 0.05)


@pytest.fixture
def path(tmp_path):
    Database(tmp_path / "site.db").close()
    return tmp_path / "site.db"


@contextmanager
def run_writer(path):
    with closing(Database(path)) as database:
        writer = EventWriter(database)
        writer.start()
        try:
            yield database, writer
        finally:
            writer.stop()


@contextmanager
def lock_database(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def store_event(writer, event):
    writer.enqueue_events([(read_steady_time(), event)])
    wait_until(lambda: writer.pending_count == 0)


def read_events_after_restart(path):
    with run_writer(path) as (database, writer):
        wait_until(lambda: writer.pending_count == 0)
        return database.read_events(0, 99)


def test_spilled_events_are_stored_exactly_once(path, inward_crossing):
    spill_path = path.with_name("site.db.spill")
    with lock_database(path):
        for _ in range(2):
            with run_writer(path) as (_, writer):
                writer.enqueue_events([(read_steady_time(), inward_crossing)] * 2)
            assert "locked by another program" in writer.last_error
            assert writer.fatal_error is None
            with spill_path.open("ab") as file:
                file.write(b'{"run":[1,')  # A write that a power loss interrupted.
    spilled_bytes = spill_path.read_bytes()
    events = read_events_after_restart(path)
    assert len(events) == 4
    assert not spill_path.exists()

    spill_path.write_bytes(spilled_bytes)  # As after a SIGKILL between the commit and the deletion.
    assert read_events_after_restart(path) == events


def test_events_survive_an_overwritten_database(path, inward_crossing):
    backup_bytes = path.read_bytes()
    with run_writer(path) as (_, writer):
        path.write_bytes(b"x" * len(backup_bytes))
        writer.enqueue_events([(read_steady_time(), inward_crossing)])
    assert "corrupt" in writer.last_error
    path.write_bytes(b"x" * len(backup_bytes))
    with pytest.raises(InputError, match="corrupt"):
        Database(path)
    path.unlink()
    assert len(read_events_after_restart(path)) == 1


@pytest.mark.parametrize("pattern", ["site.db*", "site.db", "site.db-wal", "site.db-shm"])
def test_deleted_database_is_restored_with_its_events(path, inward_crossing, pattern):
    with run_writer(path) as (database, writer):
        store_event(writer, inward_crossing)
        with database.open_reader() as connection:  # This connection outlives the file.
            connection.execute("SELECT * FROM events").fetchall()
            for matching_path in path.parent.glob(pattern):
                matching_path.unlink()
            assert len(database.read_events(0, 9)) == 1
            wait_until(lambda: "was deleted" in writer.last_error)
        store_event(writer, inward_crossing)
        served_events = database.read_events(0, 9)
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("SELECT count(*) FROM events").fetchone() == (2,)
    assert read_events_after_restart(path) == served_events


def test_replaced_database_is_restored_and_the_other_file_is_kept(path, inward_crossing):
    backup_path = shutil.copy(path, path.with_name("backup"))
    backup_bytes = backup_path.read_bytes()
    with run_writer(path) as (_, writer):
        store_event(writer, inward_crossing)
        backup_path.replace(path)
    assert "was replaced" in writer.last_error
    assert len(read_events_after_restart(path)) == 1
    assert [kept.read_bytes() for kept in path.parent.glob("site.replaced-*")] == [backup_bytes]


def test_full_disk_has_its_own_message(database):
    with database.open_reader() as connection:
        connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.Error) as raised:
            connection.execute("INSERT INTO state VALUES ('key', zeroblob(100000))")
    assert describe_database_error(raised.value).startswith("the disk is full. ")


def test_shutdown_fails_if_nothing_can_be_written(make_replay_service, tmp_path):
    service = make_replay_service().start()
    (tmp_path / "site.db.spill").mkdir()  # Cannot be opened for writing, even by root.
    with closing(service.http), lock_database(tmp_path / "site.db"):
        wait_until(lambda: service.get_json("/health")["waiting_events"])
        assert service.stop() == 2
    assert "site.db.spill cannot be written either" in service.read_log()
