"""Write simulated frames and their ground truth as a case directory."""

from collections.abc import Iterator
from copy import replace
from itertools import count, islice
from pathlib import Path
from typing import Literal, NamedTuple

from calotte.config.site import Site
from calotte.errors import InputError
from calotte.geometry.mount import Mount
from calotte.simulation.cloud_scenes import random_site
from calotte.simulation.clouds import RenderedCloud, render_scan
from calotte.simulation.doorway import Doorway
from calotte.simulation.lidar_recordings import (
    LidarDoorway,
    align_with_lidar_axes,
    draw_unobstructed_lidar,
    to_lidar_axes,
)
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount, random_room
from calotte.simulation.scan_patterns import PATTERN_KIND_WEIGHTS
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import RenderedFrame
from calotte.sources.readers import ground_truth
from calotte.writers.cases import CaseWriter

DEFAULT_MOUNTS = {"doorway": Mount(3.0, 90.0), "rooms": Mount(2.4, 25.0)}
DEFAULT_LIDAR_MOUNT = Mount(1.2, 0.0)
DEFAULT_DOME_MOUNT = Mount(3.0, 0.0, 180.0)
DEFAULT_FRAME_SIZE = (640, 480)
HEIGHT_ERROR_M_PER_DEG = 0.03
SIDE_RANGE_PX = (32, 4096)
FPS_RANGE = (0.1, 1000)
FOV_RANGE_DEG = (20, 150)


class _Sequence(NamedTuple):
    site: Site
    frames: Iterator[RenderedFrame | RenderedCloud]  # endless
    doorway: Doorway | None = None  # which records the true crossings


def get_default_mount(scene: str, sensor_kind: str) -> Mount:
    if sensor_kind in PATTERN_KIND_WEIGHTS:
        return DEFAULT_DOME_MOUNT if sensor_kind == "dome" else DEFAULT_LIDAR_MOUNT
    return DEFAULT_MOUNTS[scene]


def simulate_case(
    output_directory: Path,
    *,
    scene: Literal["doorway", "rooms"],
    frame_count: int,
    seed: int,
    sensor_kind: str,
    frame_size: tuple[int, int] | None,
    fov_degrees: float | None,
    mount: Mount | None,
    fps: float,
    mount_error_degrees: float,
) -> Iterator[int]:
    """Yield each frame's number of required heads after it is written.

    `sensor_kind` is that of a depth camera or of a scan pattern. `frame_size` and `fov_degrees` apply to a camera.
    A "doorway" is one sequence, with tracks and crossings. In "rooms", each frame is another room. The mount in the
    site file is off by about `mount_error_degrees`, and by HEIGHT_ERROR_M_PER_DEG for each degree.
    """
    if frame_count < 1:
        raise InputError(f"--frames {frame_count} is out of range. Give 1 or more.")
    is_lidar = sensor_kind in PATTERN_KIND_WEIGHTS
    if is_lidar and (frame_size or fov_degrees):
        raise InputError("a lidar's scan pattern sets its resolution and its field of view. Omit --size and --view.")
    frame_size = frame_size or DEFAULT_FRAME_SIZE
    for side in frame_size:
        _check_option_range("--size", side, SIDE_RANGE_PX)
    _check_option_range("--fps", fps, FPS_RANGE)
    if fov_degrees:
        _check_option_range("--view", fov_degrees, FOV_RANGE_DEG)

    rng = RandomGenerator(f"simulate {seed}")
    mount = mount or get_default_mount(scene, sensor_kind)
    if is_lidar:
        site, frames, doorway = _create_lidar_sequence(rng, scene, sensor_kind, mount, seed, fps)
    else:
        sensor = Sensor.random(rng, sensor_kind, frame_size, fov_degrees)
        site, frames, doorway = _create_camera_sequence(rng, scene, sensor, mount, seed, fps)
    if mount_error_degrees:
        mount = perturb_mount(mount, rng, mount_error_degrees, HEIGHT_ERROR_M_PER_DEG * mount_error_degrees)
        site = replace(site, mount=align_with_lidar_axes(mount) if is_lidar else mount)

    writer = CaseWriter(output_directory, site)
    for index, frame in enumerate(islice(frames, frame_count)):
        if isinstance(frame, RenderedCloud):
            required_count, tracks = _write_cloud(writer, index, frame)
        else:
            required_count, tracks = _write_depth_frame(writer, index, frame)
        if doorway:
            writer.add_rows(ground_truth.TRACKS_FILE_NAME, ground_truth.TRACK_COLUMNS, tracks)
            crossings = [(index, crossing.direction) for crossing in doorway.crossings if crossing.frame == index]
            writer.add_rows(ground_truth.CROSSINGS_FILE_NAME, ground_truth.CROSSING_COLUMNS, crossings)
        yield required_count


def _create_camera_sequence(
    rng: RandomGenerator, scene: str, sensor: Sensor, mount: Mount, seed: int, fps: float
) -> _Sequence:
    if scene == "doorway":
        doorway = Doorway(sensor, mount, seed=seed, fps=fps)
        return _Sequence(doorway.site, doorway.shots(), doorway)
    frames = (random_room(rng, sensor, mount).render_frame(rng) for _ in count())
    return _Sequence(Site(sensor.make_camera(), mount), frames)


def _create_lidar_sequence(
    rng: RandomGenerator, scene: str, kind: str, mount: Mount, seed: int, fps: float
) -> _Sequence:
    lidar = draw_unobstructed_lidar(rng, kind)
    if scene == "doorway":
        doorway = LidarDoorway(lidar, mount, seed=seed, fps=fps)
        return _Sequence(doorway.site, doorway.iter_scans(), doorway.scene)
    scans = (render_scan(random_site(rng, lidar, mount), lidar, rng) for _ in count())
    return _Sequence(Site(mount=align_with_lidar_axes(mount)), scans)


def _check_option_range(option: str, value: float, limits: tuple[float, float]) -> None:
    if not limits[0] <= value <= limits[1]:
        raise InputError(f"{option} {value} is out of range. Give {limits[0]} to {limits[1]}.")


def _write_depth_frame(writer: CaseWriter, index: int, frame: RenderedFrame) -> tuple[int, list[tuple]]:
    """Write `frame` and its labels. Return the number of required heads, and the rows of the tracks."""
    writer.add_frame(frame.depth)
    labels = [(index, *(round(value, 3) for value in head.label), int(head.required)) for head in frame.heads]
    writer.add_rows(ground_truth.LABELS_FILE_NAME, ground_truth.LABEL_COLUMNS, labels)
    tracks = [(index, head.id, *head.center.round(4), round(head.visible_fraction, 2)) for head in frame.heads]
    return sum(head.required for head in frame.heads), tracks


def _write_cloud(writer: CaseWriter, index: int, cloud: RenderedCloud) -> tuple[int, list[tuple]]:
    """Do what `_write_depth_frame` does. A head without returns is optional: only the body indicates its position."""
    writer.add_cloud(to_lidar_axes(cloud.points))
    labels = [
        (index, *to_lidar_axes(person.center_sensor).round(3), int(person.required and person.head_point_count > 0))
        for person in cloud.people
    ]
    writer.add_rows(ground_truth.LABELS_FILE_NAME, ground_truth.POINT_LABEL_COLUMNS, labels)
    tracks = [(index, person.id, *person.center.round(4), int(person.required)) for person in cloud.people]
    return sum(label[-1] for label in labels), tracks
