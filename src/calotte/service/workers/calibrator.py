"""Calibrates the live sensor, and keeps the site's regions at their positions in the room."""

import logging
from copy import replace
from itertools import chain, islice
from typing import NamedTuple

from calotte.calibration.diagnosis import check_settings_without_mount
from calotte.calibration.floor import NoFloorError
from calotte.config.site import Site
from calotte.detection.background import Background
from calotte.detection.background_learner import BackgroundLearner
from calotte.errors import InputError
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.pipeline.sensor import SAMPLE_INTERVAL_S, SensorPipeline
from calotte.service.workers.calibration_frames import iter_new_frames, select_current_view
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.workflows.recalibration import Recalibration, recalibrate_site, remount_site
from calotte.workflows.source_mount import estimate_frames_mount

logger = logging.getLogger("calotte")

MAX_FRAME_AGE_S = 10.0
MIN_FRAME_COUNT = 6  # for the new background, unless no more arrive
NO_FLOOR_REMEDY = (
    'Walk through the view, or measure the height and the tilt and type them under "Enter the mount manually" '
    "on the page."
)


class Calibration(NamedTuple):
    mount: Mount
    background: Background | None  # None without frames
    depth_image: DepthImage | None = None  # the latest frame of an estimate
    notes: tuple[str, ...] = ()  # the camera settings that the estimate had to correct


def calibrate_sensor(processor: FrameProcessor, *, may_replace_mount: bool = True) -> None:
    """Estimate the mount and save it. Raise `InputError` on failure."""
    calibration = estimate_calibration(processor)
    if may_replace_mount or processor.site.mount is None:  # The user may have set one meanwhile.
        save_calibration(processor, calibration)


def estimate_calibration(processor: FrameProcessor) -> Calibration:
    """Estimate the mount from the frames since the sensor last moved. Raise `InputError` on failure."""
    view = _collect_current_view(processor)
    if view is None:
        raise InputError("there are no recent frames. Check the sensor.")
    site, frames = view
    # A corrected camera gives the true mount. The monitor then reports the wrong setting.
    camera, notes = (
        check_settings_without_mount(frames, site.camera) if processor.checks_settings else (site.camera, ())
    )
    notes = tuple(note.replace("for this run", "for the calibration only") for note in notes)
    transform = processor.reader.source.cloud_transform
    try:
        mount = estimate_frames_mount(
            chain(frames, iter_new_frames(processor)), replace(site, camera=camera), transform
        ).mount
    except NoFloorError as error:
        cause = str(error).partition(". ")[0]  # The remedy that follows is for the command line.
        raise NoFloorError(f"{cause}. {NO_FLOOR_REMEDY}") from error
    return Calibration(mount, _learn_background(site, frames, mount), DepthImage.from_frame(frames[-1], camera), notes)


def set_mount(processor: FrameProcessor, mount: Mount) -> None:
    """Calibrate with a `mount` that the user has measured. This needs no frames."""
    view = _collect_current_view(processor)
    save_calibration(processor, Calibration(mount, _learn_background(*view, mount) if view else None))


def apply_calibration(processor: FrameProcessor, site: Site, calibration: Calibration) -> Recalibration:
    """Return `site` as `calibration` changes it. Nothing is saved."""
    old = processor.monitor.background
    if calibration.background and old and old.mount == site.mount:
        return recalibrate_site(site, old, calibration.background)
    return remount_site(site, calibration.mount)


def save_calibration(processor: FrameProcessor, calibration: Calibration) -> None:
    store = processor.site_store

    def recalibrate_stored_site(site: Site) -> Site:
        new_site, redraw_message = apply_calibration(processor, site, calibration)
        # Before the site file is saved, so that a crash in between cannot lose the flag.
        if redraw_message or processor.redraw_flag.is_set(site):
            processor.redraw_flag.set_for(new_site)
        # A mount is valid only with its camera. A manual edit of [camera] that has not applied yet is kept.
        return store.add_resolved_camera(new_site) if site.camera == store.site.camera else new_site

    processor.recalibrate_site(recalibrate_stored_site, calibration.background)
    store.calibration_notes = calibration.notes
    logger.info("The mount is now %s.", calibration.mount)
    for note in calibration.notes:
        logger.warning("%s", note)


def _collect_current_view(processor: FrameProcessor) -> tuple[Site, list[Frame]] | None:
    """Return the site with its resolved camera and the frames since the sensor last moved, or None without frames."""
    snapshot = processor.snapshot
    if snapshot is None or processor.clock.frame_age_s > MAX_FRAME_AGE_S:
        return None
    frames = select_current_view(list(processor.recent_frames) or [snapshot.frame], snapshot.site.camera)
    frames += islice(iter_new_frames(processor), max(MIN_FRAME_COUNT - len(frames), 0))
    return snapshot.site, frames


def _learn_background(site: Site, frames: list[Frame], mount: Mount) -> Background:
    # The masks are in the old floor frame.
    pipeline = SensorPipeline.for_counting(replace(site, mount=mount, masks=()), 1 / SAMPLE_INTERVAL_S)
    learner = None
    for index, frame in enumerate(frames):
        result = pipeline.detect_frame(frame, index, is_sampled=True)
        assert result.grid_image is not None
        learner = learner or BackgroundLearner.from_grid(result.grid_image, site.camera, mount)
        learner.add_image(result.grid_image, result.heads, SAMPLE_INTERVAL_S, may_absorb=True)
    assert learner is not None
    return learner.get_background()
