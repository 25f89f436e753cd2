"""People: their attributes, and the body model that those define. Lengths are metres, angles radians."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calotte.simulation import body_parts
from calotte.simulation.heads import HEADWEAR_WEIGHTS, build_head
from calotte.simulation.primitives import (
    SolidBuilder,
    Solids,
    Vector,
    make_tilt_rotation,
    make_yaw_rotation,
    transform_solids,
)
from calotte.simulation.rng import RandomGenerator

POSTURE_WEIGHTS = {"standing": 0.36, "walking": 0.3, "seated": 0.2, "bent": 0.1, "crouched": 0.04}
HARD_ARM_POSE_WEIGHTS = {"down": 0.5, "front": 0.16, "random": 0.16, "raised": 0.11, "at head": 0.05, "hips": 0.02}
TYPICAL_ARM_POSE_WEIGHTS = {"down": 0.68, "front": 0.22, "random": 0.03, "raised": 0.01, "at head": 0.05, "hips": 0.01}
TYPICAL_SECOND_ARM_POSE_WEIGHTS = {"down": 3, "front": 1}
CARRIED_ITEM_WEIGHTS = {"none": 0.72, "backpack": 0.13, "tall pack": 0.02, "bag": 0.06, "box": 0.04, "ball": 0.03}
MAX_CHILD_HEIGHT_M = 1.4
MIN_TAGGED_HAIR_DROPOUT = 0.2

# A grid on the frontal plane of an adult's torso, relative to the pelvis.
_TORSO_GRID = np.array([(x, 0, z) for x in (-0.14, -0.11, -0.04, 0.04, 0.11, 0.14) for z in (0.05, 0.2, 0.33, 0.46)])


class BodyModel(NamedTuple):
    """A posed body that stands on the origin and faces +y."""

    solids: Solids
    head_center: np.ndarray  # (3,)
    head_radius: float
    neck_base: np.ndarray  # (3,)
    pelvis: np.ndarray  # (3,)
    torso_points: np.ndarray  # (n, 3), samples inside the torso

    def apply_transform(self, rotation: np.ndarray, translation: Vector) -> BodyModel:
        """Return a copy that is rotated by the (3, 3) matrix `rotation` and then translated."""
        return BodyModel(
            transform_solids(self.solids, rotation, translation),
            rotation @ self.head_center + translation,
            self.head_radius,
            rotation @ self.neck_base + translation,
            rotation @ self.pelvis + translation,
            self.torso_points @ rotation.T + translation,
        )

    def move_head_to(self, head_center: np.ndarray) -> BodyModel:
        """Return a copy that is translated so that its head is at `head_center`."""
        return self.apply_transform(np.eye(3), head_center - self.head_center)._replace(head_center=head_center)

    def locate_head(self, position: Vector, yaw: float) -> np.ndarray:
        """Return the head's center in the floor frame, for a body at `position` that is rotated by `yaw`."""
        return make_yaw_rotation(yaw) @ self.head_center + (*position, 0.0)[:3]


