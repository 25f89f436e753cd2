"""Count people in a source, and write the requested files."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from calotte.calibration.coverage import describe_coverage_gaps
from calotte.counting.coverage import IntervalCoverage
from calotte.counting.events import TOTAL_COLUMNS, Event
from calotte.counting.intervals import IntervalTotals, parse_interval
from calotte.errors import InputError
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount
from calotte.pipeline.batch import Workers, detect_source
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.monitor.stream import MAX_TRACKABLE_STEP_S, describe_low_frame_rate
from calotte.pipeline.sensor import SensorPipeline
from calotte.pipeline.site import SitePipeline, SiteUpdate
from calotte.plots import video
from calotte.sources.options import SourceOptions
from calotte.workflows import sinks
from calotte.workflows.preparation import PreparedSource, SiteLike, SourceLike, prepare_source, read_sample_frames
from calotte.writers import tracks
from calotte.writers.paths import InputPaths
from calotte.writers.records import RECORD_SUFFIXES, Record, RecordWriter, check_output_path

logger = logging.getLogger("calotte")

type OptionalPath = str | PathLike[str] | None

INTERVAL_COLUMNS = ("start", "end", *TOTAL_COLUMNS, "coverage")
MAX_INTERVAL_COUNT = 1_000_000
FPS_SAMPLE_FRAME_COUNT = 32
DEFAULT_FPS = 30.0
MAX_WARNING_COUNT = 100


@dataclass(frozen=True)
class CountFiles:
    """The output paths. Each suffix selects the file's format."""

    output: Path | None = field(default=None, metadata={"suffixes": RECORD_SUFFIXES})
    totals: Path | None = field(default=None, metadata={"suffixes": RECORD_SUFFIXES})
    tracks: Path | None = field(default=None, metadata={"suffixes": tracks.SUFFIXES})
    report: Path | None = field(default=None, metadata={"suffixes": (".html",)})
    video: Path | None = field(default=None, metadata={"suffixes": video.SUFFIXES})

    def check_paths(self, inputs: InputPaths) -> None:
        resolved_paths = set()
        for path_field in fields(self):
            if path := getattr(self, path_field.name):
                check_output_path(path, path_field.metadata["suffixes"], inputs)
                if path.resolve() in resolved_paths:
                    raise InputError(f"{path}: two outputs have the same name. Give each a different one.")
                resolved_paths.add(path.resolve())


