"""What a file or the user states about the coordinate frame of a cloud."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calotte.errors import InputError

type Vector = NDArray[np.float64]

X_AXIS, Y_AXIS, Z_AXIS = np.eye(3)
AXES = {"x": X_AXIS, "y": Y_AXIS, "z": Z_AXIS, "-x": -X_AXIS, "-y": -Y_AXIS, "-z": -Z_AXIS}


class SensorPose(NamedTuple):
    """A sensor's frame in a cloud's coordinates."""

    position: Vector
    axes: NDArray[np.float64]  # the sensor's x, y and z axes, as columns
    name: str = ""  # for notes

    @classmethod
    def from_quaternion(cls, position: ArrayLike, quaternion_xyzw: ArrayLike, name: str = "") -> SensorPose:
        """A zero quaternion, which writers leave when they have no orientation, is taken as the identity."""
        quaternion = np.asarray(quaternion_xyzw, float)
        x, y, z, w = quaternion / (np.linalg.norm(quaternion) or 1)
        cross_matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        axes = np.eye(3) + 2 * w * cross_matrix + 2 * cross_matrix @ cross_matrix
        return cls(np.asarray(position, float), axes, name)

    def to_sensor(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Transform `points` (..., 3) from the cloud's coordinates to the sensor's."""
        return (points - self.position) @ self.axes


ORIGIN_POSE = SensorPose(np.zeros(3), np.eye(3))


@dataclass(frozen=True, eq=False)
class CloudMetadata:
    """Vectors are in the cloud's coordinates."""

    sensor_poses: tuple[SensorPose, ...] = ()  # of the sensors that may have recorded the cloud
    up: Vector | None = None
    floor_level: float = 0.0  # the nominal coordinate of the floor along `up`
    is_optical: bool = False  # whether the cloud's frame is named as an optical frame


def parse_axis(name: str) -> Vector:
    """Return the unit vector of an axis such as "z", "+Z" or "-y"."""
    key = str(name).strip().lower().replace("\N{MINUS SIGN}", "-").removeprefix("+")
    if key not in AXES:
        raise InputError(f"invalid up axis {name!r}. Give one of {', '.join(AXES)}.")
    return AXES[key]
