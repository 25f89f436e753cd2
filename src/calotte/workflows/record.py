"""Record a live source as a case directory."""

import statistics
from collections import deque
from contextlib import suppress
from copy import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calotte.config.site import Site
from calotte.config.site_writer import save_site
from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.depth_image import DepthImage, unproject_frame
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.sources.options import SourceOptions
from calotte.sources.source import open_source
from calotte.workflows.inputs import collect_input_paths
from calotte.workflows.live import open_live_source
from calotte.writers.cases import CaseWriter, get_frame_path

MAX_FPS = 10_000
MAX_ROUND_TRIP_ERROR_M = 0.01
TIME_TOLERANCE_S = 1e-9
STEP_HISTORY_LENGTH = 15
# A step that exceeds both limits is a jump of the clock, or a pause of the source.
MIN_JUMP_S = 1.0
MIN_JUMP_TO_STEP_RATIO = 4


def record_case(
    source_name: str,
    options: SourceOptions,
    *,
    site: Site,
    mount: Mount | None,
    check: bool,
    output_directory: Path,
    duration_s: float,
) -> int:
    """Save the next `duration_s` seconds of a live source in `output_directory`. Return the number of frames."""
    if not duration_s > 0:
        raise InputError(f"a duration of {duration_s} s is too short. Give --seconds a positive number.")
    _check_output_directory(output_directory, source_name)
    source = open_live_source(source_name, options, site=site, check=check, real_time=False)
    embedded_camera, frames = source.open_connection()
    first_frame = next(frames, None)
    with prefix_errors(source_name):
        transform = source.cloud_transform if first_frame and first_frame.is_cloud else None
        if first_frame is None or (first_frame.is_cloud and transform is None):
            raise InputError("there is no depth image to record. Check the source, and its --shape.")
        camera = options.resolve_camera(site.camera, embedded_camera, first_frame)
        if transform:
            _check_cloud_round_trip(first_frame, transform)
            saved_camera = Camera(fps=camera.fps)
        else:
            saved_camera = _make_pinhole_camera(DepthImage.from_frame(first_frame, camera), camera.fps)
    site = replace(site, camera=saved_camera, mount=mount or site.mount)
    writer = CaseWriter(output_directory, site)
    elapsed_s = 0.0
    recent_steps_s: deque[float] = deque(maxlen=STEP_HISTORY_LENGTH)
    last_time = first_frame.time or 0.0
    try:
        for frame in chain([first_frame], frames):
            step_s = _correct_step((frame.time or 0.0) - last_time, recent_steps_s)
            last_time = frame.time or 0.0
            if elapsed_s + step_s >= duration_s - TIME_TOLERANCE_S:
                break
            elapsed_s += step_s
            if transform:
                writer.add_cloud(_restore_cloud_axes(frame, transform))
            else:
                writer.add_frame(DepthImage.from_frame(frame, camera).depth)
    finally:  # Also after Ctrl+C or a lost sensor, so that the saved frames can be counted.
        if elapsed_s > 0:
            fps = round(min((writer.frame_count - 1) / elapsed_s, MAX_FPS), 3)
            save_site(replace(site, camera=replace(saved_camera, fps=fps)), output_directory / "site.toml")
    return writer.frame_count


def _correct_step(step_s: float, recent_steps_s: deque[float]) -> float:
    """Return `step_s`, or the usual step if the clock jumped in either direction. Add `step_s` to `recent_steps_s`."""
    usual_step_s = statistics.median_low(recent_steps_s or [0.0])
    if step_s > 0:
        recent_steps_s.append(step_s)
    return step_s if 0 <= step_s <= max(MIN_JUMP_S, MIN_JUMP_TO_STEP_RATIO * usual_step_s) else usual_step_s


def _check_output_directory(output_directory: Path, source_name: str) -> None:
    try:
        replayed_source = open_source(source_name)
    except InputError:  # A live source has no files. A wrong path is reported when the source is opened.
        return
    inputs = collect_input_paths(replayed_source)
    for suffix in (".png", ".npy"):
        inputs.check_output(get_frame_path(output_directory, 0, suffix))


def _restore_cloud_axes(frame: Frame, transform: CloudTransform) -> NDArray[np.float32]:
    """Return the points (n, 3) of `frame`, to which `transform` was applied, in the source's axes and in metres."""
    points = unproject_frame(frame, Camera())
    if transform.rotation is not None:
        points = points @ transform.rotation
    if transform.position is not None:
        points += transform.position * transform.scale
    return points.astype(np.float32)


def _check_cloud_round_trip(frame: Frame, transform: CloudTransform) -> None:
    """Raise `InputError` if the saved cloud would be read with another sensor pose, which would move all regions."""
    saved = Frame(_restore_cloud_axes(frame, transform))
    with suppress(InputError):
        reloaded = CloudTransform.from_frame(saved).transform_frame(saved).data
        if np.allclose(reloaded, unproject_frame(frame, Camera()), rtol=0, atol=MAX_ROUND_TRIP_ERROR_M):
            return
    raise InputError(
        "the sensor's pose in these clouds does not follow from their points alone, and a case directory cannot "
        "store it. Give the source itself to `calotte count`."
    )


def _make_pinhole_camera(image: DepthImage, fps: float | None) -> Camera:
    """Return the camera of `image`, which is already undistorted."""
    height, width = image.depth.shape
    return Camera(width, height, *image.intrinsics[:4], depth_scale=image.scale, fps=fps)
