"""The command line: start-up, archives of any length, threads and a cluster."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from clouds import sample_hemispheres
from distributed import LocalCluster
from PIL import Image
from timing import measure_best_time, run_calotte, simulate_doorway, time_call

from calotte.config.site_writer import save_site

SITE_OPTION = ("--site", "site.toml")
OUTPUT_OPTION = ("--output", "out.jsonl")
SHORT_FRAME_COUNT = 240
TIMED_FRAME_COUNT = 3000

# Runs a command and prints its peak memory in KB. A child inherits its parent's peak, so the parent must be small.
PEAK_MEMORY_SCRIPT = """
import os, sys
print(os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)[2].ru_maxrss)
"""


def write_archives(frame_size, frame_counts):
    """Write a site file, and return a directory of hard-linked frames for each of `frame_counts`."""
    width = frame_size[0]
    site, frames = simulate_doorway(frame_size, 300)
    save_site(site, Path("site.toml"))
    for index, depth in enumerate(frames):
        Image.fromarray(depth).save(f"{width}-{index}.png")
    directories = [Path(f"{width}-{frame_count}") for frame_count in frame_counts]
    for directory, frame_count in zip(directories, frame_counts, strict=True):
        directory.mkdir()
        for index in range(frame_count):
            (directory / f"{index}.png").hardlink_to(f"{width}-{index % len(frames)}.png")
    return directories


def print_command_times(archive):
    np.save("scan.npy", sample_hemispheres(np.random.default_rng(0), 5, points_per_sphere=16_000)[0])
    count_outputs = ("--tracks=t.txt", "--report=r.html", "--video=v.gif")
    commands = {
        "`demo`": ["demo"],
        "`--help`": ["--help"],
        "`info`, one frame": ["info", archive / "40.png"],
        "`detect`, one frame": ["detect", archive / "40.png", *SITE_OPTION],
        "`calibrate`, 240 frames": ["calibrate", archive, *SITE_OPTION, "--output", "calibrated.toml"],
        "`count` with tracks, report and video, 240 frames": ["count", archive, *SITE_OPTION, *count_outputs],
        "`fit`, 100,000 points": ["fit", "scan.npy"],
    }
    print("| Command | Seconds |\n|---|--:|")
    _, cold_start_s = time_call(
        run_calotte, "demo", env=os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    )
    print(f"| `demo`, first run ever | {cold_start_s:.1f} |")
    for label, arguments in commands.items():
        print(f"| {label} | {measure_best_time(partial(run_calotte, *arguments)):.2f} |")


def print_frame_times(short_archive, long_archive):
    def measure_frame_time(command, *options):
        short_s, long_s = (
            measure_best_time(partial(run_calotte, command, archive, *SITE_OPTION, *OUTPUT_OPTION, *options), 2)
            for archive in (short_archive, long_archive)
        )
        return (long_s - short_s) / TIMED_FRAME_COUNT

    def decode_frames():
        for index in range(TIMED_FRAME_COUNT):
            np.array(Image.open(long_archive / f"{index}.png"))

    decode_s = time_call(decode_frames)[1] / TIMED_FRAME_COUNT
    times = {"Decoding alone": decode_s}
    for command in ("detect", "count"):
        for thread_count in (1, 2):
            times[f"`{command} --workers {thread_count}`"] = measure_frame_time(command, "--workers", thread_count)
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        label = "`detect --scheduler`, two local processes"
        times[label] = measure_frame_time("detect", "--scheduler", cluster.scheduler_address)
    print("\n| 3,000 PNGs of 640x480, start-up aside | ms per frame | Ratio to decoding |\n|---|--:|--:|")
    for label, seconds in times.items():
        print(f"| {label} | {1e3 * seconds:.2f} | {seconds / decode_s:.2f} |")


def print_peak_memory():
    print("\n| `detect` on frames of 160x120 | Seconds | Peak memory |\n|---|--:|--:|")
    frame_counts = (10, 10_000, 100_000)
    for archive, frame_count in zip(write_archives((160, 120), frame_counts), frame_counts, strict=True):
        command = ["-m", "calotte", "detect", archive, *SITE_OPTION, *OUTPUT_OPTION]
        stdout, seconds = time_call(subprocess.check_output, [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command])
        print(f"| {frame_count:,} | {seconds:.1f} | {int(stdout.split()[-1]) / 1024:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_directory:
        os.chdir(scratch_directory)
        archives = write_archives((640, 480), (SHORT_FRAME_COUNT, SHORT_FRAME_COUNT + TIMED_FRAME_COUNT))
        print_command_times(archives[0])
        print_frame_times(*archives)
        print_peak_memory()
