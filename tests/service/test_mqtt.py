import gc
import hashlib
import json
import signal
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import replace
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest
from daemons import create_certificate, find_executable, start_daemon, stop_daemon
from paho.mqtt.client import CallbackAPIVersion, Client
from running import find_free_port, wait_until

from calotte import Line, Site
from calotte.errors import InputError
from calotte.service.mqtt.broker import Broker
from calotte.service.mqtt.connection import BrokerError, Message, open_connection
from calotte.service.mqtt.cursor import EventCursor
from calotte.service.workers.mqtt import MqttPublisher

DOOR = Line("door", (0, 0), (1, 0))
LAST_WILL = Message("status", "offline")


class BrokerProcess:
    """A mosquitto broker on loopback, whose sessions persist across restarts. `port` is anonymous and has no TLS."""

    def __init__(self, directory):
        self.port = find_free_port()
        self.process = None
        self._directory = directory
        self._config = (
            f"user root\npersistence true\npersistence_location {directory}/\nacl_file {directory}/acl\n"
            f"allow_anonymous true\nlistener {self.port} 127.0.0.1\n"
        )
        (directory / "acl").write_text("topic readwrite #\n")

    def start(self, extra_config=""):
        config_path = self._directory / "broker.conf"
        config_path.write_text(self._config + extra_config)
        self.process = start_daemon([find_executable("mosquitto"), "-c", config_path], self.port)

    def stop(self):
        stop_daemon(self.process)

    def restart_with_config(self, extra_config):
        self.stop()
        self.start(extra_config)

    def set_writable_topics(self, *topics):
        (self._directory / "acl").write_text("topic read #\n" + "".join(f"topic write {topic}\n" for topic in topics))
        self.process.send_signal(signal.SIGHUP)


class Subscriber:
    """Collects the IDs of all events, and the latest payload of every other topic."""

    def __init__(self, port):
        self.event_ids = set()
        self.payloads_by_topic = {}
        self.client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        self.client.on_message = self.handle_message
        wait_until(lambda: self.client.connect("127.0.0.1", port) == 0)
        self.client.subscribe("#", qos=1)
        self.client.reconnect_delay_set(1, 1)

    def handle_message(self, _client, _userdata, message):
        if message.topic.endswith("/events"):
            self.event_ids.add(json.loads(message.payload)["id"])
        else:
            self.payloads_by_topic[message.topic] = message.payload.decode()

    def get_payloads(self, topic_suffix):
        return [payload for topic, payload in self.payloads_by_topic.copy().items() if topic.endswith(topic_suffix)]

    def get_configs(self):
        """Return the discovery messages by entity name."""
        configs = [json.loads(payload) for payload in self.get_payloads("/config") if payload]
        return {config["name"]: config for config in configs}

    def render_value(self, entity_name):
        """Evaluate the entity's template on its state message, as Home Assistant does."""
        config = self.get_configs()[entity_name]
        state = json.loads(self.payloads_by_topic[config["state_topic"]])
        return jinja2.Template(config["value_template"]).render(value_json=state)


@pytest.fixture
def broker(tmp_path):
    broker = BrokerProcess(tmp_path)
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture
def subscriber(broker):
    subscriber = Subscriber(broker.port)
    subscriber.client.loop_start()
    yield subscriber
    subscriber.client.disconnect()
    subscriber.client.loop_stop()


@pytest.fixture
def store_events(database):
    def store_events(count, first_track=1):
        rows = [(time.time(), track) for track in range(first_track, first_track + count)]
        with closing(sqlite3.connect(database.path)) as connection, connection:
            connection.executemany(
                "INSERT INTO events (time, kind, name, inward, track, height, child) "
                "VALUES (?, 'line', 'door', 1, ?, 1.7, 0)",
                rows,
            )

    return store_events


@pytest.fixture
def run_publisher(broker, database):
    @contextmanager
    def run_publisher(lines=(DOOR,), problems=(), **environment):
        processor = SimpleNamespace(site=Site(lines=lines), zone_occupancy={})
        settings = Broker.from_url(f"127.0.0.1:{broker.port}", environment)
        publisher = MqttPublisher(settings, database, processor, lambda: problems)
        publisher.retry_delay_s = 0.05
        publisher.start()
        try:
            yield publisher
        finally:
            publisher.stop()

    return run_publisher


def connect_and_publish(url, **environment):
    with closing(open_connection(Broker.from_url(url, environment), "test", LAST_WILL)) as connection:
        return [str(reason) for reason in connection.publish_messages([Message("topic", "payload")])]


