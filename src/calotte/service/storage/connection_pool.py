"""The connections to a database file, which is restored if it is deleted or replaced while they are open."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from calotte.service.storage.errors import CorruptHeaderError, RestoreError, describe_database_error, get_error_code

logger = logging.getLogger("calotte")

BUSY_TIMEOUT_S = 2
RESTORE_NOTICE_DURATION_S = 30.0
_FILE_HEADER = b"SQLite format 3\0"
_WAL_SUFFIXES = ("-wal", "-shm")


def open_connection(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA synchronous = FULL")  # An event that was served must survive a power loss.
    return connection


def sync_directory(path: Path) -> None:
    """Make the creation or the renaming of a file in the directory `path` survive a power loss."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class ConnectionPool:
    """One write connection and any number of read connections to an existing database in WAL mode. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()  # SQLite puts the WAL beside the target of a symbolic link.
        self._write_lock = threading.Lock()
        self._is_corrupt = False
        self._restore_notice = ""
        self._restore_time = 0.0
        self._descriptor = -1
        self._open_file()

    @property
    def restore_notice(self) -> str:
        """The description of a restore in the last RESTORE_NOTICE_DURATION_S, or ""."""
        return self._restore_notice if time.monotonic() - self._restore_time < RESTORE_NOTICE_DURATION_S else ""

    @contextmanager
    def open_reader(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection whose queries all read one snapshot."""
        idle_readers = self._idle_readers
        try:
            connection = idle_readers.pop()
        except IndexError:
            if self._read_inodes() != self._inodes:  # A new connection would open another file.
                self.verify_file()
            connection = open_connection(self._path)
        try:
            with connection:
                connection.execute("BEGIN")
                yield connection
        finally:
            if idle_readers is self._idle_readers:
                idle_readers.append(connection)
            else:
                connection.close()

    @contextmanager
    def open_writer(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a write transaction. Commits on exit, or rolls back on an exception."""
        self.verify_file()
        with self._write_lock:
            try:
                with self._writer as connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
            except sqlite3.Error as error:
                self._is_corrupt |= get_error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
                raise
            self._is_corrupt = False

    def verify_file(self) -> None:
        """Restore the file if it was deleted or replaced. Raise `sqlite3.Error` if that fails or it was overwritten."""
        with self._write_lock:
            # SQLite would not notice: it reads recent pages from its cache and the WAL.
            if os.pread(self._descriptor, len(_FILE_HEADER), 0) != _FILE_HEADER:
                raise CorruptHeaderError("its header was overwritten")
            if self._read_inodes() == self._inodes:
                return
            if self._is_corrupt:  # A restore would displace the backup that replaced it.
                raise CorruptHeaderError("the open file is no longer at its path")
            try:
                self._restore_file()
            except (OSError, sqlite3.Error) as error:
                raise RestoreError(describe_database_error(error)) from error

    def close(self) -> None:
        if self._descriptor < 0:
            return
        if self._read_inodes()[0] != self._inodes[0]:
            self._delete_own_wal()  # SQLite would apply it to the file that is now at the path.
        self._close_file(self._writer, self._idle_readers, self._descriptor)
        self._descriptor = -1

    def _open_file(self) -> None:
        writer = open_connection(self._path)
        writer.execute("SELECT 1 FROM sqlite_master").fetchall()  # Opens the WAL.
        self._writer = writer
        # Stays open, because closing any descriptor of a file releases the POSIX locks that SQLite holds on it.
        self._descriptor = os.open(self._path, os.O_RDONLY)
        self._inodes: list[int | None] = self._read_inodes()
        self._idle_readers: list[sqlite3.Connection] = []

    @staticmethod
    def _close_file(writer: sqlite3.Connection, idle_readers: list[sqlite3.Connection], descriptor: int) -> None:
        while idle_readers:
            idle_readers.pop().close()
        writer.close()
        os.close(descriptor)

    def _read_inodes(self) -> list[int | None]:
        """Return the inode numbers of the database and of its `_WAL_SUFFIXES` files, with None for a missing one."""
        inodes: list[int | None] = []
        for suffix in ("", *_WAL_SUFFIXES):
            try:
                inodes.append(Path(f"{self._path}{suffix}").stat().st_ino)
            except FileNotFoundError:
                inodes.append(None)
        return inodes

    def _delete_own_wal(self) -> None:
        for suffix, inode, own_inode in zip(_WAL_SUFFIXES, self._read_inodes()[1:], self._inodes[1:], strict=True):
            if inode == own_inode:
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    def _restore_file(self) -> None:
        """Copy the open database to its path. Another database at that path is renamed."""
        copy_path = self._path.with_name(f".{self._path.name}.new")
        copy_path.unlink(missing_ok=True)
        try:
            with closing(open_connection(copy_path)) as copy:
                self._writer.backup(copy)
            self._delete_own_wal()
            notice = self._clear_path()
            copy_path.replace(self._path)
        finally:
            copy_path.unlink(missing_ok=True)
        sync_directory(self._path.parent)
        old_resources = (self._writer, self._idle_readers, self._descriptor)
        self._open_file()
        self._close_file(*old_resources)
        self._restore_notice = f"{notice} Stop the service before deleting or replacing its database."
        self._restore_time = time.monotonic()
        logger.warning("%s: %s", self._path, self._restore_notice)

    def _clear_path(self) -> str:
        """Remove the files that conflict with the restored database, and return the description of the restore."""
        is_replaced = self._read_inodes()[0] not in (None, self._inodes[0])
        kept_path = self._path.with_name(f"{self._path.stem}.replaced-{time.time_ns()}{self._path.suffix}")
        if is_replaced:
            self._path.rename(kept_path)
        for suffix in _WAL_SUFFIXES:
            wal_path = Path(f"{self._path}{suffix}")
            if is_replaced and wal_path.exists():
                wal_path.rename(f"{kept_path}{suffix}")
            wal_path.unlink(missing_ok=True)
        if is_replaced:
            return f"The database was replaced, and has been restored. The other file is now {kept_path.name}."
        return "The database was deleted, and has been restored with all its events."
