"""Scenes for the body networks: people with and without a visible head, among objects that can be moved."""

from typing import NamedTuple

import numpy as np

from calotte.detection.bodies.method import MAX_PINHOLE_DISTANCE_M, MAX_SPHERICAL_DISTANCE_M
from calotte.detection.floor_view import FloorView
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.simulation import interior_props, mobile_props, parties, props
from calotte.simulation.clouds import render_scan
from calotte.simulation.hard_people import darken_clothes, darken_hair
from calotte.simulation.hard_rooms import HardRoomBuilder
from calotte.simulation.lidars import Lidar, draw_lidar_mount
from calotte.simulation.people import Person
from calotte.simulation.primitives import BOX, CYLINDER, SolidBuilder
from calotte.simulation.props import PropSpec
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import draw_mount, perturb_mount
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

LIDAR_PROBABILITY = 0.08
MAX_LIDAR_RAY_COUNT = 30_000
FRAME_SIZE_WEIGHTS = {(160, 120): 0.7, (212, 120): 0.2, (320, 240): 0.1}  # A patch needs few pixels.
MIN_VALID_BODY_FRACTION = 0.15
MIN_LIDAR_POINT_COUNT = 20
COVER_TAGS = {"umbrella", "box"}

PARTY_WEIGHTS = {
    parties.add_umbrella_holder: 4,
    parties.add_box_carrier: 4,
    parties.add_trolley_pusher: 2,
    parties.add_suitcase_puller: 0.5,
    parties.add_dog_walker: 0.5,
    parties.add_stroller_with_child: 0.3,
}
MOVABLE_PROP_WEIGHTS = {
    PropSpec(props.add_door, 0.5): 3,
    PropSpec(props.add_trolley, 0.5): 1,
    PropSpec(props.add_chair, 0.35): 1,
    PropSpec(props.add_coat_rack, 0.35): 1,
    PropSpec(mobile_props.add_roll_cage, 0.55): 3,
    PropSpec(mobile_props.add_shopping_trolley, 0.5): 1.5,
    PropSpec(mobile_props.add_pram, 0.5): 1,
    PropSpec(mobile_props.add_wheelchair, 0.45): 0.7,
    PropSpec(mobile_props.add_suitcase, 0.3): 1.2,
    PropSpec(mobile_props.add_dog, 0.4): 1.2,
    PropSpec(mobile_props.add_bicycle, 0.6): 0.5,
    PropSpec(interior_props.add_stacked_chairs, 0.35): 0.7,
    PropSpec(interior_props.add_clothes_rail, 0.65): 0.7,
    PropSpec(interior_props.add_stacked_boxes, 0.4): 1,
}


class TruePerson(NamedTuple):
    center: np.ndarray  # of the head, in the floor frame of the scene's view
    is_required: bool  # upright, and visible or under a cover
    is_covered: bool  # by an umbrella or a box


type Scene = tuple[FloorView, list[TruePerson]]


class BodyRoomBuilder(HardRoomBuilder):
    def _draw_person(self, posture: str | None = None) -> Person:
        rng = self.rng
        person = Person.from_rng(rng, len(self.stage.people), posture or "walking")
        dropout_gain = self.stage.sensor.noise_model.dropout_gain
        if rng.draw_bernoulli(0.55):
            darken_hair(person, rng, dropout_gain)
        elif rng.draw_bernoulli(0.1):
            darken_clothes(person, rng, dropout_gain)
        return person

    def _draw_prop_spec(self) -> PropSpec:
        return self.rng.draw_categorical(MOVABLE_PROP_WEIGHTS if self.rng.draw_bernoulli(0.6) else props.PROP_WEIGHTS)


def _add_tall_cabinet(builder: SolidBuilder, rng: RandomGenerator) -> None:
    height = rng.uniform(1.0, 1.95)
    size = (rng.uniform(0.35, 1.0), rng.uniform(0.3, 0.7), height)
    builder.add_upright(rng.choice((BOX, BOX, BOX, CYLINDER)), (0, 0, height / 2), size)


