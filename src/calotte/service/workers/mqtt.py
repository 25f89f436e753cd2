"""Publishes stored events, the current state and Home Assistant's discovery messages to an MQTT broker."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import override

from paho.mqtt.reasoncodes import ReasonCode

from calotte.config.calendar import SECONDS_PER_DAY
from calotte.config.site import Site
from calotte.service.mqtt.broker import Broker
from calotte.service.mqtt.connection import BrokerConnection, BrokerError, Message, open_connection
from calotte.service.mqtt.cursor import EventCursor
from calotte.service.mqtt.discovery import build_discovery_payloads, make_state_key
from calotte.service.mqtt.retained import RetainedMessages
from calotte.service.storage.database import Database
from calotte.service.storage.occupancy import OccupancyCounter
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.writers.records import Record

EVENT_BATCH_SIZE = 200
POLL_INTERVAL_S = 0.2
STATE_INTERVAL_S = 2.0


class MqttPublisher(BackgroundThread):
    """Delivers events at least once: the cursor advances only over events that the broker has accepted."""

    retry_delay_s = 2.0
    join_timeout_s = 3.0  # A DNS lookup or a connection attempt cannot be interrupted.

    def __init__(
        self, broker: Broker, database: Database, processor: FrameProcessor, find_problems: Callable[[], Iterable[str]]
    ) -> None:
        """`find_problems` returns the problem keys for the state message."""
        super().__init__()
        self.topic_prefix = f"calotte/{database.id}"
        self._client_id = f"calotte-{database.id}"
        self._device_id = f"calotte_{database.id}"
        self._events_topic = f"{self.topic_prefix}/events"
        self._state_topic = f"{self.topic_prefix}/state"
        self._status_topic = f"{self.topic_prefix}/status"
        self._broker = broker
        self._database = database
        self._processor = processor
        self._find_problems = find_problems
        self._occupancy_counter = OccupancyCounter(database)
        self._cursor = EventCursor(database)
        self._retained_messages = RetainedMessages(database)
        self._connection: BrokerConnection | None = None
        self._counts: Record = {}
        self._next_state_time = 0.0
        self._event_denial: ReasonCode | None = None
        self._retained_denials: dict[str, ReasonCode] = {}  # By topic.

    @override
    def _run_iteration(self) -> float:
        if self._connection is None:
            last_will = Message(self._status_topic, "offline", retain=True)
            self._connection = open_connection(self._broker, self._client_id, last_will)
            self._next_state_time = 0.0
        try:
            self._connection.process_network_events()
            if time.monotonic() >= self._next_state_time:
                self._publish_retained_messages(self._connection)
            accepted_count = self._publish_events(self._connection)
        except BrokerError:
            self._close_connection()
            raise

        if message := self._describe_denial():
            self._record_error(PermissionError(message))
        else:
            self.last_error = ""
        if self._event_denial is not None:
            return self.retry_delay_s
        return 0.0 if accepted_count else POLL_INTERVAL_S

    @override
    def _flush_pending_work(self) -> None:
        self._close_connection()

    def _close_connection(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _describe_denial(self) -> str:
        """Return the message for the most important topic that the broker denies, or ""."""
        if self._event_denial is not None:
            return (
                f"The broker denies publishing to {self._events_topic} ({self._event_denial}). "
                "Check its ACL and its limits. Events are queued in the database."
            )
        for topic, reason in self._retained_denials.items():
            message = f"The broker denies publishing to {topic} ({reason}). Check its ACL and its limits."
            if topic in (self._state_topic, self._status_topic):
                return message
            return f"{message} Without Home Assistant, set CALOTTE_MQTT_DISCOVERY_PREFIX to an empty value."
        return ""

    def _publish_events(self, connection: BrokerConnection) -> int:
        """Publish the next batch, advance the cursor up to the first denied event, and return the distance."""
        events = self._cursor.read_pending_events(EVENT_BATCH_SIZE if self._event_denial is None else 1)
        reasons = connection.publish_messages(Message(self._events_topic, json.dumps(event)) for event in events)
        accepted_count = len(list(takewhile(lambda reason: not reason.is_failure, reasons)))
        self._event_denial = reasons[accepted_count] if accepted_count < len(reasons) else None
        if accepted_count:
            self._next_state_time = 0.0  # The totals have changed.
            self._cursor.advance_to(events[accepted_count - 1])
        return accepted_count

    def _publish_retained_messages(self, connection: BrokerConnection) -> None:
        site = self._processor.site
        with suppress(sqlite3.Error):  # The problems are published even then, with the previous counts.
            self._counts = self._read_counts(site)
        payloads = {
            self._state_topic: json.dumps(self._counts | {"problems": list(self._find_problems())}),
            self._status_topic: "online",
        }
        if self._broker.discovery_prefix:
            payloads |= build_discovery_payloads(
                site,
                discovery_prefix=self._broker.discovery_prefix,
                device_id=self._device_id,
                state_topic=self._state_topic,
                status_topic=self._status_topic,
            )
        self._retained_denials = self._retained_messages.publish_changes(connection, payloads)
        self._next_state_time = time.monotonic() + STATE_INTERVAL_S

    def _read_counts(self, site: Site) -> Record:
        """Return the occupancy, and today's totals of each line and zone."""
        now = time.time()
        day_start, day_end = next(site.service.iter_intervals(now, now + 1, SECONDS_PER_DAY))
        day_totals = self._database.read_totals(day_start, day_end)
        counts = {"occupancy": self._occupancy_counter.read_occupancy(site)["occupancy"]}
        for kind, regions in (("line", site.lines), ("zone", site.zones)):
            for region in regions:
                occupancy = self._processor.zone_occupancy.get(region.name) if kind == "zone" else None
                row = day_totals.row(kind, region.stable_id) | {"name": region.name, "occupancy": occupancy}
                counts[make_state_key(kind, region.stable_id)] = row
        return counts
