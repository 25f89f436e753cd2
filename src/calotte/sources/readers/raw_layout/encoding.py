"""Recognize from a raw frame's values whether they are uint16 or float32, and whether their bytes are aligned."""

import numpy as np

from calotte.geometry.frame import INVALID_DEPTH

UINT16 = np.dtype("<u2")
FLOAT32 = np.dtype("<f4")

_SAMPLE_SIZE = 1021  # a prime, so that the stride is rarely a divisor of the width
_MIN_EVIDENCE_COUNT = 16
# Depths are in stored units, which may be metres or millimetres.
_MIN_FLOAT_DEPTH = 0.01
_MAX_FLOAT_DEPTH = 1e5
_MIN_HALF_WORD_DIFFERENCE = 200
_MIN_PLAUSIBLE_FRACTION = 0.7
_MAX_NEIGHBOR_RATIO = 1.1
_MIN_SMOOTH_FRACTION_GAIN = 0.1
_INVALID_WORD_PAIR = 0xFFFFFFFF  # two invalid uint16 depths, which are also a float32 NaN
_MIN_JUMP = 128  # stored units. With exchanged bytes, a step of 1 becomes 256.
_MIN_JUMP_FRACTION_GAIN = 0.4


def infer_dtype(data: np.ndarray) -> np.dtype | None:
    """Return the type of the depths in the bytes `data`, or None if they are blank in both types."""
    values, _ = _sample_neighbors(data, FLOAT32)
    words = values.view("<u4")
    values = values[(words != 0) & (words != _INVALID_WORD_PAIR)]
    if len(values) < _MIN_EVIDENCE_COUNT:
        return None
    is_invalid_float = ~np.isfinite(values) & (values.view(UINT16)[1::2] != INVALID_DEPTH)
    is_plausible = _is_plausible_float(values) | is_invalid_float
    return FLOAT32 if is_plausible.mean() > _MIN_PLAUSIBLE_FRACTION else UINT16


def is_shifted_float32(data: np.ndarray) -> bool:
    """Return whether the bytes `data` are float32 depths that start 1 to 3 bytes in."""
    aligned_fraction, *shifted_fractions = (_compute_smooth_fraction(data[start:]) for start in range(FLOAT32.itemsize))
    return max(shifted_fractions) > max(_MIN_PLAUSIBLE_FRACTION, aligned_fraction + _MIN_SMOOTH_FRACTION_GAIN)


def is_shifted_uint16(data: np.ndarray) -> bool:
    """Return whether the bytes `data` are smooth as uint16 only if the first is skipped, as big-endian ones are too."""
    gain = _compute_jump_fraction(data) - _compute_jump_fraction(data[1:])
    return gain > _MIN_JUMP_FRACTION_GAIN and bool(data[::2].any())  # Multiples of 256 are coarse, aligned depths.


def _sample_neighbors(data: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced values of the bytes `data`, and the value that follows each."""
    values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    stride = len(values) // _SAMPLE_SIZE | 1
    return values[:-1:stride].copy(), values[1::stride].copy()


def _is_plausible_float(values: np.ndarray) -> np.ndarray:
    """Two uint16 depths that are read as one float32 give a tiny float, or one with similar halves."""
    low_halves, high_halves = values.view(UINT16).reshape(-1, 2).T.astype(int)
    has_distinct_halves = np.abs(low_halves - high_halves) > _MIN_HALF_WORD_DIFFERENCE
    return (values > _MIN_FLOAT_DEPTH) & (values < _MAX_FLOAT_DEPTH) & has_distinct_halves


def _compute_smooth_fraction(data: np.ndarray) -> float:
    """Return the fraction of small steps between plausible depths among the nonzero steps between float32 neighbors."""
    values, neighbors = _sample_neighbors(data, FLOAT32)
    with np.errstate(all="ignore"):
        ratios = np.maximum(values / neighbors, neighbors / values)
        is_step = (values != neighbors) & np.isfinite(values + neighbors) & (values != 0) & (neighbors != 0)
        is_smooth = (_is_plausible_float(values) & (ratios < _MAX_NEIGHBOR_RATIO))[is_step]
    return float(is_smooth.mean()) if len(is_smooth) >= _MIN_EVIDENCE_COUNT else 0.0


def _compute_jump_fraction(data: np.ndarray) -> float:
    """Return the fraction of large steps among the nonzero steps between valid uint16 neighbors, or NaN."""
    values, neighbors = _sample_neighbors(data, UINT16)
    is_valid = (np.minimum(values, neighbors) > 0) & (np.maximum(values, neighbors) < INVALID_DEPTH)
    steps = np.abs(values.astype(int) - neighbors)[is_valid & (values != neighbors)]
    return float(np.mean(steps >= _MIN_JUMP)) if len(steps) >= _MIN_EVIDENCE_COUNT else np.nan
