"""Legs, neck, torso, arms and carried items of a body that faces +y. Lengths are metres, angles radians.

The origin is on the floor for the legs and the neck. For the other parts it is the pelvis of an upright torso.
`side` is -1 for the left limb and 1 for the right.
"""

import math
from typing import NamedTuple

import numpy as np

from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder
from calotte.simulation.rng import RandomGenerator

UPPER_ARM_LENGTH_M = 0.29
FOREARM_LENGTH_M = 0.26
LEG_SEGMENT_LENGTH_M = 0.43


class Proportions(NamedTuple):
    """The scale factors are relative to an adult of 1.75 m."""

    scale: float  # of lengths
    girth: float  # of cross sections
    head_scale: float
    clothing_thickness: float


def draw_proportions(rng: RandomGenerator, height: float) -> Proportions:
    head_scale = min(0.62 + 0.225 * height, 1.03) * rng.uniform(0.94, 1.07)
    scale = (height - 0.2 * head_scale) / 1.515
    girth = scale**0.8 * rng.triangular(0.82, 1.4, 0.95)
    return Proportions(scale, girth, head_scale, clothing_thickness=rng.draw_zero_inflated(0.4, 0.005, 0.03))


def make_toddler_proportions(proportions: Proportions) -> tuple[Proportions, Proportions]:
    """Return the proportions of the upper body and of the legs: a long torso and short legs, of equal total height."""
    stocky = proportions._replace(girth=1.1 * proportions.girth)
    return stocky._replace(scale=1.23 * proportions.scale), stocky._replace(scale=0.85 * proportions.scale)


def _make_limb_direction(flexion: float, abduction: float) -> np.ndarray:
    """Return the unit vector that is rotated from -z towards +y by `flexion`, and towards +x by `abduction`."""
    return np.array(
        [math.sin(abduction), math.cos(abduction) * math.sin(flexion), -math.cos(abduction) * math.cos(flexion)]
    )


class _Stance(NamedTuple):
    thigh_flexion: float
    shin_flexion: float
    lean: float
    pelvis_height: float


# The range of each field of _Stance. The pelvis height is relative to an adult's size, except in a wheelchair.
# The last two postures are those of a lying body before it is rotated.
_STANCE_RANGES = {
    "stooped": ((0, 0.7), (-0.5, 0), (1.2, 1.9), (0.75, 0.9)),
    "kneeling": ((0, 0.9), (-1.65, -1.5), (0, 1.5), (0.38, 0.48)),
    "on the floor": ((1.55, 2.1), (0.9, 1.5), (-0.3, 0.5), (0.1, 0.14)),
    "wheelchair": ((1.45, 1.65), (0, 0.35), (-0.15, 0.3), (0.56, 0.62)),
    "prone": ((-0.05, 0.05), (-0.2, 0.05), (-0.1, 0), (0.9, 0.9)),
    "curled": ((0.1, 1.3), (-0.9, 0), (0, 0.4), (0.9, 0.9)),
}


def _draw_stance(rng: RandomGenerator, posture: str, scale: float, swing: float) -> _Stance:
    upright_lean = rng.gauss(0.04, 0.07)
    match posture:
        case "seated":
            return _Stance(
                rng.uniform(1.3, 1.7), rng.uniform(-0.3, 0.7), rng.uniform(-0.4, 0.6), rng.uniform(0.42, 0.6)
            )
        case "bent":
            return _Stance(
                rng.uniform(0, 0.4), rng.uniform(-0.3, 0), rng.uniform(0.35, 1.35), rng.uniform(0.82, 0.92) * scale
            )
        case "crouched":
            return _Stance(
                rng.uniform(1.0, 1.7), rng.uniform(-1.0, -0.5), rng.uniform(0.1, 0.7), rng.uniform(0.3, 0.6) * scale
            )
        case "supine":  # The heels rest on the surface, with the knees straight or raised.
            flexion = rng.draw_zero_inflated(0.3, 0.1, 0.9)
            return _Stance(flexion, -flexion - 0.1, rng.uniform(0, 0.12), 0.9 * scale)
        case _ if posture in _STANCE_RANGES:
            thigh_flexion, shin_flexion, lean, pelvis_height = (
                rng.uniform(*limits) for limits in _STANCE_RANGES[posture]
            )
            return _Stance(thigh_flexion, shin_flexion, lean, pelvis_height * (1 if posture == "wheelchair" else scale))
        case _:
            return _Stance(0.0, 0.0, upright_lean, (0.93 - 0.15 * swing**2) * scale)


