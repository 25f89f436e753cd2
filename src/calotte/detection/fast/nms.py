"""Greedy non-maximum suppression of 3D points."""

import numpy as np
from numpy.typing import NDArray

from calotte.kernel import kernel


@kernel
def suppress_non_maxima(
    points: NDArray[np.float64], scores: np.ndarray, min_score: float, nms_radius: float, max_count: int
) -> NDArray[np.int64]:
    """Return the indices of up to `max_count` points, in descending order of score.

    A point is selected if it scores at least `min_score` and no selected point is closer than `nms_radius`.
    Only the first three columns of `points` are read.
    """
    # Both filters of `remaining` are branchless: the next index overwrites one that is not counted.
    remaining = np.empty(len(scores), np.int64)
    remaining_count = 0
    for i in range(len(scores)):
        remaining[remaining_count] = i
        remaining_count += scores[i] >= min_score

    selected = np.empty(min(remaining_count, max_count), np.int64)
    selected_count = 0
    while remaining_count and selected_count < max_count:
        best = remaining[0]
        for i in remaining[:remaining_count]:
            best = i if scores[i] > scores[best] else best
        selected[selected_count] = best
        selected_count += 1

        previous_count = remaining_count
        remaining_count = 0
        for i in remaining[:previous_count]:
            dx, dy, dz = points[i, 0] - points[best, 0], points[i, 1] - points[best, 1], points[i, 2] - points[best, 2]
            remaining[remaining_count] = i
            remaining_count += dx * dx + dy * dy + dz * dz >= nms_radius * nms_radius
    return selected[:selected_count]
