"""The sensor's intrinsics, distortion and depth unit."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import force_setattr
from numpy.typing import NDArray

from calotte.errors import InputError
from calotte.geometry.distortion import MAX_COEFFICIENT_COUNT, distort_rays, undistort_rays
from calotte.geometry.presets import find_preset_names, get_preset_parameters
from calotte.geometry.validation import ValidatedStruct

METERS_PER_MILLIMETER = 0.001
MAX_IMAGE_SIZE_PX = 16384
MIN_FOCAL_LENGTH_PX = 10
MAX_FOCAL_LENGTH_PX = 100_000


def project_coordinates(intrinsics: Intrinsics, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """Return the pixel coordinates u and v, and the depth, of scalars or arrays in the optical frame."""
    fx, fy, cx, cy, is_spherical = intrinsics
    if is_spherical:
        planar_range = np.sqrt(x * x + z * z)
        return np.arctan2(x, z) * fx + cx, np.arctan2(y, planar_range) * fy + cy, np.sqrt(x * x + y * y + z * z)
    return x / z * fx + cx, y / z * fy + cy, z


def unproject_coordinates(intrinsics: Intrinsics, u: Any, v: Any, depth: Any) -> tuple[Any, Any, Any]:
    """Return x, y and z in the optical frame, for scalars or arrays of pixel coordinates and depths."""
    fx, fy, cx, cy, is_spherical = intrinsics
    a, b = (u - cx) / fx, (v - cy) / fy
    if is_spherical:
        planar_range = np.cos(b) * depth
        return np.sin(a) * planar_range, np.sin(b) * depth, np.cos(a) * planar_range
    return a * depth, b * depth, depth


class Intrinsics(NamedTuple):
    """The focal lengths and the principal point of an image, in pixels.

    In a pinhole image, depth is z. A spherical image is a range image: its columns are 360 degrees of azimuth about
    the y axis, its rows are elevation, `fx` and `fy` are pixels per radian, and depth is the range along the ray.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    is_spherical: bool = False

    def project_points(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the pixels (..., 2) of points (..., 3) in the optical frame."""
        return np.stack(project_coordinates(self, points[..., 0], points[..., 1], points[..., 2])[:2], axis=-1)

    def compute_depths(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the depths (...) that the image would hold for points (..., 3) in the optical frame."""
        return np.linalg.norm(points, axis=-1) if self.is_spherical else points[..., 2]

    def unproject_pixels(self, u: np.ndarray, v: np.ndarray, depth: np.ndarray) -> NDArray[np.float64]:
        """Return the points (..., 3) in the optical frame at pixels (u, v)."""
        return np.stack(unproject_coordinates(self, u, v, depth), axis=-1)

    def downsample_by(self, column_stride: int, row_stride: int) -> Intrinsics:
        fx, fy, cx, cy, is_spherical = self
        return Intrinsics(fx / column_stride, fy / row_stride, cx / column_stride, cy / row_stride, is_spherical)

    def unproject_image(self, depth: np.ndarray) -> NDArray[np.float64]:
        """Return the point (H, W, 3) of each pixel of a depth image."""
        u, v = np.meshgrid(np.arange(depth.shape[1]), np.arange(depth.shape[0]))
        return self.unproject_pixels(u, v, depth)


class Camera(ValidatedStruct, frozen=True):
    """The `[camera]` table. Values that the source embeds may be omitted."""

    width: int | None = None
    height: int | None = None
    fx: float | None = None
    fy: float | None = None  # default: fx
    cx: float | None = None  # default: the image center
    cy: float | None = None
    depth_scale: float | None = None  # metres per stored integer; default: millimetres
    fps: float | None = None  # for sources without timestamps
    distortion: tuple[float, ...] = ()  # in OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6
    radial_range: bool = False  # whether a depth image holds the distance along each ray, instead of z

    def __post_init__(self) -> None:
        for key in ("width", "height"):
            self.check_range(key, 1, MAX_IMAGE_SIZE_PX, "a number of pixels")
        for key in ("fx", "fy"):
            self.check_range(key, MIN_FOCAL_LENGTH_PX, MAX_FOCAL_LENGTH_PX, "the focal length in pixels")
        # The principal point of a cropped image may lie outside it.
        width = self.width or MAX_IMAGE_SIZE_PX
        height = self.height or MAX_IMAGE_SIZE_PX
        self.check_range("cx", -width, 2 * width, "the column of the principal point")
        self.check_range("cy", -height, 2 * height, "the row of the principal point")
        self.check_range("depth_scale", 1e-6, 1, "the metres per stored integer, such as 0.001 for millimetres")
        self.check_range("fps", 0.001, 10_000, "the frames per second")
        force_setattr(self, "distortion", tuple(map(float, self.distortion)))
        if len(self.distortion) > MAX_COEFFICIENT_COUNT or not np.isfinite(self.distortion).all():
            raise InputError(
                f"invalid distortion: give up to {MAX_COEFFICIENT_COUNT} finite coefficients, k1 k2 p1 p2 k3 k4 k5 k6"
            )

    @classmethod
    def from_preset(cls, name: str, width: int, height: int) -> Camera:
        """Return the nominal camera of the sensor `name` for a frame size."""
        focal_length, (cx, cy), distortion = get_preset_parameters(name, width, height)
        return cls(width, height, focal_length, focal_length, cx, cy, distortion=distortion)

    def project_points(self, points: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
        """Return the pixels (n, 2), in frames of `shape`, of points (n, 3) in the optical frame."""
        if self.distortion:
            x, y = distort_rays(points[:, 0] / points[:, 2], points[:, 1] / points[:, 2], self.distortion)
            points = np.column_stack([x, y, np.ones_like(x)])
        return self.get_intrinsics(shape).project_points(points)

    def unproject_pixels(
        self, u: np.ndarray, v: np.ndarray, z: np.ndarray, shape: tuple[int, ...]
    ) -> NDArray[np.float64]:
        """Return the points (..., 3) in the optical frame at pixels (u, v) and depths z of frames of `shape`."""
        points = self.get_intrinsics(shape).unproject_pixels(u, v, np.ones(np.shape(z)))
        if self.distortion:
            points[..., 0], points[..., 1] = undistort_rays(points[..., 0], points[..., 1], self.distortion)
        return points * np.asarray(z)[..., None]

    def get_intrinsics(self, shape: tuple[int, ...]) -> Intrinsics:
        """Return the intrinsics for depth images of `shape` (rows, columns)."""
        height, width = shape
        if (self.width or width, self.height or height) != (width, height):
            raise InputError(
                f"the frame is {width}x{height}, but the camera is {self.width or width}x{self.height or height}. "
                "Intrinsics apply to one size: give width, height, fx, fy, cx and cy for this size under [camera]."
            )
        if self.fx is None:
            preset_names = ", ".join(find_preset_names(width, height))
            hint = f", or name a {width}x{height} sensor with --camera: {preset_names}" if preset_names else ""
            raise InputError(
                "a depth image needs intrinsics, and fx is not set. Give them with --intrinsics FILE, "
                f"or under [camera] in the site file{hint}."
            )
        cx = (width - 1) / 2 if self.cx is None else self.cx
        cy = (height - 1) / 2 if self.cy is None else self.cy
        return Intrinsics(float(self.fx), float(self.fy or self.fx), float(cx), float(cy))
