"""Random rooms with hard people, distractors, uneven ground and long ranges. Lengths are metres."""

import math

import numpy as np

from calotte.geometry.mount import Mount
from calotte.simulation import beds, interior_props, mobile_props, parties
from calotte.simulation.hard_people import darken_clothes, darken_hair, draw_toddler
from calotte.simulation.parties import Party, PartyFunction
from calotte.simulation.people import Person
from calotte.simulation.primitives import make_yaw_rotation
from calotte.simulation.props import PropSpec
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.rooms import (
    MAX_PERSON_ATTEMPTS,
    MAX_PROP_ATTEMPTS,
    MIN_FREE_ROLL_TILT_DEG,
    MIN_PROP_TO_SENSOR_M,
    RoomBuilder,
    draw_mount,
)
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage
from calotte.simulation.terrain import Terrain

# Each unit is a single person or a party.
UNIT_COUNT_WEIGHTS = {0: 0.1, 1: 0.14, 2: 0.18, 3: 0.18, 4: 0.15, 6: 0.14, 9: 0.08, 14: 0.03}
PROP_COUNT_WEIGHTS = {0: 0.05, 2: 0.15, 5: 0.27, 9: 0.27, 15: 0.18, 24: 0.08}
PARTY_PROBABILITY = 0.36
TERRAIN_PROBABILITY = 0.2
LONG_RANGE_PROBABILITY = 0.25
MIN_LONG_RANGE_M = 7.0
MAX_DISTANCE_M = 15.0
MAX_STANDARD_MOUNT_HEIGHT_M = 5.0
HEADROOM_M = 2.3  # between the ground and a sensor or a ceiling above it

TERRAIN_WEIGHTS = {"stairs": 0.6, "ramp": 0.25, "platform": 0.15}
PERSON_KIND_WEIGHTS = {"ordinary": 0.56, "child": 0.14, "toddler": 0.15, "bent": 0.11, "on the floor": 0.04}
TODDLER_POSTURE_WEIGHTS = {"standing": 0.35, "walking": 0.45, "crouched": 0.08, "on the floor": 0.08, "kneeling": 0.04}
PARTY_WEIGHTS: dict[PartyFunction, float] = {
    parties.add_lying_person: 5,
    parties.add_child_carrier: 3,
    parties.add_wheelchair_user: 2.5,
    parties.add_stroller_with_child: 1,
    parties.add_umbrella_holder: 1.3,
    parties.add_box_carrier: 1.3,
    parties.add_trolley_pusher: 1,
    parties.add_suitcase_puller: 0.6,
    parties.add_dog_walker: 0.6,
}
DISTRACTOR_WEIGHTS: dict[PropSpec, float] = {
    PropSpec(mobile_props.add_wheelchair, 0.45): 1,
    PropSpec(mobile_props.add_stroller, 0.5): 0.7,
    PropSpec(mobile_props.add_pram, 0.5): 0.4,
    PropSpec(mobile_props.add_suitcase, 0.3): 1.5,
    PropSpec(mobile_props.add_dog, 0.4): 2,
    PropSpec(mobile_props.add_shopping_trolley, 0.5): 1,
    PropSpec(mobile_props.add_roll_cage, 0.55): 1,
    PropSpec(mobile_props.add_unattended_umbrella, 0.6): 0.7,
    PropSpec(mobile_props.add_bicycle, 0.6): 0.8,
    PropSpec(beds.add_empty_bed, 1.1): 2.5,
    PropSpec(interior_props.add_kitchen_counter, 0.95): 3,
    PropSpec(interior_props.add_cluttered_table, 0.6): 3,
    PropSpec(interior_props.add_chair_with_rucksack, 0.35): 1.5,
    PropSpec(interior_props.add_stacked_chairs, 0.35): 0.8,
    PropSpec(interior_props.add_bin, 0.25): 1.5,
    PropSpec(interior_props.add_floor_appliance, 0.4): 1.2,
    PropSpec(interior_props.add_clothes_rail, 0.65): 1.2,
    PropSpec(interior_props.add_floor_items, 0.45): 3,
    PropSpec(interior_props.add_stacked_boxes, 0.4): 1,
}


