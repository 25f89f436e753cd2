"""Simulated faults must end in the right count or a named problem, and healthy sites in no alarm."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import logging
import re
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from sites import RandomSite

import calotte
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SensorPipeline
from calotte.pipeline.site import SitePipeline

FPS = 6
ONSET_S = 15
ALARM_TIMEOUT_S = 30
HEALTHY_FPS = 4
HEALTHY_DURATION_S = 30
DAY_FPS = 2
DAY_SITE_SEED = 5011  # a high sensor, whose view is wide enough for DAY_FPS
OPENING_HOURS = range(8, 20)


class Outcome(NamedTuple):
    counts: Counter | None  # by direction; None if the run stopped
    alarms: list[tuple[float, str]]  # the time and the message of each


def run_count(source, site, **options):
    try:
        counts = calotte.count(source, site=site, workers=calotte.Workers(1), **options)
    except calotte.InputError as error:
        match = re.search(r"at (\d+) s,", str(error))
        return Outcome(None, [(float(match[1]) if match else 0.0, str(error))])
    alarms = [(float(match[1]), text) for text in counts.warnings if (match := re.match(r"At (\d+) s,", text))]
    return Outcome(Counter(event.direction for event in counts.events), alarms)


def run_live(frames, site):
    """Process `frames` as the service does, with no look ahead. An alarm is the start of a time with problems."""
    sensor_pipeline = SensorPipeline.for_counting(site, site.camera.fps)
    monitor = SensorMonitor(site)
    site_pipeline = SitePipeline(site)
    outcome = Outcome(Counter(), [])
    for index, depth in enumerate(frames):
        had_problems = bool(monitor.problems)
        result = sensor_pipeline.detect_frame(calotte.Frame(depth), index)
        update = site_pipeline.add_detections(result)
        outcome.counts.update(event.direction for event in update.events)
        monitor.add_result(result, update.time)
        monitor.run_pending_checks()
        if monitor.problems and not had_problems:
            outcome.alarms.append((result.time, str(monitor.problems)))
    outcome.counts.update(event.direction for event in site_pipeline.finish_tracks().events)
    return outcome


class FaultySite:
    """Each `run_*` method counts at one site with one fault. A fault of the stream or the pose starts at ONSET_S."""

    def __init__(self, seed):
        self.scene = RandomSite(seed, FPS)
        self.site = self.scene.site
        self.rng = self.scene.rng
        self.frames = self.scene.render_frames(0, ONSET_S + ALARM_TIMEOUT_S)
        self.true_counts = Counter(crossing.direction for crossing in self.scene.doorway.crossings)
        self.before, self.after = np.split(self.frames, [ONSET_S * FPS])

    def draw_signed(self, low, high):
        return self.rng.choice((-1, 1)) * self.rng.uniform(low, high)

    def count_with_camera(self, mount, **changes):
        return run_count(self.frames, replace(self.site, camera=replace(self.site.camera, **changes), mount=mount))

    def count_with_tail(self, frames):
        return run_live(np.concatenate([self.before, frames.astype(np.uint16)]), self.site)

    def count_with_pose(self, **pose):
        return self.count_with_tail(self.scene.render_frames(ONSET_S, ONSET_S + ALARM_TIMEOUT_S, **pose))

    def count_raw_bytes(self, data):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "stream.raw")
            path.write_bytes(data)
            return run_count(path, self.site, shape=self.frames.shape[:0:-1])

    def run_depth_scale(self):
        return self.count_with_camera(self.site.mount, depth_scale=0.001 * self.rng.choice((0.1, 0.25, 0.5, 2, 4)))

    def run_depth_scale_without_mount(self):
        return self.count_with_camera(None, depth_scale=0.001 * self.rng.choice((0.1, 0.25, 0.5, 2, 4)))

    def run_focal_length(self):
        focal_length = self.site.camera.fx * self.rng.choice((0.5, 0.7, 1.4, 2))
        return self.count_with_camera(self.site.mount, fx=focal_length, fy=focal_length)

    def run_mount_height(self):
        return self.count_with_camera(
            replace(self.site.mount, height=self.site.mount.height + self.draw_signed(0.3, 1))
        )

    def run_mount_tilt(self):
        return self.count_with_camera(replace(self.site.mount, tilt=self.site.mount.tilt + self.draw_signed(8, 30)))

    def run_disparity(self):
        disparity = 32 * self.rng.uniform(50, 95) * self.site.camera.fx * 3.2 / np.maximum(self.frames, 300)
        return run_count((disparity * (self.frames > 0)).astype(np.uint16), self.site)

    def run_radial_range(self):
        shape = self.frames.shape[1:]
        ray_lengths = np.linalg.norm(self.site.camera.get_intrinsics(shape).unproject_image(np.ones(shape)), axis=2)
        return run_count((self.frames * ray_lengths).astype(np.uint16), self.site)

    def run_covered(self):
        width = self.after.shape[2]
        is_covered = np.arange(width)[:: self.rng.choice((-1, 1))] < self.rng.uniform(0.4, 1.1) * width
        cover_depth = self.rng.choice((0, self.rng.randint(100, 600)))
        noise = np.random.default_rng(0).integers(0, 4, self.after.shape) * bool(cover_depth)
        return self.count_with_tail(np.where(is_covered, cover_depth + noise, self.after))

    def run_turned(self):
        return self.count_with_pose(yaw_deg=self.draw_signed(10, 90))

    def run_tilted(self):
        mount = self.scene.doorway.mount
        return self.count_with_pose(mount=replace(mount, tilt=mount.tilt + self.draw_signed(6, 25)))

    def run_shifted(self):
        angle = self.rng.draw_angle()
        return self.count_with_pose(shift=tuple(self.rng.uniform(0.3, 1) * np.array([np.cos(angle), np.sin(angle)])))

    def run_frozen(self):
        return self.count_with_tail(np.broadcast_to(self.after[0], self.after.shape))

    def run_misaligned(self):
        lost_count = self.rng.randrange(1, self.after[0].nbytes)
        return self.count_raw_bytes(self.before.tobytes() + self.after.tobytes()[lost_count:] + bytes(lost_count))

    def run_float32(self):
        return self.count_raw_bytes((self.frames / 1000).astype("<f4").tobytes())

    def run_low_frame_rate(self):
        stride = self.rng.randint(4, 12)
        return run_count(self.frames[::stride], self.site, fps=FPS / stride)


FAULT_KINDS = [name.removeprefix("run_") for name in vars(FaultySite) if name.startswith("run_")]
LIVE_FAULT_KINDS = {"covered", "turned", "tilted", "shifted", "frozen"}


def score_faults(kinds, seed):
    """Return each kind's verdict, and the delay of its alarm."""
    site = FaultySite(seed)
    # The detector's own errors are not the monitor's, so the count without a fault is right too.
    right_counts = (site.true_counts, run_count(site.frames, site.site).counts)
    results = {}
    for kind in kinds:
        site.rng.seed(f"{kind} {seed}")
        counts, alarms = getattr(site, f"run_{kind}")()
        onset_s = ONSET_S if kind in LIVE_FAULT_KINDS else 0
        delays = [time - onset_s for time, _ in alarms if 0 <= time - onset_s <= ALARM_TIMEOUT_S]
        verdict = "named" if delays else "right" if counts is not None and counts in right_counts else "silent"
        results[kind] = verdict, min(delays, default=0)
        if verdict == "silent":
            print(f"Silent: {kind} at site {seed}, counted {counts}, expected {right_counts}, {alarms}", flush=True)
    return results


