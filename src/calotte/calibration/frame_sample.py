"""A sample of a source's frames, for estimating the mount and for checking the settings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calotte.calibration.planes import PlaneSegmentation, segment_planes
from calotte.calibration.upright_heads import compute_logits, find_upright_heads
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount

MIN_HEAD_SCORE = 0.5
LOGIT_MARGIN = 2  # Only the excess over this adds to the people score.
# The weight of a head by its height. A table or a guessed floor gives adults a height that few people have.
WEIGHT_HEIGHTS_M = (0.95, 1.1, 2.0, 2.2)
HEIGHT_WEIGHTS = (0.75, 1.0, 1.0, 0.75)


@dataclass
class FrameSample:
    images: list[DepthImage]

    @cached_property
    def segmentation(self) -> PlaneSegmentation:
        return segment_planes(self.images)

    def score_people(self, mount: Mount) -> float:
        """Score the upright people under `mount`. A low-confidence head adds little, even if every image has it."""
        total = 0.0
        for image in self.images:
            spheres, scores = find_upright_heads(image, mount, MIN_HEAD_SCORE)
            weights = np.interp(spheres[:, :3] @ mount.up + mount.height, WEIGHT_HEIGHTS_M, HEIGHT_WEIGHTS)
            total += float(weights @ np.maximum(compute_logits(scores) - LOGIT_MARGIN, 0))
        return float(total / np.sqrt(len(self.images)))
