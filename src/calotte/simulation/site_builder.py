"""Place people, props and walls all around one or several sensors. Lengths are metres."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calotte.simulation import props
from calotte.simulation.clouds import Viewpoint
from calotte.simulation.hard_rooms import HardRoomBuilder
from calotte.simulation.people import Person
from calotte.simulation.primitives import (
    BOX,
    CYLINDER,
    END,
    HALF_WIDTH,
    SIDE,
    START,
    SolidBuilder,
    Solids,
    make_yaw_rotation,
)
from calotte.simulation.rooms import MAX_PROP_HEIGHT_M

CANDIDATE_COUNT = 256  # of positions per scene
SENSOR_CLEARANCE_M = 0.45
MIN_WALL_CLEARANCE_M = 0.3
MIN_HEAD_TO_WALL_M = 0.2
MIN_COPY_DISTANCE_M = 3.0  # from the origin
HARD_PERSON_PROBABILITY = 0.4


class Layout(NamedTuple):
    """A rectangle around the origin. Wall i is `wall_distances[i]` away, along +y rotated by `yaw` + i * pi / 2."""

    kind: str
    yaw: float
    wall_distances: tuple[float, ...]

    def get_wall_yaw(self, wall_index: int) -> float:
        return self.yaw + wall_index * math.pi / 2

    def compute_clearances(self, positions: np.ndarray) -> np.ndarray:
        """Return the distance from each of `positions` (..., 2) to the nearest wall, negative outside."""
        normals = np.array([make_yaw_rotation(self.get_wall_yaw(index))[:2, 1] for index in range(4)])
        return np.min(self.wall_distances - positions @ normals.T, axis=-1)

    def to_position(self, x_fraction: np.ndarray | float, y_fraction: np.ndarray | float) -> np.ndarray:
        """Return the positions (..., 2) in the floor frame at fractions of the rectangle's width and length."""
        front, left, back, right = self.wall_distances
        local = np.stack([x_fraction * (left + right) - left, y_fraction * (front + back) - back], axis=-1)
        return local @ make_yaw_rotation(self.yaw)[:2, :2].T


