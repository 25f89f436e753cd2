"""Furniture and clutter of kitchens, offices, shops and homes that resembles heads and shoulders.

Each prop stands on the origin, with its front towards -y. Lengths are metres, angles radians.
"""

import numpy as np

from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder
from calotte.simulation.props import add_chair, add_clutter, add_four_legs
from calotte.simulation.rng import RandomGenerator

type Point = tuple[float, float, float]


def _add_kettle(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    """Add a kettle, jug, vase or blender."""
    x, y, z = base
    radius, height = rng.uniform(0.06, 0.11), rng.uniform(0.15, 0.34)
    builder.add_rod(base, (x, y, z + height * 0.6), radius * rng.uniform(0.6, 1))
    builder.add_upright(ELLIPSOID, (x, y, z + height * 0.55), (2 * radius, 2 * radius, height * 0.9))
    builder.add_rod((x + radius + 0.03, y, z + 0.04), (x + radius, y, z + height), 0.014)


def _add_pot(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    x, y, z = base
    radius, top_z = rng.uniform(0.08, 0.16), z + rng.uniform(0.06, 0.24)
    builder.add_rod(base, (x, y, top_z), radius)
    builder.add_upright(ELLIPSOID, (x, y, top_z), (2 * radius, 2 * radius, rng.uniform(0.03, 0.14)))
    builder.add_rod((x, y, top_z), (x + rng.draw_symmetric(0.25), y - 0.22, top_z), 0.012)


def _add_tap(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    x, y, z = base
    top_z = z + rng.uniform(0.18, 0.45)
    builder.add_rod(base, (x, y, top_z), 0.018)
    builder.add_capsule((x, y, top_z), (x, y - 0.2, top_z - 0.04), 0.018)


def _add_appliance(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    """Add a printer, coffee machine, microwave oven or till: a box with a smaller part on top."""
    x, y, z = base
    width, depth, height = rng.uniform(0.18, 0.55), rng.uniform(0.2, 0.45), rng.uniform(0.12, 0.4)
    yaw = rng.gauss(0, 0.3)
    builder.add_box((x, y, z + height / 2), (width, depth, height), yaw)
    size = (width * rng.uniform(0.3, 0.9), depth * rng.uniform(0.3, 0.9), rng.uniform(0.05, 0.22))
    builder.add_upright(rng.choice((BOX, BOX, CYLINDER)), (x, y + 0.04, z + height + size[2] / 2), size, yaw)


def _add_desk_lamp(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    x, y, z = base
    elbow = (x, y + rng.uniform(0, 0.1), z + rng.uniform(0.15, 0.35))
    shade = (x + rng.gauss(0, 0.1), y - rng.draw_zero_inflated(0.6, 0, 0.3), z + rng.uniform(0.3, 0.6))
    builder.add_rod(base, (x, y, z + 0.03), 0.08)
    builder.add_rod(base, elbow, 0.012)
    builder.add_rod(elbow, shade, 0.012)
    width = rng.uniform(0.12, 0.3)
    builder.add_upright(rng.choice((ELLIPSOID, CYLINDER)), shade, (width, width, rng.uniform(0.1, 0.22)))


def _add_rucksack(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    x, y, z = base
    width, depth, height = rng.uniform(0.26, 0.38), rng.uniform(0.16, 0.28), rng.uniform(0.32, 0.6)
    yaw = rng.draw_angle()
    builder.roughness = rng.uniform(0.004, 0.018)
    builder.add_upright(CYLINDER, (x, y, z + height * 0.3), (width, depth, height * 0.6), yaw)
    builder.add_upright(ELLIPSOID, (x, y, z + height * 0.6), (width, depth, height * 0.8), yaw)
    builder.add_upright(ELLIPSOID, (x, y - depth / 2, z + height * 0.35), (width * 0.7, 0.12, height * 0.5))


def _add_round_item(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    """Add a ball, melon, helmet or bowl."""
    x, y, z = base
    diameter = rng.uniform(0.12, 0.3)
    height = diameter * rng.choice((1, 1, 0.7))
    builder.add_upright(ELLIPSOID, (x, y, z + height / 2), (diameter, diameter, height))


def _add_soft_toy(builder: SolidBuilder, rng: RandomGenerator, base: Point) -> None:
    size = rng.uniform(0.18, 0.45)
    origin = np.array(base)
    builder.roughness = 0.005
    builder.add_upright(ELLIPSOID, origin + size * np.array([0, 0, 0.3]), (size * 0.55, size * 0.5, size * 0.65))
    builder.add_ball(origin + size * np.array([0, 0, 0.76]), size * 0.2)
    for side in (-1, 1):
        builder.add_ball(origin + size * np.array([side * 0.17, 0, 0.94]), size * 0.08)
        builder.add_rod(origin + size * 0.1, origin + size * np.array([side * 0.3, -0.45, 0.1]), size * 0.1)


_KITCHEN_ITEMS = (_add_kettle, _add_kettle, _add_pot, _add_pot, _add_tap, _add_appliance, _add_round_item)
_DESK_ITEMS = (_add_desk_lamp, _add_desk_lamp, _add_rucksack, _add_appliance, _add_kettle, _add_round_item)
_FLOOR_ITEMS = (_add_rucksack, _add_rucksack, _add_round_item, _add_round_item, _add_soft_toy)


def _draw_material(builder: SolidBuilder, rng: RandomGenerator) -> None:
    builder.dropout = rng.draw_zero_inflated(0.35, 0.1, 0.9)
    builder.roughness = 0.0


def add_kitchen_counter(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width, height = rng.uniform(0.5, 1.2), rng.uniform(0.85, 1.05)
    builder.add_box((0, 0, height / 2), (2 * half_width, 0.62, height))
    if rng.draw_bernoulli(0.55):  # wall with a cupboard or an extractor hood
        builder.add_box((0, 0.34, 1.2), (2 * half_width, 0.05, 2.4))
        builder.add_box((0, 0.14, rng.uniform(1.7, 1.95)), (rng.uniform(0.5, 2 * half_width), 0.35, 0.65))
    for _ in range(rng.randint(2, 6)):
        _draw_material(builder, rng)
        rng.choice(_KITCHEN_ITEMS)(
            builder, rng, (rng.draw_symmetric(half_width - 0.1), rng.uniform(-0.15, 0.2), height)
        )


def add_cluttered_table(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width, half_depth, height = rng.uniform(0.3, 0.9), rng.uniform(0.25, 0.45), rng.uniform(0.45, 0.95)
    builder.add_box((0, 0, height - 0.02), (2 * half_width, 2 * half_depth, 0.04))
    add_four_legs(builder, half_width - 0.05, half_depth - 0.05, height - 0.02, 0.025)
    for _ in range(rng.randint(1, 4)):
        _draw_material(builder, rng)
        base = (rng.draw_symmetric(half_width - 0.1), rng.draw_symmetric(half_depth - 0.1), height)
        rng.choice(_DESK_ITEMS)(builder, rng, base)


def add_chair_with_rucksack(builder: SolidBuilder, rng: RandomGenerator) -> None:
    add_chair(builder, rng, seat_z=0.46)
    _draw_material(builder, rng)
    _add_rucksack(builder, rng, rng.choice(((0, -0.05, 0.46), (0, -0.05, 0.46), (0, -0.4, 0.45))))


def add_stacked_chairs(builder: SolidBuilder, rng: RandomGenerator) -> None:
    spacing = rng.uniform(0.07, 0.13)
    kind = rng.choice((BOX, ELLIPSOID))
    add_four_legs(builder, 0.22, 0.22, 0.45, 0.025)
    for index in range(rng.randint(2, 8)):
        y, z = -0.025 * index, 0.45 + spacing * index
        builder.add_box((0, y, z), (0.45, 0.44, 0.03))
        builder.add_solid(kind, (0, y + 0.22, z + 0.1), (0, y + 0.28, z + 0.44), 0.22, 0.02)


def add_bin(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a bin with a domed lid or an overflowing bag, a bollard or a gas cylinder."""
    width, height = rng.uniform(0.18, 0.55), rng.uniform(0.3, 1.1)
    builder.add_upright(rng.choice((BOX, CYLINDER, CYLINDER)), (0, 0, height / 2), (width, width, height))
    builder.roughness = rng.draw_zero_inflated(0.4, 0.005, 0.025)
    lid_width = width * rng.uniform(0.6, 1.05)
    builder.add_upright(ELLIPSOID, (0, 0, height), (lid_width, lid_width, width * rng.uniform(0.2, 1)))


def add_floor_appliance(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a copier, a ticket machine or a water dispenser."""
    width, height = rng.uniform(0.3, 0.7), rng.uniform(0.6, 1.15)
    builder.add_box((0, 0, height / 2), (width, rng.uniform(0.3, 0.65), height))
    if rng.draw_bernoulli(0.7):
        _add_appliance(builder, rng, (0, 0, height))
    else:
        _draw_material(builder, rng)
        builder.add_capsule((0, 0, height + 0.12), (0, 0, height + 0.3), 0.135)


def add_clothes_rail(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width, height = rng.uniform(0.4, 0.8), rng.uniform(1.2, 1.8)
    builder.add_rod((-half_width, 0, height), (half_width, 0, height), 0.015)
    for x in (-half_width, half_width):
        builder.add_rod((x, 0, 0), (x, 0, height), 0.015)
    for _ in range(rng.randint(2, 10)):
        _draw_material(builder, rng)
        builder.roughness = rng.uniform(0.004, 0.02)
        x, length, thickness = rng.draw_symmetric(half_width), rng.uniform(0.55, 1.1), rng.uniform(0.05, 0.16)
        yaw = rng.gauss(0, 0.3)
        builder.add_upright(ELLIPSOID, (x, 0, height - 0.18), (thickness, 0.48, 0.22), yaw)
        builder.add_upright(CYLINDER, (x, 0, height - 0.18 - length / 2), (thickness, 0.48, length), yaw)


def add_floor_items(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add bags, balls and toys on the floor."""
    for _ in range(rng.randint(1, 4)):
        _draw_material(builder, rng)
        rng.choice(_FLOOR_ITEMS)(builder, rng, (rng.draw_symmetric(0.4), rng.draw_symmetric(0.4), 0))
    add_clutter(builder, rng, rng.randrange(3), 0.45, 0.45, 0)


def add_stacked_boxes(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width, z = rng.uniform(0.4, 0.8), 0.0
    for _ in range(rng.randint(2, 5)):
        height = rng.uniform(0.15, 0.45)
        center = (rng.gauss(0, 0.04), rng.gauss(0, 0.04), z + height / 2)
        builder.add_box(center, (width, width * rng.uniform(0.6, 1), height), rng.gauss(0, 0.25))
        width, z = width * rng.uniform(0.6, 1), z + height
