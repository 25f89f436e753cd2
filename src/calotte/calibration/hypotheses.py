"""Score alternative settings by the heads that the detector finds with them.

The classifier knows the size and the height of people, so its confidence peaks at the true settings. A head's fitted
radius does not tell the scale: its prior keeps it near 0.11 m under any setting with which the head is found.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calotte.calibration.depth_grid import make_mount
from calotte.calibration.upright_heads import compute_logits, find_upright_heads
from calotte.detection.fast.method import find_heads
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import INVALID_DEPTH, is_valid_depth
from calotte.geometry.mount import Mount

MIN_HEAD_SCORE = 0.88  # A head adds the excess of its logit over this score's.
MIN_CONFIDENT_MARGIN = 2.0  # of such an excess
MIN_HEAD_SPACING_M = 0.12  # Closer heads in different images are one static object.


class HeadStatistics(NamedTuple):
    """The heads in a few images. A static object counts once, since a lamp may pass for a head of another size."""

    score: float = 0.0
    confident_count: int = 0
    observation_count: int = 0  # of confident heads, with a static one counted in each image
    image_indices: tuple[int, ...] = ()  # of the images with a head, by descending score


class Hypothesis(NamedTuple):
    mount: Mount
    depth_factor: float = 1.0
    focal_factor: float = 1.0

    @classmethod
    def from_floor(cls, mount: Mount, *, depth_factor: float = 1.0, focal_factor: float = 1.0) -> Hypothesis:
        """Return the hypothesis whose floor is on the same pixels as that of `mount` without the factors."""
        up = mount.up * (focal_factor, focal_factor, 1)
        norm = float(np.linalg.norm(up))
        return cls(make_mount(up / norm, mount.height * depth_factor / norm), depth_factor, focal_factor)

    def evaluate_heads(self, images: Sequence[DepthImage], *, is_any_height: bool = False) -> HeadStatistics:
        """With `is_any_height`, people who lie or are on stairs count too."""
        find = find_heads if is_any_height else find_upright_heads
        results = [find(self._convert_image(image), self.mount, MIN_HEAD_SCORE) for image in images]
        centers = np.vstack([spheres[:, :3] for spheres, _ in results])
        scores = np.concatenate([scores for _, scores in results])
        image_indices = np.repeat(np.arange(len(images)), [len(scores) for _, scores in results])
        margins = compute_logits(scores) - compute_logits(MIN_HEAD_SCORE)
        distinct: list[int] = []
        for index in np.argsort(-margins).tolist():
            if np.all(np.linalg.norm(centers[distinct] - centers[index], axis=1) > MIN_HEAD_SPACING_M):
                distinct.append(index)
        return HeadStatistics(
            float(margins[distinct].sum()),
            int(np.sum(margins[distinct] > MIN_CONFIDENT_MARGIN)),
            int(np.sum(margins > MIN_CONFIDENT_MARGIN)),
            tuple(dict.fromkeys(image_indices[distinct].tolist())),
        )

    def _convert_image(self, image: DepthImage) -> DepthImage:
        fx = image.intrinsics.fx * self.focal_factor
        fy = image.intrinsics.fy * self.focal_factor
        return DepthImage(image.depth, image.scale * self.depth_factor, image.intrinsics._replace(fx=fx, fy=fy))


def invert_depth(image: DepthImage, numerator: float) -> DepthImage:
    """Return the image whose depth in metres is `numerator` divided by the depth of `image` in metres."""
    depth_mm = 1000 * numerator / (np.maximum(image.depth, 1) * image.scale)
    depth = np.where(is_valid_depth(image.depth), np.minimum(depth_mm, INVALID_DEPTH), 0)
    return DepthImage(depth.astype(np.uint16), 0.001, image.intrinsics)
