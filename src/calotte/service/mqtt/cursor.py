"""The position of the last event that the broker has accepted."""

from typing import NamedTuple

from calotte.service.storage.database import Database
from calotte.writers.records import Record


class _Position(NamedTuple):
    event_id: int
    fingerprint: str  # Empty if unknown, as in a database of release 0.1.0.


def _compute_fingerprint(event: Record) -> str:
    """Identify `event` by fields that neither a rename nor a clock correction changes."""
    return f"{event['type']} {event['track']} {event['height']}"


class EventCursor:
    """A position is used only while the database has the same event at its ID: a replacement may reuse the IDs."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._position: _Position | None = None  # Ahead of the stored position while the database is not writable.

    def read_pending_events(self, limit: int) -> list[Record]:
        """Return up to `limit` events after the cursor. Without a valid position, start at the first event."""
        events = self._read_events_after(self._position, limit) if self._position else None
        if events is None:
            events = self._read_events_after(self._read_stored_position(), limit)
        return self._database.read_events(0, limit) if events is None else events

    def advance_to(self, event: Record) -> None:
        """If the write raises, the cursor has still advanced, and only a restart sends `event` again."""
        self._position = _Position(event["id"], _compute_fingerprint(event))
        self._database.write_state(mqtt_sent=self._position.event_id, mqtt_fingerprint=self._position.fingerprint)

    def _read_stored_position(self) -> _Position:
        event_id = int(self._database.read_state("mqtt_sent", 0))
        return _Position(event_id, str(self._database.read_state("mqtt_fingerprint", "")))

    def _read_events_after(self, position: _Position, limit: int) -> list[Record] | None:
        """Return None if `position` is not valid in this database."""
        events = self._database.read_events(position.event_id - 1, limit + 1)
        if not events or events[0]["id"] != position.event_id:
            return None
        return events[1:] if position.fingerprint in ("", _compute_fingerprint(events[0])) else None
