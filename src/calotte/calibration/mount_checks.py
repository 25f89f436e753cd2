"""Compare a configured mount with the planes in view, without the detector."""

import math

import numpy as np

from calotte.calibration.depth_grid import DepthGrid, GridPlane
from calotte.calibration.hypotheses import Hypothesis
from calotte.calibration.planes import compute_angle
from calotte.geometry.mount import Mount

# A plane that confirms a mount.
MAX_ERROR_DEG = 6.0
MAX_ERROR_M = 0.25
MAX_INLIER_HEIGHT_M = 0.1  # on average; a distant patch or a ramp extrapolates badly to under the sensor
ROUGHNESS_ANGLE_FACTOR = 2.2  # of the angle that a plane's roughness subtends: the uncertainty of its normal

# A plane that may be the floor, and one that is clearly visible.
MAX_CANDIDATE_COUNT = 3
MAX_CANDIDATE_BELOW_FRACTION = 0.3
MIN_CLEAR_FRACTION = 0.06  # of the image
MAX_CLEAR_BELOW_FRACTION = 0.1
MAX_BELOW_TO_AREA_RATIO = 0.45  # Passive stereo has many outliers.
MIN_PRECISE_FRACTION = 0.12  # of the image; noise alone can tilt a smaller plane
MIN_CLEAR_EXTENT_RATIO = 0.08  # of its minor standard deviation to its distance

# What else a plane may be while the configured floor is hidden.
MIN_WALL_ANGLE_DEG = 70.0
MIN_STAIRS_ANGLE_DEG = 18.0
MAX_STAIRS_ANGLE_DEG = 50.0
MIN_STAIRS_RIPPLE_M = 0.009
MIN_RIPPLE_TO_STEP_RATIO = 0.25  # to the spacing of depth values
MAX_STEP_OFFSET_M = 0.15
MIN_SIBLING_AREA_RATIO = 0.4
RIPPLE_BIN_SIZE_M = 0.05
MAX_FURNITURE_ANGLE_DEG = 12.0
MAX_FURNITURE_MINOR_STD_M = 0.5
MIN_TABLE_HEIGHT_M = 0.6
MAX_TABLE_HEIGHT_M = 1.1
MIN_DOMINANT_FRACTION = 0.35  # of the image: more than furniture covers
MIN_SUBMERGED_DEPTH_M = 0.4
MIN_SUBMERGED_FRACTION = 0.3  # of a wall's inliers

# A focal length that alone explains the difference between a plane and the configured floor.
FITTED_FOCAL_FACTORS = (*np.geomspace(0.3, 0.8, 40).tolist(), *np.geomspace(1.25, 3.3, 40).tolist())
MAX_FITTED_ERROR_DEG = 2.0
MAX_FITTED_ERROR_M = 0.07


def list_floor_candidates(planes: list[GridPlane]) -> list[GridPlane]:
    return [plane for plane in planes if plane.below_fraction < MAX_CANDIDATE_BELOW_FRACTION][:MAX_CANDIDATE_COUNT]


def is_mount_confirmed(planes: list[GridPlane], mount: Mount) -> bool:
    """Return whether one of `planes` is the floor of `mount`, and is no table above a larger floor."""
    return any(
        _is_floor_of(plane, mount) and not _is_table(plane, planes)
        for plane in planes
        # Coarse depth values split a floor into parallel planes, of which the largest is the most accurate.
        if all(other.image_fraction <= plane.image_fraction for other in _list_siblings(plane, planes))
    )


def is_level(plane: GridPlane, mount: Mount) -> bool:
    """Return whether `plane` is horizontal under `mount`, within its uncertainty."""
    uncertainty_deg = ROUGHNESS_ANGLE_FACTOR * math.degrees(math.atan2(plane.roughness, plane.minor_std))
    return plane.compute_angle(mount.up) <= max(MAX_ERROR_DEG, uncertainty_deg)


def is_clear(plane: GridPlane) -> bool:
    """Return whether `plane` is large and bounds the scene, at any depth scale."""
    return (
        plane.image_fraction >= MIN_CLEAR_FRACTION
        and plane.below_fraction <= max(MAX_CLEAR_BELOW_FRACTION, MAX_BELOW_TO_AREA_RATIO * plane.image_fraction)
        and plane.minor_std >= MIN_CLEAR_EXTENT_RATIO * plane.distance
    )


