"""The broker's address and options, from --mqtt and the environment."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from paho.mqtt.enums import MQTTProtocolVersion

from calotte.errors import InputError

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
DEFAULT_DISCOVERY_PREFIX = "homeassistant"
PROTOCOLS_BY_VERSION = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}


@dataclass(frozen=True, kw_only=True)
class Broker:
    host: str
    port: int
    uses_tls: bool
    ca_file: str | None  # None for the system's certificate authorities.
    username: str | None
    password: str | None = field(repr=False)
    protocol: MQTTProtocolVersion  # The version that is tried first.
    discovery_prefix: str  # Empty if discovery is disabled.

    @classmethod
    def from_url(cls, url: str, environment: Mapping[str, str]) -> Self:
        """Parse `url` and the CALOTTE_MQTT_* variables of `environment`. Raises InputError for an invalid value."""
        host, port, uses_tls = _parse_url(url)
        return cls(
            host=host,
            port=port,
            uses_tls=uses_tls,
            ca_file=_read_ca_file_option(environment, uses_tls),
            username=environment.get("CALOTTE_MQTT_USERNAME"),
            password=environment.get("CALOTTE_MQTT_PASSWORD"),
            protocol=_read_protocol_option(environment),
            discovery_prefix=_read_discovery_prefix_option(environment),
        )


def _parse_url(url: str) -> tuple[str, int, bool]:
    """Return the host, the port, and whether the scheme is TLS."""
    if "@" in url:
        raise InputError(
            "credentials in --mqtt are visible in the process list. "
            "Set CALOTTE_MQTT_USERNAME and CALOTTE_MQTT_PASSWORD instead."
        )
    with suppress(ValueError):  # A malformed host or port.
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        if parts.scheme in DEFAULT_PORTS and parts.hostname:
            return parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme], parts.scheme == "mqtts"
    raise InputError(f"--mqtt {url!r} is not a broker URL. Use mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS.")


def _read_ca_file_option(environment: Mapping[str, str], uses_tls: bool) -> str | None:
    ca_file = environment.get("CALOTTE_MQTT_CA_FILE")
    if not ca_file:
        return None
    if not uses_tls:
        raise InputError("CALOTTE_MQTT_CA_FILE is set, but --mqtt does not use TLS. Use mqtts://HOST:PORT.")
    try:
        ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(
            f"CALOTTE_MQTT_CA_FILE: cannot load {ca_file!r} ({error.strerror}). "
            "Specify a readable file with the CA's certificate in PEM format."
        ) from error
    return ca_file


def _read_protocol_option(environment: Mapping[str, str]) -> MQTTProtocolVersion:
    version = environment.get("CALOTTE_MQTT_VERSION") or "5"
    if version not in PROTOCOLS_BY_VERSION:
        raise InputError(f"CALOTTE_MQTT_VERSION must be {' or '.join(PROTOCOLS_BY_VERSION)}, got {version!r}.")
    return PROTOCOLS_BY_VERSION[version]


def _read_discovery_prefix_option(environment: Mapping[str, str]) -> str:
    prefix = environment.get("CALOTTE_MQTT_DISCOVERY_PREFIX", DEFAULT_DISCOVERY_PREFIX).strip().rstrip("/")
    if re.search(r"[#+]", prefix):
        raise InputError(f"CALOTTE_MQTT_DISCOVERY_PREFIX must not contain the wildcards # and +, got {prefix!r}.")
    return prefix
