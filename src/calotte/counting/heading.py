"""The direction in which a person near a counting line probably walks."""

import math
from collections.abc import Sequence

from calotte.geometry.regions import Line
from calotte.tracking.track import Heading


def compute_crossing_heading(lines: Sequence[Line], x: float, y: float) -> Heading | None:
    """Return the normal of the nearest edge of `lines` that points from (x, y) across it, or None without lines."""
    edges = [edge for line in lines for edge in line.edges]
    if not edges:
        return None
    ax, ay, bx, by = min(edges, key=lambda edge: _compute_detour(edge, x, y))
    side = (bx - ax) * (y - ay) - (by - ay) * (x - ax)  # positive to the left of the edge
    signed_length_m = math.copysign(math.hypot(bx - ax, by - ay), side)
    return (by - ay) / signed_length_m, (ax - bx) / signed_length_m


def _compute_detour(edge: tuple[float, float, float, float], x: float, y: float) -> float:
    """Return how much longer the path between the ends of `edge` is by way of (x, y), in metres."""
    start, end = edge[:2], edge[2:]
    return math.dist(start, (x, y)) + math.dist((x, y), end) - math.dist(start, end)