def add_legs(
    builder: SolidBuilder, rng: RandomGenerator, proportions: Proportions, posture: str, swing: float
) -> tuple[np.ndarray, float]:
    """Add both legs at the gait angle `swing`. Return the pelvis position and the torso's forward lean."""
    scale, girth, _, _ = proportions
    thigh_flexion, shin_flexion, lean, pelvis_height = _draw_stance(rng, posture, scale, swing)
    pelvis = np.array([0, 0, pelvis_height])
    segment_length = LEG_SEGMENT_LENGTH_M * scale
    for side in (-1, 1):
        hip = pelvis + np.array([side * 0.085 * girth, 0, 0])
        abduction = side * rng.uniform(0, 0.1 + 0.2 * thigh_flexion)
        knee = hip + segment_length * _make_limb_direction(thigh_flexion - side * swing, abduction)
        ankle = knee + segment_length * _make_limb_direction(
            shin_flexion - side * swing - abs(swing) / 2, abduction / 3
        )
        heel = ankle + np.array([0, -0.08, -0.02])
        toe = ankle + np.array([0, 0.2 * scale, -0.04])
        builder.add_capsule(hip, (hip + knee) / 2, 0.088 * girth)
        builder.add_capsule(hip, knee, 0.066 * girth)
        builder.add_rod(knee, ankle, 0.054 * girth)
        builder.add_solid(ELLIPSOID, heel, toe, 0.05)
    if rng.draw_bernoulli(0.15) and thigh_flexion < 0.5:  # skirt or long coat
        builder.add_solid(ELLIPSOID, pelvis * (1, 1, 0.2), pelvis * (1, 1, 1.25), 0.23 * girth, 0.18 * girth)
    return pelvis, lean


def add_neck(
    builder: SolidBuilder,
    rng: RandomGenerator,
    proportions: Proportions,
    neck_base: np.ndarray,
    torso_rotation: np.ndarray,
    head_rotation: np.ndarray,
) -> np.ndarray:
    """Add the neck, and return the center of the head."""
    scale, _, head_scale, clothing_thickness = proportions
    neck_top = neck_base + torso_rotation @ (0, rng.uniform(0, 0.045) * scale, rng.uniform(0.025, 0.075) * scale)
    radius = rng.uniform(0.047, 0.064) * head_scale + clothing_thickness * rng.uniform(0, 1)
    builder.add_capsule(neck_base - torso_rotation[:, 2] * 0.03, neck_top, radius)
    return neck_top + head_rotation @ (0, 0.012 * head_scale, 0.085 * head_scale)


