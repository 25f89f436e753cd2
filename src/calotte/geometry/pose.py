"""The position and orientation of one frame of reference in another, on the floor plan."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotte.errors import InputError


@dataclass(frozen=True, slots=True)
class Pose:
    """A child frame's pose in its parent frame: parent point = Rz(yaw) * child point + (x, y).

    `x` and `y` are metres. `yaw` is degrees, and rotates x towards y. Both frames have z up from the same floor.
    """

    x: float
    y: float
    yaw: float

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(
                    f"Pose {field.name}={value!r} is not a finite number. Give x and y in metres and yaw in degrees, "
                    "or skip a frame whose pose is unknown."
                )
            # A NumPy float32 would round each transformed point, by 0.25 m in UTM coordinates.
            object.__setattr__(self, field.name, float(value))

    def transform_point(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Transform scalars or arrays x and y from the child frame to the parent frame."""
        yaw = math.radians(self.yaw)
        cos, sin = math.cos(yaw), math.sin(yaw)
        return self.x + cos * x - sin * y, self.y + sin * x + cos * y

    def transform_points(self, points: np.ndarray) -> NDArray[np.float64]:
        """Transform points (n, 2) or (n, 3) from the child frame to the parent frame."""
        result = np.array(points, float)
        result[:, 0], result[:, 1] = self.transform_point(result[:, 0], result[:, 1])
        return result

    def transform_pose(self, child: Pose) -> Pose:
        """Return `child`, which is given in this pose's child frame, as a pose in the parent frame."""
        return Pose(*self.transform_point(child.x, child.y), self.yaw + child.yaw)
