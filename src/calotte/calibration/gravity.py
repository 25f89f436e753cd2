"""Measure how well a plane supports the objects in a cloud: under people and furniture there is no free space."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.cloud_planes import compute_cloud_tolerance
from calotte.calibration.planes import Float64Array, Plane, PlaneSegmentation
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import is_valid_depth

BOUNDARY_MARGIN_M = 0.08
MIN_WALL_MAJOR_STD_M = 1.0
MAX_OBJECT_COUNT = 1000
PRIOR_OBJECT_COUNT = 20  # Fewer points than this are weak evidence.
MIN_OBJECT_HEIGHT_M = 0.6  # A lower point may be on furniture against a wall.
MAX_OBJECT_HEIGHT_M = 2.2
HIGH_PENALTY = 0.25  # for higher points, which may also be lamps or trees
COLUMN_FRACTIONS = np.array([0.2, 0.4, 0.6, 0.8])  # of an object point's height
MIN_FREE_DISTANCE_M = 0.3  # from a position to the surface behind it
OCCUPIED_RADIUS_M = 0.2


def select_object_points(segmentation: PlaneSegmentation, boundaries: list[Plane]) -> Float64Array:
    """Return the points (n, 3) that are inside the `boundaries` and on no wall."""
    points = segmentation.points
    margins = BOUNDARY_MARGIN_M + 2 * compute_cloud_tolerance(points)
    is_object = np.ones(len(points), bool)
    for plane in boundaries:
        is_object &= plane.compute_heights(points) > margins
    for plane in segmentation.planes:
        if plane.major_std > MIN_WALL_MAJOR_STD_M:
            is_object &= ~plane.inlier_mask
    return points[is_object]


def score_support(plane: Plane, objects: Float64Array, images: Sequence[DepthImage]) -> float:
    """Return a score from about -1, if all `objects` (n, 3) float above `plane`, to 1, if they all reach down to it."""
    from scipy.spatial import KDTree

    if len(objects) == 0:
        return 0.0
    voters = objects[:MAX_OBJECT_COUNT]
    heights = plane.compute_heights(voters)
    columns = voters - np.multiply.outer(np.outer(COLUMN_FRACTIONS, heights), plane.normal)
    is_occupied = np.isfinite(KDTree(objects).query(columns, distance_upper_bound=OCCUPIED_RADIUS_M)[0])
    is_free = np.all([_find_free_points(columns, image) for image in images], axis=0) & ~is_occupied
    votes = is_occupied.mean(axis=0) - is_free.mean(axis=0)
    is_high = heights > MAX_OBJECT_HEIGHT_M
    is_voting = (heights > MIN_OBJECT_HEIGHT_M) & ~is_high
    return float(votes[is_voting].sum() / (is_voting.sum() + PRIOR_OBJECT_COUNT) - HIGH_PENALTY * is_high.mean())


def _find_free_points(points: Float64Array, image: DepthImage) -> NDArray[np.bool_]:
    """Return the mask of the `points` (..., 3) through which the sensor sees a more distant surface."""
    depths = image.intrinsics.compute_depths(points)
    columns, rows = np.moveaxis(np.rint(image.intrinsics.project_points(points)).astype(int), -1, 0)
    is_inside = (rows >= 0) & (rows < image.depth.shape[0]) & (columns >= 0) & (columns < image.depth.shape[1])
    values = image.depth[rows * is_inside, columns * is_inside]
    return is_inside & (depths > 0) & is_valid_depth(values) & (values * image.scale > depths + MIN_FREE_DISTANCE_M)
