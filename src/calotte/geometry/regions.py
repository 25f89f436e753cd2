"""Lines and polygons on the floor plan, in metres in the floor frame."""

import math
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from msgspec.structs import force_setattr, replace

from calotte.errors import InputError
from calotte.geometry.validation import ValidatedStruct

Point = tuple[float, float]
PointTransform = Callable[[np.ndarray], np.ndarray]  # of points (n, 2)

MAX_COORDINATE_M = 100.0
MAX_POINT_COUNT = 200
MAX_NAME_LENGTH = 100
MAX_ID_LENGTH = 2 * MAX_NAME_LENGTH
COLLINEARITY_TOLERANCE_M = 1e-4


class _Identified(ValidatedStruct, frozen=True, kw_only=True):
    """A separate base class, because `kw_only` applies to all the fields that a class defines."""

    id: str | None = None


class Region(_Identified, frozen=True, dict=True):
    """A named path on the floor. `id` identifies it across renames."""

    name: str

    @property
    def stable_id(self) -> str:
        """The key of the region's stored events: `id`, or else the name."""
        return self.id or self.name

    @property
    def path(self) -> tuple[Point, ...]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        force_setattr(self, "name", unicodedata.normalize("NFC", self.name))
        has_control_character = any(unicodedata.category(character) == "Cc" for character in self.name)
        if not self.name.strip() or len(self.name) > MAX_NAME_LENGTH or has_control_character:
            raise InputError(f"invalid name {self.name[:30]!r}: give one line of 1 to {MAX_NAME_LENGTH} characters")
        if self.id is not None and not 0 < len(self.id) <= MAX_ID_LENGTH:
            raise InputError(f"{self.name!r} has an invalid id: give 1 to {MAX_ID_LENGTH} characters")
        if len(self.path) > MAX_POINT_COUNT or not np.all(np.abs(self.path) <= MAX_COORDINATE_M):
            raise InputError(
                f"{self.name!r} is out of bounds: give up to {MAX_POINT_COUNT} points in metres, "
                f"within {MAX_COORDINATE_M:g} m of the sensor"
            )

    @cached_property
    def edges(self) -> list[tuple[float, float, float, float]]:
        """The path's segments of nonzero length, as (ax, ay, bx, by)."""
        return [(*start, *end) for start, end in pairwise(self.path) if start != end]

    def compute_distance(self, x: float, y: float) -> float:
        """Return the distance from (x, y) to the nearest edge."""
        min_distance = math.inf
        for ax, ay, bx, by in self.edges:
            dx, dy = bx - ax, by - ay
            fraction = min(max(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy), 0.0), 1.0)
            min_distance = min(min_distance, math.hypot(x - ax - fraction * dx, y - ay - fraction * dy))
        return min_distance

    def apply_transform(self, transform: PointTransform) -> Self:
        """Return a copy with its points mapped by `transform` and rounded to millimetres."""
        raise NotImplementedError


class Line(Region, frozen=True):
    """A `[[line]]` table: `start` and `end`, or the `points` of a polyline. Facing along it, "in" is left to right."""

    start: Point | None = None
    end: Point | None = None
    points: tuple[Point, ...] = ()
    occupancy: bool = True  # False for a line that is not an entrance

    def __post_init__(self) -> None:
        if bool(self.points) == bool(self.start and self.end) or bool(self.start) != bool(self.end):
            raise InputError(f"the line {self.name!r} needs either start and end, or points")
        super().__post_init__()
        if not self.edges:
            raise InputError(f"the line {self.name!r} has zero length: move its end away from its start")

    @property
    def path(self) -> tuple[Point, ...]:
        return (self.start, self.end) if self.start and self.end else self.points

    def apply_transform(self, transform: PointTransform) -> Self:
        path = _transform_points(self.path, transform)
        return replace(self, points=path) if self.points else replace(self, start=path[0], end=path[1])

    def count_crossings(self, x0: float, y0: float, x1: float, y1: float) -> tuple[int, float]:
        """Intersect the segment from (x0, y0) to (x1, y1) with the line.

        Return the inward minus the outward crossings, and the fraction of the segment at the last crossing. A point
        exactly on the line is on its right side, so no crossing is counted twice or missed.
        """
        net_count = 0
        last_fraction = 0.0
        dx, dy = x1 - x0, y1 - y0
        for ax, ay, bx, by in self.edges:
            # Cross products, positive to the left of the edge.
            start_side = (bx - ax) * (y0 - ay) - (by - ay) * (x0 - ax)
            end_side = (bx - ax) * (y1 - ay) - (by - ay) * (x1 - ax)
            if (start_side > 0) == (end_side > 0):
                continue
            separates_endpoints = (dx * (ay - y0) > dy * (ax - x0)) != (dx * (by - y0) > dy * (bx - x0))
            if separates_endpoints:
                net_count += 1 if start_side > 0 else -1
                last_fraction = max(last_fraction, start_side / (start_side - end_side))
        return net_count, last_fraction


