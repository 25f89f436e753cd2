"""Animate a room: its standing people walk about, avoiding the furniture and the walls. Lengths are metres."""

import math
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from itertools import count

import numpy as np

from calotte.simulation.people import Person
from calotte.simulation.primitives import END, HEAD_ID, SIDE, START, Solids
from calotte.simulation.raycasting import compute_semi_axes
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.stage import PersonInstance, Stage

STEP_LENGTH_M = 0.55  # between two stages, which are about 0.5 s apart
HEADING_STD_RAD = 0.3  # It grows with each blocked attempt.
MAX_STEP_ATTEMPTS = 12
BODY_RADIUS_M = 0.2
COLLISION_HEIGHTS_M = (0.4, 0.75, 1.2, 1.6)
VIEW_MARGIN_M = 0.4  # Walkers turn back this far outside the frustum.
MAX_DISTANCE_M = 6.5


@dataclass
class _Walker:
    person: Person
    position: np.ndarray  # (x, y)
    yaw: float


class _Obstacles:
    """The oriented bounding boxes of static solids, enlarged by BODY_RADIUS_M."""

    def __init__(self, solids: Solids) -> None:
        semi_axes = compute_semi_axes(solids)
        lengths = np.linalg.norm(semi_axes, axis=2, keepdims=True)
        self._centers = (solids[:, START:END] + solids[:, END:SIDE]) / 2
        self._to_local = semi_axes / lengths / (lengths + BODY_RADIUS_M)

    def is_blocked(self, position: np.ndarray) -> bool:
        points = np.array([(*position, z) for z in COLLISION_HEIGHTS_M])
        local_points = self._to_local @ (points.T - self._centers[..., None])
        return bool(np.any(np.all(np.abs(local_points) < 1, axis=1)))


def can_walk(person: Person) -> bool:
    return person.posture in ("standing", "walking")


def animate_room(room: Stage, rng: RandomGenerator, turnover: float = 0.0) -> Iterator[Stage]:
    """Yield stages of `room` without end. At each step, a new person replaces a walker with probability `turnover`."""
    moving = [instance for instance in room.people if can_walk(instance.person)]
    static_people = [
        instance
        for instance in room.people
        if not can_walk(instance.person) and "carried child" not in instance.person.tags
    ]
    removed_ids = list({instance.person.id for instance in room.people} - {item.person.id for item in static_people})
    static_parts = [part for part in room.parts if not np.isin(part[:, HEAD_ID], removed_ids).any()]
    obstacles = _Obstacles(np.vstack(static_parts)) if static_parts else None
    walkers = [_make_walker(instance, rng) for instance in moving]
    new_ids = count(len(room.people))
    while True:
        stage = Stage(room.sensor, room.mount, list(static_parts), list(static_people))
        for walker in walkers:
            if rng.draw_bernoulli(turnover):
                walker.person = Person.from_rng(rng, next(new_ids), "walking")
            stage.add_person(walker.person, walker.position, walker.yaw, walker.person.build_body(rng.draw_angle()))
            _step_walker(walker, walkers, obstacles, room, rng)
        yield stage


def _make_walker(instance: PersonInstance, rng: RandomGenerator) -> _Walker:
    return _Walker(replace(instance.person, posture="walking"), instance.head_center[:2], rng.draw_angle())


def _step_walker(
    walker: _Walker, walkers: list[_Walker], obstacles: _Obstacles | None, room: Stage, rng: RandomGenerator
) -> None:
    """Move `walker` by one step in a free direction, if there is one."""
    other_positions = [other.position for other in walkers if other is not walker]
    if room.mount.height < walker.person.height + 2 * BODY_RADIUS_M:
        other_positions.append(np.zeros(2))  # the sensor
    for attempt in range(1, MAX_STEP_ATTEMPTS + 1):
        yaw = walker.yaw + rng.gauss(0, attempt * HEADING_STD_RAD)
        position = walker.position + STEP_LENGTH_M * np.array([-math.sin(yaw), math.cos(yaw)])
        if (
            math.hypot(*position) < MAX_DISTANCE_M
            and room.is_in_view((*position, walker.person.height), VIEW_MARGIN_M)
            and all(math.dist(position, other) > 2 * BODY_RADIUS_M for other in other_positions)
            and not (obstacles and obstacles.is_blocked(position))
        ):
            walker.position = position
            walker.yaw = yaw
            return
