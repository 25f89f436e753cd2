"""An animation of the depth images, with tracks, lines, zones and totals."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from calotte.calibration.coverage import sample_outline
from calotte.config.site import Site
from calotte.counting.events import Totals
from calotte.geometry.frame import Frame
from calotte.plots.overlays import FrameView, compute_depth_range, stack_drawings
from calotte.plots.plan_view import PlanExtent
from calotte.tracking.track import Track

type TrackedHead = tuple[int, float, float, float]  # the track id, and the center in the floor frame

SUFFIXES = (".gif", ".webp")
MAX_FRAMES = 600  # Frames are held in memory, so a longer run becomes a time lapse.
MAX_FPS = 10.0
MAX_FRAME_DURATION_FACTOR = 1.5  # relative to the duration of a frame at the source's rate or MAX_FPS
VIDEO_WIDTH_PX = 480
PANORAMA_VIDEO_WIDTH_PX = 600
PALETTE_SIZE = 128
COLORMAP_NEAR_M = 0.4
COLORMAP_FAR_MARGIN_M = 0.3

HEAD_RADIUS_M = 0.1
MASK_COLOR = "#9ca3af"
ZONE_COLOR = "#38bdf8"
LINE_COLOR = "white"


def list_observed_heads(tracks: Sequence[Track]) -> list[TrackedHead]:
    """Return the heads of the tracks that were observed in the last frame."""
    return [(track.id, track.x, track.y, track.z) for track in tracks if track.time_since_update == 0]


def draw_counting_overlay(
    view: FrameView,
    site: Site,
    heads: Sequence[TrackedHead],
    totals: Totals | None,
    depth_range: tuple[float, float],
    plan_extent: PlanExtent | None = None,
) -> Image.Image:
    """Return the color-mapped frame with the site's regions at head height, `heads` and `totals`.

    Without a mount, only the frame is drawn. With `plan_extent`, a plan view is added below a panorama.
    """
    drawings = view.create_drawings(depth_range, plan_extent)
    if mount := view.mount:
        for drawing in drawings:
            for regions, color in ((site.masks, MASK_COLOR), (site.zones, ZONE_COLOR), (site.lines, LINE_COLOR)):
                for region in regions:
                    drawing.draw_polyline(mount.to_sensor(sample_outline(region)), color)
            for track_id, *center in heads:
                drawing.draw_head(mount.to_sensor(np.array(center)), HEAD_RADIUS_M, str(track_id))
    if totals is not None:
        for row_index, (kind, name) in enumerate(site.region_keys):
            row = totals.row(kind, name)
            drawings[-1].draw_text((8, 6 + 20 * row_index), f"{name}: {row['in']} in, {row['out']} out", anchor="la")
    return stack_drawings(drawings)


class VideoBuilder:
    """Collects the frames of an animation. Pass every `stride`-th frame of the source to `add_frame`."""

    def __init__(self, site: Site, frame_count: int, fps: float) -> None:
        self.stride = max(math.ceil(fps / MAX_FPS), math.ceil(frame_count / MAX_FRAMES))
        self._site = site
        max_frame_duration_s = max(1 / fps, 1 / MAX_FPS) * MAX_FRAME_DURATION_FACTOR
        self._frame_duration_ms = round(min(self.stride / fps, max_frame_duration_s) * 1000)
        self._images: list[Image.Image] = []
        self._depth_range: tuple[float, float] | None = None
        self._plan_extent: PlanExtent | None = None

    def add_frame(self, frame: Frame, tracks: Sequence[Track], totals: Totals) -> None:
        site = self._site
        view = FrameView.from_frame(frame, site.camera, site.mount)
        if self._depth_range is None:  # The first frame fixes the colormap and the plan, which would otherwise flicker.
            _, far = compute_depth_range(view.depth_image)
            self._depth_range = (COLORMAP_NEAR_M, far + COLORMAP_FAR_MARGIN_M)
            regions = (*site.masks, *site.zones, *site.lines)
            self._plan_extent = view.fit_plan([point for region in regions for point in region.path])
        heads = list_observed_heads(tracks)
        image = draw_counting_overlay(view, site, heads, totals, self._depth_range, self._plan_extent)
        width = PANORAMA_VIDEO_WIDTH_PX if self._plan_extent else VIDEO_WIDTH_PX
        size = self._images[0].size if self._images else (width, width * image.height // image.width)
        self._images.append(image.resize(size).quantize(PALETTE_SIZE, Image.Quantize.FASTOCTREE))

    def save_animation(self, path: Path) -> None:
        first_image, *other_images = self._images
        first_image.save(
            path, save_all=True, append_images=other_images, duration=self._frame_duration_ms, loop=0, optimize=False
        )
