"""Give a site a new mount, and keep its lines, zones and masks at their positions in the room."""

import math
from copy import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotte.calibration.background_file import get_background_path, load_background
from calotte.calibration.registration import MAX_SHIFT_M, register_backgrounds
from calotte.config.site import Site
from calotte.detection.background import MIN_STRUCTURE_HEIGHT_M, Background, compute_depth_tolerance
from calotte.geometry.mount import Mount
from calotte.geometry.pose import Pose

MIN_VALID_FRACTION = 0.5  # of the recent frames, for a cell to be compared
MIN_STRUCTURE_CELL_COUNT = 40  # A few noisy cells on a bare floor are no structure.
MAX_NOISE_CHANGED_FRACTION = 0.05
MAX_FURNITURE_CHANGED_FRACTION = 0.15
MIN_SUPPORT = 0.35
MIN_EXTENT_M = 1.3
MAX_ROTATION_DEG = 60.0  # A symmetric room also matches itself at 90 or 180 degrees, which would swap in and out.
MAX_ROUND_TRIP_ERROR_M = 0.15
MIN_DISPLACEMENT_M = 0.05  # A smaller one is within the error of the registration.
MAX_HEIGHT_CORRECTION_M = 0.25
MAX_ANGLE_CORRECTION_DEG = 6.0

REDRAW_MESSAGE = (
    "The calibration could not keep the lines, zones and masks at their positions in the room. "
    "Check them, redraw those that are out of position, and save them."
)


class Recalibration(NamedTuple):
    site: Site  # with the new mount
    redraw_message: str | None = None  # set if the regions kept their coordinates, which may now be wrong


def load_site_background(site_path: Path, site: Site) -> Background | None:
    """Return the background that is stored beside `site_path`, if it was learned with the mount of `site`."""
    background = load_background(get_background_path(site_path))
    return background if background and background.mount == site.mount else None


def remount_site(site: Site, mount: Mount) -> Recalibration:
    """Return `site` with `mount`, where no registration applies. The regions tolerate only a small correction."""
    old_mount = site.mount
    if old_mount is None or not site.regions:
        return Recalibration(site.replace_mount(mount))
    is_height_close = abs(mount.height - old_mount.height) <= MAX_HEIGHT_CORRECTION_M
    is_angle_close = mount.up @ old_mount.up >= math.cos(math.radians(MAX_ANGLE_CORRECTION_DEG))
    return Recalibration(site.replace_mount(mount), None if is_height_close and is_angle_close else REDRAW_MESSAGE)


def recalibrate_site(site: Site, old: Background | None, new: Background) -> Recalibration:
    """Return `site` with the mount of `new`, and with its regions where they were in the room.

    `old` was learned with the mount of `site`. The new mount inherits the site's `yaw`, as in `Site.replace_mount`:
    store `new` with the mount of the result.
    """
    remounted = remount_site(site, new.mount)
    if old is None or not site.regions:
        return remounted
    assert remounted.site.mount is not None
    new = replace(new, mount=remounted.site.mount)
    changed_fraction = _compute_changed_fraction(old, new)
    if changed_fraction <= MAX_NOISE_CHANGED_FRACTION:
        return remounted

    transform = _find_reliable_transform(site, old, new)
    if transform is None:
        has_view_changed = changed_fraction > MAX_FURNITURE_CHANGED_FRACTION
        return Recalibration(remounted.site, REDRAW_MESSAGE) if has_view_changed else remounted
    registered_site = replace(site, mount=new.mount).transform_regions(transform.transform_points)
    displacement_m = _compute_max_distance(_stack_points(remounted.site), _stack_points(registered_site))
    return Recalibration(registered_site if displacement_m >= MIN_DISPLACEMENT_M else remounted.site)


def _find_reliable_transform(site: Site, old: Background, new: Background) -> Pose | None:
    """Return the transform from the floor frame of `old` to that of `new`, unless it is in doubt at the regions."""
    forward = register_backgrounds(old, new)
    if forward is None or forward.is_ambiguous or forward.support < MIN_SUPPORT or forward.extent_m < MIN_EXTENT_M:
        return None
    transform = forward.transform
    shift_m = math.hypot(transform.x, transform.y)
    if shift_m > MAX_SHIFT_M or _compute_rotation_deg(old, new, transform) > MAX_ROTATION_DEG:
        return None
    # A fit that has slid along a wall is rarely the inverse of the fit in the other direction.
    backward = register_backgrounds(new, old)
    if backward is None:
        return None
    points = _stack_points(site)
    round_trip_points = backward.transform.transform_points(transform.transform_points(points))
    return transform if _compute_max_distance(points, round_trip_points) <= MAX_ROUND_TRIP_ERROR_M else None


def _compute_rotation_deg(old: Background, new: Background, transform: Pose) -> float:
    """Return the angle by which the sensor has rotated in the room."""
    old_axes = Pose(0, 0, transform.yaw).transform_points(old.mount.rotation.T)
    return math.degrees(math.acos(np.clip((np.trace(old_axes @ new.mount.rotation) - 1) / 2, -1, 1)))


def _compute_changed_fraction(old: Background, new: Background) -> float:
    """Return the fraction of cells whose depth differs: of all cells, or of those above the floor if that is higher.

    A rotation about the vertical, or a horizontal shift, leaves the depth of the floor unchanged.
    """
    if old.cells.depth.shape != new.cells.depth.shape:
        return 1.0
    is_compared = _find_known_cells(old) & _find_known_cells(new)
    if not is_compared.any():
        return 1.0
    tolerance = np.vectorize(compute_depth_tolerance)(old.cells.depth, np.maximum(old.cells.noise, new.cells.noise))
    is_changed = is_compared & (np.abs(old.cells.depth - new.cells.depth) > tolerance)
    heights = np.fmax(old.compute_floor_points()[..., 2], new.compute_floor_points()[..., 2])
    is_structure = is_compared & (heights > MIN_STRUCTURE_HEIGHT_M)
    structure_count = max(int(is_structure.sum()), MIN_STRUCTURE_CELL_COUNT)
    return float(max(is_changed[is_compared].mean(), is_changed[is_structure].sum() / structure_count))


def _find_known_cells(background: Background) -> np.ndarray:
    return (background.cells.depth > 0) & (background.cells.valid_fraction > MIN_VALID_FRACTION)


def _stack_points(site: Site) -> np.ndarray:
    return np.vstack([region.path for region in site.regions])


def _compute_max_distance(points: np.ndarray, other_points: np.ndarray) -> float:
    return float(np.linalg.norm(points - other_points, axis=1).max())
