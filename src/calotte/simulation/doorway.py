"""An endless sequence of pedestrians at a door, with true tracks and crossings."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from calotte.config.site import Site
from calotte.geometry.mount import Mount
from calotte.geometry.regions import Line
from calotte.simulation import props
from calotte.simulation.parties import Party
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder, Solids
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import RenderedFrame, Stage

GROUP_KIND_WEIGHTS = {"alone": 0.3, "abreast": 0.2, "single file": 0.2, "counterflow": 0.2, "with child": 0.1}
MIN_LANE_WIDTH_M = 0.5
MAX_LANE_WIDTH_M = 0.75
LINE_OVERHANG_M = 0.2  # of the counting line, on each side of the door

# The door is where the optical axis is AXIS_HEIGHT_AT_DOOR_M above the floor. For a sensor that is nearly level or
# too low for that, it is LEVEL_DOOR_DISTANCE_M along the axis.
AXIS_HEIGHT_AT_DOOR_M = 1.5
LEVEL_DOOR_DISTANCE_M = 3.0
MIN_TILT_SINE = 0.25
MIN_SENSOR_HEIGHT_M = AXIS_HEIGHT_AT_DOOR_M + 0.3

_DOORWAY_PROPS: tuple[props.PropFunction, ...] = (
    props.add_plant,
    props.add_chair,
    props.add_cabinet,
    props.add_lamp,
    props.add_trolley,
)


@dataclass(frozen=True)
class Crossing:
    frame: int
    direction: str
    id: int


@dataclass(frozen=True)
class Pedestrian:
    """A single person or a party, on a straight path through the door."""

    build_party: Callable[[float], Party]  # takes the gait phase
    stride_length: float  # metres
    start_time: float  # seconds
    lateral_offset: float  # metres from the center of the door
    path_slope: float  # dx / dy
    velocity: float  # metres per second along y

    def compute_distance(self, time: float) -> float:
        """Return the metres walked along y at `time`."""
        return abs(self.velocity) * (time - self.start_time)


class Doorway:
    """A door that is `width` metres wide, and that groups of people pass along the floor's y axis.

    With `hard_cases`, people are drawn as for training: a fifth have raised arms, and some have no valid depth on
    their hair.

    Attributes
    ----------
    center : ndarray of shape (2,), the door's position on the floor in metres
    crossings : the true crossings in the frames that `shots` has yielded so far
    finished_group_count : the number of groups that have left the scene in those frames
    """

    half_path_length = 1.9  # metres walked on each side of the line

    def __init__(
        self,
        sensor: Sensor,
        mount: Mount,
        *,
        seed: int = 0,
        fps: float = 15.0,
        width: float = 1.6,
        hard_cases: bool = False,
    ) -> None:
        self.sensor = sensor
        self.mount = mount
        self.seed = seed
        self.fps = fps
        self.width = width
        self.hard_cases = hard_cases
        self.center = _compute_door_center(mount)
        self.crossings: list[Crossing] = []
        self.finished_group_count = 0

    @property
    def site(self) -> Site:
        x, y = self.center.round(3).tolist()
        half_length = self.width / 2 + LINE_OVERHANG_M
        line = Line("door", (round(x - half_length, 3), y), (round(x + half_length, 3), y))
        return Site(self.sensor.make_camera(self.fps), self.mount, lines=(line,))

    def shots(self) -> Iterator[RenderedFrame]:
        """Yield frames indefinitely. Each call restarts the same sequence and resets `crossings`."""
        rng = RandomGenerator(f"doorway {self.seed}")
        for stage in self.iter_stages(rng):
            yield stage.render_frame(rng)

    def iter_stages(self, rng: RandomGenerator) -> Iterator[Stage]:
        """Yield the scene of each frame, for a caller that modifies it before rendering. Resets `crossings`."""
        person_ids = itertools.count()
        self.crossings = []
        self.finished_group_count = 0
        background = self._build_background(rng)
        pedestrians: list[Pedestrian] = []
        was_inside: dict[int, bool] = {}
        for frame_index in itertools.count():
            time = frame_index / self.fps
            pedestrians = [
                pedestrian
                for pedestrian in pedestrians
                if pedestrian.compute_distance(time) < 2 * self.half_path_length
            ]
            if not pedestrians:
                self.finished_group_count += frame_index > 0
                pedestrians = self._draw_group(rng, person_ids, start_time=time + rng.uniform(0, 0.3))
            stage = Stage(self.sensor, self.mount, list(background))
            self._add_moving_parts(stage, pedestrians, time)

            is_inside = {walker.person.id: bool(walker.head_center[1] < self.center[1]) for walker in stage.people}
            self.crossings += [
                Crossing(frame_index, "in" if is_inside[person_id] else "out", person_id)
                for person_id in is_inside
                if person_id in was_inside and was_inside[person_id] != is_inside[person_id]
            ]
            was_inside = is_inside
            yield stage

    def _build_background(self, rng: RandomGenerator) -> list[Solids]:
        """Build the floor, a wall on each side of the door, and a prop on each side of each wall."""
        stage = Stage(self.sensor, self.mount).add_floor()
        walls = SolidBuilder()
        for x_sign in (-1, 1):
            walls.add_box((x_sign * (self.width / 2 + 2.1), 0, 1.1), (4, 0.15, 2.2))
            for y_sign in (-1, 1):
                add_prop = rng.choice(_DOORWAY_PROPS)
                offset = np.array([x_sign * (self.width / 2 + rng.uniform(0.8, 1.1)), y_sign * rng.uniform(0.7, 1.5)])
                stage.add_solids(props.build_prop(add_prop, rng), self.center + offset, rng.draw_angle())
        stage.add_solids(walls.to_solids(), self.center)
        return stage.parts

    def _add_moving_parts(self, stage: Stage, pedestrians: list[Pedestrian], time: float) -> None:
        for pedestrian in pedestrians:
            if time >= pedestrian.start_time:
                self._add_pedestrian(stage, pedestrian, time)

    def _add_pedestrian(self, stage: Stage, pedestrian: Pedestrian, time: float) -> None:
        distance = pedestrian.compute_distance(time)
        gait_phase = distance * 2 * math.pi / pedestrian.stride_length
        sway = 0.02 * math.sin(gait_phase)
        y = math.copysign(1, pedestrian.velocity) * (distance - self.half_path_length)
        x = pedestrian.lateral_offset + pedestrian.path_slope * y + sway
        yaw = -math.atan(pedestrian.path_slope) + (math.pi if pedestrian.velocity < 0 else 0)
        position = (self.center[0] + x, self.center[1] + y, self._compute_ground_z(y))
        pedestrian.build_party(gait_phase).add_to_stage(stage, position, yaw)

    def _compute_ground_z(self, y: float) -> float:
        """Return the height of the ground at `y` metres from the line."""
        return 0.0

    def _draw_person(self, rng: RandomGenerator, person_id: int, height: float | None) -> Person:
        return Person.from_rng(rng, person_id, "walking", height, self.hard_cases)

    def _draw_group(self, rng: RandomGenerator, person_ids: Iterator[int], start_time: float) -> list[Pedestrian]:
        max_lane_count = max(int(self.width / MIN_LANE_WIDTH_M), 1)
        kind = rng.draw_categorical(GROUP_KIND_WEIGHTS) if max_lane_count > 1 else rng.choice(("alone", "single file"))
        lane_counts = {"abreast": rng.randint(2, max(max_lane_count, 2)), "counterflow": 2, "with child": 2}
        lane_offsets = self._draw_lane_offsets(rng, lane_counts.get(kind, 1))
        velocity = rng.choice((-1, 1)) * rng.triangular(0.6, 2.0, 1.25)
        path_slope = rng.draw_symmetric(0.12)
        pedestrians = []
        for lane_index, lateral_offset in enumerate(lane_offsets):
            if kind == "counterflow" and lane_index > 0:
                velocity = -math.copysign(rng.uniform(0.8, 1.7), velocity)
            delay = rng.uniform(0, 0.2)
            person_counts = {"single file": rng.randint(2, 4), "counterflow": rng.randint(1, 2)}
            for _ in range(person_counts.get(kind, 1)):
                height = rng.uniform(0.95, 1.35) if kind == "with child" and lane_index > 0 else None
                person = self._draw_person(rng, next(person_ids), height)
                build_party = partial(Party.from_person, person)
                stride_length = 0.8 * person.height
                pedestrians.append(
                    Pedestrian(build_party, stride_length, start_time + delay, lateral_offset, path_slope, velocity)
                )
                delay += rng.uniform(0.65, 1.2) / abs(velocity)
        return pedestrians

    def _draw_lane_offsets(self, rng: RandomGenerator, lane_count: int) -> list[float]:
        """Draw evenly spaced lanes, as offsets in metres from the center of the door."""
        max_spacing = max(min(self.width / lane_count, MAX_LANE_WIDTH_M), MIN_LANE_WIDTH_M)
        spacing = rng.uniform(MIN_LANE_WIDTH_M, max_spacing)
        span = spacing * (lane_count - 1)
        free_width = max(self.width - span - MIN_LANE_WIDTH_M, 0)
        first_offset = rng.draw_symmetric(free_width / 2) - span / 2
        return [first_offset + lane_index * spacing for lane_index in range(lane_count)]


def _compute_door_center(mount: Mount) -> np.ndarray:
    optical_axis = mount.rotation[:, 2]
    if optical_axis[2] > -MIN_TILT_SINE or mount.height < MIN_SENSOR_HEIGHT_M:
        return optical_axis[:2] * LEVEL_DOOR_DISTANCE_M
    return optical_axis[:2] * ((AXIS_HEIGHT_AT_DOOR_M - mount.height) / optical_axis[2])


def make_demo_doorway() -> Doorway:
    sensor = Sensor.random(RandomGenerator("demo"), "structured light", (512, 384), view=70)
    return Doorway(sensor, Mount(3.2, 65.0), seed=8, width=2.0)
