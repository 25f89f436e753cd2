"""Scans of a furnished room by a 16-beam lidar, for the tests of calibration and monitoring."""

import numpy as np
from scenes import make_stage

from calotte.geometry.clouds import REP_103_TO_OPTICAL
from calotte.simulation.clouds import render_scan
from calotte.simulation.lidars import Lidar, LidarNoise
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.scan_patterns import ScanPattern

NOISE = LidarNoise(min_range=0.1, max_range=60, range_sigma=0.015, random_dropout=0.02)
SPINNING = Lidar(ScanPattern.from_beams("16 beams", np.arange(-15, 16, 2), 0.4), NOISE)
SECTOR = Lidar(ScanPattern.from_beams("sector", np.arange(-15, 16, 2), 0.3, max_azimuth=35), NOISE)
DOME = Lidar(ScanPattern.from_beams("dome", np.arange(0, 88, 3), 1.0), NOISE)
PEOPLE_POSITIONS = ((1, 3.5), (-3, -2), (4, -1))
FURNITURE = (((-3, 4, 0.4), (1.6, 0.8, 0.8)), ((4, 3, 0.9), (0.6, 1.2, 1.8)), ((2.5, -6, 0.5), (1, 1, 1)))


def scan_room(mount, lidar=SPINNING, *, seed=0, size=(14, 18), people=PEOPLE_POSITIONS, boxes=FURNITURE):
    """Return the points (n, 3) in the optical frame. The room is 3.5 m high, and `boxes` are (center, size) pairs."""
    width, length = size
    builder = SolidBuilder()
    builder.add_box((0, 0, 3.6), (2 * width, 2 * length, 0.2))
    for side in (-0.45, 0.55):
        builder.add_box((side * width, 0, 1.75), (0.2, 2 * length, 3.5))
        builder.add_box((0, side * length, 1.75), (2 * width, 0.2, 3.5))
    for center, box_size in boxes:
        builder.add_box(center, box_size)
    stage = make_stage(mount)
    stage.add_solids(builder.to_solids())
    for index, position in enumerate(people):
        stage.add_person(Person(index, index, 1.75), position)
    return render_scan(stage, lidar, seed).points


def to_lidar_axes(points):
    """Return `points` of the optical frame with x ahead and z up."""
    return points @ REP_103_TO_OPTICAL
