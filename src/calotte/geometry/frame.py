"""One frame of a sensor: a depth image or a cloud."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calotte.errors import InputError
from calotte.geometry.arrays import convert_to_array, fill_masked_values
from calotte.geometry.camera import METERS_PER_MILLIMETER
from calotte.geometry.cloud_metadata import CloudMetadata

INVALID_DEPTH = 65535  # 0, NaN and infinity are invalid too.
MIN_IMAGE_SIZE_PX = 5


def is_valid_depth(depths: np.ndarray) -> NDArray[np.bool_]:
    """Return the mask of the stored values that are measurements."""
    return np.isfinite(depths) & (depths > 0) & (depths != np.float32(INVALID_DEPTH))


@dataclass(frozen=True)
class Frame:
    """A depth image (H, W), a cloud (N, 3) or an organized cloud (H, W, 3), as stored.

    `scale` is the metres per stored unit, if the source or the user specifies it. Otherwise floats are metres,
    and integer depth follows the site's `depth_scale`. `data` may be any array-like; masked values become invalid.
    """

    data: np.ndarray
    name: str = ""
    time: float | None = None  # seconds
    scale: float | None = None
    metadata: CloudMetadata | None = field(default=None, kw_only=True)  # what the file states about a cloud's axes

    def __post_init__(self) -> None:
        if type(self.data) is not np.ndarray or self.data.dtype.kind not in "uif":
            object.__setattr__(self, "data", fill_masked_values(convert_to_array(self.data)))
        shape = self.data.shape
        if self.data.dtype.kind not in "uif":
            raise InputError(f"a frame holds numbers, not {self.data.dtype}. Give depths or x, y, z coordinates.")
        if len(shape) != 2 and not (len(shape) == 3 and shape[2] == 3):
            raise InputError(f"no frame can have shape {shape}. Give a depth image (H, W) or a cloud (N, 3).")
        if self.data.dtype.itemsize == 1:
            raise InputError("an 8-bit or colour image has no metric depth. Give the sensor's 16-bit depth.")
        if not self.is_cloud and min(shape) < MIN_IMAGE_SIZE_PX:
            raise InputError(
                f"no frame can have shape {shape}. Give a depth image (H, W), or a cloud with a row of "
                "x, y, z for each point."
            )

    @classmethod
    def from_array(cls, frame: Frame | ArrayLike) -> Frame:
        """Wrap an array, or return a `Frame` unchanged."""
        if isinstance(frame, Frame):
            return frame
        data = convert_to_array(frame)
        return cls(data[..., 0] if data.ndim == 3 and data.shape[2] == 1 else data)

    @property
    def is_cloud(self) -> bool:
        return self.data.shape[-1] == 3

    def get_depth_scale(self, depth_scale: float | None = None) -> float:
        """Return the metres per stored unit. `depth_scale` is the site's, and applies to integers only."""
        if self.scale:
            return self.scale
        if self.data.dtype.kind == "f":
            return 1.0
        return depth_scale or METERS_PER_MILLIMETER

    def to_meters(self, depth_scale: float | None = None) -> NDArray[np.float32]:
        """Return a depth image in metres, with 0 for invalid pixels."""
        with np.errstate(over="ignore", invalid="ignore"):
            depth = np.where(is_valid_depth(self.data), self.data, 0).astype(np.float32)
            return depth * np.float32(self.get_depth_scale(depth_scale))

    def get_finite_points(self) -> NDArray[np.float64]:
        """Return a cloud's finite points (N, 3), as stored."""
        points = self.data.reshape(-1, 3)
        is_finite = np.isfinite(points)
        if not is_finite.all():
            points = points[is_finite[:, 0] & is_finite[:, 1] & is_finite[:, 2]]
        return np.ascontiguousarray(points, dtype=np.float64)