def print_fault_table(pool, seeds, kinds):
    results = list(pool.map(partial(score_faults, kinds), seeds))
    print("| Fault | Named | Right count | Silent | Longest delay |\n|---|--:|--:|--:|--:|")
    for label, row_kinds in (*((kind.replace("_", " "), [kind]) for kind in kinds), ("all", kinds)):
        verdicts, delays = zip(*(result[kind] for result in results for kind in row_kinds), strict=True)
        cells = " | ".join(str(verdicts.count(verdict)) for verdict in ("named", "right", "silent"))
        print(f"| {label} | {cells} | {max(delays):.0f} s |")


def list_false_alarms(seed):
    """Run one healthy site, in which furniture is moved and a crowd gathers."""
    scene = RandomSite(seed, HEALTHY_FPS)
    frames = []
    for index, stage in zip(range(HEALTHY_DURATION_S * HEALTHY_FPS), scene.iter_stages(), strict=False):
        if index == HEALTHY_DURATION_S * HEALTHY_FPS // 3:
            scene.move_furniture()
            scene.draw_crowd(scene.rng.randint(0, 8))
        frames.append(scene.render_depth(stage, index / HEALTHY_FPS))
    return [f"site {seed}: {message}" for _, message in run_count(np.array(frames), scene.site).alarms]


