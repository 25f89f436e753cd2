"""Arguments that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from calotte.errors import InputError

if TYPE_CHECKING:
    from calotte.geometry.mount import Mount
    from calotte.pipeline.batch import Workers
    from calotte.sources.options import SourceOptions
    from calotte.workflows.preparation import PreparedSource

LIVE_SOURCE_HELP = "realsense[:SERIAL], - for raw frames on standard input, demo, or a recording"


def parse_frame_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9][0-9]*)[xX]([1-9][0-9]*)", text)):
        raise ArgumentTypeError(f"{text!r} is not a frame size: write width x height, as in 640x480")
    return int(match[1]), int(match[2])


def parse_frame_range(text: str) -> tuple[int | None, int | None]:
    if not (match := re.fullmatch(r"([0-9]*):([0-9]*)", text.strip())):
        raise ArgumentTypeError(f"{text!r} is not a frame range: write START:STOP, as in 100:200, 100: or :200")
    start, stop = (int(bound) if bound else None for bound in match.groups())
    return start, stop


def add_method_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--method", choices=("fast", "paper"), default="fast", help="default: fast")


def add_mount_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("mount")
    group.add_argument("--height", type=float, metavar="METRES", help="of the sensor above the floor")
    group.add_argument("--tilt", type=float, metavar="DEGREES", help="below the horizon: 90 points straight down")
    group.add_argument("--roll", type=float, metavar="DEGREES", help="about the optical axis")


def add_source_arguments(parser: ArgumentParser, source_help: str = "a file, a directory or a quoted glob") -> None:
    parser.add_argument("source", metavar="SOURCE", help=source_help)
    parser.add_argument("--site", type=Path, metavar="FILE", help="the site file")
    group = parser.add_argument_group("source options")
    camera_group = group.add_mutually_exclusive_group()
    camera_group.add_argument("--camera", metavar="PRESET", help="a common sensor, such as kinect-v2 or realsense-d435")
    camera_group.add_argument("--intrinsics", type=Path, metavar="FILE", help="from ROS, OpenCV, Open3D or RealSense")
    group.add_argument("--depth-scale", type=float, metavar="METRES", help="per stored unit: 0.001 for millimetres")
    group.add_argument("--fps", type=float, help="the frame rate, for frames without timestamps")
    if source_help != LIVE_SOURCE_HELP:  # A live source has no frame indices.
        group.add_argument(
            "--frames", type=parse_frame_range, metavar="START:STOP", help="only these frames, from 0; STOP is excluded"
        )
    group.add_argument("--shape", type=parse_frame_size, metavar="WxH", help="the size of raw frames")
    group.add_argument("--topic", metavar="NAME", help="of a recording, or the array of an archive")
    group.add_argument(
        "--sensor-position", type=float, nargs=3, metavar=("X", "Y", "Z"), help="in a cloud; implies --up z"
    )
    group.add_argument("--up", metavar="AXIS", help="the axis of a cloud that points up: x, y, z, or as in --up=-y")
    group.add_argument(
        "--no-checks", action="store_false", dest="check", help="accept settings that the frames contradict"
    )


def add_worker_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("long runs")
    executor_group = group.add_mutually_exclusive_group()
    executor_group.add_argument("--workers", type=int, metavar="N", help="threads; default: all cores")
    executor_group.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, such as tcp://HOST:8786")
    group.add_argument("--skip-bad", action="store_true", help="record a corrupt frame and continue")


def get_mount_override(arguments: Namespace, base_mount: Mount | None) -> Mount | None:
    """Return `base_mount` with the values of --height, --tilt and --roll, or None if none is given."""
    from msgspec.structs import asdict

    from calotte.geometry.mount import Mount

    overrides = {key: value for key in ("height", "tilt", "roll") if (value := getattr(arguments, key)) is not None}
    if not overrides:
        return None
    values = (asdict(base_mount) if base_mount else {}) | overrides
    if getattr(arguments, "sensor_position", None) or getattr(arguments, "up", None):
        values.setdefault("tilt", 0)  # A cloud with a known up axis needs only the height.
    if "height" not in values or "tilt" not in values:
        raise InputError("a mount needs both --height and --tilt. Give both, or neither to estimate the mount.")
    return Mount(**values)


def get_source_options(arguments: Namespace) -> SourceOptions:
    from calotte.sources.options import SourceOptions

    return SourceOptions(
        depth_scale=arguments.depth_scale,
        frame_size=arguments.shape,
        topic=arguments.topic,
        camera=arguments.camera or arguments.intrinsics,
        fps=arguments.fps,
        sensor_position=arguments.sensor_position and tuple(arguments.sensor_position),
        frames=getattr(arguments, "frames", None),
        up=arguments.up,
    )


def get_workers(arguments: Namespace) -> Workers:
    from calotte.pipeline.batch import Workers

    return Workers(arguments.workers, arguments.scheduler, arguments.skip_bad)


def prepare_source_from_arguments(arguments: Namespace) -> PreparedSource:
    from calotte.workflows.preparation import load_site, prepare_source

    mount = get_mount_override(arguments, load_site(arguments.site).mount)
    return prepare_source(
        arguments.source, get_source_options(arguments), site=arguments.site, mount=mount, check=arguments.check
    )
