"""Runs the pipeline on live frames, with a site that can be edited meanwhile."""

import math
import threading
from collections import deque
from copy import replace
from typing import override

from calotte.config.site import Site
from calotte.counting.events import RegionKey
from calotte.detection.background import Background
from calotte.geometry.camera import Camera
from calotte.geometry.frame import Frame
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SAMPLE_INTERVAL_S, SensorPipeline, SensorResult
from calotte.pipeline.site import SitePipeline, SiteUpdate
from calotte.service.site_store import SiteStore, SiteTransform
from calotte.service.storage.redraw_flag import RedrawFlag
from calotte.service.storage.region_ids import map_stable_ids
from calotte.service.workers.background_store import adapt_background
from calotte.service.workers.background_thread import BackgroundThread
from calotte.service.workers.event_writer import EventWriter
from calotte.service.workers.frame_clock import FrameClock
from calotte.service.workers.frame_reader import FrameReader, ReceivedFrame
from calotte.service.workers.snapshot import Snapshot, encode_visible_tracks
from calotte.sources.options import SourceOptions

POLL_INTERVAL_S = 0.25
RECENT_FRAME_COUNT = 24
MAX_RECENT_GAP_S = 10.0


class FrameProcessor(BackgroundThread):
    """Takes frames from `reader`, and passes their events to `writer`.

    Attributes
    ----------
    site_store : SiteStore
        The pipelines adopt a change of its site at the next frame.
    monitor : SensorMonitor
        Only this thread feeds or configures it; others read it, or run its pending checks. A calibration replaces it.
    recent_frames : deque of Frame
        The frames of the last seconds, SAMPLE_INTERVAL_S apart, for calibration.
    snapshot : Snapshot or None
        The latest state, for other threads. None until a frame has been processed.
    """

    retry_delay_s = 0.0  # After a bad frame, continue with the next.

    def __init__(
        self,
        reader: FrameReader,
        writer: EventWriter,
        redraw_flag: RedrawFlag,
        *,
        site_store: SiteStore,
        stored_background: Background | None,
        source_options: SourceOptions,
        check: bool,
    ) -> None:
        super().__init__()
        self.reader = reader
        self.writer = writer
        self.redraw_flag = redraw_flag
        self.checks_settings = check
        self.site_store = site_store
        site = site_store.site
        self.monitor = SensorMonitor(site, check=check)
        self.clock = FrameClock()
        self.snapshot: Snapshot | None = None
        self.recent_frames: deque[Frame] = deque(maxlen=RECENT_FRAME_COUNT)
        self.processed_count = 0
        self._stored_background = stored_background  # until the first frame has resolved the camera
        self._source_options = source_options
        self._sensor_pipeline = SensorPipeline(site)
        self._site_pipeline = SitePipeline(site)
        self._applied_configuration: tuple[Site, SensorMonitor, Camera | None] | None = None
        self._stable_ids = map_stable_ids(site)
        self._frame_time = 0.0
        self._sample_time = -math.inf
        self._configuration_lock = threading.Lock()  # `site` and `monitor` change together.

    @property
    def site(self) -> Site:
        return self.site_store.site

    @property
    def zone_occupancy(self) -> dict[str, int]:
        return {} if self.snapshot is None else self.snapshot.zone_occupancy

    @property
    def needs_redraw(self) -> bool:
        return self.redraw_flag.is_set(self.site)

    def recalibrate_site(self, transform: SiteTransform, background: Background | None) -> None:
        """Apply `transform` to the site, and monitor the sensor against `background`, or a new one, from now on."""
        with self.site_store.edit_lock:
            site = self.site_store.rewrite_file(transform)
            monitor = SensorMonitor(site, check=self.checks_settings)
            if background and site.mount:
                resolved_site = replace(site, camera=background.camera)
                background = replace(background, mount=site.mount)
                monitor = SensorMonitor(resolved_site, background=background, check=self.checks_settings)
            with self._configuration_lock:
                self.site_store.site = site
                self.monitor = monitor

    @override
    def _run_iteration(self) -> float:
        if received := self.reader.pop_frame(POLL_INTERVAL_S):
            self._process_frame(received)
            self.last_error = ""
        elif self.snapshot is not None:
            update = self._site_pipeline.advance_time(self.clock.extrapolate_frame_time())
            self._enqueue_events(update)
            self._update_snapshot(self.snapshot.frame, update)
        return 0.0

    @override
    def _flush_pending_work(self) -> None:
        try:
            while self.reader.fatal_error and (received := self.reader.pop_frame(timeout_s=0)):
                self._process_frame(received)
        finally:
            self._enqueue_events(self._site_pipeline.finish_tracks())

    def _process_frame(self, received: ReceivedFrame) -> None:
        monitor = self._apply_configuration(received)
        result = self._detect_frame(received.frame, monitor.background)
        update = self._site_pipeline.add_detections(result)
        monitor.add_result(result, update.time)
        if monitor.step_s > MAX_RECENT_GAP_S:
            self.recent_frames.clear()
        if result.grid_image:
            self.recent_frames.append(received.frame)
            self._sample_time = update.time
        self._frame_time = update.time

        self.clock.record_frame(update.time, received.arrival_time)
        coverage = {} if self.needs_redraw else monitor.coverage
        fractions = {self._to_stored_key(region_key): fraction for region_key, fraction in coverage.items()}
        self.writer.extend_coverage(fractions, received.arrival_time)
        self._enqueue_events(update)
        self._update_snapshot(received.frame, update)
        self.processed_count += 1

    def _detect_frame(self, frame: Frame, background: Background | None) -> SensorResult:
        if background is not self._sensor_pipeline.background:
            self._sensor_pipeline = replace(self._sensor_pipeline, background=background)
        # The frame's repaired time is known only after detection, so it is extrapolated from the previous frames.
        is_sampled = self._frame_time + self.monitor.step_s - self._sample_time >= SAMPLE_INTERVAL_S
        return self._sensor_pipeline.detect_frame(frame, self.processed_count, is_sampled=is_sampled)

    def _apply_configuration(self, received: ReceivedFrame) -> SensorMonitor:
        """Reconfigure the pipelines if the site, the monitor or the source's camera has changed. Return the monitor."""
        with self._configuration_lock:
            site = self.site  # Read once: another thread may replace it.
            if (site, self.monitor, received.camera) == self._applied_configuration:
                return self.monitor
            camera = self._source_options.resolve_camera(site.camera, received.camera, received.frame)
            # A background records its camera, which must therefore have the scale that applies.
            camera = replace(camera, depth_scale=self._source_options.depth_scale or camera.depth_scale)
            self.site_store.resolved_camera = camera
            resolved_site = replace(site, camera=camera)
            if self._stored_background:
                background = adapt_background(self._stored_background, resolved_site, received.frame)
                self.monitor = SensorMonitor(resolved_site, background=background, check=self.checks_settings)
                self._stored_background = None
            self.monitor.update_site(resolved_site)
            self._sensor_pipeline = SensorPipeline.for_counting(resolved_site, 1 / SAMPLE_INTERVAL_S)
            self._enqueue_events(self._site_pipeline.update_site(resolved_site))  # These have the previous names.
            self._stable_ids = map_stable_ids(site)
            self._applied_configuration = (site, self.monitor, received.camera)
            return self.monitor

    def _enqueue_events(self, update: SiteUpdate) -> None:
        timed_events = []
        for event in update.events:
            kind, stable_id = self._to_stored_key(event.region_key)
            stored_event = replace(event, line=stable_id) if kind == "line" else replace(event, zone=stable_id)
            timed_events.append((self.clock.to_steady_time(event.time), stored_event))
        self.writer.enqueue_events(timed_events)

    def _to_stored_key(self, region_key: RegionKey) -> RegionKey:
        """Replace the name in `region_key` with the stable ID."""
        kind, name = region_key
        return kind, self._stable_ids.get(region_key, name)

    def _update_snapshot(self, frame: Frame, update: SiteUpdate) -> None:
        zone_occupancy = dict(self._site_pipeline.counter.occupancy)
        self.snapshot = Snapshot(frame, self._site_pipeline.site, encode_visible_tracks(update.tracks), zone_occupancy)