def is_mount_contradicted(plane: GridPlane, mount: Mount) -> bool:
    """Return whether `plane`, which does not confirm `mount`, can be no wall or furniture under it."""
    if not is_clear(plane):
        return False
    heights = plane.inliers @ mount.up + mount.height
    height = float(np.median(heights))
    angle = plane.compute_angle(mount.up)
    is_dominant = plane.image_fraction >= MIN_DOMINANT_FRACTION
    if angle >= MIN_WALL_ANGLE_DEG:
        return is_dominant and bool(np.mean(heights < -MIN_SUBMERGED_DEPTH_M) >= MIN_SUBMERGED_FRACTION)
    if plane.image_fraction < MIN_PRECISE_FRACTION and np.sqrt(np.mean(heights**2)) < MAX_INLIER_HEIGHT_M:
        return False
    if height < MAX_ERROR_M or is_dominant:
        return True
    is_table_height = angle <= MAX_FURNITURE_ANGLE_DEG and MIN_TABLE_HEIGHT_M <= height <= MAX_TABLE_HEIGHT_M
    return plane.minor_std > MAX_FURNITURE_MINOR_STD_M and not is_table_height


def is_staircase(plane: GridPlane, planes: list[GridPlane], grid: DepthGrid, mount: Mount) -> bool:
    """Return whether `plane`, one of the `planes` of `grid`, has steps and the slope of stairs under `mount`."""
    if not MIN_STAIRS_ANGLE_DEG <= plane.compute_angle(mount.up) <= MAX_STAIRS_ANGLE_DEG:
        return False
    # The edges and the corners of steps give parallel planes.
    min_fraction = MIN_SIBLING_AREA_RATIO * plane.image_fraction
    if any(other.image_fraction >= min_fraction for other in _list_siblings(plane, planes)):
        return True
    points = grid.get_points(np.isfinite(grid.depth))
    offsets = points @ plane.normal + plane.distance
    is_near = np.abs(offsets) < MAX_STEP_OFFSET_M
    is_near &= points[:, 2] <= np.median(plane.inliers[:, 2])  # Depth quantization turns a distant floor into steps.
    uphill = mount.up - (mount.up @ plane.normal) * plane.normal
    bins = np.floor(points[is_near] @ uphill / np.linalg.norm(uphill) / RIPPLE_BIN_SIZE_M)
    offsets = offsets[is_near]
    # The median along a contour line removes the noise and the feet of walls.
    for bin_value in np.unique(bins):
        offsets[bins == bin_value] = np.median(offsets[bins == bin_value])
    min_ripple = max(MIN_STAIRS_RIPPLE_M, MIN_RIPPLE_TO_STEP_RATIO * grid.relative_step * plane.distance)
    return len(offsets) > 0 and float(np.median(np.abs(offsets))) >= min_ripple


def fit_focal_factor(plane: GridPlane, mount: Mount) -> float | None:
    """Return the factor on the focal length with which `plane` is the floor of `mount`, if there is one."""
    errors = {}
    for focal_factor in FITTED_FOCAL_FACTORS:
        fitted = Hypothesis.from_floor(plane.mount, focal_factor=focal_factor).mount
        angle_error = compute_angle(fitted.up, mount.up) / MAX_FITTED_ERROR_DEG
        errors[focal_factor] = math.hypot(angle_error, (fitted.height - mount.height) / MAX_FITTED_ERROR_M)
    best_factor = min(errors, key=errors.__getitem__)
    return best_factor if errors[best_factor] <= 1 else None


def _is_floor_of(plane: GridPlane, mount: Mount) -> bool:
    inlier_height = float(np.mean(plane.inliers @ mount.up)) + mount.height
    is_near = abs(plane.distance - mount.height) <= MAX_ERROR_M or abs(inlier_height) <= MAX_INLIER_HEIGHT_M
    return is_near and is_level(plane, mount)


def _list_siblings(plane: GridPlane, planes: list[GridPlane]) -> list[GridPlane]:
    """Return the other `planes` that are parallel to `plane` and within a step of it."""
    return [
        other
        for other in planes
        if other is not plane
        and is_level(other, plane.mount)
        and abs(other.distance - plane.distance) < MAX_STEP_OFFSET_M
    ]


def _is_table(plane: GridPlane, planes: list[GridPlane]) -> bool:
    return plane.below_fraction > MAX_CANDIDATE_BELOW_FRACTION and any(
        is_clear(other)
        and other.image_fraction > plane.image_fraction
        and is_level(other, plane.mount)
        and MIN_TABLE_HEIGHT_M <= other.distance - plane.distance <= MAX_TABLE_HEIGHT_M
        for other in planes
    )
