"""Furniture and clutter. Each prop stands on the origin. Lengths are metres, angles radians."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder, Solids
from calotte.simulation.rng import RandomGenerator

type PropFunction = Callable[[SolidBuilder, RandomGenerator], None]


def build_prop(add_prop: PropFunction, rng: RandomGenerator) -> Solids:
    """Return the solids that `add_prop` adds, with a random initial material."""
    builder = SolidBuilder(
        dropout=rng.draw_zero_inflated(0.3, 0.1, 0.75), roughness=rng.draw_zero_inflated(0.25, 0.003, 0.025)
    )
    add_prop(builder, rng)
    return builder.to_solids()


def add_clutter(
    builder: SolidBuilder, rng: RandomGenerator, item_count: int, max_x: float, max_y: float, surface_z: float
) -> None:
    """Scatter bags, bottles, vases and boxes over a horizontal surface."""
    previous_dropout = builder.dropout
    for _ in range(item_count):
        builder.dropout = rng.draw_zero_inflated(0.25, 0.1, 0.8)
        builder.roughness = rng.draw_zero_inflated(0.4, 0.003, 0.02)
        size = (rng.draw_log_uniform(0.06, 0.45), rng.draw_log_uniform(0.06, 0.35), rng.draw_log_uniform(0.06, 0.5))
        center = (rng.draw_symmetric(max_x), rng.draw_symmetric(max_y), surface_z + size[2] * 0.45)
        builder.add_upright(rng.choice((BOX, BOX, CYLINDER, ELLIPSOID)), center, size, rng.draw_angle())
    builder.dropout = previous_dropout
    builder.roughness = 0.0


def add_four_legs(builder: SolidBuilder, half_width: float, half_depth: float, height: float, radius: float) -> None:
    for x in (-half_width, half_width):
        for y in (-half_depth, half_depth):
            builder.add_rod((x, y, 0), (x, y, height), radius)


def _add_stand(builder: SolidBuilder, rng: RandomGenerator, height: float) -> None:
    """Add a pole on a round base or on a tripod."""
    builder.add_rod((0, 0, 0), (0, 0, height), rng.draw_log_uniform(0.008, 0.045))
    if rng.draw_bernoulli(0.5):
        builder.add_rod((0, 0, 0), (0, 0, 0.04), rng.uniform(0.12, 0.25))
        return
    hub_z = height * rng.uniform(0.2, 0.95)
    base_radius = rng.uniform(0.2, 0.45)
    for angle in (0, 2.1, 4.2):
        builder.add_rod((0, 0, hub_z), (base_radius * math.cos(angle), base_radius * math.sin(angle), 0), 0.014)


def _add_monitor(builder: SolidBuilder, rng: RandomGenerator, max_x: float, surface_z: float) -> None:
    x = rng.draw_symmetric(max_x)
    width = rng.uniform(0.3, 0.62)
    yaw = rng.gauss(0, 0.4)
    builder.add_rod((x, 0.1, surface_z), (x, 0.1, surface_z + 0.25), 0.035)
    builder.dropout = rng.draw_zero_inflated(0.6, 0.2, 0.95)  # Screens often give only fragments of valid depth.
    size = (width, rng.draw_log_uniform(0.03, 0.3), width * rng.uniform(0.55, 0.85))
    builder.add_box((x, 0.08, surface_z + 0.12 + width * 0.32), size, yaw)


def add_desk(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a desk whose front faces -y."""
    half_width = rng.uniform(0.35, 1.0)
    half_depth = rng.uniform(0.25, 0.45)
    height = rng.uniform(0.68, 0.8) if rng.draw_bernoulli(0.8) else rng.uniform(0.4, 1.15)
    kind = BOX if rng.draw_bernoulli(0.85) else CYLINDER
    builder.add_upright(kind, (0, 0, height), (2 * half_width, 2 * half_depth, 0.04))
    add_four_legs(builder, half_width - 0.06, half_depth - 0.06, height, 0.025)
    if rng.draw_bernoulli(0.2):  # partition
        builder.add_box((0, half_depth, height), (2 * half_width, 0.04, rng.uniform(0.6, 1.4)))
    add_clutter(builder, rng, rng.randrange(6), half_width, half_depth, height)
    for _ in range(rng.choice((0, 1, 1, 2))):
        _add_monitor(builder, rng, half_width * 0.7, height)


