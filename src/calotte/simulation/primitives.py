"""The solids that bodies and props consist of: ellipsoids, cylinders and boxes. Lengths are metres, angles radians."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

type Vector = Sequence[float] | np.ndarray
type Solids = NDArray[np.float64]  # shape (n_solids, COLUMN_COUNT)

ELLIPSOID, CYLINDER, BOX = range(3)

# Column offsets in a row of `Solids`.
KIND = 0
START = 1  # (x, y, z) of one end of the main axis
END = 4  # (x, y, z) of the other end
SIDE = 7  # (x, y, z) direction of the second axis
HALF_WIDTH = 10  # along the second axis
HALF_THICKNESS = 11  # along the third axis
DROPOUT = 12  # fraction of the surface without valid depth
ROUGHNESS = 13  # amplitude of the surface's bumps
HEAD_ID = 14  # id of the person whose head the solid belongs to, or NO_HEAD
COLUMN_COUNT = 15

NO_HEAD = -1
X_AXIS = (1.0, 0.0, 0.0)


class SolidBuilder:
    """Accumulates solids. Each takes the current values of `dropout`, `roughness` and `head_id`."""

    def __init__(self, *, dropout: float = 0.0, roughness: float = 0.0, head_id: int = NO_HEAD) -> None:
        self.dropout = dropout
        self.roughness = roughness
        self.head_id = head_id
        self._rows: list[tuple[float, ...]] = []

    def add_solid(
        self, kind: int, start: Vector, end: Vector, half_width: float, half_thickness: float = 0, side: Vector = X_AXIS
    ) -> None:
        """Add a solid whose main axis runs from `start` to `end`. `half_thickness` defaults to `half_width`."""
        geometry = (*start, *end, *side, half_width, half_thickness or half_width)
        self._rows.append((kind, *geometry, self.dropout, self.roughness, self.head_id))

    def add_upright(self, kind: int, center: Vector, size: Vector, yaw: float = 0.0) -> None:
        """Add a solid with the full extents `size` along x, y and z, rotated about z by `yaw`."""
        x, y, z = center
        half_height = size[2] / 2
        side = (math.cos(yaw), math.sin(yaw), 0)
        self.add_solid(kind, (x, y, z - half_height), (x, y, z + half_height), size[0] / 2, size[1] / 2, side)

    def add_box(self, center: Vector, size: Vector, yaw: float = 0.0) -> None:
        self.add_upright(BOX, center, size, yaw)

    def add_ball(self, center: Vector, radius: float) -> None:
        self.add_upright(ELLIPSOID, center, (2 * radius,) * 3)

    def add_rod(self, start: Vector, end: Vector, radius: float) -> None:
        self.add_solid(CYLINDER, start, end, radius)

    def add_capsule(self, start: Vector, end: Vector, radius: float) -> None:
        # Arithmetic on Python floats is faster than on NumPy scalars.
        start = np.asarray(start).tolist()
        end = np.asarray(end).tolist()
        self.add_rod(start, end, radius)
        self.add_ball(start, radius)
        self.add_ball(end, radius)

    def to_solids(self) -> Solids:
        return np.fromiter(chain.from_iterable(self._rows), np.float64).reshape(-1, COLUMN_COUNT)


def make_yaw_rotation(yaw: float) -> NDArray[np.float64]:
    """Return the (3, 3) matrix of a rotation about z."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def make_tilt_rotation(pitch: float, roll: float) -> NDArray[np.float64]:
    """Return the (3, 3) rotation that tilts the z axis towards +y by `pitch`, and then towards +x by `roll`."""
    cos_pitch, sin_pitch = math.cos(pitch), math.sin(pitch)
    cos_roll, sin_roll = math.cos(roll), math.sin(roll)
    return np.array(
        [
            [cos_roll, -sin_roll * sin_pitch, sin_roll * cos_pitch],
            [0, cos_pitch, sin_pitch],
            [-sin_roll, -cos_roll * sin_pitch, cos_roll * cos_pitch],
        ]
    )


def transform_solids(solids: Solids, rotation: np.ndarray, translation: Vector) -> Solids:
    """Return a copy of `solids`, rotated by the (3, 3) matrix `rotation` and then translated."""
    transformed = solids.copy()
    transformed[:, START:HALF_WIDTH] = (solids[:, START:HALF_WIDTH].reshape(-1, 3) @ rotation.T).reshape(-1, 9)
    transformed[:, START:SIDE] += (*translation, *translation)
    return transformed
