"""The cost of two pixels: the logarithm of their relative difference in depth.

It responds to noise and to edges alike, in any unit, and is low for pixels that are neighbors in the scene.
"""

import numpy as np

from calotte.geometry.frame import is_valid_depth

MIN_SIDE_PX = 48  # A smaller frame has too few pixels for statistics of costs.
INVALID_LEVEL = -1e6
_LEVELS_PER_LOG_DEPTH = 2000.0  # One level is 1 mm at 2 m.
_MAX_LEVEL_DIFFERENCE = 200.0
MAX_COST = np.log1p(_MAX_LEVEL_DIFFERENCE)


def convert_to_levels(depths: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        levels = np.float32(_LEVELS_PER_LOG_DEPTH) * np.log(depths, dtype=np.float32)
        return np.where(is_valid_depth(depths), levels, np.float32(INVALID_LEVEL))


def compute_costs(levels: np.ndarray, other_levels: np.ndarray) -> np.ndarray:
    """Return costs from 0 to MAX_COST, which is reached at a difference of 10 %, or where only one pixel is valid."""
    return np.log(1 + np.minimum(np.abs(levels - other_levels), _MAX_LEVEL_DIFFERENCE))
