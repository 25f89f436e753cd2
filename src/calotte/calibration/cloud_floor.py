"""Select the floor among the planes of a lidar scan or a merged cloud.

Such a cloud shows several sides of a room, and often little of its floor, so neither size nor orientation identifies
the floor. It is the boundary of the scene on which the other objects stand.
"""

from collections.abc import Sequence

import numpy as np

from calotte.calibration.cloud_planes import compute_cloud_tolerance
from calotte.calibration.floor import (
    MAX_PARALLEL_ANGLE_DEG,
    MAX_SENSOR_HEIGHT_M,
    MIN_CEILING_HEIGHT_M,
    NoFloorError,
    make_no_floor_error,
)
from calotte.calibration.gravity import score_support, select_object_points
from calotte.calibration.planes import Float64Array, Plane, PlaneSegmentation
from calotte.geometry.depth_image import DepthImage

# A plane that bounds the scene.
BELOW_MARGIN_M = 0.12
MIN_MAJOR_STD_M = 0.55  # that of a surface 1.9 m long
MIN_MINOR_STD_M = 0.15
MAX_TABLE_MAJOR_STD_M = 1.0
MAX_TABLE_POINT_COUNT = 200
MAX_STRAY_FRACTION = 0.004  # of the points
MAX_STRAY_RATIO = 0.2  # to the inliers
MAX_LOWER_PLANE_RATIO = 0.25  # of the inliers of lower, parallel planes to those of the plane
MAX_REFLECTED_RATIO = 0.8  # of the points behind a larger plane to its inliers

MAX_LEVEL_ANGLE_DEG = 8.0
MAX_SUBMERGED_SENSOR_M = 0.1  # A stated position may be on the floor.

# Selection without a known vertical.
MIN_SENSOR_HEIGHT_M = 0.15
MIN_SUPPORT = 0.05
MIN_SUPPORT_MARGIN = 0.15
UPRIGHT_BONUS = 0.08
LOW_INVERTED_PENALTY = 0.5
LOW_INVERTED_FRACTIONS = (0.1, 0.3)  # of the points on the floor: a low sensor is inverted in order to see it
SIDEWAYS_PENALTY = 0.5
SIDEWAYS_SINES = (0.2, 0.5)  # of the roll, between which the penalty rises
STEEP_PENALTY = 0.35
STEEP_SINES = (0.6, 0.9)  # of the tilt


def find_level_floor(segmentation: PlaneSegmentation, up: Float64Array) -> Plane | None:
    """Return the largest plane that is about perpendicular to `up` and bounds the scene from below, if any."""
    flipped_planes = [plane.flip_normal() for plane in segmentation.planes if plane.distance < MAX_SUBMERGED_SENSOR_M]
    for plane in sorted([*segmentation.planes, *flipped_planes], key=lambda plane: -plane.image_fraction):
        if plane.compute_angle(up) < MAX_LEVEL_ANGLE_DEG and _is_boundary(plane, segmentation):
            return plane if plane.distance < MAX_SENSOR_HEIGHT_M else None
    return None


def find_cloud_floor(segmentation: PlaneSegmentation, images: Sequence[DepthImage]) -> Plane:
    """Select the floor under a sensor of unknown orientation, or raise `NoFloorError`."""
    boundaries = [plane for plane in segmentation.planes if _is_boundary(plane, segmentation)]
    candidates = [plane for plane in boundaries if _is_candidate(plane, boundaries)]
    if not candidates:
        raise make_no_floor_error("no floor is visible")
    objects = select_object_points(segmentation, boundaries)
    supports = np.array([score_support(plane, objects, images) for plane in candidates])
    scores = supports + [_compute_orientation_prior(plane) for plane in candidates]
    best_index, *other_indices = np.argsort(-scores)
    # The prior alone would accept the ceiling of a bare room above an inverted sensor.
    if min(supports[best_index], scores[best_index]) < MIN_SUPPORT:
        raise _make_orientation_error("nobody and nothing stands on any visible plane")
    if other_indices and scores[best_index] - scores[other_indices[0]] < MIN_SUPPORT_MARGIN:
        raise _make_orientation_error("the floor cannot be distinguished from a wall or the ceiling")
    return candidates[best_index]


def _make_orientation_error(cause: str) -> NoFloorError:
    return NoFloorError(f"{make_no_floor_error(cause)} If the sensor is level and upright, give --up z.")


def _compute_orientation_prior(floor: Plane) -> float:
    """Return the plausibility of the sensor's orientation above `floor`, on the scale of `score_support`.

    Lidars are upright or, under a ceiling, inverted. They may be pitched, and are seldom rolled onto a side.
    """
    x, y, z = floor.normal
    penalty = np.interp(abs(x), SIDEWAYS_SINES, (0, SIDEWAYS_PENALTY))
    penalty += np.interp(abs(z), STEEP_SINES, (0, STEEP_PENALTY))
    if y > 0 and floor.distance < MIN_CEILING_HEIGHT_M:
        penalty += np.interp(floor.image_fraction, LOW_INVERTED_FRACTIONS, (LOW_INVERTED_PENALTY, 0))
    return float(UPRIGHT_BONUS * -y - penalty)


def _is_boundary(plane: Plane, segmentation: PlaneSegmentation) -> bool:
    """A large floor may have reflections below it. A smaller plane may not, and none may have a lower floor."""
    if plane.major_std < MIN_MAJOR_STD_M or plane.minor_std < MIN_MINOR_STD_M:
        return False
    heights = plane.compute_heights(segmentation.points)
    margins = BELOW_MARGIN_M + 2 * compute_cloud_tolerance(segmentation.points) + 2 * heights[plane.inlier_mask].std()
    is_below = heights < -margins
    inlier_count = plane.inlier_mask.sum()
    max_below_count = min(MAX_STRAY_FRACTION * len(heights), MAX_STRAY_RATIO * inlier_count)
    if plane.major_std > MAX_TABLE_MAJOR_STD_M and inlier_count > MAX_TABLE_POINT_COUNT:
        max_below_count += MAX_REFLECTED_RATIO * inlier_count
    lower_plane_count = sum(
        np.sum(is_below & other.inlier_mask)
        for other in segmentation.planes
        if other.compute_angle(plane.normal) < MAX_LEVEL_ANGLE_DEG
    )
    return bool(is_below.sum() < max_below_count and lower_plane_count < MAX_LOWER_PLANE_RATIO * inlier_count)


def _is_candidate(plane: Plane, boundaries: list[Plane]) -> bool:
    """Return whether `plane` is the largest of the parallel `boundaries`, at a floor's distance from those opposite."""
    for other in boundaries:
        angle = other.compute_angle(plane.normal)
        if angle < MAX_PARALLEL_ANGLE_DEG and other.image_fraction > plane.image_fraction:
            return False
        if angle > 180 - MAX_PARALLEL_ANGLE_DEG and plane.distance + other.distance < MIN_CEILING_HEIGHT_M:
            return False
    return MIN_SENSOR_HEIGHT_M < plane.distance < MAX_SENSOR_HEIGHT_M
