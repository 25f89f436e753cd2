"""The sensor's pose above the floor, which defines the floor frame."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.validation import ValidatedStruct

MIN_HEIGHT_M = 0.01
MAX_HEIGHT_M = 50


class Mount(ValidatedStruct, frozen=True, dict=True, omit_defaults=False):
    """The `[mount]` table: height in metres, angles in degrees. A tilt of 90 looks straight down."""

    height: float
    tilt: float
    roll: float = 0.0
    yaw: float | None = None  # rotates the floor frame about z, for example to match the axes of a z-up cloud

    def __post_init__(self) -> None:
        self.check_range("height", MIN_HEIGHT_M, MAX_HEIGHT_M, "the sensor's height above the floor in metres")
        self.check_range("tilt", -90, 180, "the degrees below the horizon, where 90 looks straight down")
        self.check_range("roll", -360, 360, "the degrees about the optical axis")
        self.check_range("yaw", -360, 360, "the degrees about the vertical")

    def __str__(self) -> str:
        return f"height {self.height:.2f} m, tilt {self.tilt:z.1f}, roll {self.roll:z.1f} degrees"

    @classmethod
    def from_up(cls, up: NDArray[np.float64], height: float) -> Self:
        """Return the mount whose upward unit vector, in the optical frame, is `up`."""
        tilt = math.atan2(-up[2], math.hypot(up[0], up[1]))
        roll = math.atan2(up[0], -up[1])
        return cls(float(height), math.degrees(tilt), math.degrees(roll))

    @cached_property
    def up(self) -> NDArray[np.float64]:
        """The upward unit vector in the optical frame."""
        tilt = math.radians(self.tilt)
        roll = math.radians(self.roll)
        return np.array([math.sin(roll) * math.cos(tilt), -math.cos(roll) * math.cos(tilt), -math.sin(tilt)])

    @property
    def is_sideways(self) -> bool:
        """Whether the image's x axis is within 45 degrees of vertical, and so cannot define the floor's x axis."""
        return bool(abs(self.up[0]) > math.sqrt(0.5))

    @cached_property
    def rotation(self) -> NDArray[np.float64]:
        """The floor's x, y and z axes in the optical frame, as rows."""
        return self.compute_floor_axes(self.is_sideways)

    def compute_floor_axes(self, is_sideways: bool) -> NDArray[np.float64]:
        """Return the floor's axes as rows.

        Before `yaw` applies, y follows the optical axis if `is_sideways`; otherwise x follows the image's x axis.
        """
        if is_sideways:
            y = self._project_to_horizontal(np.array([0.0, 0.0, 1.0]))
            x = np.cross(y, self.up)
        else:
            x = self._project_to_horizontal(np.array([1.0, 0.0, 0.0]))
            y = np.cross(self.up, x)
        yaw = math.radians(self.yaw or 0)
        cos, sin = math.cos(yaw), math.sin(yaw)
        return np.array([cos * x - sin * y, sin * x + cos * y, self.up])

    def to_floor(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Transform points (..., 3) from the optical frame to the floor frame."""
        floor_points = points @ self.rotation.T
        floor_points[..., 2] += self.height
        return floor_points

    def to_sensor(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Transform points (..., 3) from the floor frame to the optical frame."""
        return (points - np.array([0.0, 0.0, self.height])) @ self.rotation

    def _project_to_horizontal(self, axis: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the unit vector along the horizontal component of `axis`, in the optical frame."""
        horizontal = axis - (axis @ self.up) * self.up
        return horizontal / np.linalg.norm(horizontal)
