"""A doorway with one kind of hard passage or distractor. Lengths are metres, angles radians."""

import math
from collections.abc import Iterator
from functools import partial

from calotte.errors import InputError
from calotte.geometry.mount import Mount
from calotte.simulation import parties, props
from calotte.simulation.doorway import Doorway, Pedestrian
from calotte.simulation.hard_people import darken_clothes, darken_hair
from calotte.simulation.parties import Party, PartyFunction
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder, Solids
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage
from calotte.simulation.terrain import Terrain


def _add_single_walker(party: Party) -> None:
    party.add_walker(None, "swinging door")


# These kinds pass one party at a time. The others modify the groups of an ordinary `Doorway`.
_PARTY_FUNCTIONS: dict[str, PartyFunction] = {
    "toddler": parties.add_walking_toddler,
    "carried-child": parties.add_child_carrier,
    "stroller": parties.add_stroller_with_child,
    "wheelchair": parties.add_wheelchair_user,
    "umbrella": parties.add_umbrella_holder,
    "box": parties.add_box_carrier,
    "pushed-trolley": parties.add_trolley_pusher,
    "suitcase": parties.add_suitcase_puller,
    "led-dog": parties.add_dog_walker,
    "swinging-door": _add_single_walker,
    "unattended-trolley": parties.add_unattended_trolley,
    "unattended-dog": parties.add_walking_dog,
}
_DARKENING_FUNCTIONS = {"dark-clothes": darken_clothes, "dark-hair": darken_hair}
PASSAGE_KINDS = (*_DARKENING_FUNCTIONS, "stairs", "ramp", *_PARTY_FUNCTIONS)

PARTY_STRIDE_LENGTH_M = 1.35
PARTY_WIDTH_M = 1.1
MIN_SENSOR_CLEARANCE_M = 2.4  # above the top of the stairs or ramp
STEP_HEIGHT_M = 0.17
STEP_LENGTH_M = 0.29
MAX_STEP_COUNT = 7
DOOR_HEIGHT_M = 2.05
DOOR_SWING_DISTANCE_M = 0.8  # walked while the leaves open or close
DOOR_OPENING_Y_M = -0.8  # of the walker, along the direction of travel, when the leaves start to open
DOOR_CLOSED_Y_M = 2.0


class HardDoorway(Doorway):
    """A `Doorway` whose groups are all of `kind`, one of `PASSAGE_KINDS`.

    Each person has a true crossing, including a carried child and a person whose head is hidden. A prop has none.
    """

    half_path_length = 2.8  # The parts of a party are up to 1.1 m from its origin.

    def __init__(
        self, sensor: Sensor, mount: Mount, kind: str, *, seed: int = 0, fps: float = 15.0, width: float = 1.6
    ) -> None:
        if kind not in PASSAGE_KINDS:
            raise InputError(f"the kind of passage {kind!r} is unknown. Give one of {', '.join(PASSAGE_KINDS)}.")
        super().__init__(sensor, mount, seed=seed, fps=fps, width=width)
        self.kind = kind
        self._terrain = self._draw_terrain(RandomGenerator(f"terrain {seed}")) if kind in ("stairs", "ramp") else None

    def _draw_terrain(self, rng: RandomGenerator) -> Terrain:
        """Draw a slope that is centered on the line. It descends if the sensor is too low for it to ascend."""
        step_count = rng.randint(3, MAX_STEP_COUNT)
        if self.kind == "stairs":
            slope_length, rise = step_count * STEP_LENGTH_M, step_count * STEP_HEIGHT_M
        else:
            step_count, slope_length, rise = 0, 4.0, rng.uniform(0.25, 0.7)
        if rng.draw_bernoulli(0.35) or rise > self.mount.height - MIN_SENSOR_CLEARANCE_M:
            rise = -rise
        return Terrain(self.kind, self.width + 0.2, slope_length, self.half_path_length, rise, step_count)

    def _build_background(self, rng: RandomGenerator) -> list[Solids]:
        floor, *fixtures = super()._build_background(rng)
        if self._terrain is None:
            return [floor, *fixtures]
        stage = Stage(self.sensor, self.mount, fixtures)
        origin = (self.center[0], self.center[1] - self._terrain.slope_length / 2)
        stage.add_solids(self._terrain.build_solids(), origin)
        return stage.parts

    def _compute_ground_z(self, y: float) -> float:
        """Return the height of the mean slope, since a walker's body does not jump from step to step."""
        terrain = self._terrain
        return terrain.rise * min(max(y / terrain.slope_length + 0.5, 0), 1) if terrain else 0.0

    def _draw_person(self, rng: RandomGenerator, person_id: int, height: float | None) -> Person:
        person = super()._draw_person(rng, person_id, height)
        if darken := _DARKENING_FUNCTIONS.get(self.kind):
            darken(person, rng, self.sensor.noise_model.dropout_gain)
        return person

    def _draw_group(self, rng: RandomGenerator, person_ids: Iterator[int], start_time: float) -> list[Pedestrian]:
        if self.kind not in _PARTY_FUNCTIONS:
            return super()._draw_group(rng, person_ids, start_time)
        build_party = partial(_build_party, _PARTY_FUNCTIONS[self.kind], rng.getrandbits(32), next(person_ids))
        for _ in build_party(0.0).members[1:]:
            next(person_ids)
        speed = rng.uniform(0.4, 1.1) if self.kind == "toddler" else rng.triangular(0.6, 1.7, 1.1)
        lateral_offset = rng.draw_symmetric(max(self.width - PARTY_WIDTH_M, 0) / 2)
        path_slope = rng.draw_symmetric(0.08)
        velocity = rng.choice((-1, 1)) * speed
        return [Pedestrian(build_party, PARTY_STRIDE_LENGTH_M, start_time, lateral_offset, path_slope, velocity)]

    def _add_moving_parts(self, stage: Stage, pedestrians: list[Pedestrian], time: float) -> None:
        super()._add_moving_parts(stage, pedestrians, time)
        if self.kind == "swinging-door":
            self._add_door_leaves(stage, pedestrians[0], time)

    def _add_door_leaves(self, stage: Stage, pedestrian: Pedestrian, time: float) -> None:
        """Add two leaves that open ahead of `pedestrian`, in the direction of travel, and then close."""
        y = pedestrian.compute_distance(time) - self.half_path_length
        opening = min(max(min(y - DOOR_OPENING_Y_M, DOOR_CLOSED_Y_M - y) / DOOR_SWING_DISTANCE_M, 0), 1)
        angle = math.copysign(opening * math.pi / 2, pedestrian.velocity)
        builder = SolidBuilder()
        props.add_door_leaf(builder, (-self.width / 2, 0), self.width / 2, DOOR_HEIGHT_M, angle)
        props.add_door_leaf(builder, (self.width / 2, 0), self.width / 2, DOOR_HEIGHT_M, math.pi - angle)
        stage.add_solids(builder.to_solids(), self.center)


def _build_party(add_members: PartyFunction, seed: int, first_id: int, gait_phase: float) -> Party:
    party = Party(RandomGenerator(seed), first_id, gait_phase)
    add_members(party)
    return party
