"""A simulated doorway, from depth frames to results that are scored against the ground truth."""

from collections.abc import Iterable
from copy import replace
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from calotte.evaluation.crossings import score_crossings
from calotte.evaluation.heads import HeadScores, MatchCounts, to_simulated_match_inputs
from calotte.geometry.depth_image import DepthImage
from calotte.plots.overlays import FrameView
from calotte.plots.video import draw_counting_overlay, list_observed_heads
from calotte.simulation.doorway import Doorway, make_demo_doorway
from calotte.sources.source import open_source
from calotte.tracking.track import Track
from calotte.workflows.count import CountFiles, CountingRun
from calotte.workflows.preparation import prepare_source

FRAME_COUNT = 450
PANEL_COUNT = 3
PANEL_GAP_PX = 4
COLOR_RANGE_M = (1.0, 4.6)
DOOR_VICINITY_M = 1.5


@dataclass(frozen=True)
class DemoResult:
    heads: MatchCounts
    crossings: dict[str, MatchCounts]  # by direction
    image_path: Path
    report_path: Path


def run_demo(output_directory: Path) -> DemoResult:
    """Simulate 30 s at a door and count. Save a report, and an image of the busiest frame of each third of the run."""
    output_directory.mkdir(parents=True, exist_ok=True)
    image_path = output_directory / "heads.png"
    report_path = output_directory / "report.html"
    doorway = make_demo_doorway()
    site = doorway.site
    rendered_frames = list(islice(doorway.shots(), FRAME_COUNT))
    source = replace(open_source(np.array([frame.depth for frame in rendered_frames])), name="a simulated door")
    run = CountingRun(prepare_source(source, site=site), CountFiles(report=report_path))

    head_scores = HeadScores()
    events = []
    height, width = doorway.sensor.shape
    strip = Image.new("RGB", (PANEL_COUNT * (width + PANEL_GAP_PX) - PANEL_GAP_PX, height), "white")
    max_activity_by_panel = [-1.0] * PANEL_COUNT
    for update in run.iter_updates():
        events += update.events
        if update.detections is None:
            continue
        rendered_frame = rendered_frames[update.detections.index]
        heads = [head for head in update.detections.heads if head.score >= site.fast.threshold]
        head_scores.add_frame(*to_simulated_match_inputs(heads, rendered_frame, site.camera))

        panel_index = PANEL_COUNT * update.detections.index // FRAME_COUNT
        activity = _score_activity(update.tracks, doorway)
        if activity > max_activity_by_panel[panel_index]:
            max_activity_by_panel[panel_index] = activity
            view = FrameView(DepthImage(rendered_frame.depth, 0.001, doorway.sensor.intrinsics), doorway.mount)
            observed_heads = list_observed_heads(update.tracks)
            panel = draw_counting_overlay(view, site, observed_heads, run.totals, COLOR_RANGE_M)
            strip.paste(panel, (panel_index * (width + PANEL_GAP_PX), 0))
    strip.save(image_path)
    true_crossings = [(crossing.frame / doorway.fps, crossing.direction, None) for crossing in doorway.crossings]
    return DemoResult(head_scores.total, score_crossings(events, true_crossings), image_path, report_path)


def _score_activity(tracks: Iterable[Track], doorway: Doorway) -> float:
    """Return the number of people near the door, each weighted by proximity."""
    return sum(max(1 - abs(track.y - doorway.center[1]) / DOOR_VICINITY_M, 0) for track in tracks)