def test_all_events_are_delivered_across_a_broker_outage(make_replay_service, doorway, broker, subscriber):
    with make_replay_service("--mqtt", f"mqtt://127.0.0.1:{broker.port}") as service:
        wait_until(lambda: subscriber.event_ids)
        broker.stop()
        wait_until(lambda: "mqtt" in service.get_problems())
        wait_until(lambda: len(service.get_json("/api/events")) >= len(subscriber.event_ids) + 3)

        # After a restart, the unsent events can only come from the database.
        service.stop()
        service.start()
        stored_ids = {event["id"] for event in service.get_json("/api/events")}
        broker.start()
        wait_until(lambda: stored_ids <= subscriber.event_ids and subscriber.get_payloads("/status") == ["online"])

        service.stop(signal.SIGKILL)
        wait_until(lambda: subscriber.get_payloads("/status") == ["offline"])

    sensor_configs = [json.loads(payload) for payload in subscriber.get_payloads("/config")]
    line_name = doorway.site.lines[0].name
    expected_names = {"Occupancy", "Problem", f"{line_name} in today", f"{line_name} out today"}
    assert {config["name"] for config in sensor_configs} == expected_names
    for config in sensor_configs:
        assert subscriber.get_payloads(f"sensor/{config['unique_id']}/config")
        state_key = config["value_template"].split("['")[1].split("'")[0]
        assert state_key in json.loads(subscriber.payloads_by_topic[config["state_topic"]])


def test_denied_events_are_reported_and_delivered_later(broker, subscriber, run_publisher, store_events):
    broker.set_writable_topics("calotte/+/state", "calotte/+/status", "homeassistant/#")
    store_events(250)
    with run_publisher() as publisher:
        wait_until(lambda: "/events (Not authorized)" in publisher.last_error)
    with run_publisher() as publisher:
        wait_until(lambda: "/events (Not authorized)" in publisher.last_error)
        assert not subscriber.event_ids
        broker.set_writable_topics("#")
        wait_until(lambda: subscriber.event_ids == set(range(1, 251)) and not publisher.last_error)


def test_denied_discovery_is_reported_and_does_not_block_events(broker, subscriber, run_publisher, store_events):
    broker.set_writable_topics("calotte/#")
    store_events(1)
    with run_publisher() as publisher:
        wait_until(lambda: subscriber.event_ids and "CALOTTE_MQTT_DISCOVERY_PREFIX" in publisher.last_error)
    with run_publisher(CALOTTE_MQTT_DISCOVERY_PREFIX="") as publisher:
        store_events(1)
        wait_until(lambda: 2 in subscriber.event_ids)
    assert publisher.last_error == ""


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_backlog_is_delivered_to_a_broker_with_a_low_receive_maximum(
    broker, run_publisher, store_events, database, version
):
    broker.restart_with_config("max_inflight_messages 2\n")
    store_events(50)
    with run_publisher(CALOTTE_MQTT_VERSION=version) as publisher:
        wait_until(lambda: database.read_state("mqtt_sent", 0) == 50)
    assert publisher.last_error == ""


def test_entities_survive_a_rename_and_are_removed_with_their_line(subscriber, run_publisher, store_events, database):
    store_events(3)
    with run_publisher(lines=(DOOR, Line("back", (0, 1), (1, 1)))):
        wait_until(lambda: len(subscriber.get_configs()) == 6)
        assert subscriber.render_value("Problem") == "OFF"
    released_unique_id = f"calotte_{database.id}_line_{hashlib.sha256(b'door').hexdigest()[:8]}_in"
    assert subscriber.get_configs()["door in today"]["unique_id"] == released_unique_id

    with run_publisher(lines=(replace(DOOR, name="front", id="door"),), problems=["blocked"]):
        expected_names = {"Occupancy", "Problem", "front in today", "front out today"}
        wait_until(lambda: set(subscriber.get_configs()) == expected_names)
    assert subscriber.get_configs()["front in today"]["unique_id"] == released_unique_id
    assert subscriber.render_value("front in today") == "3"
    assert subscriber.render_value("Problem") == "ON"
    assert subscriber.get_payloads(f"homeassistant/binary_sensor/calotte_{database.id}_problems/config")
    wait_until(lambda: subscriber.get_payloads("/status") == ["offline"])


@pytest.mark.parametrize("new_event_count", [2, 9])
def test_cursor_rewinds_when_other_events_reuse_the_ids(database, store_events, new_event_count):
    cursor = EventCursor(database)
    store_events(5)
    cursor.advance_to(cursor.read_pending_events(100)[-1])
    assert cursor.read_pending_events(100) == EventCursor(database).read_pending_events(100) == []

    with closing(sqlite3.connect(database.path)) as connection:
        connection.executescript("DELETE FROM events; DELETE FROM sqlite_sequence")
    store_events(new_event_count, first_track=100)
    assert len(cursor.read_pending_events(100)) == new_event_count
    assert len(EventCursor(database).read_pending_events(100)) == new_event_count