def add_chair(builder: SolidBuilder, rng: RandomGenerator, seat_z: float | None = None) -> None:
    """Add a chair that faces +y."""
    seat_z = seat_z or rng.uniform(0.4, 0.55)
    back_height = rng.uniform(0.3, 0.7)
    back_width = rng.uniform(0.34, 0.52)
    top_z = seat_z + back_height
    builder.add_upright(rng.choice((BOX, CYLINDER)), (0, 0, seat_z - 0.03), (0.46, 0.46, 0.06))

    panel_height = rng.uniform(0.35, 1) * back_height
    recline = rng.uniform(0, 0.15)
    builder.add_rod((0, -0.25, seat_z), (0, -0.25 - recline, top_z), 0.025)
    panel_bottom = (0, -0.23 - recline / 2, top_z - panel_height)
    panel_top = (0, -0.23 - recline, top_z)
    panel_kind = rng.choice((BOX, ELLIPSOID, CYLINDER))
    builder.add_solid(panel_kind, panel_bottom, panel_top, back_width / 2, rng.uniform(0.02, 0.06))
    if back_height > 0.5 and rng.draw_bernoulli(0.4):  # headrest
        size = (rng.uniform(0.22, 0.32), rng.uniform(0.06, 0.12), rng.uniform(0.13, 0.22))
        builder.add_upright(rng.choice((BOX, ELLIPSOID)), (0, -0.23 - recline, top_z + 0.09), size)

    if rng.draw_bernoulli(0.5):
        add_four_legs(builder, 0.2, 0.2, seat_z, 0.015)
    else:
        _add_stand(builder, rng, seat_z)
        for x in (-0.27, 0.27):  # armrests
            builder.add_capsule((x, -0.15, seat_z + 0.2), (x, 0.12, seat_z + 0.2), 0.025)
    if rng.draw_bernoulli(0.2):  # jacket over the backrest
        builder.roughness = 0.012
        builder.add_upright(ELLIPSOID, (0, -0.27 - recline, top_z - 0.27), (back_width + 0.15, 0.2, 0.65))


def add_cluttered_chair(builder: SolidBuilder, rng: RandomGenerator) -> None:
    add_chair(builder, rng, seat_z=0.45)
    add_clutter(builder, rng, item_count=2, max_x=0.1, max_y=0.1, surface_z=0.5)