class DistractorRoomBuilder(BodyRoomBuilder):
    def _draw_prop_spec(self) -> PropSpec:
        if self.rng.draw_bernoulli(0.65):
            return PropSpec(self.rng.choice((*mobile_props.TROLLEYS, _add_tall_cabinet, _add_tall_cabinet)), 0.55)
        return self.rng.draw_categorical(MOVABLE_PROP_WEIGHTS)


def render_room_scene(rng: RandomGenerator) -> Scene:
    """Render people, parties and props with a depth camera or a lidar at any mount."""
    lidar = Lidar.random(rng, max_ray_count=MAX_LIDAR_RAY_COUNT) if rng.draw_bernoulli(LIDAR_PROBABILITY) else None
    mount = draw_lidar_mount(rng, lidar.pattern) if lidar else draw_mount(rng)
    sensor = Sensor.random(rng, size=rng.draw_categorical(FRAME_SIZE_WEIGHTS), view=110 if lidar else None)
    max_distance = MAX_SPHERICAL_DISTANCE_M if lidar else MAX_PINHOLE_DISTANCE_M
    return _render_stage(_build_stage(Stage(sensor, mount), rng, max_distance), lidar, rng)


def render_distractor_scene(rng: RandomGenerator) -> Scene:
    """Render mostly tall props that move, from a door's mount, where they are the most like a body."""
    mount = Mount(rng.uniform(2.4, 4.5), min(rng.uniform(25, 115), 90), rng.draw_symmetric(180))
    stage = Stage(Sensor.random(rng, size=(160, 120), view=rng.uniform(70, 110)), mount).add_floor()
    room = DistractorRoomBuilder(stage, rng, max_person_distances=(4.0,), max_prop_distance=4.0)
    if rng.draw_bernoulli(0.3):
        room.add_person(0.0, has_furniture=False)
    if rng.draw_bernoulli(0.3):
        room.add_party(rng.choice((parties.add_trolley_pusher, parties.add_box_carrier)))
    for _ in range(4):
        room.add_prop()
    return _render_stage(stage, None, rng)


def _render_stage(stage: Stage, lidar: Lidar | None, rng: RandomGenerator) -> Scene:
    """Render with `lidar`, or else with the stage's camera. The view's mount has an installer's error."""
    sensor, mount = stage.sensor, stage.mount
    if lidar:
        cloud = render_scan(stage, lidar, rng)
        image = DepthImage.from_frame(Frame(cloud.points), Camera())
        visible_ids = {person.id for person in cloud.people if person.body_point_count >= MIN_LIDAR_POINT_COUNT}
    else:
        frame = stage.render_frame(rng)
        image = DepthImage.from_frame(Frame(frame.depth), sensor.make_camera())
        visible_ids = {
            head.id
            for head in frame.heads
            if max(head.body_valid_fraction, head.valid_fraction) > MIN_VALID_BODY_FRACTION
        }
    stated_mount = perturb_mount(mount, rng, 1.0, 0.03)
    people = []
    for instance in stage.people:
        person = instance.person
        is_covered = bool(person.tags & COVER_TAGS)
        is_required = person.posture == "walking" and (is_covered or person.id in visible_ids)
        people.append(TruePerson(stated_mount.to_floor(mount.to_sensor(instance.head_center)), is_required, is_covered))
    return FloorView.from_image(image, stated_mount), people


def _build_stage(stage: Stage, rng: RandomGenerator, max_distance: float) -> Stage:
    room = BodyRoomBuilder(stage, rng, max_person_distances=(max_distance,), max_prop_distance=max_distance)
    stage.add_floor(rng.draw_zero_inflated(0.12, 0.1, 1))
    cluster_probability = rng.choice((0.1, 0.5))
    steps = ["party"] * rng.randint(0, 3) + ["person"] * rng.randint(0, 4) + ["prop"] * rng.randint(1, 7)
    rng.shuffle(steps)  # In a small field of view, only the first few find a free position.
    for step in steps:
        if step == "party":
            room.add_party(rng.draw_categorical(PARTY_WEIGHTS))
        elif step == "person":
            room.add_person(cluster_probability, has_furniture=True)
        else:
            room.add_prop()
    if rng.draw_bernoulli(0.4):
        room.add_walls()
    return stage
