"""Leave out the masked points of an estimator's input, and restore their rows in its results."""

import numpy as np
from numpy.typing import ArrayLike

from calotte.errors import InputError

_SHAPE_REMEDY = "Pass an array of shape (n_points, 3), with x, y, z in each row."


def select_unmasked_points(points: ArrayLike) -> ArrayLike:
    """Return the rows of `points` that have no masked coordinate. Raise InputError unless the shape is (n, 3)."""
    try:
        shape = np.shape(points)
    except ValueError as error:
        raise InputError(f"the rows of X differ in length. {_SHAPE_REMEDY}") from error
    if len(shape) != 2 or shape[1] != 3 or shape[0] == 0:
        raise InputError(f"X has shape {shape}. {_SHAPE_REMEDY}")
    is_masked = _get_masked_rows(points)
    if is_masked is None:
        return points
    if is_masked.all():
        raise InputError("all points of X are masked. Pass some unmasked points.")
    return np.asarray(points)[~is_masked]


def insert_masked_rows(results: np.ndarray, points: ArrayLike, fill_value: ArrayLike) -> np.ndarray:
    """Expand `results`, which has a row for each unmasked point, to all `points`."""
    is_masked = _get_masked_rows(points)
    if is_masked is None:
        return results
    expanded = np.full((len(is_masked), *results.shape[1:]), fill_value, results.dtype)
    expanded[~is_masked] = results
    return expanded


def _get_masked_rows(points: ArrayLike) -> np.ndarray | None:
    return np.ma.getmaskarray(points).any(axis=1) if isinstance(points, np.ma.MaskedArray) else None
