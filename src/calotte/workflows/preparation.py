"""Complete a site from a source's first frames, once, before any frame is processed."""

import logging
import math
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from os import PathLike

import numpy as np

from calotte.calibration.cloud_mount import CloudSample
from calotte.calibration.depth_checks import check_frames
from calotte.calibration.diagnosis import check_settings_without_mount, correct_settings
from calotte.calibration.floor import make_no_floor_error
from calotte.config.site import Site
from calotte.errors import InputError, prefix_errors
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.pipeline.site import MISSING_TIME_MESSAGE
from calotte.sources.cloud_inference import infer_cloud_transform
from calotte.sources.options import DEFAULT_OPTIONS, SourceOptions
from calotte.sources.source import BadFrameError, Source, open_with_options
from calotte.workflows.inputs import collect_input_paths
from calotte.workflows.source_mount import estimate_source_mount
from calotte.writers.paths import InputPaths

logger = logging.getLogger("calotte")

type SourceLike = Source | str | PathLike[str] | np.ndarray
type SiteLike = Site | str | PathLike[str] | None

SAMPLED_FRAME_SPAN = 240
SAMPLED_FRAME_COUNT = 8


@dataclass(frozen=True)
class PreparedSource:
    source: Source
    site: Site
    sample_frames: list[Frame]
    notes: tuple[str, ...]  # the assumptions made
    inputs: InputPaths  # for `check_output_path`
    is_checked: bool = True  # whether settings that the frames contradict are an error
    is_mount_estimated: bool = False

    @property
    def mount(self) -> Mount:
        """The mount, which `prepare_source` has resolved."""
        assert self.site.mount is not None
        return self.site.mount

    def replace_site(self, site: Site, *notes: str) -> PreparedSource:
        """Return a copy with `site`, and with `notes` that say what changed."""
        return replace(self, site=site, notes=(*self.notes, *notes))

    def make_sample(self) -> CloudSample:
        return CloudSample.from_frames(self.sample_frames, self.site.camera)

    def adapt_mount(self, mount: Mount) -> Mount:
        """Return the configured `mount`, with the angles of the source if that is a cloud with a known up axis."""
        transform = self.source.cloud_transform
        if transform and transform.z_up_mount and transform.is_up_known:
            return self.make_sample().resolve_level_mount(transform.z_up_mount, mount)
        return mount

    def check_frames(self, check_scale: bool) -> bool:
        """Raise `InputError` unless the camera fits the sampled frames. Return whether they have any valid depth."""
        with prefix_errors(self.source.name if len(self.source.paths) < 2 else self.sample_frames[0].name):
            return check_frames(self.sample_frames, self.site.camera, check_scale=check_scale)

    def check_timestamps(self) -> None:
        if self.sample_frames[0].time is None and not self.site.camera.fps:
            raise InputError(f"{self.source.name}: {MISSING_TIME_MESSAGE}")


def load_site(site: SiteLike) -> Site:
    if site is None:
        return Site()
    return site if isinstance(site, Site) else Site.load(site)


def read_sample_frames(source: Source, span: int = SAMPLED_FRAME_SPAN, count: int = SAMPLED_FRAME_COUNT) -> list[Frame]:
    """Return up to about `count` readable frames, evenly spaced among the first `span`."""
    frames: list[Frame] = []
    errors = []
    stride = math.ceil(min(len(source), span) / count)
    for index, lazy_frame in enumerate(source.iter_lazy_frames(0, span)):
        if index % stride == 0 or not frames:
            try:
                frames.append(lazy_frame())
            except BadFrameError as error:
                errors.append(error)
    if not frames:
        raise errors[0]
    return frames


def resolve_source(
    source: SourceLike, options: SourceOptions, *, site: SiteLike = None, mount: Mount | None = None
) -> PreparedSource:
    """Open `source`, transform its clouds to the optical frame, and resolve the camera. The mount may stay unknown."""
    source = open_with_options(source, options)
    inputs = collect_input_paths(source, site=site, camera=options.camera)
    site = load_site(site)
    frames = read_sample_frames(source)
    embedded_camera = None
    notes: tuple[str, ...] = ()
    with suppress(BadFrameError):
        embedded_camera = source.first_file.camera
        notes = source.first_file.notes
    with prefix_errors(source.name):
        if frames[0].is_cloud:
            transform = infer_cloud_transform(source, frames, options)
            source = replace(source, cloud_transform=transform)
            embedded_camera = transform.camera
            notes += transform.notes
            frames = [transform.transform_frame(frame) if frame.is_cloud else frame for frame in frames]
        camera = options.resolve_camera(site.camera, embedded_camera, frames[0])
    if source.cloud_transform:  # A cloud has z.
        camera = replace(camera, radial_range=False)
    return PreparedSource(source, replace(site, camera=camera, mount=mount or site.mount), frames, notes, inputs)


def prepare_source(
    source: SourceLike,
    options: SourceOptions = DEFAULT_OPTIONS,
    *,
    site: SiteLike = None,
    mount: Mount | None = None,
    check: bool = True,
) -> PreparedSource:
    """Return `source` with a complete site.

    With `check`, a setting that the first frames contradict is corrected with a note, or else raises `InputError`.
    """
    prepared = resolve_source(source, options, site=site, mount=mount)
    has_valid_depth = prepared.check_frames(check_scale=False)
    is_mount_estimated = prepared.site.mount is None
    with prefix_errors(prepared.source.name):
        if check and has_valid_depth and is_mount_estimated:
            camera, notes = check_settings_without_mount(prepared.sample_frames, prepared.site.camera)
            prepared = prepared.replace_site(replace(prepared.site, camera=camera), *notes)
        prepared = _resolve_mount(prepared, has_valid_depth)
        if check and has_valid_depth:
            site, notes = correct_settings(prepared.sample_frames, prepared.site, is_mount_estimated=is_mount_estimated)
            prepared = prepared.replace_site(site, *notes)
    for note in prepared.notes:
        logger.info(note)
    return replace(prepared, is_checked=check, is_mount_estimated=is_mount_estimated)


def _resolve_mount(prepared: PreparedSource, has_valid_depth: bool) -> PreparedSource:
    """Return `prepared` with the configured mount, or else with an estimate."""
    site = prepared.site
    if site.mount:
        return prepared.replace_site(replace(site, mount=prepared.adapt_mount(site.mount)))
    if not has_valid_depth:
        raise make_no_floor_error("the first frames have no valid depth")
    mount = estimate_source_mount(prepared.source, site).mount
    note = f"No mount is configured. The floor gives {mount}; `calotte calibrate` saves it."
    transform = prepared.source.cloud_transform
    if transform and transform.is_up_known:
        note = f"The floor is taken to be {mount.height:.2f} m under the sensor."
    return prepared.replace_site(replace(site, mount=mount), note)
