"""Virtual views from above and from four sides, for a merged cloud that no viewpoint sees. Lengths are metres."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import METERS_PER_MILLIMETER, Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.geometry.projection import project_point
from calotte.geometry.zbuffer import splat_cloud
from calotte.kernel import inline_kernel, kernel

HIDDEN_SAMPLE_COUNT = 600
MIN_HIDDEN_FRACTION = 0.035
MIN_HIDDEN_DISTANCE_M = 0.3  # behind the image's surface
BLOCK_ANGLE = 0.022  # radians. A merged cloud's surfaces have gaps in its z-buffer, but few this wide.

# Each sensor is 11 m from the point that is TARGET_HEIGHT_M above the center of its tile.
MOUNTS = (Mount(12.0, 90.0), *(Mount(8.8, 45.0, yaw=yaw) for yaw in (0.0, 90.0, 180.0, 270.0)))
TARGET_HEIGHT_M = 1.0
FOCAL_LENGTH_PX = 400.0  # 2.7 cm per pixel at that distance
MIN_HEIGHT_M = -0.5
MAX_HEIGHT_M = 2.25  # A ceiling would hide everyone.
TILE_SIZE_M = 12.0  # Each view covers one square of the floor.
TILE_MARGIN_M = 1.0
MIN_OBJECT_HEIGHT_M = 0.2
MIN_OBJECT_POINT_COUNT = 30  # in a tile
EXTENT_PERCENTILES = (1, 99)


class VirtualView(NamedTuple):
    """Both points (3,) are in the cloud's floor frame."""

    image: DepthImage
    mount: Mount
    origin: NDArray[np.float64]  # under the virtual sensor
    tile_center: NDArray[np.float64]

    def to_floor(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Transform points (n, 3) from the view's optical frame to the cloud's floor frame."""
        return self.mount.to_floor(points) + self.origin

    def contains_points(self, floor_points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return which of `floor_points` (n, 3) are on the view's tile. Its margin only completes their bodies."""
        return np.abs(floor_points - self.tile_center)[:, :2].max(axis=1) <= TILE_SIZE_M / 2


def has_hidden_points(frame: Frame, camera: Camera, image: DepthImage) -> bool:
    """Return whether `frame` is a cloud of which much lies behind the surfaces in `image`, its z-buffer."""
    if not frame.is_cloud:
        return False
    points, scale = frame.data.reshape(-1, 3), frame.get_depth_scale(camera.depth_scale)
    samples = np.array(points[:: len(points) // HIDDEN_SAMPLE_COUNT + 1], np.float64, order="C") * scale
    return _measure_hidden_fraction(samples, image) >= MIN_HIDDEN_FRACTION


def render_virtual_views(frame: Frame, camera: Camera, image: DepthImage, mount: Mount) -> list[VirtualView]:
    """Return views of `frame`, in the optical frame, or none unless it `has_hidden_points`."""
    if not has_hidden_points(frame, camera, image):
        return []
    floor_points = mount.to_floor(frame.get_finite_points() * frame.get_depth_scale(camera.depth_scale))
    floor_points = floor_points[(floor_points[:, 2] > MIN_HEIGHT_M) & (floor_points[:, 2] < MAX_HEIGHT_M)]
    objects = floor_points[floor_points[:, 2] > MIN_OBJECT_HEIGHT_M, :2]
    if len(objects) == 0:
        return []
    low, high = np.percentile(objects, EXTENT_PERCENTILES, axis=0)
    first_center = (low + high - TILE_SIZE_M * ((high - low) // TILE_SIZE_M)) / 2  # The fewest tiles span the extent.
    tile_indices = np.rint((objects - first_center) / TILE_SIZE_M)
    tiles, point_counts = np.unique(tile_indices[:, 0] + 1j * tile_indices[:, 1], return_counts=True)

    views: list[VirtualView] = []
    for tile in tiles[point_counts >= MIN_OBJECT_POINT_COUNT]:
        center = np.append(first_center + TILE_SIZE_M * np.array([tile.real, tile.imag]), 0.0)
        distances = np.maximum(abs(floor_points[:, 0] - center[0]), abs(floor_points[:, 1] - center[1]))
        tile_points = floor_points[distances < TILE_SIZE_M / 2 + TILE_MARGIN_M]
        views += (_render_view(tile_points, center, view_mount) for view_mount in MOUNTS)
    return views


def _render_view(floor_points: NDArray[np.float64], tile_center: NDArray[np.float64], mount: Mount) -> VirtualView:
    optical_axis = mount.rotation[:, 2]
    origin = tile_center + optical_axis * (1, 1, 0) * (mount.height - TARGET_HEIGHT_M) / optical_axis[2]
    depth, intrinsics = splat_cloud(mount.to_sensor(floor_points - origin), FOCAL_LENGTH_PX)
    return VirtualView(DepthImage(depth, METERS_PER_MILLIMETER, intrinsics), mount, origin, tile_center)


@inline_kernel
def _has_nearer_pixel(image: DepthImage, left: int, top: int, width: int, height: int, depth: float) -> bool:
    for row in range(max(top, 0), min(top + height, image.depth.shape[0])):
        for column in range(max(left, 0), min(left + width, image.depth.shape[1])):
            if 0 < image.depth[row, column] * image.scale < depth:
                return True
    return False


@kernel
def _measure_hidden_fraction(points: NDArray[np.float64], image: DepthImage) -> float:
    """Return the fraction of the measured `points` that have a nearer pixel in each of the 3x3 blocks around them."""
    width, height = int(BLOCK_ANGLE * image.intrinsics.fx) + 1, int(BLOCK_ANGLE * image.intrinsics.fy) + 1
    measured_count = hidden_count = 0
    for i in range(len(points)):
        u, v, depth = project_point(image.intrinsics, points[i, 0], points[i, 1], points[i, 2])
        if not (0 <= u < image.depth.shape[1] and 0 <= v < image.depth.shape[0] and depth > 0):  # also for NaN
            continue
        is_hidden = True
        for block in range(9):
            left, top = int(u + 0.5 + (block % 3 - 1.5) * width), int(v + 0.5 + (block // 3 - 1.5) * height)
            is_hidden = is_hidden and _has_nearer_pixel(image, left, top, width, height, depth - MIN_HIDDEN_DISTANCE_M)
        measured_count += 1
        hidden_count += is_hidden
    return hidden_count / max(measured_count, 1)