class Area(Region, frozen=True):
    """A `[[zone]]` or `[[mask]]` table: the vertices of a polygon."""

    points: tuple[Point, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            len(self.points) < 3
            or np.linalg.matrix_rank(np.diff(self.points, axis=0), tol=COLLINEARITY_TOLERANCE_M) < 2
        ):
            raise InputError(f"{self.name!r} has zero area: give three or more points that are not collinear")

    @property
    def path(self) -> tuple[Point, ...]:
        return (*self.points, *self.points[:1])

    def apply_transform(self, transform: PointTransform) -> Self:
        return replace(self, points=_transform_points(self.points, transform))

    def contains_point(self, x: float, y: float) -> bool:
        """Test (x, y) by the even-odd rule."""
        is_inside = False
        for ax, ay, bx, by in self.edges:
            if (ay > y) != (by > y) and x < ax + (y - ay) * (bx - ax) / (by - ay):
                is_inside = not is_inside
        return is_inside

    @property
    def is_self_intersecting(self) -> bool:
        return _has_crossing(self, self)

    def overlaps_line(self, line: Line) -> bool:
        """Return whether a part of `line` is inside the polygon."""
        midpoints = [((ax + bx) / 2, (ay + by) / 2) for ax, ay, bx, by in line.edges]
        return _has_crossing(self, line) or any(self.contains_point(*point) for point in midpoints)


def make_unique_ids(stable_ids: Iterable[str]) -> list[str]:
    """Return `stable_ids` with a numeric suffix on each repetition. Only masks may share a name, and so an id."""
    unique_ids: list[str] = []
    for stable_id in stable_ids:
        unique_id = stable_id
        suffix = 1
        while unique_id in unique_ids:
            suffix += 1
            unique_id = f"{stable_id}#{suffix}"
        unique_ids.append(unique_id)
    return unique_ids


def _has_crossing(region: Region, other: Region) -> bool:
    """Return whether an edge of `region` crosses an edge of `other`. Edges that only touch do not cross."""
    edges = np.array(region.edges)
    other_edges = np.array(other.edges)
    return bool((_separates_endpoints(edges, other_edges) & _separates_endpoints(other_edges, edges).T).any())


def _separates_endpoints(edges: np.ndarray, other_edges: np.ndarray) -> np.ndarray:
    """Return (n, m) whether the endpoints of each of `other_edges` (m, 4) are on both sides of each of `edges`."""
    ax, ay, bx, by = edges.T[:, :, None]
    x0, y0, x1, y1 = other_edges.T
    start_side = (bx - ax) * (y0 - ay) - (by - ay) * (x0 - ax)
    end_side = (bx - ax) * (y1 - ay) - (by - ay) * (x1 - ax)
    return start_side * end_side < -(COLLINEARITY_TOLERANCE_M**4)


def _transform_points(points: tuple[Point, ...], transform: PointTransform) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in transform(np.array(points)).round(3).tolist())
