"""Measure, in simulated rooms, the mount estimator's outcomes and how often the checks reject correct settings."""

import argparse
from collections import Counter, defaultdict
from itertools import chain

import numpy as np

from calotte import Frame, InputError, Site
from calotte.calibration.diagnosis import diagnose_settings
from calotte.calibration.mount_estimation import BATCH_SIZES, estimate_mount
from calotte.calibration.planes import compute_angle
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import MIN_HEIGHT_M, Mount
from calotte.simulation.cloud_scenes import random_lidar_scene, random_merged_scene
from calotte.simulation.clouds import RenderedCloud
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount, random_room
from calotte.simulation.stage import RenderedFrame, Stage
from calotte.simulation.walkers import animate_room, can_walk
from calotte.sources.options import SourceOptions
from calotte.workflows.preparation import prepare_source
from calotte.workflows.source_mount import estimate_frames_mount

TURNOVERS = (0.0, 0.125)  # In every second room, a new person replaces each walker after 8 frames on average.
FLOOR_TOLERANCE_M = 0.05
MIN_VISIBLE_FLOOR_FRACTION = 0.05
MAX_HEIGHT_ERROR_M = 0.15
MAX_ANGLE_ERROR_DEG = 5
MAX_CLOUD_HEIGHT_ERROR_M = 0.1
MAX_CLOUD_ANGLE_ERROR_DEG = 2
MERGED_SCENE_STRIDE = 5


def has_walkers(frame: RenderedFrame) -> bool:
    return any(head.required and can_walk(head.person) for head in frame.heads)


def describe_scene(stage: Stage, frame: RenderedFrame) -> str:
    """Return the label of the table row for the room whose first frame is `frame`."""
    heights = stage.mount.to_floor(stage.sensor.intrinsics.unproject_image(frame.depth / 1000))[..., 2]
    floor_fraction = np.mean((np.abs(heights) < FLOOR_TOLERANCE_M) & (frame.depth > 0))
    visibility = "in view" if floor_fraction > MIN_VISIBLE_FLOOR_FRACTION else "on under 5 % of the image"
    if has_walkers(frame):
        return f"Floor {visibility}, with people"
    has_people = any(head.required for head in frame.heads)
    return f"Floor {visibility}, {'with motionless' if has_people else 'without'} people"


def classify_calibration(room: Stage, frame: RenderedFrame, rng: RandomGenerator, turnover: float) -> list[str]:
    """Return "correct", "incorrect" or "rejected", and "covered" if two standard deviations include the error."""
    stages = animate_room(room, rng, turnover) if has_walkers(frame) else [room] * (BATCH_SIZES[0] - 1)
    frames = chain([frame], (stage.render_frame(rng) for stage in stages))
    try:
        estimate = estimate_mount(DepthImage(frame.depth, 0.001, room.sensor.intrinsics) for frame in frames)
    except InputError:
        return ["rejected"]
    height_error = abs(estimate.mount.height - room.mount.height)
    angle_error = np.degrees(np.arccos(min(estimate.mount.up @ room.mount.up, 1)))
    is_correct = height_error < MAX_HEIGHT_ERROR_M and angle_error < MAX_ANGLE_ERROR_DEG
    is_covered = height_error < 2 * estimate.height_std_m and angle_error < 2 * estimate.angle_std_deg
    return ["correct" if is_correct else "incorrect", *["covered"] * bool(is_covered)]


def classify_cloud_mount(cloud: RenderedCloud, *, is_up_known: bool) -> str:
    up = cloud.mount.up if is_up_known else np.array([0.0, -1.0, 0.0])
    transform = CloudTransform(z_up_mount=Mount.from_up(up, MIN_HEIGHT_M), is_up_known=is_up_known)
    try:
        mount = estimate_frames_mount([Frame(cloud.points)], Site(), transform).mount
    except InputError:
        return "rejected"
    is_height_correct = abs(mount.height - cloud.mount.height) < MAX_CLOUD_HEIGHT_ERROR_M
    is_angle_correct = compute_angle(mount.up, cloud.mount.up) < MAX_CLOUD_ANGLE_ERROR_DEG
    return "correct" if is_height_correct and is_angle_correct else "incorrect"


def measure_clouds(scene_count: int) -> None:
    """Print the outcomes for single clouds: of unknown orientation, and with only the up direction given."""
    counts_by_label: dict[str, Counter] = defaultdict(Counter)
    for scene_index in range(scene_count):
        rng = RandomGenerator(f"cloud calibration {scene_index}")
        is_merged = scene_index % MERGED_SCENE_STRIDE == 0
        cloud = random_merged_scene(rng) if is_merged else random_lidar_scene(rng)
        counts = counts_by_label["Merged cloud, up axis given" if is_merged else "Lidar, up axis given"]
        counts[classify_cloud_mount(cloud, is_up_known=True)] += 1
        if not is_merged:
            counts_by_label["Lidar, any orientation"][classify_cloud_mount(cloud, is_up_known=False)] += 1
        counts["false_alarms"] += diagnose_settings([Frame(cloud.points)], Site(mount=cloud.mount)) is not None

    print("| Cloud | Right | Refused | Wrong |\n|---|--:|--:|--:|")
    for label, counts in sorted(counts_by_label.items()):
        print(f"| {label} | {counts['correct']} | {counts['rejected']} | {counts['incorrect']} |")
    false_alarm_count = sum(counts["false_alarms"] for counts in counts_by_label.values())
    print(f"\nRight settings contradicted: {false_alarm_count} of {scene_count}")


def measure_rooms(room_count: int) -> None:
    counts_by_label: dict[str, Counter] = defaultdict(Counter)
    for room_index in range(room_count):
        rng = RandomGenerator(f"calibration {room_index}")
        room = random_room(rng)
        frame = room.render_frame(rng)
        counts = counts_by_label[describe_scene(room, frame)]
        options = SourceOptions(camera=room.sensor.make_camera())
        try:
            prepare_source(frame.depth, options, mount=perturb_mount(room.mount, rng))
        except InputError:
            counts["false_alarms"] += 1
        counts.update(classify_calibration(room, frame, rng, TURNOVERS[room_index % len(TURNOVERS)]))

    print("| Room | Right | Refused | Wrong | Error within 2 sd | Right settings stopped |\n|---|--:|--:|--:|--:|--:|")
    for label, counts in sorted(counts_by_label.items()):
        cells = " | ".join(str(counts[key]) for key in ("correct", "rejected", "incorrect", "covered", "false_alarms"))
        print(f"| {label} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=600)
    parser.add_argument("--clouds", type=int, help="default: a third of --rooms")
    arguments = parser.parse_args()
    measure_rooms(arguments.rooms)
    print()
    measure_clouds(arguments.rooms // 3 if arguments.clouds is None else arguments.clouds)


if __name__ == "__main__":
    main()
