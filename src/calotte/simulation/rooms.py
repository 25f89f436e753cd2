"""Random rooms with people, props and walls, and random mounts. Lengths are metres."""

import math
from dataclasses import dataclass, field

import numpy as np

from calotte.geometry.mount import Mount
from calotte.simulation import props
from calotte.simulation.people import BodyModel, Person
from calotte.simulation.primitives import BOX, CYLINDER, ELLIPSOID, SolidBuilder, make_yaw_rotation
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

PERSON_COUNT_WEIGHTS = {0: 0.07, 1: 0.13, 2: 0.16, 3: 0.16, 4: 0.14, 6: 0.16, 9: 0.11, 14: 0.05, 24: 0.02}
PROP_COUNT_WEIGHTS = {0: 0.1, 2: 0.15, 5: 0.22, 9: 0.23, 15: 0.18, 26: 0.12}

# Limits of rejection sampling. After the last attempt, the person or prop is omitted.
MAX_POSITION_ATTEMPTS = 12
MAX_PERSON_ATTEMPTS = 8
MAX_PROP_ATTEMPTS = 4

MIN_HEAD_SPACING_M = 0.28
MIN_HEAD_TO_SENSOR_M = 0.4
MIN_HEAD_TO_FIXTURE_M = 0.6
MIN_PROP_TO_SENSOR_M = 0.5  # horizontal; it applies to sensors up to MAX_PROP_HEIGHT_M
MAX_PROP_HEIGHT_M = 2.6
MIN_CARRIER_HEIGHT_M = 1.55  # of a person who carries a child
MIN_DOWNWARD_HEIGHT_M = 2.1  # With this height and tilt, positions are sampled uniformly in the image.
MIN_DOWNWARD_TILT_DEG = 40
MIN_FREE_ROLL_TILT_DEG = 70  # Above this tilt, every roll is equally likely.


def draw_mount(rng: RandomGenerator) -> Mount:
    # Pairs of height and tilt in degrees.
    overhead = (rng.triangular(2.1, 5, 2.3), 90 - abs(rng.gauss(0, 10)))
    steep = (rng.triangular(1.9, 5, 2.1), rng.uniform(25, 75))
    shallow = (rng.uniform(1.6, 3), rng.uniform(8, 40))
    level = (rng.uniform(0.7, 1.9), rng.uniform(-12, 18))
    height, tilt = rng.draw_categorical({overhead: 0.3, steep: 0.22, shallow: 0.22, level: 0.26})
    has_free_roll = tilt > MIN_FREE_ROLL_TILT_DEG or rng.draw_bernoulli(0.12)
    roll = rng.draw_symmetric(180) if has_free_roll else rng.gauss(0, 6)
    return Mount(height, tilt, roll)


def perturb_mount(
    mount: Mount, rng: RandomGenerator, angle_sigma_deg: float = 2.0, height_sigma_m: float = 0.05
) -> Mount:
    """Return `mount` with Gaussian errors in orientation and height, which model an installer's measurement."""
    up = mount.up + np.radians([rng.gauss(0, angle_sigma_deg) for _ in range(3)])
    return Mount.from_up(up / np.linalg.norm(up), mount.height + rng.gauss(0, height_sigma_m))


def random_room(seed: int | RandomGenerator, sensor: Sensor | None = None, mount: Mount | None = None) -> Stage:
    """Draw a room with people, props and walls in the sensor's field of view.

    `seed` is an integer, or a generator to draw from. A `sensor` or `mount` that is None is drawn too.
    """
    rng = resolve_rng(seed)
    stage = Stage(sensor or Sensor.random(rng), mount or draw_mount(rng))
    room = RoomBuilder(stage, rng)
    has_background = not rng.draw_bernoulli(0.04)  # Some recordings have their background removed.
    cluster_probability = rng.choice((0.1, 0.4, 0.7, 0.95))
    for _ in range(rng.draw_categorical(PERSON_COUNT_WEIGHTS)):
        room.add_person(cluster_probability, has_furniture=has_background)
    if has_background:
        stage.add_floor(dropout=rng.draw_zero_inflated(0.12, 0.1, 1))
        for _ in range(rng.draw_categorical(PROP_COUNT_WEIGHTS)):
            room.add_prop()
        room.add_walls()
        if rng.draw_bernoulli(0.6):
            room.add_ceiling()
    if not stage.parts:
        stage.add_floor()
    return stage


