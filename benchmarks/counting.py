"""Simulated passages through the whole pipeline: accuracy by mount and by kind, and door widths at low mounts."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from typing import NamedTuple

import motmetrics
import numpy as np
from scipy.stats import binomtest

from calotte import Mount
from calotte.errors import InputError
from calotte.evaluation.crossings import score_crossings
from calotte.evaluation.heads import MatchCounts
from calotte.pipeline.batch import Workers
from calotte.simulation.doorway import Doorway
from calotte.simulation.hard_doorway import PASSAGE_KINDS, HardDoorway
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount
from calotte.simulation.sensors import Sensor
from calotte.workflows.count import CountFiles, CountingRun
from calotte.workflows.preparation import prepare_source

# About the error of `calibrate`.
MOUNT_ERROR_DEG = 0.5
MOUNT_ERROR_M = 0.02
MATCH_RADIUS_M = 0.3
MIN_COVERED_ACCURACY = 0.97

# Kind, frame size, field of view in degrees, and minimum range in metres.
SENSORS = {
    "structured light, 58°": ("structured light", (320, 240), 58, 0.5),
    "time of flight, 70°": ("time of flight", (320, 264), 70, 0.4),
    "stereo, 87°": ("stereo", (424, 240), 87, 0.2),
    "time of flight, 105°": ("time of flight", (320, 240), 105, 0.2),
}


class Installation(NamedTuple):
    sensor_name: str
    mount: Mount
    fps: float
    door_width: float


USUAL_INSTALLATIONS = [
    Installation("structured light, 58°", Mount(3.6, 90), 15, 1.6),
    Installation("structured light, 58°", Mount(3.0, 55), 10, 1.4),
    Installation("time of flight, 70°", Mount(3.3, 90), 30, 1.8),
    Installation("time of flight, 70°", Mount(4.2, 75), 8, 2.4),
    Installation("stereo, 87°", Mount(3.0, 90), 15, 1.8),
    Installation("time of flight, 105°", Mount(2.8, 90), 15, 1.8),
]
LOW_MOUNTS = [Mount(2.1, 90), Mount(2.3, 90), Mount(2.5, 90), Mount(2.1, 35), Mount(2.3, 45), Mount(2.5, 50)]
LOW_DOOR_WIDTHS_M = (0.9, 1.4, 2.0)


def draw_sensor(rng, sensor_name):
    kind, frame_size, fov_degrees, min_range = SENSORS[sensor_name]
    sensor = Sensor.random(rng, kind, frame_size, fov_degrees)
    return replace(sensor, noise_model=replace(sensor.noise_model, min_range=min_range))


def count_doorway(doorway, rng, is_finished):
    """Render `doorway` until `is_finished(frame)`, and count the frames as `calotte count` does.

    Return the match counts by direction, and each frame's true heads with its track positions by id.
    """
    frames = []

    def iter_depth_images():
        for frame in doorway.shots():
            frames.append((frame.heads, {}))
            yield frame.depth
            if is_finished(frame):
                return

    depth_images = np.fromiter(iter_depth_images(), (np.uint16, doorway.sensor.shape))
    site = replace(doorway.site, mount=perturb_mount(doorway.mount, rng, MOUNT_ERROR_DEG, MOUNT_ERROR_M))
    events = []
    try:
        prepared = prepare_source(depth_images, site=site)
        for update in CountingRun(prepared, CountFiles()).iter_updates(Workers(threads=1)):
            events += update.events
            for track in update.tracks:
                for observation in track.observations:
                    position = prepared.mount.to_sensor(np.array([observation.x, observation.y, observation.z]))
                    frames[observation.frame][1][track.id] = doorway.mount.to_floor(position)
    except InputError as error:
        print(f"The count stopped, so its remaining passages are missed: {error}", file=sys.stderr)
    true_crossings = [(crossing.frame / doorway.fps, crossing.direction, None) for crossing in doorway.crossings]
    return score_crossings(events, true_crossings), frames


def simulate_counting(sensor_name, mount, fps, door_width, passage_count, seed, hard_cases=False):
    """Return the result of `count_doorway` for at least `passage_count` ordinary passages."""
    rng = RandomGenerator(f"counting {sensor_name} {seed}")
    sensor = draw_sensor(rng, sensor_name)
    doorway = Doorway(sensor, mount, seed=rng.getrandbits(32), fps=fps, width=door_width, hard_cases=hard_cases)
    return count_doorway(doorway, rng, lambda frame: len(doorway.crossings) >= passage_count and not frame.heads)


def simulate_hard_counting(kind, installation, group_count, seed):
    """Return the result of `count_doorway` for `group_count` groups of one of `PASSAGE_KINDS`."""
    sensor_name, mount, fps, door_width = installation
    rng = RandomGenerator(f"counting {kind} {installation} {seed}")
    sensor = draw_sensor(rng, sensor_name)
    doorway = HardDoorway(sensor, mount, kind, seed=rng.getrandbits(32), fps=fps, width=door_width)
    return count_doorway(doorway, rng, lambda _: doorway.finished_group_count >= group_count)


def is_on_optional_head(position, heads):
    nearest = min(heads, key=lambda head: np.linalg.norm(head.center - position), default=None)
    return nearest and not nearest.required and np.linalg.norm(nearest.center - position) < MATCH_RADIUS_M


def count_identity_matches(frames):
    """Return motmetrics' IDTP, IDFP and IDFN. Heads that are not required are ignored."""
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for heads, positions_by_id in frames:
        required_heads = [head for head in heads if head.required]
        hypotheses = {
            id: position for id, position in positions_by_id.items() if not is_on_optional_head(position, heads)
        }
        distances = motmetrics.distances.norm2squared_matrix(
            [head.center for head in required_heads], list(hypotheses.values()), MATCH_RADIUS_M**2
        )
        accumulator.update([head.id for head in required_heads], list(hypotheses), distances)
    return motmetrics.metrics.create().compute(accumulator, metrics=["idtp", "idfp", "idfn"]).to_numpy()[0]


