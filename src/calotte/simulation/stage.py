"""A scene of people and props in front of a sensor, rendered with its ground truth."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.config.site import Site
from calotte.geometry.mount import Mount
from calotte.simulation.noise import apply_noise
from calotte.simulation.people import BodyModel, Person
from calotte.simulation.primitives import (
    HEAD_ID,
    NO_HEAD,
    SolidBuilder,
    Solids,
    Vector,
    make_yaw_rotation,
    transform_solids,
)
from calotte.simulation.raycasting import render_solids
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.sensors import Sensor

# A head is required if it passes these three limits.
MAX_REQUIRED_RANGE_M = 5.5  # the default of `Stage.max_required_range`
MIN_VISIBLE_FRACTION = 0.5
MIN_VALID_FRACTION = 0.3

MIN_FRUSTUM_DEPTH_M = 0.05
LABEL_MARGIN_M = 0.25  # Heads up to this far outside the frustum are labeled too.
# A pixel on a head is valid if its depth is this close to that of the head's center, and to the true depth.
MAX_CENTER_OFFSET_M = 0.35
MAX_DEPTH_ERROR_M = 0.4
SAMPLED_RADIUS_FRACTION = 0.85


def _make_disc_samples(sample_count: int) -> NDArray[np.float64]:
    """Return evenly spaced points (sample_count, 2) in the unit disc, ordered by radius: a golden-angle spiral."""
    indices = np.arange(sample_count)
    angles = indices * np.pi * (3 - np.sqrt(5))
    return np.sqrt((indices + 0.5) / sample_count)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


_DISC_SAMPLES = _make_disc_samples(60)


class PersonInstance(NamedTuple):
    person: Person
    head_center: np.ndarray  # (3,), in the floor frame
    head_radius: float
    part_index: int  # of the person's solids in `Stage.parts`
    ground_z: float  # of the surface under the person
    torso_points: np.ndarray  # (n, 3), in the floor frame


@dataclass(frozen=True)
class TrueHead:
    """The ground truth of one head in one frame. Lengths are metres."""

    id: int
    center: NDArray[np.float64]  # in the floor frame
    center_sensor: NDArray[np.float64]
    visible_fraction: float  # of its silhouette: inside the image, beyond the minimum range, and not occluded
    required: bool  # whether not detecting it is a false negative
    label: tuple[float, float, float]  # (u, v, z): a pixel on the head, and its true depth
    person: Person
    valid_fraction: float  # of its silhouette: visible, and with valid depth
    depth_bias: float  # mean of measured minus true depth
    body_valid_fraction: float  # of the torso that the head does not cover: visible, and with valid depth
    ground_z: float  # of the floor, stair or ramp under the person


@dataclass(frozen=True)
class RenderedFrame:
    depth: NDArray[np.uint16]  # millimetres
    heads: list[TrueHead]  # all within LABEL_MARGIN_M of the frustum, including occluded ones


@dataclass
class Stage:
    """A scene in the floor frame, and the sensor that observes it. Lengths are metres, angles radians."""

    sensor: Sensor
    mount: Mount
    parts: list[Solids] = field(default_factory=list)
    people: list[PersonInstance] = field(default_factory=list)
    max_required_range: float = MAX_REQUIRED_RANGE_M

    def add_floor(self, dropout: float = 0.0) -> Stage:
        """Add a floor with invalid depth on the fraction `dropout` of its area, and return the stage."""
        builder = SolidBuilder(dropout=dropout)
        builder.add_box((0, 0, -0.5), (60, 60, 1))
        self.parts.append(builder.to_solids())
        return self

    def make_site(self, fps: float | None = None) -> Site:
        return Site(self.sensor.make_camera(fps), self.mount)

    def add_solids(self, solids: Solids, position: Vector = (0, 0), yaw: float = 0.0) -> None:
        """Add `solids`, rotated about z by `yaw`, with their origin at `position`: (x, y) or (x, y, z)."""
        self.parts.append(transform_solids(solids, make_yaw_rotation(yaw), (*position, 0.0)[:3]))

    def add_person(self, person: Person, position: Vector, yaw: float = 0.0, body: BodyModel | None = None) -> None:
        """Add `person` at `position`: (x, y), or (x, y, z) on raised ground. A `yaw` of 0 faces +y."""
        body = body or person.build_body()
        self.add_solids(body.solids, position, yaw)
        head_center = body.locate_head(position, yaw)
        origin = (*position, 0.0)[:3]
        torso_points = body.torso_points @ make_yaw_rotation(yaw).T + origin
        self.people.append(
            PersonInstance(person, head_center, body.head_radius, len(self.parts) - 1, origin[2], torso_points)
        )

    def is_in_view(self, point: Vector, margin: float = 0.0) -> bool:
        """Return whether `point`, in the floor frame, is within `margin` of the sensor's frustum."""
        x, y, z = self.mount.to_sensor(np.asarray(point))
        height, width = self.sensor.shape
        max_x = width / 2 / self.sensor.intrinsics.fx * z + margin
        max_y = height / 2 / self.sensor.intrinsics.fy * z + margin
        return bool(z > MIN_FRUSTUM_DEPTH_M and abs(x) < max_x and abs(y) < max_y)

    def render_frame(self, seed: int | RandomGenerator) -> RenderedFrame:
        """Render a depth image and its ground truth. `seed`, an integer or a generator, determines the noise."""
        sensor = self.sensor
        solids = np.vstack(self.parts)
        true_depth, hit_indices = render_solids(solids, sensor.intrinsics, sensor.shape, self.mount)
        depth_mm = apply_noise(
            true_depth, hit_indices, solids, sensor.intrinsics, sensor.noise_model, resolve_rng(seed)
        )
        head_ids = np.append(solids[:, HEAD_ID], NO_HEAD)  # NO_HIT indexes the appended element.
        heads = [
            self._label_head(instance, true_depth, depth_mm, hit_indices, head_ids)
            for instance in self.people
            if self.is_in_view(instance.head_center, LABEL_MARGIN_M)
        ]
        return RenderedFrame(depth_mm, heads)

    def _label_head(
        self,
        instance: PersonInstance,
        true_depth: np.ndarray,
        depth_mm: np.ndarray,
        hit_indices: np.ndarray,
        head_ids: np.ndarray,
    ) -> TrueHead:
        """Compute the ground truth of a head from pixels sampled on its silhouette. `head_ids` is per solid."""
        person, center, radius = instance.person, instance.head_center, instance.head_radius
        center_sensor = self.mount.to_sensor(center)
        center_depth = center_sensor[2]
        center_pixel = self.sensor.intrinsics.project_points(center_sensor)
        u, v = self._sample_disc(
            center_pixel, SAMPLED_RADIUS_FRACTION * radius * self.sensor.intrinsics.fx / center_depth
        )
        true_z = true_depth[v, u]
        measured_z = depth_mm[v, u] / 1000

        is_on_head = head_ids[hit_indices[v, u]] == person.id
        # A surface level with the head or behind it, such as a collar or a shoulder, is no occlusion.
        is_unoccluded = is_on_head | (true_z > center_depth - radius / 2)
        is_visible = is_unoccluded & (true_z > self.sensor.noise_model.min_range)
        errors = measured_z - true_z
        is_valid = (
            is_visible
            & (np.abs(measured_z - center_depth) < MAX_CENTER_OFFSET_M)
            & (np.abs(errors) < MAX_DEPTH_ERROR_M)
        )
        visible_fraction = float(is_visible.sum() / len(_DISC_SAMPLES))
        valid_fraction = float(is_valid.sum() / len(_DISC_SAMPLES))

        label_indices = np.flatnonzero(is_visible & is_on_head)
        if len(label_indices):
            innermost = label_indices[0]
            label = (u[innermost], v[innermost], true_z[innermost])
        else:
            label = (*center_pixel, center_depth - radius)
        return TrueHead(
            id=person.id,
            center=center,
            center_sensor=center_sensor,
            visible_fraction=visible_fraction,
            required=bool(
                visible_fraction > MIN_VISIBLE_FRACTION
                and valid_fraction >= MIN_VALID_FRACTION
                and np.linalg.norm(center_sensor) <= self.max_required_range
            ),
            label=(float(label[0]), float(label[1]), float(label[2])),
            person=person,
            valid_fraction=valid_fraction,
            depth_bias=float(errors[is_valid].mean()) if is_valid.any() else 0.0,
            body_valid_fraction=self._compute_body_valid_fraction(
                instance, true_depth, depth_mm, hit_indices, head_ids
            ),
            ground_z=float(instance.ground_z),
        )

    def _compute_body_valid_fraction(
        self,
        instance: PersonInstance,
        true_depth: np.ndarray,
        depth_mm: np.ndarray,
        hit_indices: np.ndarray,
        head_ids: np.ndarray,
    ) -> float:
        points = self.mount.to_sensor(instance.torso_points)
        u, v = self._clip_pixels(self.sensor.intrinsics.project_points(points[points[:, 2] > MIN_FRUSTUM_DEPTH_M]))
        hits = hit_indices[v, u]
        first_solid = sum(map(len, self.parts[: instance.part_index]))
        is_on_head = head_ids[hits] == instance.person.id
        is_on_person = (hits >= first_solid) & (hits < first_solid + len(self.parts[instance.part_index]))
        measured_mm = depth_mm[v, u]
        has_depth = (measured_mm > 0) & (np.abs(measured_mm / 1000 - true_depth[v, u]) < MAX_DEPTH_ERROR_M)
        valid_count = np.count_nonzero(is_on_person & ~is_on_head & has_depth)
        return float(valid_count / max(len(points) - int(is_on_head.sum()), 1))

    def _sample_disc(self, center_pixel: np.ndarray, radius_pixels: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns and rows of a disc's samples that are inside the image, ordered by radius."""
        return self._clip_pixels(center_pixel + _DISC_SAMPLES * radius_pixels)

    def _clip_pixels(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rounded columns and rows of those `pixels` (n, 2) that are inside the image."""
        u, v = np.rint(pixels).astype(int).T
        height, width = self.sensor.shape
        is_inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        return u[is_inside], v[is_inside]
