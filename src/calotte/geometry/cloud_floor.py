"""Recognize the up axis of a cloud in world coordinates from its floor. `points` (n, 3) are in metres."""

from typing import NamedTuple

import numpy as np

from calotte.geometry.cloud_metadata import AXES, Vector
from calotte.geometry.cloud_shape import Points

LAYER_THICKNESS_M = 0.1
MAX_LAYER_OFFSET_M = 0.3  # above the lowest points
LOWEST_PERCENTILE = 0.5
CELL_SIZE_M = 0.25
MIN_FLOOR_AREA_M2 = 1.0
MIN_LAYER_CONTRAST = 3  # the point count of a floor over that of a layer as thick above it
BOUNDARY_MARGIN_M = 0.15
MIN_OBJECT_POINT_COUNT = 50
MAX_CONTACT_HEIGHT_M = 0.35
MIN_CONTACT_FRACTION = 0.02
MIN_DOMINANT_AREA_RATIO = 2


class FloorLayer(NamedTuple):
    """A plane that bounds a cloud from below."""

    level: float  # the coordinate along the up axis
    area: float  # square metres
    supports_objects: bool  # whether the scene's contents reach down to it, which those near a wall need not


def find_floor_layer(points: Points, up: Vector) -> FloorLayer | None:
    """Return the level plane at the bottom of `points`, or None if there is none."""
    heights = points @ up
    lowest = np.percentile(heights, LOWEST_PERCENTILE)
    sorted_heights = np.sort(heights)
    starts = lowest + np.arange(-LAYER_THICKNESS_M, MAX_LAYER_OFFSET_M, LAYER_THICKNESS_M / 4)
    counts = np.searchsorted(sorted_heights, starts + LAYER_THICKNESS_M) - np.searchsorted(sorted_heights, starts)
    start = starts[counts.argmax()]
    layer = points[(heights >= start) & (heights < start + LAYER_THICKNESS_M)]
    count_above = np.count_nonzero(np.abs(heights - start - 2.5 * LAYER_THICKNESS_M) < LAYER_THICKNESS_M / 2)
    if len(layer) <= MIN_LAYER_CONTRAST * count_above:
        return None
    level = float(np.median(layer @ up))
    flattened = layer - np.outer(layer @ up, up)
    area = len(np.unique(np.floor(flattened / CELL_SIZE_M), axis=0)) * CELL_SIZE_M**2
    if area < MIN_FLOOR_AREA_M2:
        return None
    object_heights = _select_interior_points(points, up, level) @ up - level
    has_objects = len(object_heights) >= MIN_OBJECT_POINT_COUNT
    is_supporting = has_objects and np.mean(object_heights < MAX_CONTACT_HEIGHT_M) >= MIN_CONTACT_FRACTION
    return FloorLayer(level, area, bool(is_supporting))


def recognize_up_axis(points: Points) -> str | None:
    """Return "z" or "y", or None if neither has a floor or the walls of a room are as plausible."""
    layers = {name: layer for name, axis in AXES.items() if (layer := find_floor_layer(points, axis))}
    supporting = {name: layer for name, layer in layers.items() if layer.supports_objects}
    areas = {name: layer.area for name, layer in (supporting or layers).items()}
    if "z" in areas and areas["z"] >= max(areas.get("y", 0), max(areas.values()) / MIN_DOMINANT_AREA_RATIO):
        is_at_origin = {name: abs(layers[name].level) < LAYER_THICKNESS_M for name in areas}
        return None if is_at_origin.get("y") and not is_at_origin["z"] else "z"
    other_area = max((area for name, area in areas.items() if not name.endswith("y")), default=0)
    return "y" if areas.get("y", -1) >= MIN_DOMINANT_AREA_RATIO * other_area else None


def _select_interior_points(points: Points, up: Vector, floor_level: float) -> Points:
    """Return the points that are clear of the floor and of the bounding box, where walls and the ceiling are."""
    lower, upper = np.percentile(points, [LOWEST_PERCENTILE, 100 - LOWEST_PERCENTILE], axis=0)
    is_interior = ((points > lower + BOUNDARY_MARGIN_M) & (points < upper - BOUNDARY_MARGIN_M)).all(axis=1)
    return points[is_interior & (points @ up > floor_level + BOUNDARY_MARGIN_M)]
