"""Beds, sofas and mats, with bedding. The long axis is y, with the head end at +y. Lengths are metres."""

from calotte.simulation.primitives import ELLIPSOID, SolidBuilder
from calotte.simulation.rng import RandomGenerator


def add_bed_frame(builder: SolidBuilder, rng: RandomGenerator) -> float:
    """Add a bed with its mattress, and return the height of its surface."""
    width, surface_z = rng.choice((0.9, 0.9, 1.4, 1.6)), rng.uniform(0.35, 0.75)
    builder.add_box((0, 0, surface_z - 0.15), (width, 2.1, 0.3))
    builder.add_box((0, 1.08, surface_z / 2 + 0.1), (width, 0.05, surface_z + rng.uniform(0.1, 0.8)))
    builder.add_box((0, -1.08, surface_z / 2), (width, 0.05, surface_z + rng.draw_zero_inflated(0.4, 0, 0.5)))
    return surface_z


def add_couch(builder: SolidBuilder, rng: RandomGenerator) -> float:
    """Add a sofa with its backrest along y, and return the height of its seat."""
    surface_z = rng.uniform(0.38, 0.48)
    back_x, back_z = rng.choice((-0.48, 0.48)), rng.uniform(0.65, 0.9)
    builder.add_box((0, 0, surface_z / 2), (0.75, 2.1, surface_z))
    builder.add_box((back_x, 0, back_z / 2), (0.22, 2.1, back_z))
    builder.add_capsule((back_x, -1, back_z), (back_x, 1, back_z), 0.11)
    for y in (-1.12, 1.12):
        builder.add_capsule((-0.3, y, surface_z + 0.08), (0.3, y, surface_z + 0.08), 0.11)
    return surface_z


def add_mat(builder: SolidBuilder, rng: RandomGenerator) -> float:
    """Add a mat, and return the height of its surface."""
    surface_z = rng.uniform(0.01, 0.15)
    builder.add_box((0, 0, surface_z / 2), (rng.uniform(0.6, 1.1), 2.0, surface_z))
    return surface_z


def add_pillow(builder: SolidBuilder, rng: RandomGenerator, x: float, y: float, surface_z: float, top_z: float) -> None:
    size = (rng.uniform(0.4, 0.75), rng.uniform(0.3, 0.5), 2 * max(top_z - surface_z, 0.04))
    builder.add_upright(ELLIPSOID, (x, y, surface_z), size, rng.gauss(0, 0.2))


def add_blanket(builder: SolidBuilder, rng: RandomGenerator, max_y: float, surface_z: float, height: float) -> None:
    """Add a crumpled blanket from the foot end to `max_y`, which rises about `height` above `surface_z`."""
    builder.roughness = rng.uniform(0.005, 0.025)
    length = max_y + 1
    builder.add_upright(ELLIPSOID, (0, max_y - length / 2, surface_z), (0.85, length * 1.1, 2 * height))
    for _ in range(rng.randint(2, 6)):
        center = (rng.draw_symmetric(0.2), rng.uniform(-0.8, max_y - 0.2), surface_z + height * rng.uniform(0.2, 0.7))
        size = (rng.uniform(0.15, 0.45), rng.uniform(0.25, 0.7), height * rng.uniform(0.6, 1.3))
        builder.add_upright(ELLIPSOID, center, size, rng.draw_angle())


def add_empty_bed(builder: SolidBuilder, rng: RandomGenerator) -> None:
    surface_z = rng.choice((add_bed_frame, add_bed_frame, add_couch, add_mat))(builder, rng)
    for _ in range(rng.choice((0, 1, 1, 2))):
        top_z = surface_z + rng.uniform(0.08, 0.22)
        add_pillow(builder, rng, rng.draw_symmetric(0.2), rng.uniform(0.6, 0.85), surface_z, top_z)
    if rng.draw_bernoulli(0.75):
        add_blanket(builder, rng, rng.uniform(-0.3, 0.6), surface_z, rng.uniform(0.05, 0.28))
