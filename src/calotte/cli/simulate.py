"""Write simulated depth frames or lidar scans with their exact ground truth."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli.options import add_mount_arguments, get_mount_override, parse_frame_size
from calotte.cli.terminal import show_progress

SENSOR_KINDS = {
    "structured-light": "structured light", "time-of-flight": "time of flight", "stereo": "stereo", "ideal": "ideal",
    "lidar-16": "16 beams", "lidar-32": "32 beams", "lidar-32-non-uniform": "32 non-uniform beams",
    "lidar-64": "64 beams", "lidar-128": "128 beams", "lidar-dome": "dome", "lidar-rosette": "rosette",
    "lidar-non-repetitive": "non-repetitive", "lidar-raster": "raster",
}  # fmt: skip


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="a new or empty directory")
    parser.add_argument(
        "--scene", choices=("doorway", "rooms"), default="doorway", help="a sequence, or a room per frame"
    )
    parser.add_argument("--frames", type=int, default=150, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--sensor", choices=SENSOR_KINDS, default="structured-light", metavar="KIND", help="%(choices)s"
    )
    parser.add_argument("--size", type=parse_frame_size, metavar="WxH", help="of a camera; default: 640x480")
    parser.add_argument("--view", type=float, metavar="DEGREES", help="a camera's horizontal field of view")
    parser.add_argument("--fps", type=float, default=15.0, help="default: %(default)g")
    parser.add_argument("--mount-error", type=float, default=0.0, metavar="DEGREES", help="perturb the saved mount")
    add_mount_arguments(parser)


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.simulate import get_default_mount, simulate_case

    sensor_kind = SENSOR_KINDS[arguments.sensor]
    head_counts = simulate_case(
        arguments.directory,
        scene=arguments.scene,
        frame_count=arguments.frames,
        seed=arguments.seed,
        sensor_kind=sensor_kind,
        frame_size=arguments.size,
        fov_degrees=arguments.view,
        mount=get_mount_override(arguments, get_default_mount(arguments.scene, sensor_kind)),
        fps=arguments.fps,
        mount_error_degrees=arguments.mount_error,
    )
    head_count = sum(show_progress(head_counts, arguments.frames, "Simulating"))
    print(f"Wrote {arguments.frames} frames with {head_count} heads to {arguments.directory}.")