@dataclass
class RoomBuilder:
    stage: Stage
    rng: RandomGenerator
    occupied_circles: list[tuple[float, float, float]] = field(default_factory=list)  # (x, y, radius) on the floor
    # Horizontal distances from the sensor. Each person draws one of the limits.
    max_person_distances: tuple[float, ...] = (2.5, 6.0, 6.0, 6.5)
    max_prop_distance: float = 7.0

    def add_person(self, cluster_probability: float, has_furniture: bool) -> None:
        """Add a person, who stands next to another one with `cluster_probability`."""
        rng = self.rng
        person = self._draw_person()
        body = person.build_body()
        footprint_radius = 0.115 * person.height
        pose = self._draw_person_pose(body, footprint_radius, cluster_probability)
        if pose is None:
            return
        position, yaw = pose
        self.stage.add_person(person, position, yaw, body)
        self._mark_occupied(position, footprint_radius)
        self._mark_occupied(body.locate_head(position, yaw), 0.12)

        can_carry_child = person.posture in ("standing", "walking") and person.height > MIN_CARRIER_HEIGHT_M
        if person.posture == "seated" and has_furniture:
            self._add_seat(position, yaw)
        elif can_carry_child and rng.draw_bernoulli(0.03):
            self._add_carried_child(body, position, yaw)

    def add_prop(self) -> None:
        """Add a random prop. Desks and chairs may come in a row of three."""
        rng = self.rng
        add_prop, radius = self._draw_prop_spec()
        position = self._draw_prop_position(radius)
        if position is None:
            return
        solids = props.build_prop(add_prop, rng)
        yaw = rng.draw_angle()
        copy_count = rng.choice((1, 1, 1, 3)) if add_prop in (props.add_desk, props.add_chair) else 1
        for copy_index in range(copy_count):
            copy_position = position + make_yaw_rotation(yaw)[:2, 0] * copy_index * 2.2 * radius
            if copy_index == 0 or self._is_free(copy_position, radius):
                self.stage.add_solids(solids, copy_position, yaw)
                self._mark_occupied(copy_position, radius * 0.7)

    def add_walls(self) -> None:
        """Add up to four walls at right angles, which enclose the sensor and all heads."""
        rng = self.rng
        first_yaw = rng.draw_angle()
        enclosed_points = np.array([(0, 0, 0), *(instance.head_center for instance in self.stage.people)])
        for wall_index in range(4):
            is_omitted = rng.draw_bernoulli(0.25)
            if not is_omitted:
                self._add_wall(first_yaw + wall_index * math.pi / 2, enclosed_points)

    def add_ceiling(self, min_z: float = 0.0) -> None:
        ceiling_z = max(min_z, self.stage.mount.height + 0.1, self.rng.uniform(2.4, 3.5))
        builder = SolidBuilder()
        builder.add_box((0, 0, ceiling_z + 0.1), (40, 40, 0.2))
        self.stage.add_solids(builder.to_solids())

    def _draw_person(self) -> Person:
        return Person.from_rng(self.rng, len(self.stage.people))

    def _draw_prop_spec(self) -> props.PropSpec:
        return self.rng.draw_categorical(props.PROP_WEIGHTS)

    def _mark_occupied(self, position: np.ndarray, radius: float) -> None:
        self.occupied_circles.append((position[0], position[1], radius))

    def _is_free(self, position: np.ndarray, radius: float) -> bool:
        x, y = position.tolist()
        return all(
            math.hypot(x - other_x, y - other_y) >= radius + other_radius
            for other_x, other_y, other_radius in self.occupied_circles
        )

    def _draw_visible_position(
        self, z: float, margin: float, modal_distance: float, max_distance: float
    ) -> np.ndarray | None:
        """Draw a position (x, y) such that (x, y, z) is in the field of view, or return None.

        `margin` extends the image on each side, as a fraction of its size. The distances are horizontal.
        """
        rng = self.rng
        mount = self.stage.mount
        intrinsics = self.stage.sensor.intrinsics
        height, width = self.stage.sensor.shape
        for _ in range(MAX_POSITION_ATTEMPTS):
            u = rng.uniform(-margin, 1 + margin) * width
            v = rng.uniform(-margin, 1 + margin) * height
            ray = mount.rotation @ ((u - intrinsics.cx) / intrinsics.fx, (v - intrinsics.cy) / intrinsics.fy, 1)
            if mount.height > MIN_DOWNWARD_HEIGHT_M and mount.tilt > MIN_DOWNWARD_TILT_DEG:
                position = ray[:2] * max((z - mount.height) / min(ray[2], -1e-3), 0)
            else:
                position = ray[:2] / np.linalg.norm(ray[:2]) * rng.triangular(0.4, max_distance, modal_distance)
            if math.hypot(*position) < max_distance and self.stage.is_in_view((*position, z), margin * 3):
                return position
        return None

    def _draw_person_pose(
        self, body: BodyModel, footprint_radius: float, cluster_probability: float
    ) -> tuple[np.ndarray, float] | None:
        """Draw a collision-free position (x, y) and a yaw, or return None."""
        rng = self.rng
        people = self.stage.people
        margin = rng.choice((0.02, 0.02, 0.25))
        max_distance = rng.choice(self.max_person_distances)
        for _ in range(MAX_PERSON_ATTEMPTS):
            yaw = rng.draw_angle()
            position = self._draw_visible_position(body.head_center[2], margin, 0.42 * max_distance, max_distance)
            if people and rng.draw_bernoulli(cluster_probability):
                neighbor = rng.choice(people)
                direction = make_yaw_rotation(rng.draw_angle())[0, :2]
                position = neighbor.head_center[:2] + direction * rng.uniform(0.36, 0.8)
            if (
                position is not None
                and self._is_free(position, footprint_radius)
                and self._has_head_clearance(body.locate_head(position, yaw))
            ):
                return position, yaw
        return None

    def _has_head_clearance(self, head_center: np.ndarray) -> bool:
        sensor_position = (0, 0, self.stage.mount.height)
        return math.dist(head_center, sensor_position) > MIN_HEAD_TO_SENSOR_M and all(
            math.dist(head_center, other.head_center) > MIN_HEAD_SPACING_M for other in self.stage.people
        )

    def _draw_prop_position(self, radius: float) -> np.ndarray | None:
        is_sensor_above_props = self.stage.mount.height > MAX_PROP_HEIGHT_M
        for _ in range(MAX_PROP_ATTEMPTS):
            z = self.rng.uniform(0.5, 1.5)
            position = self._draw_visible_position(z, 0.1, self.max_prop_distance / 2, self.max_prop_distance)
            if position is None:
                continue
            has_sensor_clearance = is_sensor_above_props or math.hypot(*position) > radius + MIN_PROP_TO_SENSOR_M
            if has_sensor_clearance and self._is_free(position, radius):
                return position
        return None

    def _add_seat(self, position: np.ndarray, yaw: float) -> None:
        """Add a chair or a sofa at `position`, and possibly a desk in front of it."""
        rng = self.rng
        add_seat = props.add_sofa if rng.draw_bernoulli(0.2) else props.add_chair
        self.stage.add_solids(props.build_prop(add_seat, rng), position, yaw)
        desk_position = position + (make_yaw_rotation(yaw) @ (0, rng.uniform(0.65, 0.85), 0))[:2]
        if rng.draw_bernoulli(0.55) and self._is_free(desk_position, 0.25):
            self.stage.add_solids(props.build_prop(props.add_desk, rng), desk_position, yaw)
            self._mark_occupied(desk_position, 0.35)

    def _add_carried_child(self, carrier: BodyModel, position: np.ndarray, yaw: float) -> None:
        rng = self.rng
        child = Person.from_rng(rng, len(self.stage.people), "seated", rng.uniform(0.8, 1.05))
        child.tags = {"carried child"}
        child.carried_item = "none"
        body = child.build_body()
        side = rng.choice((-1, 1))
        hip_carry_offset = np.array([side * rng.uniform(0.22, 0.3), rng.uniform(0.12, 0.2), rng.uniform(-0.1, 0.12)])
        if rng.draw_bernoulli(0.75):
            head_center = carrier.neck_base + hip_carry_offset
        else:  # on the shoulders
            head_center = carrier.head_center + np.array([0, -0.13, 0.33])
        self.stage.add_person(child, position, yaw, body.move_head_to(head_center))

    def _add_wall(self, yaw: float, enclosed_points: np.ndarray) -> None:
        """Add a wall with windows and fixtures beyond `enclosed_points` (n, 3), along +y rotated by `yaw`."""
        rng = self.rng
        rotation = make_yaw_rotation(yaw)
        clearance = rng.uniform(0.12, 0.3) if rng.draw_bernoulli(0.3) else rng.draw_log_uniform(0.3, 5)
        min_sensor_distance = rng.draw_zero_inflated(0.8, 0.8, 3)
        distance = max(np.max(enclosed_points @ rotation[:, 1]) + clearance, min_sensor_distance)
        builder = SolidBuilder(dropout=rng.draw_zero_inflated(0.1, 0.1, 0.8))
        builder.add_box((0, distance + 0.1, 3), (30, 0.2, 6))
        for _ in range(rng.randrange(7)):
            is_window = rng.draw_bernoulli(0.4)
            if is_window:
                builder.dropout = rng.uniform(0.4, 1)
                size = [rng.uniform(0.6, 2.5), 0.03, rng.uniform(0.6, 1.8)]
            else:
                builder.dropout = rng.draw_zero_inflated(0.2, 0, 0.7)
                size = [rng.draw_log_uniform(0.08, 0.7) for _ in range(3)]
            center = (rng.draw_symmetric(4), distance, rng.uniform(0.8, 2.4))
            if is_window:
                builder.add_box(center, size)
            elif np.min(np.linalg.norm(enclosed_points - rotation @ center, axis=1)) > MIN_HEAD_TO_FIXTURE_M:
                builder.add_upright(rng.choice((BOX, CYLINDER, ELLIPSOID)), center, size)
        self.stage.add_solids(builder.to_solids(), yaw=yaw)