@dataclass
class Person:
    """A person's attributes. `seed` determines all other dimensions, so they are constant across frames."""

    id: int
    seed: int
    height: float = 1.75
    posture: str = "standing"
    arms: tuple[str, str] = ("down", "down")  # the poses of the left and the right arm
    headwear: str = "short hair"
    carried_item: str = "none"
    hair_dropout: float = 0.0  # the fraction of the hair without valid depth
    tags: set[str] = field(default_factory=set)  # categories for per-category metrics
    # Lower limits of the dropout of the skull, the face, the torso with the arms, and the legs.
    skull_dropout: float = 0.0
    face_dropout: float = 0.0
    torso_dropout: float = 0.0
    leg_dropout: float = 0.0
    has_toddler_proportions: bool = False

    @classmethod
    def from_rng(
        cls,
        rng: RandomGenerator,
        id: int,
        posture: str | None = None,
        height: float | None = None,
        hard_cases: bool = True,
    ) -> Person:
        """Draw a person. `hard_cases` oversamples raised arms, and allows hair without any valid depth."""
        height = height or _draw_height(rng)
        arms = _draw_arm_poses(rng, hard_cases)
        max_hair_dropout = 1 if hard_cases else 0.6
        hair_dropout = rng.draw_zero_inflated(0.2, 0.05, 0.5) or rng.draw_zero_inflated(0.05, 0.5, max_hair_dropout)
        person = cls(
            id=id,
            seed=rng.getrandbits(32),
            height=height,
            posture=posture or rng.draw_categorical(POSTURE_WEIGHTS),
            arms=rng.choice((arms, arms[::-1])),
            headwear=rng.draw_categorical(HEADWEAR_WEIGHTS),
            carried_item=rng.draw_categorical(CARRIED_ITEM_WEIGHTS),
            hair_dropout=hair_dropout,
        )
        person.tags = {"child" if height < MAX_CHILD_HEIGHT_M else "adult", person.posture, person.headwear}
        if "raised" in arms or "at head" in arms:
            person.tags.add("raised arms")
        if hair_dropout > MIN_TAGGED_HAIR_DROPOUT:
            person.tags.add("holes in the hair")
        return person

    def build_body(self, gait_phase: float = 0.0) -> BodyModel:
        """Build the body model. `gait_phase` has an effect only if the posture is "walking"."""
        rng = RandomGenerator(self.seed)
        proportions = body_parts.draw_proportions(rng, self.height)
        leg_proportions = proportions
        if self.has_toddler_proportions:
            proportions, leg_proportions = body_parts.make_toddler_proportions(proportions)
        roughness = rng.uniform(0.001, 0.008)
        dropout = rng.draw_zero_inflated(0.04, 0.05, 0.4)
        builder = SolidBuilder(roughness=roughness, dropout=max(dropout, self.leg_dropout))
        swing = rng.uniform(0.2, 0.45) * math.sin(gait_phase + rng.draw_angle()) * (self.posture == "walking")
        pelvis, lean = body_parts.add_legs(builder, rng, leg_proportions, self.posture, swing)
        builder.dropout = dropout

        torso_rotation = _draw_torso_rotation(rng, lean)
        neck_base = pelvis + torso_rotation @ (0, 0, 0.55 * proportions.scale)
        head_rotation = _draw_head_rotation(rng, torso_rotation, lean)
        head_center = body_parts.add_neck(builder, rng, proportions, neck_base, torso_rotation, head_rotation)

        # The upper body is built upright with the pelvis as its origin, and then rotated.
        upper_body = SolidBuilder(roughness=roughness, dropout=max(dropout, self.torso_dropout))
        local_head_center = (head_center - pelvis) @ torso_rotation
        shoulder_offset = body_parts.add_torso(upper_body, rng, proportions)
        for side, pose in zip((-1, 1), self.arms, strict=True):
            shoulder = body_parts.draw_shoulder_position(rng, proportions, pose, side * shoulder_offset)
            arm_swing = lean * rng.uniform(0, 1) + side * swing
            directions = body_parts.draw_arm_directions(
                rng, proportions, pose, side, arm_swing, shoulder, local_head_center
            )
            wrist = body_parts.add_arm(upper_body, rng, proportions, shoulder, *directions)
        body_parts.add_carried_item(upper_body, rng, proportions, self.carried_item, wrist)

        head = build_head(
            rng,
            self.id,
            self.headwear,
            proportions.head_scale,
            self.hair_dropout,
            self.skull_dropout,
            self.face_dropout,
        )
        parts = [
            builder.to_solids(),
            transform_solids(upper_body.to_solids(), torso_rotation, pelvis),
            transform_solids(head, head_rotation, head_center),
        ]
        torso_points = (_TORSO_GRID * (proportions.girth, 1, proportions.scale)) @ torso_rotation.T + pelvis
        return BodyModel(np.vstack(parts), head_center, 0.095 * proportions.head_scale, neck_base, pelvis, torso_points)


def _draw_height(rng: RandomGenerator) -> float:
    is_child = rng.draw_bernoulli(0.12)
    return rng.uniform(0.95, 1.45) if is_child else rng.triangular(1.45, 2.05, 1.7)


def _draw_arm_poses(rng: RandomGenerator, hard_cases: bool) -> tuple[str, str]:
    first_pose = rng.draw_categorical(HARD_ARM_POSE_WEIGHTS if hard_cases else TYPICAL_ARM_POSE_WEIGHTS)
    if rng.draw_bernoulli(0.55 if hard_cases else 0):
        return first_pose, first_pose
    return first_pose, rng.draw_categorical(HARD_ARM_POSE_WEIGHTS if hard_cases else TYPICAL_SECOND_ARM_POSE_WEIGHTS)


def _draw_torso_rotation(rng: RandomGenerator, lean: float) -> np.ndarray:
    yaw = rng.gauss(0, 0.12)
    roll = rng.gauss(0, 0.05) + rng.draw_zero_inflated(0.06, -0.4, 0.4)
    return make_yaw_rotation(yaw) @ make_tilt_rotation(lean, roll)


def _draw_head_rotation(rng: RandomGenerator, torso_rotation: np.ndarray, lean: float) -> np.ndarray:
    pitch = rng.gauss(0.1, 0.2) + rng.draw_zero_inflated(0.2, 0.2, 0.7) - lean * rng.uniform(0, 0.7)
    return torso_rotation @ make_yaw_rotation(rng.gauss(0, 0.4)) @ make_tilt_rotation(pitch, rng.gauss(0, 0.1))