def add_torso(builder: SolidBuilder, rng: RandomGenerator, proportions: Proportions) -> float:
    """Add the torso, and return the distance from its axis to each shoulder joint."""
    scale, girth, _, clothing_thickness = proportions
    shoulder_offset = rng.uniform(0.155, 0.195) * scale**0.7 * girth**0.3
    half_width = rng.uniform(0.145, 0.175) * girth + clothing_thickness
    half_depth = rng.uniform(0.095, 0.12) * girth + clothing_thickness

    waist_section = (half_width * rng.uniform(0.85, 1), half_depth * rng.uniform(0.85, 1))
    builder.add_solid(CYLINDER, (0, 0, 0), (0, 0, 0.4 * scale), *waist_section)
    hip_section = (half_width * rng.uniform(1, 1.15), half_depth * rng.uniform(1, 1.2))
    builder.add_solid(ELLIPSOID, (0, 0, -0.16 * scale), (0, 0, 0.2 * scale), *hip_section)
    chest_section = (max(half_width, shoulder_offset) * 1.05, half_depth * 1.1)
    builder.add_solid(ELLIPSOID, (0, 0.01, 0.14 * scale), (0, -0.01, 0.57 * scale), *chest_section)
    left_end = (-shoulder_offset * 1.25, -0.01, 0.44 * scale)
    right_end = (shoulder_offset * 1.25, -0.01, 0.44 * scale)
    builder.add_solid(ELLIPSOID, left_end, right_end, half_depth * 0.85)

    if rng.draw_bernoulli(0.35):  # belly or bust
        center = (0, half_depth * rng.uniform(0.3, 0.6), rng.uniform(0.12, 0.36) * scale)
        builder.add_upright(ELLIPSOID, center, (1.8 * half_width, 2 * half_depth, 0.3 * scale))
    nape = (0, -0.02, rng.uniform(0.5, 0.55) * scale)
    for side in (-1, 1):
        builder.add_capsule(nape, (side * shoulder_offset, -0.005, 0.48 * scale), 0.045 * girth + clothing_thickness)
    if rng.draw_bernoulli(0.2):  # collar, scarf or lowered hood
        size = (rng.uniform(0.17, 0.28) * scale**0.5, rng.uniform(0.17, 0.25) * scale**0.5, rng.uniform(0.09, 0.18))
        builder.add_upright(ELLIPSOID, (0, -rng.uniform(0, 0.11), rng.uniform(0.53, 0.58) * scale), size)
    return shoulder_offset


def draw_shoulder_position(rng: RandomGenerator, proportions: Proportions, pose: str, x: float) -> np.ndarray:
    elevation = 0.03 if pose == "raised" else 0.0
    return np.array([x, 0, (0.485 + rng.draw_symmetric(0.02) + elevation) * proportions.scale])


