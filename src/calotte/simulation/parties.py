"""Parties: people and props that move as one, such as a wheelchair with its user and an attendant.

A party stands on the origin and faces +y. Lengths are metres, angles radians.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from calotte.simulation import beds, mobile_props
from calotte.simulation.hard_people import draw_adult, draw_toddler
from calotte.simulation.people import BodyModel, Person
from calotte.simulation.primitives import (
    SolidBuilder,
    Solids,
    Vector,
    make_tilt_rotation,
    make_yaw_rotation,
    transform_solids,
)
from calotte.simulation.props import PropFunction, build_prop
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.stage import Stage

_IDENTITY = np.eye(3)
# The rotation about the body's long axis, and the height of that axis above the surface, for an adult.
_LYING_POSES = {"supine": (0.0, 0.11), "prone": (math.pi, 0.11), "curled": (math.pi / 2, 0.17)}


@dataclass
class Party:
    """The draws from `rng` do not depend on `gait_phase`, so equal seeds give the frames of one animation."""

    rng: RandomGenerator
    first_id: int
    gait_phase: float = 0.0
    members: list[tuple[Person, BodyModel]] = field(default_factory=list)
    props: list[Solids] = field(default_factory=list)
    footprint: list[tuple[float, float, float]] = field(default_factory=list)  # circles (x, y, radius)

    @classmethod
    def from_person(cls, person: Person, gait_phase: float) -> Party:
        return cls(RandomGenerator(person.seed), person.id, gait_phase, [(person, person.build_body(gait_phase))])

    @property
    def next_id(self) -> int:
        return self.first_id + len(self.members)

    def add_walker(self, arms: tuple[str, str] | None, tag: str, x: float = 0.0, y: float = 0.0) -> BodyModel:
        person = draw_adult(self.rng, self.next_id, "walking", arms)
        person.tags.add(tag)
        body = person.build_body(self.gait_phase).apply_transform(_IDENTITY, (x, y, 0))
        self.members.append((person, body))
        self.footprint.append((x, y, 0.2))
        return body

    def add_prop(self, add_prop: PropFunction, radius: float, x: float = 0.0, y: float = 0.0) -> None:
        self.props.append(transform_solids(build_prop(add_prop, self.rng), _IDENTITY, (x, y, 0)))
        self.footprint.append((x, y, radius))

    def add_to_stage(self, stage: Stage, position: Vector, yaw: float) -> None:
        for person, body in self.members:
            stage.add_person(person, position, yaw, body)
        for solids in self.props:
            stage.add_solids(solids, position, yaw)


type PartyFunction = Callable[[Party], None]


def _add_carried_toddler(party: Party, head_center: np.ndarray, yaw: float = 0.0, pitch: float = 0.0) -> Person:
    child = draw_toddler(party.rng, party.next_id, "seated")
    child.tags = {"carried child"}
    body = child.build_body().apply_transform(make_yaw_rotation(yaw) @ make_tilt_rotation(pitch, 0), (0, 0, 0))
    party.members.append((child, body.move_head_to(head_center)))
    return child


def add_child_carrier(party: Party) -> None:
    """Add an adult with a child on the hip, at the chest, on the back or on the shoulders."""
    rng = party.rng
    carrier = party.add_walker(("holding", rng.choice(("holding", "down"))), "carrier")
    side = rng.choice((-1, 1))
    hip = (side * rng.uniform(0.22, 0.32), rng.uniform(0.1, 0.2), rng.uniform(-0.28, 0.0)), side * rng.uniform(0.5, 2)
    chest = (side * rng.uniform(0, 0.12), rng.uniform(0.22, 0.3), rng.uniform(-0.33, -0.1)), rng.choice((0, math.pi))
    back = (side * rng.uniform(0, 0.1), -rng.uniform(0.25, 0.33), rng.uniform(-0.12, 0.1)), 0
    shoulders = (0, -rng.uniform(0.12, 0.18), rng.uniform(0.26, 0.36)), 0
    offset, yaw = rng.choice((hip, hip, hip, chest, chest, back, shoulders, shoulders))
    _add_carried_toddler(party, carrier.head_center + offset, yaw)


def add_walking_toddler(party: Party) -> None:
    """Add a toddler, alone or beside an adult."""
    rng = party.rng
    x = rng.choice((0, -0.22, 0.22))
    if x:
        party.add_walker(("down", "down"), "escort", x=-x)
    toddler = draw_toddler(rng, party.next_id, "walking")
    party.members.append((toddler, toddler.build_body(2 * party.gait_phase).apply_transform(_IDENTITY, (x, 0, 0))))
    party.footprint.append((x, 0, 0.12))


def add_stroller_with_child(party: Party) -> None:
    party.add_walker(("pushing", "pushing"), "pushing", y=-0.95)
    party.add_prop(mobile_props.add_stroller, 0.4)
    child = _add_carried_toddler(party, np.array(mobile_props.STROLLER_HEAD_CENTER), pitch=-0.3)
    child.tags.add("stroller")


def add_wheelchair_user(party: Party) -> None:
    """Add a person in a wheelchair, and possibly an attendant who pushes it."""
    person = draw_adult(party.rng, party.next_id, "wheelchair")
    party.members.append((person, person.build_body()))
    party.add_prop(mobile_props.add_wheelchair, 0.4)
    if party.rng.draw_bernoulli(0.35):
        party.add_walker(("pushing", "pushing"), "pushing", y=-0.75)


def add_umbrella_holder(party: Party) -> None:
    rng = party.rng
    head_center = party.add_walker(("down", "holding"), "umbrella").head_center
    grip = head_center + np.array([0.1, 0.22, -0.4])
    hub = head_center + np.array([rng.gauss(0.04, 0.07), rng.gauss(0.1, 0.1), rng.uniform(0.15, 0.3)])
    party.props.append(build_prop(partial(mobile_props.add_umbrella, grip=grip, hub=hub), rng))


def add_box_carrier(party: Party) -> None:
    """Add an adult with a box on a shoulder, in front of the face or above the head."""
    rng = party.rng
    width, depth, height = rng.uniform(0.3, 0.55), rng.uniform(0.3, 0.6), rng.uniform(0.25, 0.5)
    on_shoulder = (0.11 + width / 2, 0, height / 2 - 0.14), ("down", "raised")
    in_front = (0, 0.15 + depth / 2, rng.uniform(-0.15, 0.05)), ("holding", "holding")
    overhead = (0, rng.draw_symmetric(0.06), 0.13 + height / 2), ("raised", "raised")
    offset, arms = rng.choice((on_shoulder, in_front, overhead))
    builder = SolidBuilder()
    builder.add_box(party.add_walker(arms, "box").head_center + offset, (width, depth, height), rng.gauss(0, 0.08))
    party.props.append(builder.to_solids())


def add_trolley_pusher(party: Party) -> None:
    party.add_walker(("pushing", "pushing"), "pushing", y=-0.92)
    add_unattended_trolley(party)


def add_unattended_trolley(party: Party) -> None:
    party.add_prop(party.rng.choice(mobile_props.TROLLEYS), 0.45)


def add_suitcase_puller(party: Party) -> None:
    rng = party.rng
    party.add_walker(("down", "down"), "suitcase")
    tilt = rng.draw_zero_inflated(0.7, 0.5, 0.8)
    x = rng.choice((-1, 1)) * (0.3 if tilt else 0.48)
    party.add_prop(partial(mobile_props.add_suitcase, tilt=tilt), 0.25, x, -0.15 - math.sin(tilt))


def add_walking_dog(party: Party, x: float = 0.0, y: float = 0.0) -> None:
    party.add_prop(partial(mobile_props.add_dog, gait_phase=2 * party.gait_phase, can_sit=False), 0.25, x, y)


def add_dog_walker(party: Party) -> None:
    party.add_walker(None, "dog")
    add_walking_dog(party, party.rng.choice((-0.45, 0.45)), party.rng.uniform(-0.4, 1.0))


def add_lying_person(party: Party) -> None:
    """Add a person on the floor, a bed, a sofa or a mat, with the head towards +y."""
    rng = party.rng
    builder = SolidBuilder(roughness=rng.uniform(0, 0.008))
    add_support = rng.choice((None, None, None, beds.add_bed_frame, beds.add_bed_frame, beds.add_couch, beds.add_mat))
    surface_z = add_support(builder, rng) if add_support else 0.0
    posture = rng.choice(("supine", "supine", "curled", "curled", "prone"))
    person = Person.from_rng(rng, party.next_id, posture, hard_cases=False)
    person.carried_item = "none"
    person.tags.add("lying")
    body = _lay_down(person, rng, surface_z)
    party.members.append((person, body))
    party.footprint += [(0, y, 0.45 if add_support else 0.3) for y in (-0.6, 0, 0.6)]
    x, y, z = body.head_center
    if rng.draw_bernoulli(0.8 if add_support else 0.1):
        beds.add_pillow(builder, rng, x, y + 0.04, surface_z, z - 0.05)
    if rng.draw_bernoulli(0.5 if add_support else 0.08):
        beds.add_blanket(builder, rng, y - rng.uniform(0.22, 0.7), surface_z, rng.uniform(0.27, 0.36))
        person.tags.add("blanket")
    if len(solids := builder.to_solids()):
        party.props.append(solids)


def _lay_down(person: Person, rng: RandomGenerator, surface_z: float) -> BodyModel:
    spin, adult_axis_height = _LYING_POSES[person.posture]
    axis_height = adult_axis_height * person.height / 1.75
    body = person.build_body()
    pelvis = body.pelvis
    # The pitch turns the face down, so a further half turn gives the supine pose.
    spin_rotation = make_yaw_rotation(math.pi + rng.choice((-1, 1)) * spin + rng.gauss(0, 0.15))
    rotation = make_tilt_rotation(math.pi / 2, 0) @ spin_rotation
    _, head_y, head_z = rotation @ (body.head_center - pelvis)
    # A further pitch about the pelvis keeps the head between the surface and the top of a pillow.
    resting_head_z = min(max(head_z, body.head_radius - axis_height), 0.22 - axis_height)
    rotation = make_tilt_rotation((head_z - resting_head_z) / head_y, 0) @ rotation
    return body.apply_transform(rotation, np.array([0, 0.04, surface_z + axis_height]) - rotation @ pelvis)
