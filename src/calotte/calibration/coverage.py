"""The part of the floor plan that a sensor covers at head height."""

import numpy as np

from calotte.calibration.field_of_view import FieldOfView
from calotte.config.site import Site
from calotte.detection.fast.range_limit import measure_max_depth
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount
from calotte.geometry.regions import Area, Region

HEAD_HEIGHT_M = 1.6  # of the center of an adult's head
MIN_COVERED_FRACTION = 0.9  # of a line or a zone
OUTLINE_SPACING_M = 0.05
FOOTPRINT_GRID_SIZE = 40  # rays per image axis
ZONE_GRID_SIZE = 25  # points per floor axis


def compute_footprint(image: DepthImage, mount: Mount) -> np.ndarray:
    """Return the polygon (n, 2) on the floor plan in which a head is visible."""
    from scipy.spatial import ConvexHull, QhullError

    view = FieldOfView.from_image(image, measure_max_depth(image))
    rays = _sample_floor_rays(view, mount)
    with np.errstate(divide="ignore", invalid="ignore"):
        depths = (HEAD_HEIGHT_M - mount.height) / rays[:, 2]
    is_in_front = depths > 0
    rays = rays[is_in_front]
    depths = np.minimum(depths[is_in_front], view.max_depth_m)
    positions = rays[:, :2] * depths[:, None]
    try:
        return positions[ConvexHull(positions).vertices]
    except QhullError, ValueError:
        return np.empty((0, 2))


def sample_outline(region: Region) -> np.ndarray:
    """Return points (n, 3) in the floor frame along the path of `region`, at head height."""
    segments = []
    for ax, ay, bx, by in region.edges:
        point_count = int(np.hypot(bx - ax, by - ay) / OUTLINE_SPACING_M) + 2
        segments.append(np.linspace((ax, ay), (bx, by), point_count))
    positions = np.vstack(segments)
    return np.column_stack([positions, np.full(len(positions), HEAD_HEIGHT_M)])


def sample_regions(site: Site) -> list[np.ndarray]:
    """Return points (n, 3) in the floor frame at head height, for each of `site.region_keys`."""
    return [*map(sample_outline, site.lines), *map(_sample_interior, site.zones)]


def describe_coverage_gaps(site: Site, image: DepthImage) -> list[str]:
    """Return a warning for each line or zone of which less than MIN_COVERED_FRACTION is visible at head height."""
    if site.mount is None:
        return []
    view = FieldOfView.from_image(image, measure_max_depth(image))
    warnings = []
    for (kind, name), points in zip(site.region_keys, sample_regions(site), strict=True):
        fraction = np.mean(view.locate_points(site.mount.to_sensor(points))[0])
        if fraction < MIN_COVERED_FRACTION:
            warnings.append(
                f"The sensor sees {fraction:.0%} of the {kind} {name!r} at head height, and misses anyone on the rest. "
                f"If people go there, move the {kind}, or mount the sensor higher."
            )
    return warnings


def _sample_floor_rays(view: FieldOfView, mount: Mount) -> np.ndarray:
    """Return the rays (n, 3) of a grid that spans `view`, at unit depth, along the floor's axes."""
    rows, columns = (
        indices[np.linspace(0, len(indices) - 1, min(FOOTPRINT_GRID_SIZE, len(indices))).astype(int)]
        for indices in (np.flatnonzero(view.is_scanned.any(axis=axis)) for axis in (1, 0))
    )
    u, v = np.meshgrid(columns, rows)
    return view.intrinsics.unproject_pixels(u.ravel(), v.ravel(), np.ones(u.size)) @ mount.rotation.T


def _sample_interior(zone: Area) -> np.ndarray:
    """Return grid points (n, 3) inside `zone` at head height, or its outline if it contains no grid point."""
    grid_x, grid_y = np.linspace(np.min(zone.points, axis=0), np.max(zone.points, axis=0), ZONE_GRID_SIZE).T
    points = [(x, y, HEAD_HEIGHT_M) for x in grid_x for y in grid_y if zone.contains_point(x, y)]
    return np.array(points) if points else sample_outline(zone)