def score_run(arguments):
    counts_by_direction, frames = simulate_counting(*arguments)
    return counts_by_direction, count_identity_matches(frames)


def score_run_crossings(arguments):
    return sum(simulate_counting(*arguments)[0].values(), MatchCounts())


def score_hard_run(arguments):
    return sum(simulate_hard_counting(*arguments)[0].values(), MatchCounts())


def print_installation_row(label, results):
    counts = sum((counts for by_direction, _ in results for counts in by_direction.values()), MatchCounts())
    idf1 = MatchCounts(*np.sum([identity_counts for _, identity_counts in results], axis=0)).f1
    passage_count = counts.true_positives + counts.false_negatives
    print(f"| {label} | {passage_count} | {counts.false_negatives} | {counts.false_positives} | {idf1:.1%} |")


def print_direction_row(direction, results):
    counts = sum((by_direction[direction] for by_direction, _ in results), MatchCounts())
    passage_count = counts.true_positives + counts.false_negatives
    error_count = counts.false_negatives + counts.false_positives
    lower, upper = binomtest(passage_count - error_count, passage_count).proportion_ci()
    accuracy = f"{1 - error_count / passage_count:.2%} ({lower:.2%} to {upper:.2%})"
    bias = (counts.false_positives - counts.false_negatives) / passage_count
    bias_margin = 1.96 * np.sqrt(max(error_count, 1)) / passage_count
    print(f"| {direction} | {passage_count} | {accuracy} | {bias:+.2%} (±{bias_margin:.2%}) |")


