"""Tell a covered part of the image from a dark, sunlit or distant surface, which returns no depth either."""

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import Background

MIN_STATIC_TIME_S = 2.0  # A cell must have had a static depth for this long before its loss means a cover.
MIN_RELIABLE_VALID_FRACTION = 0.7
MAX_COVER_DEPTH_M = 0.7
RELIABLE_RANGE_M = 4.5  # Every supported sensor returns an ordinary floor at this depth.
MAX_MISSING_FLOOR_FRACTION = 0.75  # of the cells that face the floor within that range
MIN_LOST_FRACTION = 0.01  # of the image; less is noise
MAX_RETURNED_FRACTION = 0.15  # of a covered area


def find_covered_cells(
    reference: Background, scene: Background, is_invalid: NDArray[np.bool_], is_scanned: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return the mask of the covered cells. `is_invalid` marks those that have had no depth for some seconds."""
    is_invalid = is_invalid & is_scanned
    was_known = reference.cells.static_time >= MIN_STATIC_TIME_S
    is_near = (scene.cells.depth > 0) & (scene.cells.depth < MAX_COVER_DEPTH_M)
    is_near &= was_known & (reference.cells.depth > 2 * MAX_COVER_DEPTH_M)
    has_returned = scene.cells.valid_fraction < MIN_RELIABLE_VALID_FRACTION  # since it first lost its depth
    is_lost = is_invalid & ~has_returned
    if is_lost.sum() < MIN_LOST_FRACTION * is_scanned.sum():
        return is_near
    if not _is_floor_missing(reference, is_lost, is_scanned):  # Otherwise the cover was there from the first frame.
        is_lost &= was_known
    return is_near | (is_lost & ~_find_transparent_areas(is_invalid & (was_known | is_lost), has_returned))


def _is_floor_missing(background: Background, is_lost: NDArray[np.bool_], is_scanned: NDArray[np.bool_]) -> bool:
    rays = background.intrinsics.unproject_image(np.ones(is_lost.shape))
    faces_floor = is_scanned & (RELIABLE_RANGE_M * (rays @ background.mount.up) < -background.mount.height)
    return bool(np.sum(is_lost & faces_floor) > MAX_MISSING_FLOOR_FRACTION * np.sum(faces_floor))


def _find_transparent_areas(is_invalid: NDArray[np.bool_], has_returned: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the connected areas of `is_invalid` in which something, such as a passing person, had a valid depth."""
    from scipy import ndimage

    labels = ndimage.label(is_invalid)[0]
    returned_counts = np.bincount(labels.ravel(), has_returned.ravel())
    return (returned_counts > MAX_RETURNED_FRACTION * np.bincount(labels.ravel()))[labels]
