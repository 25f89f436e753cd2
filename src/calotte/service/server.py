"""Assembles the service, starts its threads, and stops them in reverse order."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import override

import numpy as np
import uvicorn
from filelock import FileLock, Timeout
from starlette.types import ASGIApp

from calotte.calibration.background_file import load_background
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SensorPipeline
from calotte.service.auth import AccessPolicy
from calotte.service.mqtt.broker import Broker
from calotte.service.routes.api import create_app
from calotte.service.site_store import SiteStore
from calotte.service.storage.database import Database
from calotte.service.storage.redraw_flag import RedrawFlag
from calotte.service.storage.region_ids import adopt_stored_ids
from calotte.service.workers.background_store import BackgroundSaver
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.event_writer import EventWriter
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.service.workers.frame_reader import FrameReader
from calotte.service.workers.health import HealthReporter
from calotte.service.workers.mqtt import MqttPublisher
from calotte.service.workers.outage_recorder import OutageRecorder
from calotte.service.workers.sensor_checker import SensorChecker
from calotte.sources.drivers.live import LiveSource
from calotte.sources.options import SourceOptions

logger = logging.getLogger("calotte")

GRACEFUL_SHUTDOWN_TIMEOUT_S = 2


@dataclass(frozen=True, kw_only=True)
class ServiceConfig:
    site_path: Path
    database_path: Path
    background_path: Path | None  # None for a recording or the demo, which must not touch a live background.
    exits_with_source: bool  # Whether the end or a failure of the source ends the service.
    port: int
    access_policy: AccessPolicy
    broker: Broker | None
    source_options: SourceOptions
    mount_override: Mount | None  # Saved to the site file at the first start with these values.
    check: bool  # Whether the depth scale and the intrinsics are checked against the frames.


def run_service(source: LiveSource, site: Site, config: ServiceConfig) -> None:
    """Count and serve until the process is interrupted or terminated, or raise the `InputError` of a fatal source."""
    host = config.access_policy.listen_host
    with _open_listener(host, config.port) as listener, _open_database(config.database_path) as database:
        reader = FrameReader(source, is_failure_fatal=config.exits_with_source)
        site_store = SiteStore(site, config.site_path, lambda site: adopt_stored_ids(site, database.read_regions()))
        database.get_site = lambda: site_store.site
        writer = EventWriter(database)
        processor = FrameProcessor(
            reader,
            writer,
            RedrawFlag(database),
            site_store=site_store,
            stored_background=load_background(config.background_path) if config.background_path else None,
            source_options=config.source_options,
            check=config.check,
        )
        if config.mount_override:
            processor.site_store.apply_mount_override(config.mount_override)
        checker = SensorChecker(processor)
        health = HealthReporter(processor, checker)
        outage_recorder = OutageRecorder(writer, health.find_problems)
        # The writer stops last, to store the events that the processor emits when it stops.
        threads: list[BackgroundThread] = [writer, reader, processor, checker, outage_recorder]
        if config.background_path is not None:
            threads.insert(1, BackgroundSaver(config.background_path, lambda: processor.monitor))
        if config.broker is not None:
            publisher = MqttPublisher(config.broker, database, processor, health.find_problems)
            health.add_thread("mqtt", publisher)
            threads.append(publisher)
            logger.info("MQTT topics start with %s.", publisher.topic_prefix)

        # uvicorn re-raises SIGTERM after its shutdown. The default handler would exit before the last write.
        signal.signal(signal.SIGTERM, _exit_on_signal)
        _compile_frame_kernels()
        with _raise_on_data_loss(writer), _run_threads(threads):
            logger.info("Open http://%s:%d/", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
            app = create_app(processor, health, database, config.access_policy)
            _HttpServer(app, processor).run([listener])
    if reader.fatal_error:
        raise reader.fatal_error


class _HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, processor: FrameProcessor) -> None:
        config = uvicorn.Config(
            app,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_TIMEOUT_S,
        )
        super().__init__(config)
        self._processor = processor

    @override
    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._processor.reader.fatal_error is not None

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._processor.stop()  # Ends the event streams, for which uvicorn would otherwise wait.
        await super().shutdown(sockets)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port} ({error}). Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit this option.
    return listener


@contextmanager
def _open_database(path: Path) -> Iterator[Database]:
    """Open the database, and hold a lock that excludes other services."""
    with closing(Database(path)) as database:
        try:
            lock = FileLock(f"{path}.lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"{path}: another service is using this database. Use a separate --site for each sensor."
            ) from error
        with lock:
            yield database


@contextmanager
def _run_threads(threads: list[BackgroundThread]) -> Iterator[None]:
    with ExitStack() as stack:
        for thread in threads:
            thread.start()
            stack.callback(thread.stop)
        yield


@contextmanager
def _raise_on_data_loss(writer: EventWriter) -> Iterator[None]:
    """Raise the writer's fatal error on exit, in place of the `SystemExit(0)` of a signal."""
    try:
        yield
    finally:
        if writer.fatal_error:
            raise writer.fatal_error


def _compile_frame_kernels() -> None:
    """Process a synthetic frame, so that no live frame is dropped during JIT compilation."""
    depth = np.full((48, 64), 3000, np.uint16)
    depth[20:28, 28:36] = 1500
    frame = Frame(depth, time=0.0)
    site = Site(Camera(fx=50), Mount(height=3, tilt=90))
    monitor = SensorMonitor(site, check=False)
    pipeline = SensorPipeline.for_counting(site, fps=1)
    monitor.add_result(pipeline.detect_frame(frame, 0), 0.0)
    replace(pipeline, background=monitor.background).detect_frame(frame, 1, is_sampled=False)


def _exit_on_signal(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second signal must not interrupt the last write.
    raise SystemExit(0)
