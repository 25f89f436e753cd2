"""Home Assistant's discovery messages, which describe the values of the state message."""

import hashlib
import json

from calotte.config.site import Site
from calotte.writers.records import Record


def make_state_key(kind: str, stable_id: str) -> str:
    """Return a region's key in the state message. It is a hash, so user text never enters a topic or template."""
    return f"{kind}_{hashlib.sha256(stable_id.encode()).hexdigest()[:8]}"


def build_discovery_payloads(
    site: Site, *, discovery_prefix: str, device_id: str, state_topic: str, status_topic: str
) -> dict[str, str]:
    """Return the configuration of each entity, by topic."""
    payloads = {}
    for (component, object_id), entity_config in _build_entity_configs(site, state_topic).items():
        unique_id = f"{device_id}_{object_id}"
        common_config = {
            "unique_id": unique_id,
            "state_topic": state_topic,
            "availability_topic": status_topic,
            "device": {"identifiers": [device_id], "name": "calotte people counter"},
        }
        payloads[f"{discovery_prefix}/{component}/{unique_id}/config"] = json.dumps(entity_config | common_config)
    return payloads


def _build_entity_configs(site: Site, state_topic: str) -> dict[tuple[str, str], Record]:
    """Return the entity-specific options, by component and object ID."""
    # A sensor is identified by the path of its value in the state message.
    names_by_path: dict[tuple[str, ...], str] = {("occupancy",): "Occupancy"}
    for line in site.lines:
        for direction in ("in", "out"):
            names_by_path[make_state_key("line", line.stable_id), direction] = f"{line.name} {direction} today"
    for zone in site.zones:
        names_by_path[make_state_key("zone", zone.stable_id), "occupancy"] = f"{zone.name} occupancy"

    configs = {("sensor", "_".join(path)): _build_sensor_config(name, path) for path, name in names_by_path.items()}
    configs["binary_sensor", "problems"] = {
        "name": "Problem",
        "device_class": "problem",
        "entity_category": "diagnostic",
        "value_template": "{{ 'ON' if value_json['problems'] else 'OFF' }}",
        "json_attributes_topic": state_topic,
        "json_attributes_template": "{{ {'problems': value_json['problems']} | tojson }}",
    }
    return configs


def _build_sensor_config(name: str, path: tuple[str, ...]) -> Record:
    subscripts = "".join(f"['{key}']" for key in path)
    return {
        "name": name,
        "value_template": "{{ value_json" + subscripts + " }}",
        "state_class": "measurement" if path[-1] == "occupancy" else "total_increasing",
        "unit_of_measurement": "people",
    }
