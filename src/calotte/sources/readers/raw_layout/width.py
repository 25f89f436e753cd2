"""Recognize from a raw frame's content that its rows do not have the stated width."""

import numpy as np

from calotte.geometry.frame import is_valid_depth
from calotte.sources.readers.raw_layout.costs import MIN_SIDE_PX, compute_costs, convert_to_levels

_ANCHOR_COUNT = 509
_MIN_VALID_ANCHOR_COUNT = 64
_MAX_WIDTH_PX = 2600
_DIP_HALF_WIDTH_PX = 24
_MIN_DIP = 0.5
_MIN_RELATIVE_DIP = 0.75  # of the deepest, for the width rather than a multiple of it
_MIN_COST_GAIN = 0.5
_COST_TOLERANCE = 0.1
_MAX_WIDTH_MULTIPLE = 4


def find_other_width(depth: np.ndarray) -> int | None:
    """Return the row length that the values of `depth` (H, W) show, if it is clearly not W.

    Values that are one true row apart are neighbors, so the cost as a function of the lag has a dip at the true width.
    """
    width = depth.shape[1]
    if min(depth.shape) < MIN_SIDE_PX:
        return None
    values = depth.ravel()
    max_lag = max(min(_MAX_WIDTH_PX, len(values) // 8), width) + _DIP_HALF_WIDTH_PX
    anchors = np.linspace(max_lag, len(values) - max_lag - 1, _ANCHOR_COUNT, dtype=int)
    anchors = anchors[is_valid_depth(values[anchors])]
    if len(anchors) < _MIN_VALID_ANCHOR_COUNT:
        return None

    divisors = [width // multiple for multiple in range(_MAX_WIDTH_MULTIPLE, 0, -1) if width % multiple == 0]
    lags = np.add.outer([-_DIP_HALF_WIDTH_PX, 0, _DIP_HALF_WIDTH_PX], divisors)
    before, costs, after = _compute_lag_costs(values, anchors, lags)
    dips = np.minimum(before, after) - costs
    is_period = (dips[:-1] > _MIN_DIP) & (costs[:-1] < costs[-1] + _COST_TOLERANCE)
    if dips[-1] > _MIN_DIP / 2 and is_period.any():  # W is a multiple of the true width.
        return divisors[is_period.argmax()]
    max_cost = costs[-1] - _MIN_COST_GAIN
    if _compute_lag_costs(values, anchors, np.array(1)) > max_cost:  # The columns are as smooth as the rows.
        return None
    return _select_width(_compute_lag_costs(values, anchors, np.arange(max_lag)), max_cost)


def _compute_lag_costs(values: np.ndarray, anchors: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Compare each anchor with the mean of the values one lag before and after it, so that a slope costs nothing."""
    before = convert_to_levels(values[anchors - lags[..., None]])
    after = convert_to_levels(values[anchors + lags[..., None]])
    return compute_costs((before + after) / 2, convert_to_levels(values[anchors])).mean(axis=-1)


def _select_width(costs: np.ndarray, max_cost: float) -> int | None:
    """Return the shortest lag with a deep dip and a cost below `max_cost`. `costs` is indexed by lag."""
    lags = np.arange(MIN_SIDE_PX, len(costs) - _DIP_HALF_WIDTH_PX)
    dips = np.minimum(costs[lags - _DIP_HALF_WIDTH_PX], costs[lags + _DIP_HALF_WIDTH_PX]) - costs[lags]
    lags = lags[(dips > max(_MIN_DIP, _MIN_RELATIVE_DIP * dips.max())) & (costs[lags] < max_cost)]
    if len(lags) == 0:
        return None
    first_dip_lags = lags[lags < lags[0] + _DIP_HALF_WIDTH_PX]
    return int(first_dip_lags[costs[first_dip_lags].argmin()])