def random_hard_room(seed: int | RandomGenerator, sensor: Sensor | None = None, mount: Mount | None = None) -> Stage:
    """Draw a room that mixes ordinary people and props with hard people and distractors.

    `seed` is an integer, or a generator to draw from. A `sensor` or `mount` that is None is drawn too. Heads are
    required up to `Sensor.compute_head_range`.
    """
    rng = resolve_rng(seed)
    allows_long_range = sensor is None or sensor.compute_head_range() > MIN_LONG_RANGE_M
    is_long_range = rng.draw_bernoulli(LONG_RANGE_PROBABILITY) and allows_long_range
    mount = mount or (_draw_long_range_mount(rng) if is_long_range else draw_mount(rng))
    is_long_range |= mount.height > MAX_STANDARD_MOUNT_HEIGHT_M
    if sensor is None:
        sensor = Sensor.random(rng)
        if is_long_range:
            sensor = sensor.adapt_to_range(rng, _draw_target_range(rng, mount))
    head_range = sensor.compute_head_range()
    room = HardRoomBuilder(Stage(sensor, mount, max_required_range=head_range), rng)
    max_distance = min(max(1.1 * head_range, 6.0), MAX_DISTANCE_M)
    if is_long_range:
        room.max_person_distances = (max_distance,)
        room.max_prop_distance = max_distance
    else:
        room.max_person_distances = (3.0, 6.0, 6.0, max_distance)
    room.populate_stage()
    return room.stage


def _draw_long_range_mount(rng: RandomGenerator) -> Mount:
    # Pairs of height and tilt in degrees.
    overhead = (rng.uniform(5, 12), 90 - abs(rng.gauss(0, 12)))
    steep = (rng.uniform(4.5, 10), rng.uniform(42, 75))
    distant = (rng.uniform(1.0, 4.5), rng.uniform(0, 22))
    height, tilt = rng.draw_categorical({overhead: 0.4, steep: 0.22, distant: 0.38})
    return Mount(height, tilt, rng.draw_symmetric(180) if tilt > MIN_FREE_ROLL_TILT_DEG else rng.gauss(0, 4))


def _draw_target_range(rng: RandomGenerator, mount: Mount) -> float:
    """Draw the range that a sensor at `mount` is designed for: beyond the floor on its optical axis, if in reach."""
    floor_range = mount.height / math.sin(math.radians(max(mount.tilt, 1)))
    return min(
        max(floor_range * rng.uniform(1, 1.25), rng.uniform(MIN_LONG_RANGE_M, 12)), rng.uniform(13, MAX_DISTANCE_M)
    )