def draw_arm_directions(
    rng: RandomGenerator,
    proportions: Proportions,
    pose: str,
    side: int,
    swing: float,
    shoulder: np.ndarray,
    head_center: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions of the upper arm and the forearm, each of at most unit length."""
    upper_arm = _make_limb_direction(swing + rng.gauss(0, 0.12), side * rng.uniform(0.06, 0.25))
    forearm = _make_limb_direction(swing + rng.uniform(0, 0.7), side * rng.uniform(-0.15, 0.15))
    match pose:
        case "front":
            upper_arm = _make_limb_direction(rng.uniform(0, 0.9), side * rng.uniform(0, 0.4))
            forearm = _make_limb_direction(rng.uniform(1.1, 2.5), -side * rng.uniform(0, 1.2))
        case "random":
            upper_arm = _make_limb_direction(rng.uniform(-0.8, 2.2), side * rng.uniform(-0.3, 1.5))
            forearm = _make_limb_direction(rng.uniform(0, 3.5), side * rng.uniform(-1, 1.5))
        case "raised":
            upper_arm = _make_limb_direction(rng.uniform(1.6, 3.2), side * rng.uniform(0.05, 1.4))
            forearm = _make_limb_direction(rng.uniform(2.4, 3.5), side * rng.uniform(-0.6, 0.6))
        case "pushing":
            upper_arm = _make_limb_direction(rng.uniform(0.2, 0.6), side * rng.uniform(0.05, 0.2))
            forearm = _make_limb_direction(rng.uniform(1.0, 1.4), 0)
        case "holding":
            upper_arm = _make_limb_direction(rng.uniform(0.1, 0.5), side * rng.uniform(0.05, 0.2))
            forearm = _make_limb_direction(rng.uniform(1.7, 2.4), -side * rng.uniform(0.2, 0.5))
        case "hips":
            upper_arm = _make_limb_direction(rng.uniform(-0.5, 0), side * rng.uniform(0.5, 0.8))
            forearm = _make_limb_direction(rng.uniform(0, 0.6), -side * rng.uniform(0.6, 0.9))
        case "at head":
            upper_arm = _make_limb_direction(rng.uniform(0.6, 2.6), side * rng.uniform(0.1, 1.1))
            hand_offset = np.array([side * rng.uniform(0.07, 0.13), rng.draw_symmetric(0.11), rng.uniform(-0.12, 0.12)])
            forearm = head_center + hand_offset - shoulder - UPPER_ARM_LENGTH_M * proportions.scale * upper_arm
            # Foreshortened if the target is nearer to the elbow than the length of forearm and hand.
            forearm *= min(1 / np.linalg.norm(forearm), 1 / (0.33 * proportions.scale))
    return upper_arm, forearm


def add_arm(
    builder: SolidBuilder,
    rng: RandomGenerator,
    proportions: Proportions,
    shoulder: np.ndarray,
    upper_arm_direction: np.ndarray,
    forearm_direction: np.ndarray,
) -> np.ndarray:
    """Add an arm with its hand, and return the position of the wrist."""
    scale, girth, _, clothing_thickness = proportions
    elbow = shoulder + UPPER_ARM_LENGTH_M * scale * upper_arm_direction
    wrist = elbow + FOREARM_LENGTH_M * scale * forearm_direction
    builder.add_ball(shoulder, 0.056 * girth + clothing_thickness)
    builder.add_capsule(shoulder, elbow, 0.045 * girth + clothing_thickness * 0.8)
    builder.add_capsule(elbow, wrist, 0.034 * girth + clothing_thickness * 0.6)

    hand_shapes = ((0.45, 0.05, 0.045), (0.75, 0.055, 0.022), (0.6, 0.07, 0.035))
    relative_length, half_width, half_thickness = rng.choice(hand_shapes)
    hand_scale = scale * rng.uniform(0.9, 1.35)  # gloves, or fingers that the sensor does not resolve
    palm_axis = [rng.draw_symmetric(1) for _ in range(3)]
    fingertip = wrist + (wrist - elbow) * relative_length
    builder.add_solid(ELLIPSOID, wrist, fingertip, half_width * hand_scale, half_thickness * hand_scale, palm_axis)
    return wrist


def add_carried_item(
    builder: SolidBuilder, rng: RandomGenerator, proportions: Proportions, item: str, wrist: np.ndarray
) -> None:
    scale, girth, _, _ = proportions
    kind = rng.choice((ELLIPSOID, ELLIPSOID, CYLINDER, BOX))
    match item:
        case "backpack" | "tall pack":
            depth = rng.uniform(0.14, 0.3)
            height = (rng.uniform(0.42, 0.58) if item == "backpack" else rng.uniform(0.6, 0.78)) * scale
            y = -0.09 * girth - depth * 0.45
            builder.add_upright(kind, (0, y, height / 2), (rng.uniform(0.26, 0.36), depth, height))
            builder.add_upright(ELLIPSOID, (0, y, height * 0.8), (0.28, depth, height * 0.45))
        case "bag":
            offset = np.array([0.06, 0, rng.uniform(-0.25, 0.15)])
            builder.add_upright(kind, wrist + offset, (rng.uniform(0.1, 0.2), rng.uniform(0.25, 0.45), 0.35))
        case "box":
            center = (0, 0.32 * girth, rng.uniform(0.15, 0.35) * scale)
            builder.add_box(center, (rng.uniform(0.2, 0.5), rng.uniform(0.15, 0.35), rng.uniform(0.05, 0.35)))
        case "ball":
            builder.add_ball(wrist + np.array([0, 0.1, 0]), rng.uniform(0.04, 0.12))