class CountingRun:
    """One pass over a source. Exhaust `iter_updates`, then read `get_total_rows` and `iter_interval_rows`."""

    def __init__(self, prepared: PreparedSource, files: CountFiles, interval: str | float | None = None) -> None:
        site = prepared.site
        files.check_paths(prepared.inputs)
        prepared.check_timestamps()
        if not (site.region_keys or files.tracks or files.report or files.video):
            raise InputError(
                "there is nothing to count. Add a [[line]] or a [[zone]] to the site file, or give --tracks."
            )
        self._prepared = prepared
        self._files = files
        self._site_pipeline = SitePipeline(site)
        self._monitor = SensorMonitor(site, check=prepared.is_checked, is_mount_estimated=prepared.is_mount_estimated)
        self._problem_keys: set[str] = set()
        self._fps = _estimate_fps(prepared)
        if prepared.is_checked and 1 / self._fps > MAX_TRACKABLE_STEP_S:
            raise InputError(f"{prepared.source.name}: {describe_low_frame_rate(1 / self._fps)}")
        self._interval_s = math.inf if interval is None else parse_interval(interval)
        self._interval_totals = IntervalTotals(self._interval_s)
        self._interval_coverage = IntervalCoverage(self._interval_s)
        self._total_coverage = IntervalCoverage(math.inf)
        self._start_s = math.inf  # the time of the first frame, which is 0 without a frame range
        self._duration_s = 0.0
        self.warnings: list[str] = []
        self.totals = self._site_pipeline.counter.totals
        for warning in describe_coverage_gaps(site, DepthImage.from_frame(prepared.sample_frames[0], site.camera)):
            self._add_warning(warning)

    def iter_updates(self, workers: Workers | None = None) -> Iterator[SiteUpdate]:
        """Yield an update for each usable frame, and a last one that ends the tracks, each after it is written."""
        with ExitStack() as stack:
            open_sinks = self._open_sinks(stack)
            for update in self._run_pipelines(workers):
                self._start_s = min(self._start_s, update.time if self._prepared.source.indices.start else 0.0)
                self._duration_s = max(self._duration_s, update.time)
                for event in update.events:
                    self._interval_totals.add_event(event)
                for sink in open_sinks:
                    sink(update)
                yield update
        if self._files.totals:
            with RecordWriter(self._files.totals, INTERVAL_COLUMNS) as writer:
                for row in self.iter_interval_rows():
                    writer.write_record(row)

    def get_total_rows(self) -> list[Record]:
        """Return a row for each line and zone."""
        rows = []
        for region_key in self._prepared.site.region_keys:
            coverage = self._total_coverage.compute_coverage(0, region_key, self._duration_s - self._start_s)
            rows.append(self.totals.row(*region_key) | {"coverage": coverage})
        return rows

    def iter_interval_rows(self) -> Iterator[Record]:
        """Yield a row for each line and zone in each interval, in seconds from the first frame."""
        interval_s = self._interval_s if math.isfinite(self._interval_s) else self._duration_s + 1
        if (self._duration_s - self._start_s) / interval_s > MAX_INTERVAL_COUNT:
            raise InputError(f"the timestamps span {self._duration_s:,.0f} s. Give a longer --interval.")
        for index in range(int(self._start_s // interval_s), int(self._duration_s // interval_s) + 1):
            start_s = max(index * interval_s, self._start_s)
            end_s = min((index + 1) * interval_s, self._duration_s)
            totals = self._interval_totals.get_totals(index)
            for region_key in self._prepared.site.region_keys:
                coverage = self._interval_coverage.compute_coverage(index, region_key, end_s - start_s)
                bounds = {"start": round(start_s, 3), "end": round(end_s, 3)}
                yield bounds | totals.row(*region_key) | {"coverage": coverage}

    def _run_pipelines(self, workers: Workers | None) -> Iterator[SiteUpdate]:
        source = self._prepared.source
        pipeline = SensorPipeline.for_counting(self._prepared.site, self._fps, keep_frames=bool(self._files.video))
        pipeline = replace(pipeline, first_index=source.indices.start)
        for result in detect_source(source, pipeline, workers, get_background=lambda: self._monitor.background):
            if result.error:
                continue
            update = self._site_pipeline.add_detections(result)
            self._monitor.add_result(result, update.time)
            if result.grid_image:
                self._monitor.run_pending_checks()
                self._report_problems(update.time)
            for coverage in (self._interval_coverage, self._total_coverage):
                coverage.add_period(update.time - self._monitor.step_s, update.time, self._monitor.coverage)
            yield update
        self._monitor.finish_checks()
        self._report_problems(self._duration_s)
        yield self._site_pipeline.finish_tracks()

    def _report_problems(self, time: float) -> None:
        """Raise `InputError` for a wrong setting, which spoils the whole run. Warn of any other new problem."""
        if diagnosis := self._monitor.diagnosis:
            raise InputError(f"{self._prepared.source.name}: at {time:,.0f} s, {diagnosis.message}")
        problems = self._monitor.problems
        for key in sorted(problems.keys() - self._problem_keys):
            self._add_warning(f"At {time:,.0f} s, {problems[key]}")
        self._problem_keys = set(problems)

    def _add_warning(self, message: str) -> None:
        logger.warning(message)
        if len(self.warnings) < MAX_WARNING_COUNT:
            self.warnings.append(message)

    def _open_sinks(self, stack: ExitStack) -> list[sinks.Sink]:
        files = self._files
        managers = []
        if files.output:
            managers.append(sinks.open_event_sink(files.output))
        if files.tracks:
            managers.append(sinks.open_track_sink(files.tracks, self._fps))
        if files.report:
            managers.append(sinks.open_report_sink(files.report, self._prepared, self.get_total_rows, self.warnings))
        if files.video:
            managers.append(sinks.open_video_sink(files.video, self._prepared, self.totals, self._fps))
        return [stack.enter_context(manager) for manager in managers]


def _estimate_fps(prepared: PreparedSource) -> float:
    """Return the frame rate by the first timestamps, which may be coarser than the frames, or else the site's."""
    if prepared.sample_frames[0].time is not None:
        frames = read_sample_frames(prepared.source, FPS_SAMPLE_FRAME_COUNT, FPS_SAMPLE_FRAME_COUNT)
        times, first_indices = np.unique([frame.time or 0.0 for frame in frames], return_index=True)
        if len(times) > 1:
            return float(f"{np.median(np.abs(np.diff(first_indices)) / np.diff(times)):.4g}")
    return prepared.site.camera.fps or DEFAULT_FPS


@dataclass(frozen=True)
class Counts:
    events: list[Event]
    totals: list[Record]  # a row for each line and zone
    intervals: list[Record]  # a row for each line and zone in each interval
    warnings: list[str]  # the sensor's problems, and regions that are out of view


def count(
    source: SourceLike,
    *,
    site: SiteLike = None,
    mount: Mount | None = None,
    check: bool = True,
    interval: str | float | None = None,
    output: OptionalPath = None,
    totals: OptionalPath = None,
    tracks: OptionalPath = None,
    report: OptionalPath = None,
    video: OptionalPath = None,
    workers: Workers | None = None,
    **options: Any,
) -> Counts:
    """Count people at a site's lines and in its zones.

    The keywords match the options of `calotte count`; `options` are those of `calotte.detect`.
    """
    files = CountFiles(*(None if path is None else Path(path) for path in (output, totals, tracks, report, video)))
    prepared = prepare_source(source, SourceOptions.from_keywords(**options), site=site, mount=mount, check=check)
    run = CountingRun(prepared, files, interval)
    events = [event for update in run.iter_updates(workers) for event in update.events]
    return Counts(events, run.get_total_rows(), list(run.iter_interval_rows()), run.warnings)