def print_healthy_sites(pool, seeds):
    alarmed_count = 0
    for messages in pool.map(list_false_alarms, seeds):
        alarmed_count += bool(messages)
        for message in messages:
            print(message, flush=True)
    print(f"\nHealthy sites with an alarm: {alarmed_count} of {len(seeds)}")


def iter_day_frames(scene, hour_count, resident_sizes):
    """Yield depth frames from midnight on. In opening hours people pass, crowds come and go, and furniture moves."""
    stages = scene.iter_stages()
    empty_stage = next(stages)
    empty_stage = replace(empty_stage, parts=empty_stage.parts[: len(empty_stage.parts) - len(empty_stage.people)])
    for minute in range(60 * hour_count):
        is_open = minute // 60 in OPENING_HOURS
        if minute % 120 == 60:
            resident_sizes.append(psutil.Process().memory_info().rss)
        if minute % 3 == 0:
            scene.draw_crowd(scene.rng.choice((0, 0, 2, 6, 14)) if is_open else 0)
        if is_open and minute % 20 == 0:
            scene.move_furniture()
        if not is_open and minute % 60 == 0:  # Rendering an empty room anew for each frame would add only time.
            night_frames = [scene.render_depth(empty_stage, 0) for _ in range(60 * DAY_FPS)]
        for index in range(60 * DAY_FPS):
            yield scene.render_depth(next(stages), 60 * minute + index / DAY_FPS) if is_open else night_frames[index]


def run_day(hour_count):
    scene = RandomSite(DAY_SITE_SEED, DAY_FPS)
    scene.has_door_leaf = True
    resident_sizes = []
    counts, alarms = run_live(iter_day_frames(scene, hour_count, resident_sizes), scene.site)
    memory = ", ".join(f"{size / 1e6:.0f}" for size in resident_sizes)
    lines = [f"Day, at {time / 3600:.2f} h: {message}" for time, message in alarms]
    lines.append(f"{hour_count} h with {counts.total()} crossings: {len(alarms)} alarms. MB every two hours: {memory}")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20, help="for each kind of fault")
    parser.add_argument("--kinds", nargs="+", choices=FAULT_KINDS, default=FAULT_KINDS)
    parser.add_argument("--healthy-sites", type=int, default=1000)
    parser.add_argument("--hours", type=int, default=24, help="of the simulated day")
    parser.add_argument("--seed", type=int, default=0, help="of the first site")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers, initializer=partial(logging.disable, logging.WARNING)) as pool:
        day = pool.submit(run_day, arguments.hours) if arguments.hours else None
        if arguments.sites:
            print_fault_table(pool, range(arguments.seed, arguments.seed + arguments.sites), arguments.kinds)
        if arguments.healthy_sites:
            print_healthy_sites(pool, range(arguments.seed, arguments.seed + arguments.healthy_sites))
        if day:
            print(day.result())
