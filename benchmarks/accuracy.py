"""Recall and false positives by category, on simulated scenes outside the training set."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from calotte import Camera, Head, HeadDetector, InputError, Mount, Site
from calotte.evaluation.heads import match_heads, to_simulated_match_inputs
from calotte.simulation.cloud_scenes import random_lidar_scene, random_merged_scene
from calotte.simulation.clouds import RenderedCloud
from calotte.simulation.hard_rooms import random_hard_room
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount, random_room
from calotte.simulation.scan_patterns import PATTERN_KIND_WEIGHTS
from calotte.simulation.stage import Stage, TrueHead

MOUNT_ANGLE_STD_DEG = 1.5
MOUNT_HEIGHT_STD_M = 0.05
NEIGHBOR_RADIUS_M = 0.8
MIN_UNOCCLUDED_FRACTION = 0.85
CLOUD_TOLERANCE_M = 0.35  # from a head's center
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.96, 0.98, 0.99)  # The first is the default.
REFERENCE_FALSE_POSITIVE_RATE = 0.03  # per frame

# Each tuple of edges holds the inclusive upper limits of all its bins but the last.
RANGE_BINS = ("range under 2 m", "range 2 to 4 m", "range 4 to 5.5 m", "range 5.5 to 8 m", "range over 8 m")
RANGE_EDGES_M = (2, 4, 5.5, 8)
DENSITY_BINS = ("nobody within 0.8 m", "1 or 2 within 0.8 m", "3 or more within 0.8 m")
NEIGHBOR_COUNT_EDGES = (0, 2)
TILT_BINS = ("tilt under 20°", "tilt 20 to 65°", "tilt over 65°")
TILT_EDGES_DEG = (20, 65)

TAGS = ("adult", "child", "carried child", "seated", "bent", "crouched", "raised arms", "long hair", "hat", "hood")
HARD_TAGS = ("toddler", "carried child", "wheelchair", "bent", "lying", "stairs", "ramp", "dark clothes", "dark hair")
SENSORS = ("structured light", "time of flight", "stereo", "160x120")


class Trial(NamedTuple):
    frame: np.ndarray
    site: Site
    match_detections: Callable[[list[Head]], tuple[np.ndarray, np.ndarray]]  # returns what `match_heads` does
    frame_categories: list[str]
    head_categories: list[list[str]]  # of each required head


@dataclass
class Counts:
    """The arrays have one element for each of THRESHOLDS."""

    frame_count: int = 0
    head_count: int = 0
    true_positives: np.ndarray = field(default_factory=lambda: np.zeros(len(THRESHOLDS)))
    false_positives: np.ndarray = field(default_factory=lambda: np.zeros(len(THRESHOLDS)))


def categorize_range(center_sensor: np.ndarray) -> str:
    return RANGE_BINS[np.searchsorted(RANGE_EDGES_M, np.linalg.norm(center_sensor))]


def categorize_head(head: TrueHead, stage: Stage) -> list[str]:
    distances = [np.linalg.norm(other.head_center[:2] - head.center[:2]) for other in stage.people]
    neighbor_count = sum(distance < NEIGHBOR_RADIUS_M for distance in distances) - 1  # without `head` itself
    density_bin = DENSITY_BINS[np.searchsorted(NEIGHBOR_COUNT_EDGES, neighbor_count)]
    categories = [categorize_range(head.center_sensor), density_bin, *head.person.tags]
    return [*categories, "partly hidden"] if head.visible_fraction < MIN_UNOCCLUDED_FRACTION else categories


def misstate_mount(mount: Mount, rng: RandomGenerator) -> Mount:
    return perturb_mount(mount, rng, MOUNT_ANGLE_STD_DEG, MOUNT_HEIGHT_STD_M)


def make_room_trial(stage: Stage, rng: RandomGenerator) -> Trial:
    frame = stage.render_frame(rng)
    camera = stage.sensor.make_camera()
    height, width = stage.sensor.shape
    return Trial(
        frame.depth,
        Site(camera, misstate_mount(stage.mount, rng)),
        lambda heads: match_heads(*to_simulated_match_inputs(heads, frame, camera)),
        [TILT_BINS[np.searchsorted(TILT_EDGES_DEG, stage.mount.tilt)], stage.sensor.kind, f"{width}x{height}"],
        [categorize_head(head, stage) for head in frame.heads if head.required],
    )


def make_cloud_trial(cloud: RenderedCloud, rng: RandomGenerator) -> Trial:
    centers = np.reshape([person.center_sensor for person in cloud.people], (-1, 3))
    is_required = np.array([person.required for person in cloud.people], bool)

    def match_detections(heads: list[Head]) -> tuple[np.ndarray, np.ndarray]:
        distances = np.linalg.norm(np.reshape([head.center_sensor for head in heads], (-1, 1, 3)) - centers, axis=2)
        rows, columns = linear_sum_assignment(np.minimum(distances, CLOUD_TOLERANCE_M))
        is_match = distances[rows, columns] < CLOUD_TOLERANCE_M
        is_detected = np.isin(np.flatnonzero(is_required), columns[is_match])
        return is_detected, ~np.isin(np.arange(len(heads)), rows[is_match])

    head_categories = [
        [categorize_range(person.center_sensor), *person.person.tags] for person in cloud.people if person.required
    ]
    site = Site(Camera(), misstate_mount(cloud.mount, rng))
    return Trial(cloud.points, site, match_detections, [cloud.kind], head_categories)


def score_trials(trials: Iterable[Trial]) -> dict[str, Counts]:
    counts_by_category: dict[str, Counts] = defaultdict(Counts)
    for trial in trials:
        heads = []
        with suppress(InputError):  # A cloud wholly behind its origin is refused, so its heads are missed.
            heads = HeadDetector(trial.site).detect(trial.frame)
        matches = [trial.match_detections([head for head in heads if head.score >= limit]) for limit in THRESHOLDS]
        frame_categories = ["all", *trial.frame_categories]
        for category in frame_categories:
            counts_by_category[category].frame_count += 1
            counts_by_category[category].false_positives += [is_false.sum() for _, is_false in matches]
        for index, head_categories in enumerate(trial.head_categories):
            for category in frame_categories + head_categories:
                counts_by_category[category].head_count += 1
                counts_by_category[category].true_positives += [is_detected[index] for is_detected, _ in matches]
    return counts_by_category


def print_table(title: str, categories: Iterable[str], counts_by_category: dict[str, Counts]) -> None:
    print(f"\n| {title} | Heads | Recall | False positives per 100 frames |\n|---|--:|--:|--:|")
    for category in ("all", *categories):
        counts = counts_by_category[category]
        if counts.head_count:
            rate = f"{100 * counts.false_positives[0] / counts.frame_count:.1f}" if counts.frame_count else ""
            print(f"| {category} | {counts.head_count} | {counts.true_positives[0] / counts.head_count:.1%} | {rate} |")
    counts = counts_by_category["all"]
    rates, recalls = counts.false_positives / counts.frame_count, counts.true_positives / counts.head_count
    recall = np.interp(REFERENCE_FALSE_POSITIVE_RATE, rates[::-1], recalls[::-1], left=np.nan)
    print(f"\nRecall at {100 * REFERENCE_FALSE_POSITIVE_RATE:g} false positives per 100 frames: {recall:.1%}")


# By option: the seeds' prefix, the default count, the trial of one seed, and the categories.
SCENE_SETS = {
    "rooms": (
        "accuracy",
        5000,
        lambda rng: make_room_trial(random_room(rng), rng),
        (*TAGS, "holes in the hair", "partly hidden", *DENSITY_BINS, *RANGE_BINS, *TILT_BINS, *SENSORS),
    ),
    "hard_rooms": ("hard", 2000, lambda rng: make_room_trial(random_hard_room(rng), rng), (*HARD_TAGS, *RANGE_BINS)),
    "scans": (
        "scan",
        1500,
        lambda rng: make_cloud_trial(random_lidar_scene(rng), rng),
        (*PATTERN_KIND_WEIGHTS, "adult", "standing", "walking", *RANGE_BINS),
    ),
    "merged_clouds": ("merged", 150, lambda rng: make_cloud_trial(random_merged_scene(rng), rng), ("adult",)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, (_, default_count, _, _) in SCENE_SETS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default_count)
    for name, scene_count in vars(parser.parse_args()).items():
        seed_prefix, _, make_trial, categories = SCENE_SETS[name]
        if scene_count:
            trials = (make_trial(RandomGenerator(f"{seed_prefix} {index}")) for index in range(scene_count))
            print_table(name.replace("_", " ").capitalize(), categories, score_trials(trials))


if __name__ == "__main__":
    main()
