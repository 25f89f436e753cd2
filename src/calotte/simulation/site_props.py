"""Props of halls and streets, many of which resemble a person in a sparse scan. Each stands on the origin."""

import math

from calotte.simulation import props
from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder
from calotte.simulation.props import PropSpec
from calotte.simulation.rng import RandomGenerator


def add_pillar(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.uniform(0.15, 0.8)
    height = rng.uniform(2.5, 7)
    size = (width, width * rng.choice((1, 1, rng.uniform(0.5, 1.3))), height)
    builder.add_upright(rng.choice((BOX, CYLINDER)), (0, 0, height / 2), size)
    if rng.draw_bernoulli(0.25):  # fire extinguisher or switch box
        size = (rng.uniform(0.12, 0.3), 0.16, rng.uniform(0.2, 0.6))
        builder.add_upright(rng.choice((BOX, CYLINDER)), (0, width / 2 + 0.06, rng.uniform(0.6, 1.6)), size)


def add_bollard(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a bollard, a hydrant or a parking meter."""
    height = rng.uniform(0.6, 1.5)
    radius = rng.uniform(0.04, 0.16)
    builder.add_rod((0, 0, 0), (0, 0, height), radius)
    size = (radius * rng.uniform(2, 3), radius * 2, rng.uniform(0.08, 0.4))
    builder.add_upright(rng.choice((BOX, ELLIPSOID)), (0, 0, height), size)


def _add_foliage(
    builder: SolidBuilder, rng: RandomGenerator, center_z: float, radius: float, half_height: float
) -> None:
    builder.roughness = rng.uniform(0.02, 0.12)
    builder.dropout = rng.uniform(0, 0.6)
    for _ in range(rng.randint(2, 10)):
        center = (rng.gauss(0, radius / 3), rng.gauss(0, radius / 3), center_z + rng.draw_symmetric(half_height / 2))
        size = [extent * rng.uniform(0.5, 1.5) for extent in (radius, radius, half_height)]
        builder.add_upright(ELLIPSOID, center, size)


def add_tree(builder: SolidBuilder, rng: RandomGenerator) -> None:
    trunk_height = rng.uniform(1.2, 3.5)
    radius = rng.draw_log_uniform(0.04, 0.3)
    fork = (rng.gauss(0, 0.1), rng.gauss(0, 0.1), trunk_height)
    builder.add_rod((0, 0, 0), fork, radius)
    for _ in range(rng.randint(2, 4)):
        builder.add_rod(fork, (rng.gauss(0, 0.6), rng.gauss(0, 0.6), trunk_height + rng.uniform(0.6, 2)), radius / 2)
    if rng.draw_bernoulli(0.8):
        crown_radius = rng.uniform(0.4, 1) * trunk_height
        _add_foliage(builder, rng, trunk_height + crown_radius, crown_radius, crown_radius)


def add_bush(builder: SolidBuilder, rng: RandomGenerator) -> None:
    height = rng.uniform(0.5, 2.2)
    builder.add_rod((0, 0, 0), (0, 0, height / 2), 0.03)
    _add_foliage(builder, rng, height / 2, rng.uniform(0.25, 0.9), height * 0.6)


def add_sign(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a sign on one or two posts, or a banner."""
    height = rng.uniform(1.0, 2.8)
    width = rng.uniform(0.25, 0.9)
    panel_height = rng.uniform(0.2, 0.7) if rng.draw_bernoulli(0.6) else height * rng.uniform(0.6, 0.95)
    for x in rng.choice(((0,), (-width / 2, width / 2))):
        builder.add_rod((x, 0, 0), (x, 0, height - 0.05), rng.uniform(0.015, 0.045))
    size = (width, rng.draw_log_uniform(0.02, 0.2), panel_height)
    builder.add_upright(rng.choice((BOX, BOX, ELLIPSOID)), (0, 0.04, height - panel_height / 2), size)


def add_bin(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.uniform(0.3, 0.7)
    height = rng.uniform(0.6, 1.3)
    builder.add_upright(rng.choice((BOX, CYLINDER)), (0, 0, height / 2), (width, width, height))
    builder.add_upright(
        rng.choice((BOX, ELLIPSOID)), (0, 0, height), (width * 1.05, width * 1.05, rng.uniform(0.04, 0.35))
    )


def add_partition(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a free-standing wall, whose end is as wide as a person."""
    height = rng.choice((rng.uniform(1.1, 2), rng.uniform(2.4, 4)))
    builder.add_box((0, 0, height / 2), (rng.uniform(0.4, 2.4), rng.draw_log_uniform(0.05, 0.45), height))


def add_car(builder: SolidBuilder, rng: RandomGenerator) -> None:
    length, width = rng.uniform(3.6, 4.8), rng.uniform(1.6, 1.9)
    waist_z, roof_z = rng.uniform(0.8, 1.1), rng.uniform(1.4, 2.0)
    builder.add_box((0, 0, (waist_z + 0.25) / 2), (width, length - 0.5, waist_z - 0.25))
    builder.add_upright(ELLIPSOID, (0, 0, waist_z * 0.65), (width * 1.1, length * 1.1, waist_z))
    builder.add_box((0, -0.3, roof_z), (width - 0.3, length * 0.45, 0.06))
    for x in (-width / 2, width / 2):
        for y in (-0.3 * length, 0.3 * length):
            builder.add_solid(CYLINDER, (x * 0.75, y, 0.32), (x * 1.02, y, 0.32), 0.32, side=(0, 1, 0))
            builder.add_rod((x * 0.95, y - 0.3, waist_z), (x * 0.8, y * 0.75 - 0.3, roof_z), 0.05)
    if rng.draw_bernoulli(0.6):  # Otherwise the beams pass through the windows.
        builder.dropout = rng.uniform(0.3, 1)
        builder.add_box((0, -0.3, (waist_z + roof_z) / 2), (width - 0.3, length * 0.48, roof_z - waist_z))


def add_bicycle(builder: SolidBuilder, rng: RandomGenerator) -> None:
    saddle, stem, crank = (0, -0.25, rng.uniform(0.85, 1.05)), (0, 0.4, rng.uniform(0.95, 1.15)), (0, -0.1, 0.3)
    for hub_y, joint in ((-0.53, saddle), (0.53, stem)):
        rim = [(0, hub_y + 0.33 * math.cos(i * math.pi / 4), 0.35 + 0.33 * math.sin(i * math.pi / 4)) for i in range(8)]
        for i in range(8):
            builder.add_rod(rim[i - 1], rim[i], 0.025)
        builder.add_rod((0, hub_y, 0.35), joint, 0.02)
        builder.add_rod(crank, joint, 0.022)
    builder.add_rod((-0.3, *stem[1:]), (0.3, *stem[1:]), 0.018)
    builder.add_upright(ELLIPSOID, saddle, (0.16, 0.28, 0.08))
    if rng.draw_bernoulli(0.3):  # basket or child seat
        builder.add_box((0, rng.choice((-0.6, 0.6)), 0.95), (0.35, 0.3, rng.uniform(0.2, 0.6)))


def add_bench(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.uniform(1.2, 2)
    builder.add_box((0, 0, 0.43), (width, 0.45, 0.05))
    builder.add_box((0, -0.24, 0.72), (width, 0.04, rng.uniform(0.1, 0.4)))
    for x in (-0.4 * width, 0.4 * width):
        builder.add_box((x, 0, 0.21), (0.06, 0.4, 0.42))


INDOOR_PROP_WEIGHTS: dict[PropSpec, float] = {
    PropSpec(add_pillar, 0.45): 3,
    PropSpec(add_sign, 0.35): 2,
    PropSpec(add_bin, 0.35): 1.5,
    PropSpec(add_partition, 1.0): 2,
    PropSpec(add_bollard, 0.2): 0.7,
    PropSpec(add_bush, 0.6): 0.7,
    PropSpec(add_bench, 0.9): 0.7,
    PropSpec(add_bicycle, 0.7): 0.3,
    PropSpec(props.add_door, 0.6): 1.5,
}
OUTDOOR_PROP_WEIGHTS: dict[PropSpec, float] = {
    PropSpec(add_tree, 0.5): 4,
    PropSpec(add_bush, 0.7): 3,
    PropSpec(add_car, 2.2): 2.5,
    PropSpec(add_sign, 0.35): 2.5,
    PropSpec(add_bollard, 0.2): 2,
    PropSpec(add_bin, 0.35): 1.5,
    PropSpec(add_bicycle, 0.7): 1.5,
    PropSpec(add_bench, 0.9): 1,
    PropSpec(add_pillar, 0.45): 1,
    PropSpec(add_partition, 1.0): 1,
    PropSpec(props.add_pole, 0.15): 2,
}
