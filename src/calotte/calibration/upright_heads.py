"""The heads that are evidence for a mount. The detector also reports those of people who lie or are on stairs."""

import numpy as np

from calotte.calibration.planes import Float64Array
from calotte.detection.fast.method import find_heads
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount

MIN_HEIGHT_M = 0.45
MAX_HEIGHT_M = 2.65
MAX_SCORE = 1 - 1e-6  # keeps the logit finite


def find_upright_heads(image: DepthImage, mount: Mount, threshold: float) -> tuple[Float64Array, Float64Array]:
    """Do what `find_heads` does, for the heads at a height that a person on the floor of `mount` can have."""
    spheres, scores = find_heads(image, mount, threshold)
    heights = spheres[:, :3] @ mount.up + mount.height
    is_upright = (heights > MIN_HEIGHT_M) & (heights < MAX_HEIGHT_M)
    return spheres[is_upright], scores[is_upright]


def compute_logits(scores: Float64Array | float) -> Float64Array:
    limited_scores = np.minimum(scores, MAX_SCORE)
    return np.log(limited_scores / (1 - limited_scores))
