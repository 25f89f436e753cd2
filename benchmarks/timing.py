"""Helpers for the timing benchmarks."""

import subprocess
import sys
import time
from itertools import islice

from calotte import Mount
from calotte.simulation.doorway import Doorway
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor


def time_call(function, *arguments, **options):
    """Return the function's result and the seconds that it took."""
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def measure_best_time(function, repeat_count=3):
    return min(time_call(function)[1] for _ in range(repeat_count))


def run_calotte(*arguments, **options):
    subprocess.run([sys.executable, "-m", "calotte", *map(str, arguments)], check=True, capture_output=True, **options)


def simulate_doorway(frame_size, frame_count):
    """Return a site, and depth frames of people who pass under its sensor at 30 fps."""
    sensor = Sensor.random(RandomGenerator("timing"), "structured light", frame_size, 70)
    doorway = Doorway(sensor, Mount(3.2, 70), fps=30)
    return doorway.site, [frame.depth for frame in islice(doorway.shots(), frame_count)]
