"""Heads with hair and headwear, centered on the origin and facing +y. Lengths are metres."""

from calotte.simulation.primitives import CYLINDER, ELLIPSOID, SolidBuilder, Solids, Vector
from calotte.simulation.rng import RandomGenerator

HEADWEAR_WEIGHTS = {
    "bald": 0.05, "short hair": 0.36, "full hair": 0.12, "long hair": 0.2, "tied hair": 0.08,
    "cap": 0.05, "hat": 0.05, "helmet": 0.02, "hood": 0.07,
}  # fmt: skip


class _HeadBuilder(SolidBuilder):
    """Takes the dimensions of an adult's head, and multiplies them by `scale`."""

    def __init__(self, head_id: int, scale: float) -> None:
        super().__init__(head_id=head_id)
        self.scale = scale

    def add_part(self, center: Vector, size: Vector, kind: int = ELLIPSOID) -> None:
        self.add_upright(kind, [self.scale * value for value in center], [self.scale * value for value in size])


def build_head(
    rng: RandomGenerator,
    head_id: int,
    headwear: str,
    scale: float,
    hair_dropout: float,
    skull_dropout: float,
    face_dropout: float,
) -> Solids:
    """Build a head `scale` times an adult's size.

    Each dropout is the fraction of a surface without valid depth. `skull_dropout` covers all but the lower face.
    """
    builder = _HeadBuilder(head_id, scale)
    skull_size = (rng.uniform(0.14, 0.168), rng.uniform(0.178, 0.208), rng.uniform(0.175, 0.2))
    builder.roughness = 0.001
    skin_dropout = hair_dropout * rng.draw_zero_inflated(0.4, 0, 0.6)  # beard or glasses
    builder.dropout = max(skin_dropout, skull_dropout)
    builder.add_part((0, 0, 0.018), skull_size)
    builder.dropout = max(skin_dropout, face_dropout)
    _add_face(builder, rng, skull_size[0], ear_dropout=max(skin_dropout, skull_dropout))
    if headwear != "bald":
        builder.roughness = rng.uniform(0.001, 0.01)
        builder.dropout = max(hair_dropout, skull_dropout)
        _add_scalp_hair(builder, rng, headwear, skull_size)
        _add_headwear(builder, rng, headwear, skull_size)
    return builder.to_solids()


def _add_face(builder: _HeadBuilder, rng: RandomGenerator, width: float, ear_dropout: float) -> None:
    builder.add_part((0, 0.03, -0.035), (width * rng.uniform(0.8, 0.95), 0.135, rng.uniform(0.16, 0.19)))  # jaw
    builder.add_part((0, 0.093, -0.02), (0.035, 0.05, 0.06))  # nose
    builder.dropout = ear_dropout
    builder.add_part((0, -0.005, -0.01), (width + rng.uniform(0.02, 0.04), 0.035, 0.06))  # ears


def _add_scalp_hair(builder: _HeadBuilder, rng: RandomGenerator, headwear: str, skull_size: Vector) -> None:
    width, length, height = skull_size
    thickness = rng.uniform(0.03, 0.08) if headwear == "full hair" else rng.uniform(0.005, 0.035)
    center = (rng.draw_symmetric(0.006), -0.012, 0.03)
    size = (width + thickness, length + thickness * rng.uniform(0.5, 1), height + thickness * rng.uniform(0, 1) - 0.01)
    builder.add_part(center, size)


def _add_headwear(builder: _HeadBuilder, rng: RandomGenerator, headwear: str, skull_size: Vector) -> None:
    width, length, _ = skull_size
    match headwear:
        case "long hair":
            hair_length = rng.uniform(0.04, 0.14)
            size = (width + rng.uniform(0.02, 0.08), rng.uniform(0.13, 0.19), 0.2 + 2 * hair_length)
            builder.add_part((0, -0.045, -hair_length * 0.7), size)
            for side in (-1, 1):
                if rng.draw_bernoulli(0.7):
                    center = (side * rng.uniform(0.06, 0.085), rng.uniform(-0.02, 0.04), -hair_length * 0.8)
                    builder.add_part(center, (0.07, 0.12, 0.18 + 1.6 * hair_length))
        case "tied hair":
            bun_size = (rng.uniform(0.06, 0.11),) * 3
            back_bun = ((0, -0.115, rng.uniform(-0.03, 0.08)), bun_size)
            top_bun = ((0, rng.uniform(-0.07, -0.02), 0.125), bun_size)
            ponytail = ((0, -0.125, -0.07), (0.06, 0.07, rng.uniform(0.2, 0.32)))
            builder.add_part(*rng.choice((back_bun, top_bun, ponytail)))
        case "cap":
            builder.add_part((0, rng.choice((0.11, 0.11, -0.11)), 0.045), (0.16, 0.16, 0.02))
        case "hat":
            center = (0, -0.01, rng.uniform(0.07, 0.1))
            size = (width + 0.02, length + 0.01, rng.uniform(0.1, 0.17))
            builder.add_part(center, size, rng.choice((ELLIPSOID, CYLINDER)))
            brim_width = rng.uniform(0.2, 0.36)
            builder.add_part((0, 0, 0.05), (brim_width, brim_width + 0.02, 0.03))
        case "helmet":
            builder.add_part((0, 0, 0.055), (rng.uniform(0.2, 0.24), rng.uniform(0.24, 0.29), rng.uniform(0.17, 0.21)))
        case "hood":
            builder.add_part(
                (0, -0.025, 0.005), (rng.uniform(0.2, 0.25), rng.uniform(0.23, 0.28), rng.uniform(0.26, 0.31))
            )
            builder.add_part((0, -0.05, -0.12), (rng.uniform(0.2, 0.3), rng.uniform(0.17, 0.24), 0.24))
            builder.add_part((0, -rng.uniform(0.05, 0.1), rng.uniform(0.03, 0.09)), (0.1, 0.14, 0.14))
    if rng.draw_bernoulli(0.04):  # headphones
        builder.add_part((0, 0, 0), (width + 0.09, 0.09, 0.1))
