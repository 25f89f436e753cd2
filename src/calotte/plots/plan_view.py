"""A cloud seen from above. Unlike a range image, it shows the points of a merged cloud that occlude each other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calotte.geometry.mount import Mount
from calotte.plots.drawings import MIN_OUTLINE_RADIUS_PX, PANORAMA_WIDTH_PX, Drawing, to_palette_indices

PLAN_SIZE_PX = (PANORAMA_WIDTH_PX, 480)
MAX_HEIGHT_M = 2.2  # A ceiling would cover the room.
MIN_OBJECT_HEIGHT_M = 0.3
EXTENT_PERCENTILES = (2, 98)
EXTENT_MARGIN_M = 0.5
MIN_EXTENT_M = 4.0
OUTLINE_RADIUS_M = 0.35  # keeps an outline clear of the body under the head
POINT_SIZE_PX = 2
SENSOR_RADIUS_PX = 4


class PlanExtent(NamedTuple):
    center: np.ndarray  # (2,) in the floor frame
    px_per_meter: float

    @classmethod
    def from_points(cls, floor_points: np.ndarray, included: Sequence[Sequence[float]] = ()) -> PlanExtent:
        """Fit the sensor, most objects among `floor_points` (n, 3), and all `included` positions (x, y)."""
        heights = floor_points[:, 2]
        objects = floor_points[(heights > MIN_OBJECT_HEIGHT_M) & (heights < MAX_HEIGHT_M), :2]
        object_bounds = np.percentile(objects, EXTENT_PERCENTILES, axis=0) if len(objects) else ()
        positions = np.array([(0.0, 0.0), *object_bounds, *included])
        low, high = positions.min(axis=0) - EXTENT_MARGIN_M, positions.max(axis=0) + EXTENT_MARGIN_M
        return cls((low + high) / 2, float(np.min(PLAN_SIZE_PX / np.maximum(high - low, MIN_EXTENT_M))))

    def to_pixels(self, floor_points: np.ndarray) -> np.ndarray:
        offsets = (floor_points[..., :2] - self.center) * (self.px_per_meter, -self.px_per_meter)
        return offsets + np.divide(PLAN_SIZE_PX, 2)


class PlanDrawing(Drawing):
    """The highest point at each position, colored by height, with the floor's x to the right and its y upwards."""

    def __init__(self, floor_points: np.ndarray, mount: Mount, extent: PlanExtent) -> None:
        self._mount = mount
        self._extent = extent
        width, height = PLAN_SIZE_PX
        columns, rows = np.floor(extent.to_pixels(floor_points) / POINT_SIZE_PX).astype(int).T
        cells = np.zeros((height // POINT_SIZE_PX, width // POINT_SIZE_PX), np.uint8)
        is_inside = (rows >= 0) & (rows < cells.shape[0]) & (columns >= 0) & (columns < cells.shape[1])
        is_inside &= floor_points[:, 2] < MAX_HEIGHT_M
        levels = to_palette_indices(floor_points[is_inside, 2], 0, MAX_HEIGHT_M)
        np.maximum.at(cells, (rows[is_inside], columns[is_inside]), levels)
        # Negation modulo 256 reverses the colormap, and keeps 0 for empty cells.
        super().__init__(np.negative(cells).repeat(POINT_SIZE_PX, axis=0).repeat(POINT_SIZE_PX, axis=1))
        self._draw.circle(extent.to_pixels(np.zeros(3)).tolist(), SENSOR_RADIUS_PX, "white")
        self._draw_scale_bar()

    def draw_polyline(self, points: np.ndarray, color: str) -> None:
        self._draw_line(self._extent.to_pixels(self._mount.to_floor(points)), color)

    def draw_head(self, center: np.ndarray, radius: float, label: str) -> None:
        u, v = self._extent.to_pixels(self._mount.to_floor(center))
        radius_px = max(radius, OUTLINE_RADIUS_M) * self._extent.px_per_meter
        self._draw_outline(u, v, max(radius_px, MIN_OUTLINE_RADIUS_PX), label)

    def _draw_scale_bar(self) -> None:
        length_m = math.ceil(40 / self._extent.px_per_meter)
        left, bottom = 10, self.image.height - 10
        self._draw_line(np.array([(left, bottom), (left + length_m * self._extent.px_per_meter, bottom)]), "white")
        self.draw_text((left, bottom - 4), f"{length_m} m", anchor="ld")
