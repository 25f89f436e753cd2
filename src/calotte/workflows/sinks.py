"""The output files of a counting run. Each sink is a context manager that gives a function to call per update."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from calotte.calibration.coverage import compute_footprint
from calotte.config.site_writer import format_site
from calotte.counting.events import Event, Totals
from calotte.counting.summary import Summary
from calotte.geometry.depth_image import DepthImage
from calotte.pipeline.site import SiteUpdate
from calotte.plots.report import render_report
from calotte.plots.video import VideoBuilder
from calotte.workflows.preparation import PreparedSource
from calotte.writers.records import Record, RecordWriter
from calotte.writers.tracks import TrackWriter

type Sink = Callable[[SiteUpdate], None]


@contextmanager
def open_event_sink(path: Path) -> Iterator[Sink]:
    with RecordWriter(path, Event.__struct_fields__) as writer:

        def write_events(update: SiteUpdate) -> None:
            for event in update.events:
                writer.write_record(msgspec.to_builtins(event))

        yield write_events


@contextmanager
def open_track_sink(path: Path, fps: float) -> Iterator[Sink]:
    with TrackWriter(path, fps) as writer:
        yield lambda update: writer.write_tracks(update.tracks)


@contextmanager
def open_report_sink(
    path: Path, prepared: PreparedSource, get_total_rows: Callable[[], list[Record]], warnings: list[str]
) -> Iterator[Sink]:
    """The totals and the `warnings` are read when the run has ended."""
    summary = Summary()

    def add_update(update: SiteUpdate) -> None:
        summary.frame_count += update.detections is not None
        summary.add_update(update.time, update.tracks, update.events)

    yield add_update
    site = prepared.site
    footprint = compute_footprint(DepthImage.from_frame(prepared.sample_frames[0], site.camera), prepared.mount)
    title = Path(prepared.source.name).name
    html = render_report(title, site, format_site(site), footprint, get_total_rows(), summary, warnings)
    path.write_text(html, encoding="utf-8")


@contextmanager
def open_video_sink(path: Path, prepared: PreparedSource, totals: Totals, fps: float) -> Iterator[Sink]:
    """The updates must hold their frames."""
    video = VideoBuilder(prepared.site, len(prepared.source), fps)
    has_frames = False

    def add_frame(update: SiteUpdate) -> None:
        nonlocal has_frames
        detections = update.detections
        if detections and detections.frame and (detections.index % video.stride == 0 or not has_frames):
            video.add_frame(detections.frame, update.tracks, totals)
            has_frames = True

    yield add_frame
    if has_frames:
        video.save_animation(path)
