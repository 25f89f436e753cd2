"""Keeps the broker's retained messages equal to the current payloads, also across restarts."""

import json
import sqlite3
from contextlib import suppress

from paho.mqtt.reasoncodes import ReasonCode

from calotte.service.mqtt.connection import BrokerConnection, Message
from calotte.service.storage.database import Database


class RetainedMessages:
    """Stores every topic that may have a retained message, so that a later run can clear it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._topics = self._read_stored_topics()
        self._connection: BrokerConnection | None = None
        self._accepted_payloads: dict[str, str] = {}  # By topic, on `_connection`.

    def publish_changes(self, connection: BrokerConnection, payloads: dict[str, str]) -> dict[str, ReasonCode]:
        """Publish the changed `payloads`, clear all other topics, and return the denied topics of `payloads`.

        A denied message is published again by the next call.
        """
        if connection is not self._connection:  # The broker may have lost its retained messages.
            self._connection = connection
            self._accepted_payloads = {}
        self._topics |= payloads.keys()
        self._store_topics()

        # An empty payload deletes the retained message, and its entity in Home Assistant.
        messages = [Message(topic, "", retain=True) for topic in sorted(self._topics - payloads.keys())]
        for topic, payload in payloads.items():
            if payload != self._accepted_payloads.get(topic):
                messages.append(Message(topic, payload, retain=True))
        denials = {}
        for (topic, payload, _), reason in zip(messages, connection.publish_messages(messages), strict=True):
            if not reason.is_failure:
                self._accepted_payloads[topic] = payload
                if not payload:
                    self._topics.remove(topic)
            elif payload:
                denials[topic] = reason
        return denials

    def _read_stored_topics(self) -> set[str]:
        return set(json.loads(str(self._database.read_state("mqtt_topics", "[]"))))

    def _store_topics(self) -> None:
        with suppress(sqlite3.Error):  # The state message must still report the failure. The next call retries.
            if self._topics != self._read_stored_topics():
                self._database.write_state(mqtt_topics=json.dumps(sorted(self._topics)))
