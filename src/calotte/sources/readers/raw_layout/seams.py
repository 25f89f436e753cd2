"""Recognize a raw frame that starts at the wrong pixel: the true frame's border is then a seam inside it."""

import numpy as np

from calotte.geometry.frame import is_valid_depth
from calotte.sources.readers.raw_layout.costs import (
    INVALID_LEVEL,
    MAX_COST,
    MIN_SIDE_PX,
    compute_costs,
    convert_to_levels,
)

_SAMPLED_LINE_COUNT = 64
_MIN_VALID_LINE_FRACTION = 0.3
_BORDER_DISTANCE_FRACTIONS = (1 / 16, 1 / 48)
_MIN_SEAM_OFFSET_PX = 4  # Sensors have straight artifacts this close to their borders.
_BORDER_OFFSETS = np.arange(-12, 12)
_VALIDITY_STRIDE_PX = 9
# In units of cost.
_MAX_BORDER_EXCESS = 0.3
_MIN_BORDER_CONTRAST = 0.5
_MIN_SEAM_EXCESS = 1.2
_MIN_BORDER_EXCESS = 0.6
_MAX_MATCH_COST = 4.6  # a difference in depth of 5 %


def has_seam(depth: np.ndarray, previous: np.ndarray) -> bool:
    """Return whether the scene continues from one border to the opposite one, and breaks along a line between them.

    A door frame is a straight edge too, but the borders of such a frame do not continue each other. The top
    border continues the bottom of the `previous` frame.
    """
    if min(depth.shape) < MIN_SIDE_PX:
        return False
    previous_row_count = round(len(depth) * max(_BORDER_DISTANCE_FRACTIONS)) + 1
    joined = np.concatenate([depth[:previous_row_count], previous[-previous_row_count:]])
    for axis, image in enumerate((joined, depth)):
        length = depth.shape[axis]
        if any(_is_border_continuous(image, axis, round(length * part)) for part in _BORDER_DISTANCE_FRACTIONS):
            offsets = np.arange(_MIN_SEAM_OFFSET_PX - 2, length - _MIN_SEAM_OFFSET_PX + 2)
            if _compute_edge_excesses(_sample_lines(depth, axis, offsets)).max() > _MIN_SEAM_EXCESS:
                return True
    return False


def has_moved_border(depth: np.ndarray, reference: np.ndarray) -> bool:
    """Return whether `depth` is the earlier frame `reference` with a cyclic shift.

    This needs less structure in the scene than `has_seam`. A turned sensor shifts the scene too, but not the border.
    """
    if min(depth.shape) < MIN_SIDE_PX:
        return False
    reference_excesses = _compute_border_excesses(reference)
    is_strongest = reference_excesses == reference_excesses.max(axis=1, keepdims=True)
    min_excesses = np.where(is_strongest & (reference_excesses > _MIN_BORDER_EXCESS), reference_excesses / 4, -np.inf)
    is_missing = _compute_border_excesses(depth) < min_excesses
    if not is_missing.any():
        return False
    shift = _estimate_shift(depth, reference)
    if shift == 0:
        return False
    restored = np.roll(depth, -shift)
    is_restored = np.all((_compute_border_excesses(restored) >= min_excesses)[is_missing])
    levels = convert_to_levels(restored)
    reference_levels = convert_to_levels(reference)
    costs = compute_costs(levels, reference_levels)
    is_closer = costs.mean() < compute_costs(convert_to_levels(depth), reference_levels).mean()
    is_valid = np.minimum(levels, reference_levels) != INVALID_LEVEL
    is_matched = np.count_nonzero(costs[is_valid] < _MAX_MATCH_COST) > np.count_nonzero(is_valid) / 2
    return bool(is_restored and is_closer and is_matched)


def _estimate_shift(depth: np.ndarray, reference: np.ndarray) -> int:
    """Return the cyclic shift of the flattened `reference` at which its edges correlate best with those of `depth`."""
    spectra = []
    for frame in (depth, reference):
        levels = convert_to_levels(frame).ravel()
        edges = sum(compute_costs(levels, np.roll(levels, lag)) for lag in (1, frame.shape[1]))
        spectra.append(np.fft.rfft(edges))
    return int(np.fft.irfft(spectra[0] * spectra[1].conj(), depth.size).argmax())


def _is_border_continuous(depth: np.ndarray, axis: int, distance: int) -> bool:
    """The borders of a level floor or a symmetric corridor match too, but so do the pixels at `distance` from them."""
    lines = _sample_lines(depth, axis, np.array([-distance - 1, -2, -1, 0, 1, distance]))
    is_valid = (lines != INVALID_LEVEL).all(axis=1)  # Many sensors have an invalid border.
    if is_valid.mean() < _MIN_VALID_LINE_FRACTION:
        return False
    lines = lines[is_valid]
    before, border_cost, after = compute_costs(lines[:, 1:-2], lines[:, 2:-1]).mean(axis=0)
    distant_cost = compute_costs(lines[:, 0], lines[:, -1]).mean()
    return border_cost < min(min(before, after) + _MAX_BORDER_EXCESS, distant_cost - _MIN_BORDER_CONTRAST)


def _compute_border_excesses(depth: np.ndarray) -> np.ndarray:
    """Return, by axis, the strengths of the border's features: straight edges, and a vignette of invalid pixels."""
    valid_fraction = is_valid_depth(depth[::_VALIDITY_STRIDE_PX, ::_VALIDITY_STRIDE_PX]).mean()
    excesses = []
    for axis in (0, 1):
        lines = _sample_lines(depth, axis, _BORDER_OFFSETS)
        border_valid_fraction = max(np.mean(side != INVALID_LEVEL) for side in np.split(lines, 2, axis=1))
        excesses.append([*_compute_edge_excesses(lines), MAX_COST * (valid_fraction - border_valid_fraction)])
    return np.array(excesses)


def _compute_edge_excesses(lines: np.ndarray) -> np.ndarray:
    """Return by how much the mean cost of each step along `lines` exceeds those of the steps before and after it."""
    costs = compute_costs(lines[:, 1:], lines[:, :-1]).mean(axis=0)
    return costs[1:-1] - np.maximum(costs[:-2], costs[2:])


def _sample_lines(depth: np.ndarray, axis: int, offsets: np.ndarray) -> np.ndarray:
    """Return the levels (n_lines, n_offsets) of some columns (`axis` 0) or rows (`axis` 1), from the border.

    A negative offset continues the line in memory order: at the bottom of the frame, or at the end of the previous row.
    """
    width = depth.shape[1]
    line_count = depth.shape[1 - axis]
    line_indices = np.arange(1, line_count, max(line_count // _SAMPLED_LINE_COUNT, 1))[:, None]
    indices = line_indices * width + offsets if axis else offsets * width + line_indices
    return convert_to_levels(depth.ravel()[indices])
