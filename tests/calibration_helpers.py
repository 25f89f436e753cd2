"""Helpers for the tests of mounts, cameras and setting checks."""

from functools import cache

import numpy as np
from scenes import OBLIQUE, make_group_stage

from calotte.simulation.rng import RandomGenerator


def assert_mount_close(actual, expected, tolerance_m=0.06, tolerance_deg=2.5):
    assert abs(actual.height - expected.height) <= tolerance_m
    assert actual.up @ expected.up >= np.cos(np.radians(tolerance_deg))


@cache
def render_three_people():
    """Return the depth image, the camera and the true head centers under OBLIQUE. Tests must not modify them."""
    stage = make_group_stage(OBLIQUE, 3)
    depth = stage.render_frame(RandomGenerator(0)).depth
    return depth, stage.sensor.make_camera(), [instance.head_center for instance in stage.people]
