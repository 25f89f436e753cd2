"""The depth preview and the floor plan of the web page. Both are computed on request."""

import io
import math
import threading
import time

import msgspec
import numpy as np
from PIL import Image

from calotte.calibration.coverage import compute_footprint, describe_coverage_gaps
from calotte.config.region_edits import FIELD_BY_KIND, describe_masked_line, find_masked_lines, index_regions
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.depth_image import DepthImage
from calotte.plots.overlays import FrameView, compute_depth_range
from calotte.plots.video import draw_counting_overlay
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.service.workers.snapshot import Snapshot
from calotte.writers.records import Record

CACHE_LIFETIME_S = 0.1
MIN_DOWNSAMPLED_WIDTH_PX = 600
JPEG_QUALITY = 80
DEPTH_SMOOTHING_FACTOR = 0.1  # Weight of the newest image in the moving average of the maximum depth.

MIN_OBSTACLE_HEIGHT_M = 0.4
MAX_OBSTACLE_HEIGHT_M = 2.2
OBSTACLE_CELL_SIZE_M = 0.08
MAX_OBSTACLE_CELLS = 3000
PERSON_RADIUS_M = 0.55  # Points within this distance of a track are not obstacles.


class PreviewRenderer:
    """Renders the latest frame as a JPEG, which is cached and served to all clients."""

    def __init__(self, processor: FrameProcessor) -> None:
        self._processor = processor
        self._lock = threading.Lock()
        self._cached_jpeg = b""
        self._render_time = -math.inf
        self._max_depth_m = 0.0

    def get_jpeg(self) -> bytes:
        with self._lock:
            snapshot = self._processor.snapshot
            if snapshot is None:
                raise InputError("no frame has arrived yet. See /health.")
            now = time.monotonic()
            if now - self._render_time > CACHE_LIFETIME_S:
                self._render_time = now
                self._cached_jpeg = encode_jpeg(self._render_snapshot(snapshot))
            return self._cached_jpeg

    def _render_snapshot(self, snapshot: Snapshot) -> Image.Image:
        image = snapshot.to_depth_image()
        if not image.intrinsics.is_spherical:  # A stride would skip rings.
            image = image.downsample_by(max(image.depth.shape[1] // MIN_DOWNSAMPLED_WIDTH_PX, 1))
        depth_range = self._update_depth_range(image)
        site = snapshot.site
        heads = [(track["id"], track["x"], track["y"], track["z"]) for track in snapshot.tracks]
        return draw_counting_overlay(FrameView(image, site.mount), site, heads, None, depth_range)

    def _update_depth_range(self, image: DepthImage) -> tuple[float, float]:
        """Return the depth range of the color map. It is smoothed over time, so that the colors do not flicker."""
        _, max_depth_m = compute_depth_range(image)
        weight = DEPTH_SMOOTHING_FACTOR if self._max_depth_m else 1
        self._max_depth_m += (max_depth_m - self._max_depth_m) * weight
        return self._max_depth_m / 5, self._max_depth_m * 1.1


def encode_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()


def describe_current_site(processor: FrameProcessor) -> Record:
    """Return the response of GET /api/site."""
    record = describe_site(processor.site, processor.snapshot, needs_redraw=processor.needs_redraw)
    return record | {"notes": list(processor.site_store.calibration_notes)}


def describe_site(site: Site, snapshot: Snapshot | None, *, needs_redraw: bool) -> Record:
    """Return the tables of `site` with an explicit id in each region, the page's settings, and the floor plan."""
    regions = {kind: msgspec.to_builtins(list(index_regions(site, kind).values())) for kind in FIELD_BY_KIND}
    settings = {
        "time_zone": site.service.time_zone,
        "nightly_reset": site.service.nightly_reset,
        "child_height": site.count.child_height,
    }
    floor_plan = _build_floor_plan(site, snapshot)
    floor_plan["warnings"] += [describe_masked_line(*pair) for pair in find_masked_lines(site)]
    tables = {"mount": None} | msgspec.to_builtins(site) | regions
    return tables | floor_plan | {"settings": settings, "needs_redraw": needs_redraw}


def _build_floor_plan(site: Site, snapshot: Snapshot | None) -> Record:
    """Return the sensor's footprint (`view`), the obstacle cells (`things`) and the blind spots (`warnings`)."""
    if snapshot is None or site.mount is None:
        return {"view": [], "things": [], "warnings": []}
    image, _, points = FrameView.from_frame(snapshot.frame, snapshot.site.camera, site.mount)
    if points is None:
        points = site.mount.to_floor(image.to_points(stride=4))
    return {
        "view": compute_footprint(image, site.mount).round(3).tolist(),
        "things": _find_obstacle_cells(points, snapshot.tracks).round(2).tolist(),
        "warnings": describe_coverage_gaps(site, image),
    }


def _find_obstacle_cells(points: np.ndarray, tracks: list[Record]) -> np.ndarray:
    """Return the centers, shape (n_cells, 2), of the grid cells with obstacles. All in metres, in the floor frame."""
    x, y, z = points.T
    is_obstacle = (z > MIN_OBSTACLE_HEIGHT_M) & (z < MAX_OBSTACLE_HEIGHT_M)
    for track in tracks:
        is_obstacle &= np.hypot(x - track["x"], y - track["y"]) > PERSON_RADIUS_M
    cell_indices = np.unique(np.rint(points[is_obstacle, :2] / OBSTACLE_CELL_SIZE_M), axis=0)
    stride = max(math.ceil(len(cell_indices) / MAX_OBSTACLE_CELLS), 1)
    return cell_indices[::stride] * OBSTACLE_CELL_SIZE_M
