"""One connection to the broker, whose network loop runs on the calling thread."""

import logging
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, LogLevel, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from calotte.service.mqtt.broker import Broker

logger = logging.getLogger("calotte")

KEEPALIVE_INTERVAL_S = 20
RESPONSE_TIMEOUT_S = 10.0
CLOSE_TIMEOUT_S = 1.0
SELECT_TIMEOUT_S = 0.2
MAX_INFLIGHT_MESSAGES = 20

_CREDENTIAL_REASONS = ("Not authorized", "Bad user name or password")


class BrokerError(ConnectionError):
    """The connection could not be opened, or is lost. The message names the cause."""


class UnsupportedProtocolError(BrokerError):
    """The broker does not implement the requested version of MQTT."""


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


class BrokerConnection:
    """Never reconnects, so no message outlives its connection. After a BrokerError, close it and open another."""

    def __init__(self, broker: Broker, client_id: str, last_will: Message, protocol: MQTTProtocolVersion) -> None:
        self._broker = broker
        self._last_will = last_will
        self._description = f"broker at {broker.host}:{broker.port}"
        self._connect_reason: ReasonCode | None = None
        self._reasons_by_message_id: dict[int, ReasonCode] = {}
        self._inflight_limit = MAX_INFLIGHT_MESSAGES
        self._disconnect_cause = ""
        self._client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False)
        self._client.on_connect = self._handle_connect
        self._client.on_publish = self._handle_publish
        self._client.on_disconnect = self._handle_disconnect
        self._client.on_log = self._handle_log
        self._client.will_set(last_will.topic, last_will.payload, qos=1, retain=last_will.retain)
        if broker.username:
            self._client.username_pw_set(broker.username, broker.password)
        if broker.uses_tls:
            self._client.tls_set(ca_certs=broker.ca_file)
        try:
            self._connect_client()
        except BrokerError:
            self._release_client()
            raise

    def publish_messages(self, messages: Iterable[Message], timeout_s: float = RESPONSE_TIMEOUT_S) -> list[ReasonCode]:
        """Publish at QoS 1, and return the broker's reason code for each message. MQTT 3.1.1 has only success."""
        reasons: list[ReasonCode] = []
        for window in batched(messages, self._inflight_limit, strict=False):
            message_ids = [self._client.publish(topic, payload, 1, retain).mid for topic, payload, retain in window]
            self._wait_until(partial(self._are_acknowledged, message_ids), timeout_s)
            reasons += map(self._reasons_by_message_id.pop, message_ids)
        return reasons

    def process_network_events(self, timeout_s: float = 0.0) -> None:
        """Read and write pending packets, including the keep-alive."""
        if self._client.loop(timeout_s) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise self._make_disconnect_error()

    def close(self) -> None:
        """Publish the last will, which the broker discards at a clean disconnect, and disconnect."""
        with suppress(BrokerError):
            self.publish_messages([self._last_will], CLOSE_TIMEOUT_S)
        self._client.disconnect()
        self._release_client()

    def _release_client(self) -> None:
        """Break the reference cycle through the callbacks: paho closes its wake-up sockets only in `__del__`."""
        del self._client

    def _connect_client(self) -> None:
        try:
            self._client.connect(self._broker.host, self._broker.port, keepalive=KEEPALIVE_INTERVAL_S)
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"The TLS certificate of the {self._description} is rejected ({error.verify_message}). Check that "
                "CALOTTE_MQTT_CA_FILE holds its CA, that --mqtt has its host name, and that the clock is right."
            ) from error
        except (ssl.SSLError, ConnectionResetError) as error:
            raise BrokerError(
                f"The TLS handshake with the {self._description} failed ({error.strerror}). "
                "Check that this port uses TLS."
            ) from error
        except OSError as error:
            raise BrokerError(
                f"The {self._description} is unreachable ({error.strerror or error}). "
                "Events are queued in the database."
            ) from error
        self._wait_until(self._client.is_connected, RESPONSE_TIMEOUT_S)

    def _are_acknowledged(self, message_ids: list[int]) -> bool:
        return all(message_id in self._reasons_by_message_id for message_id in message_ids)

    def _wait_until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline:
                raise BrokerError(f"The {self._description} did not respond within {timeout_s:g} s.")
            self.process_network_events(SELECT_TIMEOUT_S)

    def _make_disconnect_error(self) -> BrokerError:
        reason = self._connect_reason
        cause = f" ({self._disconnect_cause})" if self._disconnect_cause else ""
        if reason is None:
            return BrokerError(
                f"The {self._description} closed the connection before accepting it{cause}. Check whether this port "
                "needs mqtts:// or a client certificate. For a broker without MQTT 5, set CALOTTE_MQTT_VERSION=3.1.1."
            )
        if not reason.is_failure:
            return BrokerError(f"The {self._description} closed the connection{cause}.")
        message = f"The {self._description} refused the connection ({reason})."
        if str(reason) == "Unsupported protocol version":
            return UnsupportedProtocolError(message)
        if str(reason) in _CREDENTIAL_REASONS:
            return BrokerError(f"{message} Check CALOTTE_MQTT_USERNAME and CALOTTE_MQTT_PASSWORD.")
        return BrokerError(f"{message} Check the broker's log.")

    def _handle_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self._connect_reason = reason
        # A broker disconnects a client that exceeds its Receive Maximum, which paho does not apply.
        self._inflight_limit = min(getattr(properties, "ReceiveMaximum", MAX_INFLIGHT_MESSAGES), MAX_INFLIGHT_MESSAGES)

    def _handle_publish(self, _client: Client, _data: Any, message_id: int, reason: ReasonCode, _: Any) -> None:
        self._reasons_by_message_id[message_id] = reason

    def _handle_disconnect(self, _client: Client, _data: Any, flags: Any, reason: ReasonCode, _: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._disconnect_cause = str(reason)

    def _handle_log(self, _client: Client, _data: Any, level: int, text: str) -> None:
        """Keep the first socket error, such as a TLS alert after the handshake: paho reports it only in its log."""
        if level == LogLevel.MQTT_LOG_ERR and not self._disconnect_cause:
            self._disconnect_cause = text


def open_connection(broker: Broker, client_id: str, last_will: Message) -> BrokerConnection:
    """Connect with `broker.protocol`, or with MQTT 3.1.1 if the broker refuses that version."""
    try:
        return BrokerConnection(broker, client_id, last_will, broker.protocol)
    except UnsupportedProtocolError:
        connection = BrokerConnection(broker, client_id, last_will, MQTTProtocolVersion.MQTTv311)
        logger.warning("The broker has only MQTT 3.1.1, which does not report a denied message. Check its ACL.")
        return connection