def add_sofa(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a sofa that faces +y."""
    seat_z = 0.42
    half_width = rng.uniform(0.35, 1.1)
    height = rng.uniform(0.7, 1.15)
    builder.roughness = rng.uniform(0, 0.012)
    builder.add_box((0, 0.05, seat_z / 2), (2 * half_width, 0.75, seat_z))
    builder.add_box((0, -0.36, height / 2 - 0.05), (2 * half_width, 0.22, height - 0.1))
    builder.add_capsule((-half_width, -0.36, height - 0.1), (half_width, -0.36, height - 0.1), 0.115)
    for x in (-half_width, half_width):  # armrests
        builder.add_capsule((x, -0.3, seat_z + 0.13), (x, 0.35, seat_z + 0.13), rng.uniform(0.07, 0.13))
    for _ in range(rng.randrange(4)):  # cushions
        size = (rng.uniform(0.25, 0.5), rng.uniform(0.14, 0.25), rng.uniform(0.25, 0.5))
        center = (rng.draw_symmetric(half_width), -0.2, seat_z + rng.uniform(0.15, 0.45))
        builder.add_upright(ELLIPSOID, center, size, rng.draw_symmetric(0.6))


def add_shelves(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width = rng.uniform(0.3, 0.9)
    half_depth = rng.uniform(0.13, 0.28)
    height = rng.uniform(0.9, 2.3)
    for x in (-half_width, half_width):
        side_depth = 2 * half_depth if rng.draw_bernoulli(0.7) else 0.04
        builder.add_box((x, 0, height / 2), (0.03, side_depth, height))
    if rng.draw_bernoulli(0.6):  # back panel
        builder.add_box((0, half_depth, height / 2), (2 * half_width, 0.02, height))
    for shelf_z in np.arange(height, 0.3, -rng.uniform(0.3, 0.6)):
        builder.add_box((0, 0, shelf_z), (2 * half_width, 2 * half_depth, 0.03))
        add_clutter(builder, rng, rng.randrange(4), half_width * 0.8, half_depth / 2, shelf_z)


def add_cabinet(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.draw_log_uniform(0.25, 1.4)
    depth = rng.draw_log_uniform(0.25, 0.8)
    height = rng.uniform(0.5, 2.0)
    builder.add_upright(BOX if rng.draw_bernoulli(0.75) else CYLINDER, (0, 0, height / 2), (width, depth, height))
    add_clutter(builder, rng, rng.randrange(4), width * 0.4, depth * 0.3, height)


def add_plant(builder: SolidBuilder, rng: RandomGenerator) -> None:
    pot_height = rng.uniform(0.2, 0.9)
    height = rng.uniform(0.9, 2.2)
    foliage_radius = rng.uniform(0.12, 0.5)
    leaf_size = rng.draw_log_uniform(0.05, 0.2)
    builder.add_rod((0, 0, 0), (0, 0, pot_height), rng.uniform(0.1, 0.22))
    builder.add_rod((0, 0, pot_height), (0, 0, height - 0.1), 0.015)
    builder.roughness = rng.uniform(0.005, 0.04)
    builder.dropout = rng.draw_zero_inflated(0.6, 0, 0.5)
    for _ in range(rng.randrange(8, 40)):
        x, y = rng.gauss(0, foliage_radius / 2), rng.gauss(0, foliage_radius / 2)
        start = np.array([x, y, rng.triangular(pot_height, height + 0.1, height)])
        end = start + np.array([rng.gauss(0, leaf_size) for _ in range(3)]) * 1.5
        builder.add_solid(ELLIPSOID, start, end, leaf_size * rng.uniform(0.3, 0.7), leaf_size * rng.uniform(0.08, 0.6))


def add_pole(builder: SolidBuilder, rng: RandomGenerator) -> None:
    height = rng.uniform(0.8, 2.2) if rng.draw_bernoulli(0.7) else 4.0
    radius = rng.draw_log_uniform(0.02, 0.2)
    builder.add_upright(rng.choice((CYLINDER, BOX)), (0, 0, height / 2), (2 * radius, 2 * radius, height))
    if rng.draw_bernoulli(0.4):
        builder.add_ball((0, 0, height), radius * rng.uniform(1, 1.3))


def add_ball_on_stand(builder: SolidBuilder, rng: RandomGenerator) -> None:
    height = rng.uniform(0.8, 2.0)
    _add_stand(builder, rng, height)
    builder.add_ball((0, 0, height), rng.uniform(0.06, 0.16))


def add_lamp(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a lamp, fan, sign, loudspeaker or camera on a stand."""
    height = rng.uniform(0.9, 2.1)
    _add_stand(builder, rng, height)
    size = (rng.uniform(0.12, 0.5), rng.draw_log_uniform(0.04, 0.4), rng.uniform(0.12, 0.45))
    center = (rng.draw_zero_inflated(0.3, 0.1, 0.5), 0, height)
    builder.add_rod((0, 0, height - 0.2), center, 0.012)
    builder.add_upright(rng.choice((CYLINDER, ELLIPSOID, BOX)), center, size)


def add_pendant(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a lamp, sign or balloon that hangs from the ceiling."""
    center = (0, 0, rng.uniform(1.4, 2.6))
    width = rng.uniform(0.14, 0.45)
    builder.add_rod(center, (0, 0, 5), rng.draw_log_uniform(0.003, 0.02))
    builder.add_upright(
        rng.choice((ELLIPSOID, ELLIPSOID, CYLINDER, BOX)), center, (width, width, rng.uniform(0.1, 0.35))
    )


def add_coat_rack(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add coats on a stand or on a wall panel."""
    hook_z = rng.uniform(1.4, 1.95)
    if rng.draw_bernoulli(0.6):
        _add_stand(builder, rng, hook_z + rng.uniform(0, 0.15))
        for angle in (0, 1.57, 3.14, 4.71):
            hook_tip = (0.16 * math.cos(angle), 0.16 * math.sin(angle), hook_z + 0.05)
            builder.add_rod((0, 0, hook_z - 0.15), hook_tip, 0.012)
    else:
        builder.add_box((0, 0.2, 1.1), (rng.uniform(0.8, 2), 0.05, 2.2))
    builder.roughness = rng.uniform(0.005, 0.02)
    for _ in range(rng.choice((1, 1, 2, 3))):
        x, y = rng.draw_symmetric(0.15), rng.draw_symmetric(0.12)
        hem = (x, y, hook_z - rng.uniform(0.6, 1.2) * 1.1)
        half_width = rng.uniform(0.13, 0.25)
        builder.add_solid(ELLIPSOID, (x / 2, y / 2, hook_z), hem, half_width, rng.uniform(0.07, 0.14))
        for side in (-1, 1):
            shoulder = (x + side * half_width * rng.uniform(0.3, 0.9), y, hook_z - rng.uniform(0.12, 0.25))
            builder.add_capsule((x / 2, y / 2, hook_z - 0.05), shoulder, 0.04)
            builder.add_capsule(shoulder, (x + side * half_width, y, hook_z - 0.75), 0.05)


def add_trolley(builder: SolidBuilder, rng: RandomGenerator) -> None:
    half_width = rng.uniform(0.2, 0.35)
    half_depth = rng.uniform(0.3, 0.55)
    height = rng.uniform(0.6, 1.1)
    add_four_legs(builder, half_width, half_depth, height, 0.014)
    handle_y = -half_depth - 0.1
    builder.add_capsule((-half_width, handle_y, height + 0.1), (half_width, handle_y, height + 0.1), 0.018)
    builder.dropout = rng.draw_zero_inflated(0.5, 0.2, 0.7)
    basket_kind = rng.choice((BOX, BOX, ELLIPSOID))
    builder.add_upright(basket_kind, (0, 0, height - 0.2), (2 * half_width, 2 * half_depth, rng.uniform(0.1, 0.5)))
    add_clutter(builder, rng, rng.randrange(5), half_width * 0.7, half_depth * 0.7, height - 0.1)


def add_door(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.uniform(0.7, 1.1)
    height = rng.uniform(1.95, 2.2)
    opening_angle = rng.uniform(0, 2)
    for x in (-width / 2, width / 2):  # jambs
        builder.add_box((x, 0, height / 2), (rng.uniform(0.06, 0.2), rng.uniform(0.08, 0.3), height))
    if rng.draw_bernoulli(0.6):  # lintel
        builder.add_box((0, 0, height + 0.1), (width + 0.1, 0.15, 0.2))
    add_door_leaf(builder, (-width / 2, 0), width, height, opening_angle)


def add_door_leaf(builder: SolidBuilder, hinge: tuple[float, float], width: float, height: float, yaw: float) -> None:
    """Add a door leaf with its handle. At a `yaw` of 0 it extends from `hinge` (x, y) along +x."""
    dx, dy = width * math.cos(yaw), width * math.sin(yaw)
    builder.add_box((hinge[0] + dx / 2, hinge[1] + dy / 2, height / 2), (width, 0.045, height), yaw)
    builder.add_box((hinge[0] + dx * 0.9, hinge[1] + dy * 0.9, 1.05), (0.12, 0.16, 0.03), yaw)


def add_blinds(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add horizontal or vertical slats: blinds, a curtain or a railing."""
    half_width = rng.uniform(0.5, 1.3)
    bottom_z = rng.uniform(0, 1.0)
    top_z = rng.uniform(1.2, 2.7)
    spacing = rng.uniform(0.08, 0.25)
    builder.dropout = rng.draw_zero_inflated(0.7, 0.2, 0.85)
    builder.roughness = rng.uniform(0, 0.03)
    if rng.draw_bernoulli(0.5):
        for z in np.arange(bottom_z, top_z, spacing):
            builder.add_box((0, 0, z), (2 * half_width, 0.03, spacing * rng.uniform(0.3, 1)))
    else:
        slat_width = spacing * rng.uniform(0.2, 1.2)
        yaw = rng.draw_symmetric(1.2)
        kind = rng.choice((BOX, CYLINDER))
        for x in np.arange(-half_width, half_width, spacing):
            builder.add_upright(kind, (x, 0, (bottom_z + top_z) / 2), (slat_width, 0.04, top_z - bottom_z), yaw)
        builder.add_rod((-half_width, 0, top_z), (half_width, 0, top_z), 0.025)


def add_stairs(builder: SolidBuilder, rng: RandomGenerator) -> None:
    width = rng.uniform(0.7, 1.2)
    yaw_per_step = rng.draw_zero_inflated(0.4, 0.2, 0.5)
    tread_thickness = rng.choice((0.04, 0.18))
    center = np.array([0, -0.8, 0.0])
    previous_post_top = None
    for step_index in range(rng.randrange(5, 14)):
        yaw = yaw_per_step * step_index
        cos, sin = math.cos(yaw), math.sin(yaw)
        center = center + np.array([-0.25 * sin, 0.25 * cos, 0.18])
        builder.add_box(center, (width, 0.3, tread_thickness), yaw)
        post_base = center + np.array([width / 2 * cos, width / 2 * sin, 0])
        post_top = post_base + np.array([0, 0, 0.9])
        if previous_post_top is None:  # newel post with a knob
            builder.add_rod(post_base, post_top, 0.05)
            builder.add_capsule(post_top + 0.01, post_top, 0.06)
        else:  # baluster and handrail
            builder.add_rod(post_base, post_top, 0.015)
            builder.add_capsule(previous_post_top, post_top, 0.028)
        previous_post_top = post_top


def add_random_assembly(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add a chain of random solids, which represents machines, luggage and other objects without a model."""
    max_z = rng.uniform(0.7, 2.1)
    horizontal_sigma = rng.uniform(0.1, 0.45)
    start = np.zeros(3)
    for _ in range(rng.randrange(3, 14)):
        builder.roughness = rng.draw_zero_inflated(0.5, 0.002, 0.025)
        builder.dropout = rng.draw_zero_inflated(0.25, 0.1, 0.7)
        x, y = rng.gauss(0, horizontal_sigma), rng.gauss(0, horizontal_sigma)
        end = np.array([x, y, min(start[2] + rng.uniform(-0.2, 0.7), max_z)])
        kind = rng.choice((BOX, CYLINDER, ELLIPSOID))
        builder.add_solid(kind, start, end, rng.draw_log_uniform(0.02, 0.25), rng.draw_log_uniform(0.02, 0.2))
        start = (start + 3 * end) / 4


def add_specular_panels(builder: SolidBuilder, rng: RandomGenerator) -> None:
    """Add glass, glossy or mesh panels, which give only irregular fragments of valid depth."""
    for _ in range(rng.randint(1, 4)):
        builder.dropout = rng.uniform(0.35, 0.85)
        builder.roughness = rng.draw_log_uniform(0.005, 0.06)
        size = (rng.draw_log_uniform(0.25, 1.8), rng.draw_log_uniform(0.03, 0.4), rng.draw_log_uniform(0.3, 1.8))
        center = (rng.draw_symmetric(0.4), rng.draw_symmetric(0.3), rng.uniform(0.7, 1.9))
        builder.add_box(center, size, rng.gauss(0, 0.5))


class PropSpec(NamedTuple):
    add_prop: PropFunction
    clearance_radius: float  # the free floor that the prop needs around its origin


PROP_WEIGHTS: dict[PropSpec, float] = {
    PropSpec(add_desk, 0.6): 5,
    PropSpec(add_chair, 0.3): 3,
    PropSpec(add_cluttered_chair, 0.3): 1,
    PropSpec(add_sofa, 0.8): 1,
    PropSpec(add_shelves, 0.6): 2,
    PropSpec(add_cabinet, 0.45): 2.5,
    PropSpec(add_plant, 0.35): 2,
    PropSpec(add_pole, 0.15): 1.2,
    PropSpec(add_ball_on_stand, 0.15): 1,
    PropSpec(add_lamp, 0.25): 1.6,
    PropSpec(add_pendant, 0.2): 0.8,
    PropSpec(add_coat_rack, 0.35): 1.6,
    PropSpec(add_trolley, 0.5): 1,
    PropSpec(add_door, 0.6): 1.2,
    PropSpec(add_blinds, 0.7): 1.5,
    PropSpec(add_stairs, 1.2): 0.4,
    PropSpec(add_random_assembly, 0.5): 3,
    PropSpec(add_specular_panels, 0.7): 2.5,
}
