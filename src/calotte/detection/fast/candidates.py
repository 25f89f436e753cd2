"""Stage 2: filter the blobs to a few candidates, with a cascade of two small networks on low-resolution patches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import Background
from calotte.detection.fast.blobs import find_blobs
from calotte.detection.fast.network import Network, load_weights, run_network
from calotte.detection.fast.nms import suppress_non_maxima
from calotte.detection.fast.patches import encode_offsets, make_patch_grid, measure_offsets
from calotte.detection.fast.sampling import DepthArray, Float32Array, ProjectionParams
from calotte.kernel import kernel

MAX_CANDIDATE_COUNT = 400
BATCH_SIZE = 48  # A batch of patches fits in the CPU cache.


class CascadeStage(NamedTuple):
    name: str  # the stem of the weights file
    grid: Float32Array
    min_logit: float
    nms_radius: float  # metres


CASCADE = (
    CascadeStage(
        name="coarse",
        grid=make_patch_grid(8, center_spacing=0.06, half_width=0.3, extent_above=0.2, extent_below=0.45),
        min_logit=-2.5,
        nms_radius=0.09,
    ),
    CascadeStage(
        name="fine",
        grid=make_patch_grid(16, center_spacing=0.032, half_width=0.45, extent_above=0.3, extent_below=0.85),
        min_logit=-3.2,
        nms_radius=0.15,
    ),
)


def find_candidates(
    depth: DepthArray,
    projection: ProjectionParams,
    networks: Sequence[Network] | None = None,
    *,
    background: Background | None = None,
) -> NDArray[np.float64]:
    """Return the blobs (n, 3), in the optical frame, that pass the cascade.

    `networks` overrides the packaged weights, for training. Only the first `len(networks)` stages then run.
    """
    points = find_blobs(depth, projection)
    if background:
        points = background.remove_static_points(points)
    if networks is None:
        networks = [load_weights(stage.name) for stage in CASCADE]
    for stage, network in zip(CASCADE, networks, strict=False):
        logits = compute_logits(depth, projection, points, stage.grid, network)
        points = points[suppress_non_maxima(points, logits, stage.min_logit, stage.nms_radius, MAX_CANDIDATE_COUNT)]
    return points


@kernel
def compute_logits(
    depth: DepthArray, projection: ProjectionParams, points: NDArray[np.float64], grid: Float32Array, network: Network
) -> Float32Array:
    logits = np.empty(len(points), np.float32)
    for start in range(0, len(points), BATCH_SIZE):
        offsets, features = measure_offsets(depth, projection, points[start : start + BATCH_SIZE], grid)
        outputs = run_network(network, encode_offsets(offsets), features)
        for row in range(len(outputs)):
            logits[start + row] = outputs[row, 0]
    return logits
