"""Estimate a sensor's mount from as many depth images as it takes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.constraints import constrain_by_floor
from calotte.calibration.floor import MIN_PEOPLE_SCORE, NoFloorError, check_not_slope, find_floor, make_no_floor_error
from calotte.calibration.foreground import GridSequence
from calotte.calibration.frame_sample import FrameSample
from calotte.calibration.mount_fit import MountEstimate, fit_mount
from calotte.calibration.people_search import search_mounts
from calotte.calibration.planes import segment_planes
from calotte.calibration.walker_mount import estimate_from_walkers, iter_walker_hypotheses
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount

BATCH_SIZES = (8, 24, 96)  # The estimate is attempted after each batch of images.
SEARCH_IMAGE_COUNT = 4
SEGMENTED_IMAGE_COUNT = 8
MAX_IMAGE_WIDTH = 850  # pixels; wider images are subsampled, which bounds the memory
MIN_SCORE_RATIO = 0.4  # of the people score under the estimate to the best one in the search
MAX_HEIGHT_STD_M = 0.07
MAX_ANGLE_STD_DEG = 2.0


def estimate_mount(images: Iterable[DepthImage]) -> MountEstimate:
    """Consume `images` of a fixed sensor until they determine the mount, or raise `NoFloorError`.

    At most `sum(BATCH_SIZES)` images are consumed.
    """
    image_iterator = iter(images)
    usable_images: list[DepthImage] = []
    error = make_no_floor_error("the frames have no valid depth")
    for batch_size in BATCH_SIZES:
        if batch := _read_batch(image_iterator, batch_size):
            usable_images += batch
            try:
                return _estimate_from_images(usable_images)
            except NoFloorError as batch_error:
                error = batch_error
    raise error


def _read_batch(images: Iterator[DepthImage], batch_size: int) -> list[DepthImage]:
    """Consume `batch_size` images, and return those with valid depth, at most MAX_IMAGE_WIDTH wide."""
    batch = []
    for image in islice(images, batch_size):
        depth, scale, intrinsics = image.downsample_by(-(-image.depth.shape[1] // MAX_IMAGE_WIDTH))
        if depth.any():
            batch.append(DepthImage(np.ascontiguousarray(depth), scale, intrinsics))
    return batch


def _estimate_from_images(images: Sequence[DepthImage]) -> MountEstimate:
    grids = GridSequence(images)
    indices_by_activity = np.argsort(-grids.compute_foreground_fractions(), kind="stable")
    quiet_indices = np.sort(indices_by_activity[-SEGMENTED_IMAGE_COUNT:])
    segmentation = segment_planes([images[index] for index in quiet_indices])
    sample = FrameSample([images[index] for index in _select_search_indices(indices_by_activity)])
    scores = search_mounts(sample, segmentation.planes)
    best_score = max(scores.values(), default=0.0)

    def check_estimate(estimate: MountEstimate) -> MountEstimate:
        if best_score >= MIN_PEOPLE_SCORE and sample.score_people(estimate.mount) < MIN_SCORE_RATIO * best_score:
            raise make_no_floor_error("the people in view are not upright on any visible floor")
        return finalize_estimate(estimate)

    errors = []
    for hypothesis in iter_walker_hypotheses(images, grids, segmentation, scores):
        try:
            return check_estimate(estimate_from_walkers(hypothesis, segmentation, len(images)))
        except NoFloorError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    floor = find_floor(segmentation, sample.score_people).plane
    check_not_slope(floor, segmentation.planes)
    return check_estimate(fit_mount([constrain_by_floor(floor, segmentation)], floor.mount))


def _select_search_indices(indices_by_activity: NDArray[np.intp]) -> NDArray[np.intp]:
    """Select among the more active half of the images. The most active may show only a person too near the sensor."""
    active_count = min(max(len(indices_by_activity) // 2, SEARCH_IMAGE_COUNT), len(indices_by_activity))
    ranks = np.geomspace(1, active_count, SEARCH_IMAGE_COUNT).astype(int) - 1
    return indices_by_activity[np.maximum(ranks, np.arange(SEARCH_IMAGE_COUNT))[:active_count]]


def finalize_estimate(estimate: MountEstimate) -> MountEstimate:
    """Round the mount for a site file, or raise `NoFloorError` if it is too uncertain."""
    if estimate.height_std_m > MAX_HEIGHT_STD_M or estimate.angle_std_deg > MAX_ANGLE_STD_DEG:
        raise make_no_floor_error(f"the frames give only an uncertain mount: {estimate}")
    mount = estimate.mount
    return estimate._replace(mount=Mount(round(mount.height, 3), round(mount.tilt, 2), round(mount.roll, 2)))
