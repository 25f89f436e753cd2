"""Estimate a sensor's mount, and save it."""

import logging
from copy import replace
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from calotte.calibration.background_file import get_background_path, save_background
from calotte.calibration.diagnosis import check_settings_without_mount, diagnose_settings
from calotte.config.site import Site
from calotte.config.site_writer import save_site
from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount
from calotte.plots.overlays import draw_floor
from calotte.sources.options import SourceOptions
from calotte.workflows.background import learn_source_background
from calotte.workflows.preparation import PreparedSource, SiteLike, SourceLike, load_site, resolve_source
from calotte.workflows.recalibration import load_site_background, recalibrate_site
from calotte.workflows.source_mount import estimate_source_mount
from calotte.writers.paths import InputPaths
from calotte.writers.records import check_output_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger("calotte")

IMAGE_DIRECTORY_NAME = "calibration"  # for the default image, if the site file is among the frames


@dataclass(frozen=True)
class Calibration:
    mount: Mount
    site: Site  # with that mount, and the camera that was used
    depth_image: DepthImage
    height_std_m: float | None = None  # the standard deviations of an estimated mount; None if it was given
    angle_std_deg: float | None = None

    def draw_floor(self) -> Image.Image:
        """Return a frame with the estimated floor in green."""
        return draw_floor(self.depth_image, self.mount)

    def plot(self) -> Figure:
        from calotte.plots.figures import plot_image  # matplotlib is slow to import.

        return plot_image(self.draw_floor(), f"The floor: {self.mount}")

    def save_site(self, path: str | PathLike[str], template_path: Path | None = None) -> None:
        """Write the site file, with the comments of `template_path`, or else of the existing file."""
        save_site(self.site, Path(path), template_path)


class SavedCalibration(NamedTuple):
    calibration: Calibration
    image_path: Path
    background_path: Path
    region_note: str | None  # set if the lines, zones and masks were moved, or need redrawing


def calibrate(
    source: SourceLike, *, site: SiteLike = None, mount: Mount | None = None, check: bool = True, **options: Any
) -> Calibration:
    """Estimate the sensor's height, tilt and roll from the floor and the people in `source`.

    Raise `InputError` if the frames do not determine them. The argument `mount` is used as it is; a mount in `site`
    is replaced. `options` are those of `calotte.detect`.
    """
    prepared = resolve_source(source, SourceOptions.from_keywords(**options), site=load_site(site))
    return _calibrate_source(prepared, mount, check)


def calibrate_to_files(
    source: str,
    options: SourceOptions,
    *,
    site_path: Path | None,
    mount: Mount | None,
    check: bool,
    output_path: Path,
    image_path: Path | None = None,
) -> SavedCalibration:
    """Calibrate, then write the site to `output_path`, its background beside it, and the floor to `image_path`."""
    check_output_path(output_path, (".toml",))
    site = load_site(site_path)
    template_path = site_path
    if output_path.exists() and not (site_path and output_path.samefile(site_path)):
        site = _merge_sites(site, Site.load(output_path), output_path)
        template_path = output_path
    prepared = resolve_source(source, options, site=site)
    background_path = get_background_path(output_path)
    check_output_path(output_path, (".toml",), prepared.inputs, is_site_update=True)
    prepared.inputs.check_output(background_path)
    if image_path:
        check_output_path(image_path, (".png", ".jpg"), prepared.inputs)
    image_path = image_path or _select_image_path(output_path, prepared.inputs)

    calibration = _calibrate_source(prepared, mount, check)
    # The masks are in the old floor frame.
    background = learn_source_background(replace(prepared, site=replace(calibration.site, masks=())))
    old_backgrounds = (load_site_background(path, site) for path in (output_path, site_path) if path)
    old_site = replace(site, camera=calibration.site.camera)
    new_site, region_note = recalibrate_site(old_site, next(filter(None, old_backgrounds), None), background)
    if new_site.regions != calibration.site.regions:
        region_note = "The sensor has moved. The lines, zones and masks keep their positions in the room."
    assert new_site.mount is not None
    calibration = replace(calibration, mount=new_site.mount, site=new_site)

    calibration.save_site(output_path, template_path)
    save_background(replace(background, mount=new_site.mount), background_path)
    image_path.parent.mkdir(exist_ok=True)
    calibration.draw_floor().save(image_path)
    return SavedCalibration(calibration, image_path, background_path, region_note)


def _select_image_path(output_path: Path, inputs: InputPaths) -> Path:
    """Return NAME-floor.png beside `output_path`, or in a subdirectory if it would be read as a frame there."""
    image_path = output_path.with_name(f"{output_path.stem}-floor.png")
    if inputs.is_frame_path(image_path):
        image_path = image_path.parent / IMAGE_DIRECTORY_NAME / image_path.name
    inputs.check_output(image_path)
    return image_path


def _merge_sites(site: Site, existing: Site, existing_path: Path) -> Site:
    """Return `site` with all that the `existing` output holds, or raise `InputError` if their settings conflict."""
    settings = replace(site, camera=Camera(), mount=None)
    existing_settings = replace(existing, camera=Camera(), mount=None)
    has_new_settings = settings not in (Site(), existing_settings)
    if has_new_settings and existing_settings != Site():
        raise InputError(f"{existing_path}: it holds other settings than --site, which would be lost. Name a new file.")
    camera = replace(
        site.camera if site.camera.fx else existing.camera,
        depth_scale=site.camera.depth_scale or existing.camera.depth_scale,
        fps=site.camera.fps or existing.camera.fps,
    )
    return replace(site if has_new_settings else existing, camera=camera)


def _calibrate_source(prepared: PreparedSource, mount: Mount | None, check: bool) -> Calibration:
    frames = prepared.sample_frames
    prepared.check_frames(check_scale=False)
    with prefix_errors(prepared.source.name):
        transform = prepared.source.cloud_transform
        if check:
            camera, notes = check_settings_without_mount(frames, prepared.site.camera)
            prepared = replace(prepared, site=replace(prepared.site, camera=camera))
            for note in notes:
                logger.info(note)
        standard_deviations: list[float] = []
        if mount is None:
            mount, *standard_deviations = estimate_source_mount(prepared.source, prepared.site)
        else:
            mount = prepared.adapt_mount(mount)
        site = replace(prepared.site, camera=_complete_camera(prepared)).replace_mount(mount)
        if check and not transform:
            diagnosis = diagnose_settings(frames, site, is_mount_estimated=bool(standard_deviations))
            if diagnosis and not diagnosis.is_mount_error:  # A mount that the user gives overrules the visible floor.
                raise InputError(diagnosis.message)
    assert site.mount is not None
    images = prepared.make_sample().images
    return Calibration(site.mount, site, images[len(images) // 2], *standard_deviations)


def _complete_camera(prepared: PreparedSource) -> Camera:
    """Return the camera with the frame size and the depth scale that were used."""
    frame = prepared.sample_frames[0]
    camera = prepared.site.camera
    if frame.is_cloud or prepared.source.cloud_transform:
        return camera
    height, width = frame.data.shape
    is_float = frame.data.dtype.kind == "f"
    depth_scale = camera.depth_scale if is_float else frame.get_depth_scale(camera.depth_scale)
    return replace(camera, width=width, height=height, depth_scale=depth_scale)
