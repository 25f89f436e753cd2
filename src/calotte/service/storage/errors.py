"""Names the cause and the remedy of a database failure."""

import sqlite3

_CORRUPT_MESSAGE = (
    "the database is corrupt ({error}). Stop the service, restore a backup or move the file away, and start it again."
)
_MESSAGES_BY_CODE = {
    sqlite3.SQLITE_BUSY: "the database is locked by another program. Close that program, or end its transaction.",
    sqlite3.SQLITE_CORRUPT: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_NOTADB: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_FULL: "the disk is full. Free some disk space.",
    sqlite3.SQLITE_IOERR: "the disk is full or failing ({error}). Free some disk space, or check the system log.",
}
_DEFAULT_MESSAGE = (
    "cannot open or write the database ({error}). "
    "Check the directory and its permissions, or specify another file with --database."
)
_PRIMARY_CODE_MASK = 0xFF


class CorruptHeaderError(sqlite3.DatabaseError):
    """The file was overwritten or truncated while it was open."""

    sqlite_errorcode = sqlite3.SQLITE_NOTADB


class RestoreError(sqlite3.OperationalError):
    """The file was deleted or replaced while it was open, and cannot be recreated."""


def get_error_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 if `error` has none."""
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK


def describe_database_error(error: Exception) -> str:
    if isinstance(error, RestoreError):
        return f"the database was deleted or replaced, and cannot be restored: {error}"
    return _MESSAGES_BY_CODE.get(get_error_code(error), _DEFAULT_MESSAGE).format(error=error)