class HardRoomBuilder(RoomBuilder):
    def populate_stage(self) -> None:
        """Add the ground, people, props, walls and ceiling."""
        rng = self.rng
        unit_count = rng.draw_categorical(UNIT_COUNT_WEIGHTS)
        floor_dropout = rng.draw_zero_inflated(0.12, 0.1, 1)
        terrain = self._add_terrain(unit_count, floor_dropout) if rng.draw_bernoulli(TERRAIN_PROBABILITY) else None
        if terrain is None:
            self.stage.add_floor(floor_dropout)
        cluster_probability = rng.choice((0.1, 0.3, 0.6, 0.9))
        for _ in range(unit_count - len(self.stage.people)):
            if rng.draw_bernoulli(PARTY_PROBABILITY):
                self.add_party(rng.draw_categorical(PARTY_WEIGHTS))
            else:
                self.add_person(cluster_probability, has_furniture=True)
        for _ in range(rng.draw_categorical(PROP_COUNT_WEIGHTS)):
            self.add_prop()
        self.add_walls()
        if rng.draw_bernoulli(0.6):
            self.add_ceiling(min_z=terrain.rise + HEADROOM_M if terrain else 0.0)

    def add_party(self, add_members: PartyFunction) -> None:
        """Add the party that `add_members` builds, unless no free position is found."""
        rng = self.rng
        party = Party(rng, len(self.stage.people))
        add_members(party)
        head_center = party.members[0][1].head_center
        max_distance = rng.choice(self.max_person_distances)
        for _ in range(MAX_PERSON_ATTEMPTS):
            head_position = self._draw_visible_position(head_center[2], 0.02, 0.5 * max_distance, max_distance)
            if head_position is None:
                continue
            yaw = rng.draw_angle()
            position = head_position - (make_yaw_rotation(yaw) @ head_center)[:2]
            has_clearance = all(self._has_head_clearance(body.locate_head(position, yaw)) for _, body in party.members)
            if has_clearance and self._reserve_footprint(party.footprint, position, yaw, top_z=head_center[2] + 0.8):
                party.add_to_stage(self.stage, position, yaw)
                return

    def _draw_person(self, posture: str | None = None) -> Person:
        rng = self.rng
        person_id = len(self.stage.people)
        match rng.draw_categorical(PERSON_KIND_WEIGHTS):
            case "toddler":
                person = draw_toddler(rng, person_id, posture or rng.draw_categorical(TODDLER_POSTURE_WEIGHTS))
            case "child":
                person = Person.from_rng(rng, person_id, posture, rng.uniform(0.95, 1.39))
            case "bent" if posture is None:
                person = Person.from_rng(rng, person_id, rng.choice(("stooped", "stooped", "kneeling")))
                person.tags.add("bent")
            case "on the floor" if posture is None:
                person = Person.from_rng(rng, person_id, "on the floor")
            case _:
                person = Person.from_rng(rng, person_id, posture)
        for darken in (darken_clothes, darken_hair):
            if rng.draw_bernoulli(0.14):
                darken(person, rng, self.stage.sensor.noise_model.dropout_gain)
        return person

    def _draw_prop_spec(self) -> PropSpec:
        is_distractor = self.rng.draw_bernoulli(0.6)
        return self.rng.draw_categorical(DISTRACTOR_WEIGHTS) if is_distractor else super()._draw_prop_spec()

    def _reserve_footprint(
        self, footprint: list[tuple[float, float, float]], position: np.ndarray, yaw: float, top_z: float
    ) -> bool:
        """Mark the circles (x, y, radius) of an object as occupied, or return False if one is not free."""
        rotation = make_yaw_rotation(yaw)[:2, :2]
        circles = [(position + rotation @ (x, y), radius) for x, y, radius in footprint]
        is_below_sensor = top_z < self.stage.mount.height
        for center, radius in circles:
            has_sensor_clearance = is_below_sensor or math.hypot(*center) > radius + MIN_PROP_TO_SENSOR_M
            if not (has_sensor_clearance and self._is_free(center, radius)):
                return False
        for center, radius in circles:
            self._mark_occupied(center, radius)
        return True

    def _add_terrain(self, max_person_count: int, floor_dropout: float) -> Terrain | None:
        """Add a terrain with the floor and with people on it, or return None if no position is found."""
        rng = self.rng
        max_distance = max(self.max_person_distances)
        for _ in range(MAX_PROP_ATTEMPTS):
            terrain = Terrain.from_rng(rng, rng.draw_categorical(TERRAIN_WEIGHTS))
            center = self._draw_visible_position(terrain.rise / 2 + 1.4, 0.0, 0.6 * max_distance, max_distance)
            if center is None:
                continue
            yaw = rng.draw_angle()
            origin = center - make_yaw_rotation(yaw)[:2, 1] * terrain.length / 2
            radius = 0.6 * terrain.width
            footprint = [(0.0, y, radius) for y in np.linspace(0.3, terrain.length - 0.3, 6).tolist()]
            if self._reserve_footprint(footprint, origin, yaw, top_z=max(terrain.rise, 0) + HEADROOM_M):
                self.stage.add_solids(terrain.build_solids(floor_dropout), origin, yaw)
                for _ in range(min(max_person_count, rng.randint(2, 6))):
                    self._add_person_on_terrain(terrain, origin, yaw)
                return terrain
        return None

    def _add_person_on_terrain(self, terrain: Terrain, origin: np.ndarray, terrain_yaw: float) -> None:
        rng = self.rng
        person = self._draw_person(rng.choice(("walking", "walking", "standing")))
        person.tags.add(terrain.kind)
        body = person.build_body()
        for _ in range(MAX_PERSON_ATTEMPTS):
            x, y = rng.draw_symmetric(terrain.width / 2 - 0.3), rng.uniform(0.1, terrain.length - 0.3)
            position = make_yaw_rotation(terrain_yaw) @ (x, y, terrain.compute_height(y)) + (*origin, 0)
            yaw = terrain_yaw + rng.choice((0, math.pi)) + rng.gauss(0, 0.4)
            head_center = body.locate_head(position, yaw)
            is_free = all(math.dist(head_center[:2], other.head_center[:2]) > 0.45 for other in self.stage.people)
            if is_free and self._has_head_clearance(head_center) and self.stage.is_in_view(head_center, 0.1):
                self.stage.add_person(person, position, yaw, body)
                return