def test_cursor_resumes_at_the_position_of_a_restored_backup(database, store_events):
    cursor = EventCursor(database)
    store_events(3)
    cursor.advance_to(cursor.read_pending_events(2)[-1])
    with closing(sqlite3.connect(database.path)) as connection, closing(sqlite3.connect(":memory:")) as backup:
        connection.backup(backup)
        store_events(2, first_track=4)
        cursor.advance_to(cursor.read_pending_events(100)[-1])
        backup.backup(connection)
    store_events(3, first_track=100)
    assert [event["id"] for event in cursor.read_pending_events(100)] == [3, 4, 5, 6]


def test_cursor_of_the_first_release_is_kept(database, store_events):
    store_events(3)
    database.write_state(mqtt_sent=2)
    assert [event["id"] for event in EventCursor(database).read_pending_events(100)] == [3]


def test_connection_failures_name_their_cause(broker, tmp_path):
    certificate_path, key_path = create_certificate(tmp_path, "IP:127.0.0.1")
    tls_config = f"certfile {certificate_path}\nkeyfile {key_path}\n"
    tls_port = find_free_port()
    mutual_tls_port = find_free_port()
    broker.restart_with_config(
        f"listener {tls_port} 127.0.0.1\n{tls_config}"
        f"listener {mutual_tls_port} 127.0.0.1\n{tls_config}cafile {certificate_path}\nrequire_certificate true\n"
    )
    ca_environment = {"CALOTTE_MQTT_CA_FILE": str(certificate_path)}
    assert connect_and_publish(f"mqtts://127.0.0.1:{tls_port}", **ca_environment) == ["No matching subscribers"]
    for url, environment, expected_message in [
        (f"mqtts://127.0.0.1:{tls_port}", {}, "self.signed certificate.*CALOTTE_MQTT_CA_FILE"),
        (f"mqtts://localhost:{tls_port}", ca_environment, "Hostname mismatch"),
        (f"mqtts://127.0.0.1:{mutual_tls_port}", ca_environment, "client certificate"),
        (f"mqtts://127.0.0.1:{broker.port}", ca_environment, "TLS handshake"),
        (f"mqtt://127.0.0.1:{tls_port}", {}, "needs mqtts://"),
    ]:
        with pytest.raises(BrokerError, match=expected_message):
            connect_and_publish(url, **environment)

    broker.restart_with_config("allow_anonymous false\n")
    with pytest.raises(BrokerError, match=r"Not authorized.*CALOTTE_MQTT_PASSWORD"):
        connect_and_publish(f"127.0.0.1:{broker.port}")
    broker.stop()
    with pytest.raises(BrokerError, match=r"unreachable .Connection refused"):
        connect_and_publish(f"127.0.0.1:{broker.port}")


@pytest.mark.parametrize("allow_anonymous", ["true", "false"])
def test_connection_attempts_leak_no_file_descriptors(broker, allow_anonymous):
    broker.restart_with_config(f"allow_anonymous {allow_anonymous}\n")
    gc.disable()
    try:
        descriptor_count = len(list(Path("/dev/fd").iterdir()))
        for _ in range(5):
            with suppress(BrokerError):
                connect_and_publish(f"127.0.0.1:{broker.port}")
        assert len(list(Path("/dev/fd").iterdir())) <= descriptor_count
    finally:
        gc.enable()


def test_broker_without_mqtt_5_is_used_with_a_warning(caplog):
    protocol_levels = []

    def serve_connections():
        for return_code in (1, 0):  # "Unacceptable protocol version", then "accepted".
            connection = stack.enter_context(listener.accept()[0])
            protocol_levels.append(connection.recv(1024).partition(b"MQTT")[2][0])
            connection.sendall(bytes([0x20, 2, 0, return_code]))

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=serve_connections, daemon=True).start()
        connection = open_connection(Broker.from_url(f"127.0.0.1:{listener.getsockname()[1]}", {}), "test", LAST_WILL)
    connection.close()
    assert protocol_levels == [5, 4]
    assert "only MQTT 3.1.1" in caplog.text


@pytest.mark.parametrize(
    ("url", "variable", "value", "expected_message"),
    [
        ("mqtts://127.0.0.1", "CALOTTE_MQTT_CA_FILE", "missing.pem", "No such file"),
        ("mqtts://127.0.0.1", "CALOTTE_MQTT_CA_FILE", __file__, "PEM"),
        ("mqtt://127.0.0.1", "CALOTTE_MQTT_CA_FILE", "ca.pem", "does not use TLS"),
        ("mqtt://127.0.0.1", "CALOTTE_MQTT_VERSION", "4", "5 or 3.1.1"),
        ("mqtt://127.0.0.1", "CALOTTE_MQTT_DISCOVERY_PREFIX", "home/#", "wildcards"),
    ],
    ids=["missing-ca", "invalid-ca", "ca-without-tls", "version", "prefix"],
)
def test_invalid_options_are_rejected(url, variable, value, expected_message):
    with pytest.raises(InputError, match=f"{variable}.*{expected_message}"):
        Broker.from_url(url, {variable: value})