@dataclass(kw_only=True)
class SiteBuilder(HardRoomBuilder):
    """Places people and props all around the sensors, inside `layout`."""

    layout: Layout
    viewpoints: list[Viewpoint]

    def __post_init__(self) -> None:
        self.occupied_circles += [
            (*viewpoint.position, SENSOR_CLEARANCE_M)
            for viewpoint in self.viewpoints
            if viewpoint.mount.height < MAX_PROP_HEIGHT_M
        ]
        self._positions = self._draw_candidate_positions()

    def add_site_prop(self, weights: dict[props.PropSpec, float]) -> None:
        """Add a prop of `weights`, or a row of them."""
        rng = self.rng
        add_prop, radius = rng.draw_categorical(weights)
        position = self._draw_prop_position(radius)
        if position is None:
            return
        solids = props.build_prop(add_prop, rng)
        yaw = self.layout.get_wall_yaw(rng.randrange(4)) if rng.draw_bernoulli(0.6) else rng.draw_angle()
        step = make_yaw_rotation(yaw)[:2, 0] * (radius + rng.uniform(0.8, 4))
        for copy_index in range(rng.choice((1, 1, 1, 2, 4))):
            copy_position = position + copy_index * step
            if self._is_free(copy_position, radius):
                self.stage.add_solids(solids, copy_position, yaw)
                self._mark_occupied(copy_position, radius * 0.7)

    def add_distant_copies(self, parts: list[Solids], attempt_count: int) -> None:
        """Add copies of `parts` as background clutter. They cost less than new props."""
        rng = self.rng
        fractions = np.array([(rng.random(), rng.random()) for _ in range(attempt_count if parts else 0)])
        for position in self.layout.to_position(*fractions.reshape(-1, 2).T):
            solids = rng.choice(parts).copy()
            center = solids[0, START : START + 2].copy()
            solids[:, START:SIDE] -= (*center, 0, *center, 0)
            radius = np.abs(solids[:, END : END + 2]).max() + solids[:, HALF_WIDTH].max()
            if math.hypot(*position) > MIN_COPY_DISTANCE_M + radius and self._is_free(position, radius):
                self.stage.add_solids(solids, position, rng.draw_angle())

    def add_enclosure(self) -> None:
        """Add the layout's walls and, indoors, a ceiling above all sensors and heads."""
        rng = self.rng
        is_outdoor = self.layout.kind == "outdoor"
        ceiling_z = max(
            rng.uniform(2.4, 3.3 if self.layout.kind in ("office", "corridor") else 8),
            *(viewpoint.mount.height + 0.15 for viewpoint in self.viewpoints),
            *(instance.head_center[2] + 0.4 for instance in self.stage.people),
        )
        for wall_index in range(4):
            if not rng.draw_bernoulli(0.5 if is_outdoor else 0.05):
                self._add_side(wall_index, ceiling_z)
        if not is_outdoor:
            builder = SolidBuilder()
            builder.add_box((0, 0, ceiling_z + 0.1), (90, 90, 0.2))
            self.stage.add_solids(builder.to_solids())

    def _add_side(self, wall_index: int, height: float) -> None:
        """Add one of the layout's walls, in segments with doorways, recesses, windows and pilasters between them."""
        rng = self.rng
        distances = self.layout.wall_distances
        distance, x, end_x = distances[wall_index], -distances[(wall_index + 1) % 4], distances[wall_index - 1]
        builder = SolidBuilder()
        while x < end_x:
            length = rng.draw_log_uniform(0.4, 12)
            builder.dropout = rng.draw_zero_inflated(0.12, 0.2, 1)
            builder.add_box((x + length / 2, distance + 0.15, height / 2), (length, 0.3, height))
            x += length
            if rng.draw_bernoulli(0.4):  # pilaster, pipe, radiator or cabinet
                top_z = rng.choice((height, rng.uniform(0.8, 2.2)))
                size = (rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.4), top_z * rng.choice((1, 1, 0.4)))
                builder.add_upright(rng.choice((BOX, BOX, CYLINDER)), (x, distance, top_z - size[2] / 2), size)
            else:
                gap = rng.uniform(0.8, 2)
                builder.add_box((x + gap / 2, distance + 0.15, (height + 2.1) / 2), (gap, 0.3, height - 2.1))
                if rng.draw_bernoulli(0.8):  # closed door, or the far wall of another room
                    offset = rng.choice((0.15, rng.uniform(0.3, 4)))
                    builder.add_box((x + gap / 2, distance + offset, height / 2), (gap + offset, 0.1, height))
                x += gap
        self.stage.add_solids(builder.to_solids(), yaw=self.layout.get_wall_yaw(wall_index))

    def _draw_candidate_positions(self) -> np.ndarray:
        """Draw positions (n, 2) inside the layout, where a sensor sees part of a standing person if there are any."""
        generator = np.random.default_rng(self.rng.getrandbits(64))
        positions = self.layout.to_position(*generator.random((2, CANDIDATE_COUNT)))
        if len(self.viewpoints) == 1:
            is_far = generator.random(4 * CANDIDATE_COUNT) < 0.25
            distances = generator.triangular(0.7, np.where(is_far, 9, 2.5), np.where(is_far, 21, 12))
            angles = generator.uniform(-math.pi, math.pi, len(distances))
            positions = np.column_stack([np.cos(angles), np.sin(angles)]) * distances[:, None]
        positions = positions[self.layout.compute_clearances(positions) > MIN_WALL_CLEARANCE_M]
        points = np.column_stack([positions, generator.uniform(0.8, 1.7, len(positions))])
        is_in_view = np.any([viewpoint.is_in_view(points) for viewpoint in self.viewpoints], axis=0)
        return positions[is_in_view] if is_in_view.any() else positions

    def _draw_visible_position(
        self, z: float, margin: float, modal_distance: float, max_distance: float
    ) -> np.ndarray | None:
        """Draw one of the candidate positions. The parameters describe a depth camera's view, and do not apply."""
        return self._positions[self.rng.randrange(len(self._positions))] if len(self._positions) else None

    def _draw_person(self, posture: str | None = None) -> Person:
        if self.rng.draw_bernoulli(HARD_PERSON_PROBABILITY):
            return super()._draw_person(posture)
        return Person.from_rng(self.rng, len(self.stage.people), posture)

    def _has_head_clearance(self, head_center: np.ndarray) -> bool:
        is_inside = bool(self.layout.compute_clearances(head_center[:2]) > MIN_HEAD_TO_WALL_M)
        return is_inside and super()._has_head_clearance(head_center)
