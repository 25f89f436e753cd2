"""Convert what users pass as an array: nested lists, data frames, record arrays and masked arrays."""

from typing import Any

import numpy as np

from calotte.errors import InputError


def convert_to_array(data: Any) -> np.ndarray:
    """Return `data` as an array, which is masked if values are masked or missing.

    Columns named x, y and z are selected by name. Integers stay integers, because the type determines the unit.
    """
    names = data.dtype.names if isinstance(data, np.ndarray) else getattr(data, "columns", None)
    names_by_axis = {str(name).lower(): name for name in ([] if names is None else names)}
    if {"x", "y", "z"} <= names_by_axis.keys():
        array = np.ma.stack([convert_to_array(data[names_by_axis[axis]]) for axis in "xyz"], axis=-1)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        return data
    else:
        try:
            array = np.ma.asarray(data)
        except ValueError as error:
            raise InputError("the nested sequences differ in length. Give a rectangular array.") from error
    if array.dtype == object and array.ndim:
        array = _mask_missing_values(array)
    return array if np.ma.is_masked(array) else np.asarray(array)


def fill_masked_values(array: np.ndarray) -> np.ndarray:
    """Return a depth image or a cloud in which the masked pixels or points are invalid."""
    if not np.ma.is_masked(array) or array.dtype.kind not in "uif":
        return np.asarray(array)
    if array.dtype.kind == "f":
        return np.ma.filled(array, np.nan)
    if array.shape[-1] != 3:
        return np.ma.filled(array, 0)
    # An integer point cannot be NaN. In an organized cloud it keeps its pixel, at the sensor's position.
    is_masked = np.ma.getmaskarray(array).any(axis=-1)
    points = np.asarray(array)
    return points[~is_masked] if array.ndim == 2 else np.where(is_masked[..., None], 0, points)


def _mask_missing_values(array: np.ma.MaskedArray) -> np.ma.MaskedArray:
    """Mask None and pandas' NA in an object array, and infer the type from the other values."""
    is_missing = np.vectorize(lambda value: value is None or repr(value) == "<NA>", [bool])(array.filled(0))
    array = np.ma.masked_where(is_missing, array)
    return np.ma.array(array.filled(0).tolist(), mask=array.mask)
