"""Props that people push, pull, carry or lead. Each stands on the origin and faces +y. Lengths are metres."""

import math

import numpy as np

from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder, Vector
from calotte.simulation.props import add_clutter, add_four_legs
from calotte.simulation.rng import RandomGenerator

STROLLER_HEAD_CENTER = (0.0, -0.12, 0.86)  # of a child in the seat


def _add_wheel_pair(builder: SolidBuilder, half_track: float, y: float, radius: float) -> None:
    for x in (-half_track, half_track):
        builder.add_rod((x - 0.015, y, radius), (x + 0.015, y, radius), radius)


def add_wheelchair(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a manual or a powered wheelchair, whose seat is under a pelvis on the z axis."""
    half_width = rng.uniform(0.22, 0.27)
    is_powered = rng.draw_bernoulli(0.3)
    top_z = rng.uniform(1.0, 1.15) if is_powered else rng.uniform(0.8, 0.98)
    builder.add_box((0, 0.12, 0.46), (2 * half_width, 0.46, 0.07))
    builder.add_solid(BOX, (0, -0.16, 0.5), (0, -0.22, top_z), half_width, 0.025)
    builder.add_box((0, 0.52, 0.1), (0.36, 0.18, 0.02))  # footrest
    for x in (-half_width, half_width):
        builder.add_box((x * 1.1, 0.05, 0.72), (0.05, 0.36, 0.03))  # armrest
        builder.add_rod((x, 0.33, 0.46), (x * 0.8, 0.45, 0.1), 0.014)
        builder.add_rod((x, -0.2, 0.93), (x, -0.36, 0.93), 0.016)  # handle
    if is_powered:
        builder.add_box((0, 0.03, 0.24), (0.48, 0.6, 0.3))
        builder.add_upright(rng.choice((BOX, ELLIPSOID)), (0, -0.23, top_z + 0.13), (0.26, 0.09, 0.17))
    elif rng.draw_bernoulli(0.3):  # bag on the handles
        builder.add_upright(ELLIPSOID, (0, -0.34, 0.7), (0.34, 0.2, 0.45))
    _add_wheel_pair(builder, half_width, 0.36, 0.07)
    builder.dropout = rng.uniform(0.2, 0.9)  # spokes
    _add_wheel_pair(builder, half_width + 0.07, -0.06, 0.17 if is_powered else 0.3)


def add_stroller(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width = rng.uniform(0.2, 0.26)
    handle_z = rng.uniform(0.95, 1.1)
    for x in (-half_width, half_width):
        builder.add_rod((x, 0.42, 0.12), (x, -0.55, handle_z), 0.014)
        builder.add_rod((x, -0.35, 0.12), (x, -0.05, 0.55), 0.014)
    builder.add_rod((-half_width, -0.55, handle_z), (half_width, -0.55, handle_z), 0.018)
    _add_wheel_pair(builder, half_width + 0.03, -0.35, rng.uniform(0.08, 0.15))
    _add_wheel_pair(builder, half_width - 0.03, 0.42, 0.09)
    builder.add_box((0, 0.08, 0.42), (1.7 * half_width, 0.36, 0.06))
    builder.add_solid(BOX, (0, -0.08, 0.42), (0, -0.3, 0.95), 0.85 * half_width, 0.02)
    if rng.draw_bernoulli(0.6):  # canopy, folded or extended
        length = rng.uniform(0.2, 0.55)
        builder.add_upright(ELLIPSOID, (0, length / 2 - 0.42, 1.04), (2.1 * half_width, length, 0.16))
    if rng.draw_bernoulli(0.3):  # bag on the handle
        builder.add_upright(ELLIPSOID, (0, -0.52, handle_z - 0.2), (0.36, 0.18, 0.32))


def add_pram(builder: SolidBuilder, rng: RandomGenerator) -> None:
    add_stroller(builder, rng)
    builder.add_box((0, 0.05, 0.66), (0.4, 0.8, 0.22))
    builder.add_upright(ELLIPSOID, (0, -0.17, 0.8), (0.44, rng.uniform(0.4, 0.55), rng.uniform(0.45, 0.6)))


def add_suitcase(builder: SolidBuilder, rng: RandomGenerator, tilt: float = 0.0) -> None:
    """Add a suitcase that leans towards +y by `tilt` radians."""
    axis = np.array([0, math.sin(tilt), math.cos(tilt)])
    height = rng.uniform(0.5, 0.82)
    half_width = height * rng.uniform(0.3, 0.36)
    half_depth = height * rng.uniform(0.17, 0.22)
    builder.add_solid(rng.choice((BOX, BOX, CYLINDER)), 0.06 * axis, height * axis, half_width, half_depth)
    offset = np.array([0, math.cos(tilt), -math.sin(tilt)]) * half_depth * 0.8
    grip = rng.uniform(0.95, 1.1) * axis + offset
    for x in (-0.08, 0.08):
        builder.add_rod(height * axis + offset + (x, 0, 0), grip + np.array([x, 0, 0]), 0.01)
    builder.add_solid(CYLINDER, grip - (0.09, 0, 0), grip + np.array([0.09, 0, 0]), 0.016)
    if rng.draw_bernoulli(0.35):  # bag on top
        size = (rng.uniform(0.25, 0.42), rng.uniform(0.16, 0.25), rng.uniform(0.2, 0.4))
        builder.add_upright(ELLIPSOID, (height + size[2] * 0.4) * axis, size)


def add_dog(builder: SolidBuilder, rng: RandomGenerator, gait_phase: float = 0.0, can_sit: bool = True) -> None:
    shoulder_z = rng.uniform(0.25, 0.78)
    radius = shoulder_z * rng.uniform(0.17, 0.25)
    is_sitting = can_sit and rng.draw_bernoulli(0.3)
    half_length = shoulder_z * (0.22 if is_sitting else rng.uniform(0.36, 0.48))
    chest = np.array([0, half_length, shoulder_z - radius])
    rump = np.array([0, -half_length, radius if is_sitting else shoulder_z - radius])
    builder.roughness = rng.uniform(0.002, 0.015)
    builder.add_capsule(rump, chest, radius)
    for joint, phase in ((chest, gait_phase), (rump, gait_phase + math.pi)):
        for side in (-1, 1):
            paw = (side * radius * 0.6, joint[1] + side * 0.2 * shoulder_z * math.sin(phase), 0)
            builder.add_rod(joint + np.array([paw[0], 0, 0]), paw, radius * 0.27)
    head_radius = 0.03 + shoulder_z * rng.uniform(0.07, 0.1)
    head = chest + shoulder_z * np.array([rng.gauss(0, 0.06), rng.uniform(0.25, 0.4), rng.uniform(0.05, 0.45)])
    builder.add_rod(chest, head, head_radius * 0.8)
    builder.add_ball(head, head_radius)
    muzzle_tip = head + head_radius * np.array([rng.gauss(0, 0.5), rng.uniform(1.1, 1.9), -0.5])
    builder.add_capsule(head, muzzle_tip, head_radius * 0.45)
    ear_z = rng.choice((-0.3, 0.9))
    for side in (-1, 1):
        ear_center = head + head_radius * np.array([side * 0.8, -0.2, ear_z])
        builder.add_upright(ELLIPSOID, ear_center, (0.03, head_radius * 0.7, head_radius * 1.3))
    builder.add_rod(rump, rump + shoulder_z * np.array([0, -0.55, rng.uniform(-0.2, 0.45)]), radius * 0.2)


def add_shopping_trolley(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width = rng.uniform(0.23, 0.3)
    rim_z = rng.uniform(0.88, 1.02)
    add_four_legs(builder, half_width - 0.03, 0.38, 0.5, 0.014)
    builder.add_rod((-half_width, -0.55, rim_z + 0.06), (half_width, -0.55, rim_z + 0.06), 0.018)
    add_clutter(builder, rng, rng.choice((0, 2, 5, 8)), half_width * 0.5, 0.3, rng.uniform(0.55, 0.9))
    builder.dropout = rng.uniform(0.1, 0.85)  # wire mesh
    builder.add_box((0, 0, 0.52), (2 * half_width, 0.9, 0.02))
    _add_side_panels(builder, half_width, 0.45, 0.52, rim_z)


def add_roll_cage(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width, half_depth = rng.uniform(0.3, 0.38), rng.uniform(0.36, 0.44)
    height = rng.uniform(1.5, 1.9)
    add_four_legs(builder, half_width, half_depth, height, 0.015)
    load_z = rng.uniform(0.2, height - 0.2)
    builder.add_box((0, 0, load_z / 2 + 0.07), (1.9 * half_width, 1.9 * half_depth, load_z - 0.14))
    add_clutter(builder, rng, rng.randrange(5), half_width * 0.55, half_depth * 0.55, load_z)
    builder.dropout = rng.uniform(0.2, 0.9)  # wire mesh
    _add_side_panels(builder, half_width, half_depth, 0.15, height)


def _add_side_panels(
    builder: SolidBuilder, half_width: float, half_depth: float, bottom_z: float, top_z: float
) -> None:
    center_z, height = (bottom_z + top_z) / 2, top_z - bottom_z
    for side in (-1, 1):
        builder.add_box((side * half_width, 0, center_z), (0.012, 2 * half_depth, height))
        builder.add_box((0, side * half_depth, center_z), (2 * half_width, 0.012, height))


def add_umbrella(builder: SolidBuilder, rng: RandomGenerator, grip: Vector, hub: Vector) -> None:
    """Add an open umbrella whose shaft runs from `grip` to `hub`, the underside of the canopy."""
    axis = np.subtract(hub, grip) / math.dist(hub, grip)
    builder.add_rod(grip, hub, 0.008)
    builder.add_solid(ELLIPSOID, hub, hub + axis * rng.uniform(0.18, 0.36), rng.uniform(0.42, 0.62))


def add_unattended_umbrella(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add an open umbrella that lies on the floor, or a parasol on a pole."""
    if rng.draw_bernoulli(0.5):
        add_umbrella(builder, rng, (0, -0.45, 0.02), (0, 0, rng.uniform(0.3, 0.4)))
    else:
        add_umbrella(builder, rng, (0, 0, 0), (rng.gauss(0, 0.1), 0, rng.uniform(1.5, 2.1)))


def add_bicycle(builder: SolidBuilder, rng: RandomGenerator) -> None:
    saddle = (0, -0.22, rng.uniform(0.8, 1.02))
    stem = (0, 0.38, rng.uniform(0.9, 1.1))
    crank, rear_hub, front_hub = (0, -0.08, 0.28), (0, -0.53, 0.34), (0, 0.53, 0.34)
    for start, end in ((crank, saddle), (crank, stem), (saddle, stem), (saddle, rear_hub), (stem, front_hub)):
        builder.add_rod(start, end, 0.02)
    builder.add_upright(ELLIPSOID, saddle, (0.17, 0.28, 0.08))
    builder.add_rod((-0.3, *stem[1:]), (0.3, *stem[1:]), 0.016)
    if rng.draw_bernoulli(0.3):  # basket or child seat
        center = rng.choice(((0, 0.58, 0.88), (0, -0.58, 0.92)))
        builder.add_upright(rng.choice((BOX, ELLIPSOID)), center, (0.32, 0.26, rng.uniform(0.22, 0.5)))
    builder.dropout = rng.uniform(0.5, 0.9)  # spokes
    for _, y, radius in (rear_hub, front_hub):
        builder.add_rod((-0.02, y, radius), (0.02, y, radius), radius)


TROLLEYS = (add_shopping_trolley, add_shopping_trolley, add_roll_cage, add_roll_cage, add_pram)
