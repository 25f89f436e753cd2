"""Test a site's settings against a few frames, and correct those that the frames measure."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from calotte.calibration.cloud_mount import CloudSample, find_cloud_mount_mismatch, has_spherical_images
from calotte.calibration.depth_checks import OVERRIDE_HINT, check_frames
from calotte.calibration.mismatch_search import MismatchSearch
from calotte.calibration.mismatches import Mismatch
from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame

logger = logging.getLogger("calotte")

MAX_CORRECTION_COUNT = 2


class Diagnosis(NamedTuple):
    message: str  # the cause and the remedy
    is_mount_error: bool = False


class CheckedSite(NamedTuple):
    site: Site
    notes: tuple[str, ...] = ()  # the corrections made


class CheckedCamera(NamedTuple):
    camera: Camera
    notes: tuple[str, ...] = ()  # the corrections made


def diagnose_settings(frames: Sequence[Frame], site: Site, *, is_mount_estimated: bool = False) -> Diagnosis | None:
    """Return the setting of `site` that `frames` contradict, or None. `site` has a resolved camera.

    With `is_mount_estimated`, the mount came from the floor with this camera, and is not tested.
    """
    try:
        mismatch = _find_mismatch(frames, site, is_mount_estimated)
    except InputError as error:
        return Diagnosis(str(error))
    return (
        Diagnosis(_describe_mismatch(mismatch), mismatch.is_mount_error) if mismatch and mismatch.is_certain else None
    )


def correct_settings(frames: Sequence[Frame], site: Site, *, is_mount_estimated: bool = False) -> CheckedSite:
    """Return `site`, corrected where `frames` give the right value. Raise `InputError` if they contradict it."""
    notes: list[str] = []
    while (mismatch := _find_mismatch(frames, site, is_mount_estimated)) and mismatch.is_certain:
        # An estimated mount is valid only for the camera that it was estimated with.
        if mismatch.corrected_site is None or is_mount_estimated or len(notes) == MAX_CORRECTION_COUNT:
            raise InputError(" ".join([_describe_mismatch(mismatch), *notes]))
        site = mismatch.corrected_site
        notes.append(f"A setting is corrected for this run: {mismatch.cause}. {mismatch.remedy}")
    if mismatch and site.mount:
        logger.warning("Possible %s. %s", mismatch.cause, mismatch.remedy)
    return CheckedSite(site, tuple(notes))


def check_settings_without_mount(frames: Sequence[Frame], camera: Camera) -> CheckedCamera:
    """Do what `correct_settings` does, before a mount is estimated."""
    site, notes = correct_settings(frames, Site(camera))
    return CheckedCamera(site.camera, notes)


def _find_mismatch(frames: Sequence[Frame], site: Site, is_mount_estimated: bool) -> Mismatch | None:
    """Return the most basic mismatch. Raise `InputError` for a wrong frame size or an implausible median depth."""
    # A frame of another size is reported when it is processed.
    frames = [frame for frame in frames if frame.is_cloud or frame.data.shape == frames[0].data.shape]
    images = [DepthImage.from_frame(frame, site.camera) for frame in frames]
    if has_spherical_images(images):
        # A lidar has no intrinsics or encoding to get wrong, and its unit is inferred when its source is opened.
        return None if is_mount_estimated else find_cloud_mount_mismatch(CloudSample(frames, images, site.camera), site)
    search = MismatchSearch(frames, images, site, is_mount_estimated=is_mount_estimated)
    if mismatch := search.find_encoding_mismatch():
        return mismatch
    # A mount that the floor confirms, or heads of the right size, also confirm a depth beyond the usual limits.
    if not search.is_floor_confirmed:
        try:
            check_frames(frames, site.camera)
        except InputError:
            if not search.has_confirming_heads:
                raise
    return search.find_geometry_mismatch()


def _describe_mismatch(mismatch: Mismatch) -> str:
    return f"{mismatch.cause}. {mismatch.remedy} {OVERRIDE_HINT}"
