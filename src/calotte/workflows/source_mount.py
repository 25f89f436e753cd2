"""Estimate the mount from the frames of a recording or a live source."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from calotte.calibration.cloud_mount import CloudSample, align_floor_axes, has_spherical_images
from calotte.calibration.floor import NoFloorError
from calotte.calibration.mount_estimation import BATCH_SIZES, estimate_mount
from calotte.calibration.mount_fit import MountEstimate
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.frame import Frame
from calotte.sources.source import Source

FIRST_BATCH_SPAN = 240  # frames; a long recording is read further only if these do not determine the mount
MAX_CLOUD_RETRY_COUNT = 3


def estimate_source_mount(source: Source, site: Site) -> MountEstimate:
    """Estimate the mount from frames of the whole `source`, or raise `NoFloorError`. `site` has a resolved camera."""
    return estimate_frames_mount(_iter_frames(source), site, source.cloud_transform)


def estimate_frames_mount(frames: Iterable[Frame], site: Site, transform: CloudTransform | None) -> MountEstimate:
    """Consume `frames`, to which `transform` was applied, until they determine the mount, or raise `NoFloorError`."""
    remaining_frames = iter(frames)
    sample = _read_sample(remaining_frames, site.camera)
    nominal = transform.z_up_mount if transform else None
    if nominal and transform and transform.is_up_known and sample.frames:
        return sample.estimate_level_mount(nominal)
    if has_spherical_images(sample.images):
        estimate = _estimate_from_clouds(sample, remaining_frames)
    else:
        estimate = _estimate_from_pinhole_images(sample, remaining_frames, may_be_lidar=nominal is not None)
    if nominal and site.mount is None:  # An existing mount defines the floor's axes, and passes its yaw on.
        return estimate._replace(mount=align_floor_axes(estimate.mount, nominal))
    return estimate


def _estimate_from_pinhole_images(
    sample: CloudSample, remaining_frames: Iterator[Frame], *, may_be_lidar: bool
) -> MountEstimate:
    later_images = (CloudSample.from_frames([frame], sample.camera).images for frame in remaining_frames)
    try:
        return estimate_mount(chain(sample.images, chain.from_iterable(later_images)))
    except NoFloorError:
        if may_be_lidar and sample.frames:  # A dense lidar fills a pinhole image, of which its floor is a small part.
            with suppress(NoFloorError):
                return sample.estimate_mount()
        raise


def _estimate_from_clouds(sample: CloudSample, remaining_frames: Iterator[Frame]) -> MountEstimate:
    """Retry with later frames, in which someone may have entered an empty room."""
    for _ in range(MAX_CLOUD_RETRY_COUNT):
        try:
            return sample.estimate_mount()
        except NoFloorError:
            sample = _read_sample(remaining_frames, sample.camera)
            if not sample.frames:
                raise
    return sample.estimate_mount()


def _read_sample(frames: Iterator[Frame], camera: Camera) -> CloudSample:
    return CloudSample.from_frames(islice(frames, BATCH_SIZES[0]), camera)


def _iter_frames(source: Source) -> Iterator[Frame]:
    """Yield batches of evenly spaced frames, each frame once. Unreadable frames are skipped."""
    is_unused = np.ones(len(source), bool)
    span = FIRST_BATCH_SPAN
    for batch_size in BATCH_SIZES:
        unused_indices = np.flatnonzero(is_unused[:span])
        if len(unused_indices) == 0:
            return
        positions = np.linspace(0, len(unused_indices), batch_size, endpoint=False).astype(int)
        indices = set(unused_indices[positions].tolist())
        for index, lazy_frame in enumerate(source.iter_lazy_frames(0, max(indices) + 1)):
            if index in indices:
                is_unused[index] = False
                with suppress(InputError):
                    yield lazy_frame()
        span = len(source)
