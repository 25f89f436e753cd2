"""Describe a source, and the assumptions made in reading it."""

from collections import deque
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from calotte.calibration.depth_checks import describe_scale_error
from calotte.config.site import Site
from calotte.detection.fast.range_limit import measure_max_depth
from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.sources.intrinsics import find_intrinsics
from calotte.sources.options import SourceOptions
from calotte.sources.source import open_with_options
from calotte.writers.records import Record


def describe_source(path: str | PathLike[str], options: SourceOptions, site: Site) -> Record:
    """Describe a source by its first frame, as stored, or describe an intrinsics file."""
    with prefix_errors(path):
        if Path(path).is_file() and (file_camera := find_intrinsics(Path(path))):
            return {"kind": "intrinsics", **_describe_camera(file_camera)}
    source = open_with_options(path, options)
    frame = next(iter(source))
    first_file = source.first_file
    frame_kind = "cloud" if frame.is_cloud else "depth"
    description: Record = {
        "kind": "recording" if first_file.is_recording else frame_kind,
        "format": source.format,
        "frames": len(source),
    }
    notes = list(first_file.notes)
    embedded_camera = first_file.camera
    if frame.is_cloud:
        description |= _describe_cloud(frame)
        try:
            transform = CloudTransform.from_frame(frame, options.sensor_position, options.up)
            notes += transform.notes
            embedded_camera = transform.camera
            description |= _describe_range_image(transform.transform_frame(frame))
        except InputError as error:
            notes.append(f"For detecting heads, {error}")
    with prefix_errors(path):
        camera = options.resolve_camera(site.camera, embedded_camera, frame)
    description |= _describe_camera(camera)
    if not frame.is_cloud or frame.data.ndim == 3:
        description |= {"width": frame.data.shape[1], "height": frame.data.shape[0]}
    if not frame.is_cloud:
        description |= _describe_depth(frame, camera)
        notes += _list_depth_notes(frame, camera, description["median_depth_m"])
    if frame.time is not None:
        (last_frame,) = deque(source.iter_lazy_frames(), maxlen=1)
        description["duration_s"] = last_frame().time
    if first_file.topic:
        description["topic"] = first_file.topic
    return description | {"notes": notes}


def _describe_camera(camera: Camera) -> Record:
    return {key: value for key, value in msgspec.to_builtins(camera).items() if key != "depth_scale"}


def _describe_cloud(frame: Frame) -> Record:
    columns = frame.get_finite_points().T
    description: Record = {"points": columns.shape[1]}
    if columns.size:
        description["min"] = [column.min().item() for column in columns]
        description["max"] = [column.max().item() for column in columns]
    return description


def _describe_range_image(frame: Frame) -> Record:
    """Describe the spherical image that heads are detected in, if `frame`, in the optical frame, becomes one."""
    if not frame.is_cloud:
        return {}
    image = DepthImage.from_frame(frame, Camera())
    depth, _, intrinsics = image
    if not intrinsics.is_spherical:
        return {}
    elevations = np.degrees((intrinsics.cy - np.array([len(depth) - 1, 0])) / intrinsics.fy)
    return {
        "range_image_size": list(depth.shape[::-1]),
        "elevation_range_deg": elevations.round().tolist(),
        "detection_range_m": round(measure_max_depth(image), 1),
    }


def _describe_depth(frame: Frame, camera: Camera) -> Record:
    valid_values = frame.data[frame.to_meters() > 0]
    depth_scale = frame.get_depth_scale(camera.depth_scale)
    median_depth = round(float(np.median(valid_values)) * depth_scale, 7) if len(valid_values) else None
    return {"points": len(valid_values), "median_depth_m": median_depth, "depth_scale": depth_scale}


def _list_depth_notes(frame: Frame, camera: Camera, median_depth: float | None) -> list[str]:
    notes = []
    depth_scale = frame.get_depth_scale(camera.depth_scale)
    if frame.scale is None and depth_scale == 1:
        notes.append("The file has no unit: floats are taken as metres.")
    elif frame.scale is None and camera.depth_scale is None:
        notes.append("The file has no unit: integers are taken as millimetres.")
    if median_depth and (scale_error := describe_scale_error(median_depth, depth_scale)):
        notes.append(f"Warning: {scale_error}")
    try:
        camera.get_intrinsics(frame.data.shape)
    except InputError as error:
        notes.append(f"For detecting heads, {error}")
    return notes
