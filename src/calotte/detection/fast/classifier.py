"""Stage 4: classify each fitted sphere, and locate the head's center where the fit had too few points of it.

The classifier sees every fit. The verifier, a larger network on a wider and finer patch, sees only the uncertain ones.
"""

import numpy as np
from numpy.typing import NDArray

from calotte.detection.fast import fit
from calotte.detection.fast.network import Network, run_network
from calotte.detection.fast.patches import encode_offsets, make_patch_grid, measure_offsets
from calotte.detection.fast.sampling import (
    DepthArray,
    Float32Array,
    ProjectionParams,
    compute_grid_axes,
    compute_height,
)
from calotte.kernel import kernel

CLASSIFIER_GRID = make_patch_grid(24, center_spacing=0.022, half_width=0.58, extent_above=0.4, extent_below=1.05)
VERIFIER_GRID = make_patch_grid(40, center_spacing=0.016, half_width=0.85, extent_above=0.6, extent_below=1.6)

# Columns of the networks' output. The shift leads from the fit's center to the head's: right, up and forward.
LOGIT = 0
SHIFT = 1
SHIFT_UNIT_M = 0.1
MIN_SHIFT_M = 0.04  # With a smaller shift, the fit is on the head and its center is kept.

MIN_UNCERTAIN_LOGIT = -2.0
MAX_UNCERTAIN_LOGIT = 3.5
VERIFIER_WEIGHT = 0.75  # in the mean of both networks' outputs
SHOULDER_RADIUS_M = 0.35

# Training oversamples heads on stairs and, in scans, low heads. Their logits are lowered to the odds at usual sites,
# gradually over PRIOR_TRANSITION_M beyond these heights of the center.
MAX_USUAL_HEIGHT_M = 2.0
MIN_USUAL_SCAN_HEIGHT_M = 1.4
PRIOR_TRANSITION_M = 0.2
OVERSAMPLING_LOG_ODDS = 2.0

# The fit statistics that are features: the column, and the mean and scale that standardize it.
_FIT_FEATURES = (
    (fit.RADIUS, fit.HEAD_RADIUS_M, 0.015),
    (fit.WEIGHT, 0.8, 0.2),
    (fit.RMS_ERROR, 0.012, 0.008),
    (fit.VISIBLE_FRACTION, 0.3, 0.1),
    (fit.FILL_FRACTION, 0.6, 0.2),
    (fit.DRIFT, 0.04, 0.04),
)
MAX_STANDARDIZED_VALUE = 5.0


@kernel
def measure_fits(
    depth: DepthArray, projection: ProjectionParams, fits: NDArray[np.float64], grid: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Return the offsets around each of `fits`, as `measure_offsets` does, and its viewpoint and fit features."""
    offsets, viewpoint_features = measure_offsets(depth, projection, fits, grid)
    viewpoint_count = viewpoint_features.shape[1]
    features = np.empty((len(fits), viewpoint_count + len(_FIT_FEATURES)), np.float32)
    for k in range(len(fits)):
        for i in range(viewpoint_count):
            features[k, i] = viewpoint_features[k, i]
        for i, (column, mean, scale) in enumerate(_FIT_FEATURES):
            features[k, viewpoint_count + i] = min((fits[k, column] - mean) / scale, MAX_STANDARDIZED_VALUE)
    return offsets, features


@kernel
def evaluate_fits(
    depth: DepthArray, projection: ProjectionParams, fits: NDArray[np.float64], grid: Float32Array, network: Network
) -> Float32Array:
    """Return the outputs of `network`, one row for each of `fits`."""
    offsets, features = measure_fits(depth, projection, fits, grid)
    return run_network(network, encode_offsets(offsets), features)


def classify_spheres(
    depth: DepthArray, projection: ProjectionParams, fits: NDArray[np.float64], classifier: Network, verifier: Network
) -> NDArray[np.float64]:
    """Return the probability that each of `fits` is a head, and move its center to the head's in place."""
    outputs = evaluate_fits(depth, projection, fits, CLASSIFIER_GRID, classifier)
    indices = _find_uncertain_fits(fits, outputs)
    if len(indices):
        verifier_outputs = evaluate_fits(depth, projection, fits[indices], VERIFIER_GRID, verifier)
        outputs[indices] += VERIFIER_WEIGHT * (verifier_outputs - outputs[indices])
    return _apply_outputs(projection, outputs, fits)


@kernel
def _find_uncertain_fits(fits: NDArray[np.float64], outputs: Float32Array) -> NDArray[np.intp]:
    """Return the indices of the fits for the verifier. An unlikely one beside a certain head is its shoulder."""
    is_uncertain = np.empty(len(fits), np.bool_)
    for k in range(len(fits)):
        is_uncertain[k] = MIN_UNCERTAIN_LOGIT < outputs[k, LOGIT] < MAX_UNCERTAIN_LOGIT
        for other in range(len(fits) if is_uncertain[k] and outputs[k, LOGIT] < 0 else 0):
            dx, dy, dz = fits[k, 0] - fits[other, 0], fits[k, 1] - fits[other, 1], fits[k, 2] - fits[other, 2]
            is_near = dx * dx + dy * dy + dz * dz < SHOULDER_RADIUS_M**2
            is_uncertain[k] &= not (is_near and outputs[other, LOGIT] >= MAX_UNCERTAIN_LOGIT)
    return np.flatnonzero(is_uncertain)


@kernel
def _apply_outputs(
    projection: ProjectionParams, outputs: Float32Array, fits: NDArray[np.float64]
) -> NDArray[np.float64]:
    scores = np.empty(len(fits))
    for k in range(len(fits)):
        right, up, forward = outputs[k, SHIFT], outputs[k, SHIFT + 1], outputs[k, SHIFT + 2]
        is_shifted = right * right + up * up + forward * forward > (MIN_SHIFT_M / SHIFT_UNIT_M) ** 2
        if is_shifted and outputs[k, LOGIT] > MIN_UNCERTAIN_LOGIT:
            right_axis, up_axis, forward_axis = compute_grid_axes(projection, fits[k, 0], fits[k, 1], fits[k, 2])
            for i in range(3):
                fits[k, i] += SHIFT_UNIT_M * (right * right_axis[i] + up * up_axis[i] + forward * forward_axis[i])
        height = compute_height(projection, fits[k, 0], fits[k, 1], fits[k, 2])
        excess = max(height - MAX_USUAL_HEIGHT_M, (MIN_USUAL_SCAN_HEIGHT_M - height) * projection.is_spherical, 0.0)
        logit = outputs[k, LOGIT] - OVERSAMPLING_LOG_ODDS * min(excess / PRIOR_TRANSITION_M, 1.0)
        scores[k] = 1 / (1 + np.exp(-logit))
    return scores
