"""Label the points that the detector proposes in a scene, by their position relative to each head."""

from typing import NamedTuple

import numpy as np
from scenes import Target

from calotte.detection.fast.sampling import ProjectionParams
from calotte.simulation.stage import MIN_VALID_FRACTION

MIN_VISIBLE_FRACTION = 0.45  # Points on a head with less are neither positive nor negative examples.
# Tolerances along the line of sight. Both grow by RANGE_TOLERANCE_SLOPE times the range.
MAX_POSITIVE_RANGE_ERROR_M = 0.12
MIN_NEGATIVE_RANGE_ERROR_M = 0.16
RANGE_TOLERANCE_SLOPE = 0.01
# All tolerances grow where a head has few points, so that the nearest points of the body stand for it.
NO_DEPTH_MARGIN_M = 0.09
MIN_COARSE_PIXEL_SIZE_M = 0.035
MAX_MARGIN_M = 0.2


class LabelCriteria(NamedTuple):
    """The position of a point relative to the line of sight through a head's center."""

    range_offset_m: float  # how far in front of the center a point is expected
    max_positive_lateral_m: float
    min_negative_lateral_m: float


SURFACE_POINT_CRITERIA = LabelCriteria(0.08, 0.07, 0.11)
SPHERE_CENTER_CRITERIA = LabelCriteria(0.0, 0.085, 0.13)


def label_points(
    points: np.ndarray, targets: list[Target], projection: ProjectionParams, criteria: LabelCriteria
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the positive and of the negative `points`. Ambiguous points are in neither."""
    anchors = np.reshape([target.anchor for target in targets], (-1, 3))
    visible_fractions, valid_fractions, depth_biases = np.reshape([target[2:] for target in targets], (-1, 3)).T
    ranges = np.linalg.norm(anchors, axis=1)
    pixel_sizes = ranges / min(projection.fx, projection.fy)
    margins = np.maximum(
        pixel_sizes - MIN_COARSE_PIXEL_SIZE_M, NO_DEPTH_MARGIN_M * (valid_fractions < MIN_VALID_FRACTION)
    )
    margins = np.minimum(margins, MAX_MARGIN_M)

    # Arrays of shape (n_points, n_targets).
    projected_ranges = points[:, :3] @ (anchors / ranges[:, None]).T
    lateral_errors = np.sqrt(np.maximum(np.sum(points[:, :3] ** 2, axis=1)[:, None] - projected_ranges**2, 0))
    range_errors = np.abs(projected_ranges - ranges - depth_biases + criteria.range_offset_m)
    range_margins = RANGE_TOLERANCE_SLOPE * ranges + margins
    is_on_head = (lateral_errors < criteria.max_positive_lateral_m + margins) & (
        range_errors < MAX_POSITIVE_RANGE_ERROR_M + range_margins
    )
    normalized_lateral_errors = lateral_errors / (criteria.min_negative_lateral_m + 1.5 * margins)
    normalized_range_errors = range_errors / (MIN_NEGATIVE_RANGE_ERROR_M + range_margins + margins)
    is_near_head = normalized_lateral_errors**2 + normalized_range_errors**2 < 1

    is_positive = (is_on_head & (visible_fractions >= MIN_VISIBLE_FRACTION)).any(axis=1)
    return is_positive, ~is_near_head.any(axis=1) & ~is_positive
