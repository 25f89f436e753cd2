"""Find people without a known mount, by searching for a mount under which the detector finds them."""

from collections.abc import Sequence
from heapq import nlargest
from itertools import product

import numpy as np

from calotte.calibration.floor import (
    MAX_SENSOR_HEIGHT_M,
    MIN_PEOPLE_SCORE,
    MIN_SENSOR_HEIGHT_M,
    TYPICAL_UPRIGHT_MOUNTS,
)
from calotte.calibration.foreground import GridSequence
from calotte.calibration.frame_sample import FrameSample
from calotte.calibration.planes import Float64Array, Plane
from calotte.calibration.upright_heads import find_upright_heads
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount

MIN_HEAD_SCORE = 0.8
MIN_CONCLUSIVE_SCORE = 4 * MIN_PEOPLE_SCORE  # A lower people score extends the search to GRID_MOUNTS.
MIN_SCORE_RATIO = 0.6  # to the best score
MAX_MOUNT_COUNT = 3
MAX_HEAD_COUNT = 200  # Further images add time, but no accuracy.
GRID_IMAGE_COUNT = 2
GRID_MOUNTS = (
    *(Mount(height, tilt, roll) for (height, tilt), roll in product(((1.4, 0), (2.6, 35)), range(-135, 181, 45))),
    *(Mount(3.0, 65, roll) for roll in (-90, 0, 90, 180)),
    Mount(2.6, 90),
    Mount(4.0, 90),
    Mount(4.0, 45),
    Mount(0.8, -10),
)


def search_mounts(sample: FrameSample, planes: Sequence[Plane]) -> dict[Mount, float]:
    """Return the people scores of the approximate mounts that are worth refining, in the order to try them.

    The detector tolerates large errors in the mount, so a plane precedes a guess that scores slightly higher.
    """
    plane_mounts = [plane.mount for plane in planes if MIN_SENSOR_HEIGHT_M < plane.distance < MAX_SENSOR_HEIGHT_M]
    scores = {mount: sample.score_people(mount) for mount in (*plane_mounts, *TYPICAL_UPRIGHT_MOUNTS)}
    if max(scores.values()) < MIN_CONCLUSIVE_SCORE:
        grid_sample = FrameSample(sample.images[:GRID_IMAGE_COUNT])
        grid_mounts = nlargest(MAX_MOUNT_COUNT, GRID_MOUNTS, key=grid_sample.score_people)
        scores |= {mount: sample.score_people(mount) for mount in grid_mounts}
    min_score = max(MIN_SCORE_RATIO * max(scores.values()), MIN_PEOPLE_SCORE / 2)
    mounts = [mount for mount, score in scores.items() if score >= min_score]
    mounts.sort(key=lambda mount: (mount not in plane_mounts, -scores[mount]))
    return {mount: scores[mount] for mount in mounts[:MAX_MOUNT_COUNT]}


def detect_moving_heads(images: Sequence[DepthImage], grids: GridSequence, mount: Mount) -> dict[int, Float64Array]:
    """Return the centers (n, 3) of the high-confidence heads in the foreground, by the index of their image."""
    heads_by_image = {}
    head_count = 0
    for index in np.random.default_rng(0).permutation(len(images)).tolist():
        spheres, _ = find_upright_heads(images[index], mount, MIN_HEAD_SCORE)
        if heads := [center for center in spheres[:, :3] if grids.is_foreground(center)]:
            heads_by_image[index] = np.array(heads)
            head_count += len(heads)
        if head_count >= MAX_HEAD_COUNT:
            break
    return heads_by_image