def print_accuracy(pool, installations, passage_count, run_count, hard_cases):
    passages_per_run = passage_count / run_count / len(installations)
    print("| Sensor | Height, tilt | Frame rate | Door | Passages | Missed | False | IDF1 |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    all_results = []
    for installation in installations:
        results = list(
            pool.map(score_run, [(*installation, passages_per_run, seed, hard_cases) for seed in range(run_count)])
        )
        sensor_name, mount, fps, door_width = installation
        print_installation_row(f"{sensor_name} | {mount.height} m, {mount.tilt}° | {fps} | {door_width} m", results)
        all_results += results
    print_installation_row("All | | |", all_results)
    print("\n| Direction | Passages | Correct (95 % interval) | Bias (95 % interval) |\n|---|--:|--:|--:|")
    for direction in ("in", "out"):
        print_direction_row(direction, all_results)


def print_kind_row(label, group_count, counts):
    passage_count = counts.true_positives + counts.false_negatives
    error_count = counts.false_negatives + counts.false_positives
    accuracy = f"{1 - error_count / passage_count:.1%}" if passage_count else "-"
    cells = (label, group_count, passage_count, counts.false_negatives, counts.false_positives, accuracy)
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_hard_accuracy(pool, installations, kinds, group_count, seed):
    print("\n| Kind | Groups | Passages | Missed | False | Correct |\n|---|--:|--:|--:|--:|--:|")
    total_counts = MatchCounts()
    for kind in kinds:
        jobs = [(kind, installation, group_count, seed) for installation in installations]
        counts = sum(pool.map(score_hard_run, jobs), MatchCounts())
        print_kind_row(kind, group_count * len(installations), counts)
        total_counts += counts
    print_kind_row("All kinds", group_count * len(installations) * len(kinds), total_counts)


def describe_widest_door(pool, sensor_name, mount, passage_count):
    description = None
    for width in LOW_DOOR_WIDTHS_M:
        jobs = [(sensor_name, mount, 15, width, passage_count / 4, seed) for seed in range(4)]
        counts = sum(pool.map(score_run_crossings, jobs), MatchCounts())
        error_count = counts.false_negatives + counts.false_positives
        accuracy = 1 - error_count / (counts.true_positives + counts.false_negatives)
        if accuracy < MIN_COVERED_ACCURACY:
            break
        description = f"{width} m ({accuracy:.0%})"
    return description or f"none ({accuracy:.0%} at {LOW_DOOR_WIDTHS_M[0]} m)"


def print_door_widths(pool, passage_count):
    print(f"\n| Height, tilt | {' | '.join(SENSORS)} |\n|---|" + "--:|" * len(SENSORS))
    for mount in LOW_MOUNTS:
        cells = [describe_widest_door(pool, sensor_name, mount, passage_count) for sensor_name in SENSORS]
        print(f"| {mount.height} m, {mount.tilt}° | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=2400, help="over all usual installations")
    parser.add_argument("--low-passages", type=int, default=80, help="for each low mount, sensor and width")
    parser.add_argument(
        "--runs", type=int, default=9, help="for each installation, each with another sensor of its kind"
    )
    parser.add_argument("--hard-cases", action="store_true", help="many raised arms, and hair without valid depth")
    parser.add_argument("--hard-groups", type=int, default=8, help="for each kind of hard passage and installation")
    parser.add_argument("--kinds", nargs="+", choices=PASSAGE_KINDS, default=PASSAGE_KINDS, help="of hard passage")
    parser.add_argument("--hard-seed", type=int, default=0, help="of the hard passages")
    installation_indices = range(len(USUAL_INSTALLATIONS))
    parser.add_argument(
        "--installations",
        nargs="+",
        type=int,
        choices=installation_indices,
        default=installation_indices,
        help="indices of the usual installations",
    )
    parser.add_argument("--workers", type=int, help="the number of processes; by default one for each core")
    arguments = parser.parse_args()
    installations = [USUAL_INSTALLATIONS[index] for index in arguments.installations]
    # The workers log no coverage warnings: low mounts are meant to have gaps.
    with ProcessPoolExecutor(arguments.workers, initializer=logging.disable, initargs=(logging.WARNING,)) as pool:
        if arguments.passages:
            print_accuracy(pool, installations, arguments.passages, arguments.runs, arguments.hard_cases)
        if arguments.hard_groups:
            print_hard_accuracy(pool, installations, arguments.kinds, arguments.hard_groups, arguments.hard_seed)
        if arguments.low_passages:
            print_door_widths(pool, arguments.low_passages)
