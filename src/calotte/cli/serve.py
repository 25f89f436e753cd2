"""Count live, with a set-up page, stored totals and MQTT."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli.options import (
    LIVE_SOURCE_HELP,
    add_mount_arguments,
    add_source_arguments,
    get_mount_override,
    get_source_options,
)

DEMO_SITE_PATH = Path("demo-site.toml")


def add_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser, LIVE_SOURCE_HELP)
    add_mount_arguments(parser)
    parser.add_argument("--loop", action="store_true", help="replay a recording repeatedly")
    parser.add_argument("--database", type=Path, metavar="FILE", help="default: SITE.db; for a replay, SITE.replay.db")
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")
    parser.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="any but loopback needs CALOTTE_TOKEN")
    parser.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="an additional host name")
    parser.add_argument("--mqtt", metavar="URL", help="mqtt://HOST:PORT or mqtts://HOST:PORT")


def run_command(arguments: Namespace) -> None:
    from calotte.calibration.background_file import get_background_path
    from calotte.errors import import_extra
    from calotte.workflows.live import is_sensor_source, open_live_source
    from calotte.workflows.preparation import load_site
    from calotte.writers.records import check_output_path

    for module_name in ("fastapi", "uvicorn", "paho.mqtt", "filelock"):
        import_extra(module_name, "serve")
    from calotte.service.auth import AccessPolicy
    from calotte.service.mqtt.broker import Broker
    from calotte.service.server import ServiceConfig, run_service

    access_policy = AccessPolicy(arguments.host, tuple(arguments.allow_host), os.environ.get("CALOTTE_TOKEN") or None)
    broker = Broker.from_url(arguments.mqtt, os.environ) if arguments.mqtt else None

    # The demo has separate default files, so that simulated events never enter a real site's totals.
    site_path = arguments.site or (DEMO_SITE_PATH if arguments.source == "demo" else Path("site.toml"))
    check_output_path(site_path, (".toml",))
    site = load_site(site_path if site_path.exists() else None)
    is_live = is_sensor_source(arguments.source)
    is_demo_site = arguments.source == "demo" and site_path.name == DEMO_SITE_PATH.name
    database_suffix = ".db" if is_live or is_demo_site else ".replay.db"
    config = ServiceConfig(
        site_path=site_path,
        database_path=arguments.database or site_path.with_suffix(database_suffix),
        background_path=get_background_path(site_path) if is_live else None,
        exits_with_source=arguments.source == "-",
        port=arguments.port,
        access_policy=access_policy,
        broker=broker,
        source_options=get_source_options(arguments),
        mount_override=get_mount_override(arguments, site.mount),
        check=arguments.check,
    )
    source = open_live_source(
        arguments.source, config.source_options, site=site, check=config.check, loop=arguments.loop
    )
    run_service(source, site, config)
