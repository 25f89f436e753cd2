"""Simulated scenes and file helpers that several test modules use."""

import csv
import json
from pathlib import Path

import numpy as np

from calotte import HeadDetector, Mount
from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

SHARED = Path(__file__).resolve().parents[2] / "shared"  # real recordings, if available
OVERHEAD = Mount(3.2, 90)
OBLIQUE = Mount(2.5, 30)
LEVEL = Mount(1.4, 3)
VISIBLE_POSITIONS = {OVERHEAD: (0.1, 0.1), OBLIQUE: (0.1, 2.3), LEVEL: (0.1, 2.8)}  # on the floor plan


def make_stage(mount, seed=0, kind="structured light", size=(320, 240), view=70):
    return Stage(Sensor.random(RandomGenerator(seed), kind, size, view), mount).add_floor()


def make_group_stage(mount, count=2, seed=0, **sensor_options):
    """Return a stage with `count` people side by side, facing the sensor."""
    stage = make_stage(mount, seed, **sensor_options)
    x, y = VISIBLE_POSITIONS[mount]
    for i in range(count):
        stage.add_person(Person(i, seed + i, 1.65 + 0.1 * i), (x + 0.7 * (i - (count - 1) / 2), y), np.pi)
    return stage


def detect_heads(stage, seed=0):
    return HeadDetector(stage.make_site()).detect(stage.render_frame(RandomGenerator(seed)).depth)


def assert_same_positions(heads, centers, within):
    assert len(heads) == len(centers)
    for center in centers:
        assert min(np.linalg.norm(head.center - center) for head in heads) < within


def assert_detects_all(stage, seed=0):
    assert_same_positions(detect_heads(stage, seed), [instance.head_center for instance in stage.people], within=0.1)


def parse_csv(text):
    return list(csv.DictReader(text.splitlines()))


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
