"""What the user states about a source, and the camera that results."""

import logging
from copy import replace
from dataclasses import dataclass, fields
from itertools import zip_longest
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

from calotte.errors import InputError
from calotte.geometry.camera import Camera
from calotte.geometry.cloud_metadata import parse_axis
from calotte.geometry.frame import Frame
from calotte.sources.intrinsics import read_intrinsics

logger = logging.getLogger("calotte")

type CameraLike = Camera | str | PathLike[str]  # a camera, a preset's name or an intrinsics file
type FrameRange = tuple[int | None, int | None] | range | slice

# Limits on the difference between two sets of intrinsics, as a fraction of the focal length.
MAX_ROUNDING_DIFFERENCE = 0.002
MAX_RECALIBRATION_DIFFERENCE = 0.05


@dataclass(frozen=True)
class SourceOptions:
    """Properties that a source may lack. Each overrides the site file and the source's own metadata."""

    depth_scale: float | None = None  # metres per stored unit, of integers and floats alike
    frame_size: tuple[int, int] | None = None  # width and height of raw frames
    topic: str | None = None  # of a recording, or the name of an array in an archive
    camera: CameraLike | None = None
    fps: float | None = None
    sensor_position: tuple[float, float, float] | None = None  # in a cloud, which has z up unless `up` is given
    frames: FrameRange | None = None  # the indices of the frames to read
    up: str | None = None  # the axis of a cloud that points up, such as "z" or "-y"

    def __post_init__(self) -> None:
        Camera(depth_scale=self.depth_scale, fps=self.fps)  # Validates both values.
        _ = self.frame_slice  # Validates `frames`.
        if self.up is not None:
            parse_axis(self.up)

    @property
    def frame_slice(self) -> slice:
        match self.frames:
            case None:
                return slice(None)
            case range(start=start, stop=stop, step=1) | slice(start=start, stop=stop, step=None | 1):
                pass
            case (start, stop) if not isinstance(self.frames, range):
                pass
            case _:
                raise InputError(f"frames={self.frames!r} is no range of consecutive frames. Give (start, stop).")
        are_indices = all(bound is None or (isinstance(bound, Integral) and int(bound) >= 0) for bound in (start, stop))
        if not are_indices or (stop is not None and stop <= (start or 0)):
            raise InputError(f"invalid frame range {start}:{stop}. Give integers with 0 <= start < stop.")
        return slice(start, stop)

    @classmethod
    def from_keywords(cls, *, shape: tuple[int, int] | None = None, **keywords: Any) -> Self:
        """Build the options from the keywords of the public functions, which call `frame_size` `shape`."""
        field_names = [field.name for field in fields(cls) if field.name != "frame_size"]
        if unknown_names := keywords.keys() - field_names:
            valid_names = ", ".join(["site", "mount", "check", "shape", *field_names])
            raise TypeError(f"unknown setting {min(unknown_names)!r}. Use {valid_names}.")
        return cls(frame_size=shape, **keywords)

    def resolve_camera(self, configured: Camera, embedded: Camera | None, frame: Frame) -> Camera:
        """Return the camera for `frame`'s source.

        The intrinsics come from the first that has them: these options, the site's `configured` camera, or the one
        `embedded` in the source. Raise `InputError` if the last two differ by more than a recalibration explains.
        """
        override = self._load_camera(frame)
        if embedded and embedded.fx and configured.fx and not (override and override.fx) and not frame.is_cloud:
            _check_configured_intrinsics(configured, embedded, frame.data.shape)
        camera = next((camera for camera in (override, configured, embedded) if camera and camera.fx), configured)
        preferred = override or configured
        return replace(
            camera,
            depth_scale=preferred.depth_scale or configured.depth_scale,
            fps=self.fps or preferred.fps or configured.fps,
            radial_range=camera.radial_range or configured.radial_range,  # It describes the values, not the optics.
        )

    def _load_camera(self, frame: Frame) -> Camera | None:
        if self.camera is None or isinstance(self.camera, Camera):
            return self.camera
        if not isinstance(self.camera, str) or Path(self.camera).suffix or Path(self.camera).is_file():
            return read_intrinsics(self.camera)
        if frame.is_cloud:
            return None
        height, width = frame.data.shape
        return Camera.from_preset(self.camera, width, height)


def _check_configured_intrinsics(configured: Camera, embedded: Camera, shape: tuple[int, ...]) -> None:
    height, width = shape
    if (embedded.width or width, embedded.height or height) != (width, height):
        return  # The source's intrinsics are for other frames, so the site's are needed.
    configured_values = configured.get_intrinsics(shape)
    embedded_values = embedded.get_intrinsics(shape)
    difference = max(abs(a - b) for a, b in zip(configured_values, embedded_values, strict=True)) / embedded_values.fx
    template = "fx = {:.1f}, fy = {:.1f}, cx = {:.1f}, cy = {:.1f}"
    comparison = (
        f"intrinsics under [camera] in the site file ({template.format(*configured_values)}) differ from the "
        f"source's own ({template.format(*embedded_values)})"
    )
    if difference > MAX_RECALIBRATION_DIFFERENCE:
        raise InputError(
            f"the {comparison} by {difference:.0%}, too much for a recalibration of the same sensor. Remove fx, fy, "
            "cx and cy from [camera] to use the source's, or override both with --intrinsics FILE."
        )
    if difference > MAX_ROUNDING_DIFFERENCE:
        logger.warning("The %s. The site file's are used.", comparison)
    elif not _has_same_distortion(configured, embedded):
        logger.warning(
            "The distortion under [camera] in the site file %s differs from the source's own %s. "
            "The site file's is used.",
            list(configured.distortion),
            list(embedded.distortion),
        )


def _has_same_distortion(camera: Camera, other: Camera) -> bool:
    pairs = zip_longest(camera.distortion, other.distortion, fillvalue=0.0)
    return all(abs(a - b) <= MAX_ROUNDING_DIFFERENCE for a, b in pairs)


DEFAULT_OPTIONS = SourceOptions()
