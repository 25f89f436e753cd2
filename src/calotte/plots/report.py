"""The self-contained HTML report of a counting run. Its charts are SVG, so names stay text in any writing system."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from calotte.config.site import Site
from calotte.counting.events import TOTAL_COLUMNS
from calotte.counting.summary import HEAT_CELL_SIZE_M, Summary
from calotte.geometry.regions import Line

PLAN_MARGIN_M = 0.4
SYMBOLS_PER_PLAN_WIDTH = 30


class _Chart(NamedTuple):
    """The events at one line or zone over time."""

    kind: str
    name: str
    counts: list[tuple[int, int]]  # in and out, for each interval
    max_count: int


class _FloorPlan(NamedTuple):
    """The extent of the floor plan and its 1 m grid, in metres of the floor frame."""

    left: float
    bottom: float
    right: float
    top: float
    symbol_size: float  # of labels, arrows and the sensor
    grid_lines: list[list[tuple[float, float]]]


def render_report(
    title: str,
    site: Site,
    site_text: str,
    footprint: np.ndarray,
    total_rows: list[dict],
    summary: Summary,
    warnings: Sequence[str],
) -> str:
    """Return the report's HTML.

    `site_text` is `site` as TOML, and `footprint`, of shape (n_points, 2), the polygon of the floor plan that the
    sensor covers at head height.
    """
    import jinja2  # Imported here, so that a run without a report does not load it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("calotte.plots"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(format_duration=_format_duration, format_points=_format_points)
    return environment.get_template("report.html.jinja").render(
        title=title,
        site=site,
        site_text=site_text,
        footprint=footprint,
        summary=summary,
        warnings=warnings,
        columns=(*TOTAL_COLUMNS, "coverage"),
        rows=total_rows,
        charts=[_build_chart(summary, kind, name) for kind, name in site.region_keys],
        plan=_build_floor_plan(site, footprint, summary),
        heat_cells=_list_heat_cells(summary),
        heat_cell_size=HEAT_CELL_SIZE_M,
        compute_arrow=_compute_arrow,
    )


def _format_duration(duration_s: float) -> str:
    total_minutes, seconds = divmod(round(duration_s), 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def _format_points(points: Iterable[Sequence[float]]) -> str:
    """Format points of the floor frame for SVG, whose y axis points down."""
    return " ".join(f"{x:.3f},{-y:.3f}" for x, y in points)


def _build_chart(summary: Summary, kind: str, name: str) -> _Chart:
    interval_count = int(summary.duration_s // summary.interval_totals.interval_s) + 1
    counts = []
    for index in range(interval_count):
        region_counts = summary.interval_totals.get_totals(index).get_counts(kind, name)
        counts.append((region_counts["in"], region_counts["out"]))
    return _Chart(kind, name, counts, max_count=max(1, *map(max, counts)))


def _build_floor_plan(site: Site, footprint: np.ndarray, summary: Summary) -> _FloorPlan:
    """Fit the plan around the footprint, the sensor at the origin, the heat map and all regions."""
    cell_corners = HEAT_CELL_SIZE_M * np.reshape(list(summary.heat_map), (-1, 2))
    region_paths = [region.path for region in (*site.masks, *site.zones, *site.lines)]
    points = np.vstack([footprint, [(0, 0)], cell_corners, *region_paths])
    left, bottom = points.min(axis=0) - PLAN_MARGIN_M
    right, top = points.max(axis=0) + PLAN_MARGIN_M
    grid_lines = [[(x, bottom), (x, top)] for x in np.arange(math.ceil(left), right).tolist()]
    grid_lines += [[(left, y), (right, y)] for y in np.arange(math.ceil(bottom), top).tolist()]
    return _FloorPlan(left, bottom, right, top, (right - left) / SYMBOLS_PER_PLAN_WIDTH, grid_lines)


def _list_heat_cells(summary: Summary) -> list[tuple[float, float, float]]:
    """Return the left edge, the top edge and the opacity of each cell of the heat map."""
    max_count = max(summary.heat_map.values(), default=1)
    return [
        (x_index * HEAT_CELL_SIZE_M, (y_index + 1) * HEAT_CELL_SIZE_M, math.sqrt(count / max_count))
        for (x_index, y_index), count in summary.heat_map.items()
    ]


def _compute_arrow(line: Line, size: float) -> list[np.ndarray]:
    """Return the three points of an arrowhead on the line's first edge that points in the "in" direction."""
    start, end = np.reshape(line.edges[0], (2, 2))
    midpoint = (start + end) / 2
    tangent = (end - start) * size / math.dist(start, end)
    inward_normal = np.array([tangent[1], -tangent[0]])
    return [midpoint - tangent / 2, midpoint + inward_normal, midpoint + tangent / 2]
