"""Learn a `Background` from a stream of frames and their heads.

Each cell holds the accepted depth and one challenger. A challenger that persists for long enough replaces the accepted
depth, so moved furniture is absorbed. Depth that belongs to a detected person is never accepted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import Background, BackgroundCells, compute_depth_tolerance
from calotte.detection.results import Head
from calotte.geometry.camera import Camera, Intrinsics
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount
from calotte.geometry.projection import unproject_pixel
from calotte.geometry.resampling import resample_image
from calotte.kernel import kernel

CELL_COUNT = 4800
# Each frame of a lidar is rendered with its own resolution and extent. Its cells are fixed: 1 by 2 degrees.
SPHERICAL_GRID_SHAPE = (90, 360)
SPHERICAL_GRID_INTRINSICS = Intrinsics(180 / math.pi, 90 / math.pi, 179.5, 44.5, is_spherical=True)
ABSORPTION_TIME_S = 120.0  # A challenger needs twice the accepted depth's static time, and at most this.
PERSISTENCE_TIME_S = 3.0  # A change that lasts this long is not someone passing.
DEPTH_TIME_CONSTANT_S = 30.0
VALIDITY_TIME_CONSTANT_S = 5.0
BODY_RADIUS_M = 0.3  # around the vertical through a head
LIMB_RADIUS_M = 0.65
BODY_TOP_M = 0.25  # above the head's center
MIN_BODY_HEIGHT_M = 0.1


class _Transients(NamedTuple):
    """Float32 arrays (rows, columns) of what currently differs from the background."""

    challenger_depth: NDArray[np.float32]
    challenger_time: NDArray[np.float32]  # seconds
    invalid_time: NDArray[np.float32]  # seconds since the last valid depth


def downsample_to_grid(image: DepthImage) -> DepthImage:
    """Return a copy of `image` with about CELL_COUNT pixels, or on the fixed grid if it is spherical."""
    if image.intrinsics.is_spherical:
        return resample_image(image, SPHERICAL_GRID_INTRINSICS, SPHERICAL_GRID_SHAPE)
    depth, scale, intrinsics = image.downsample_by(max(round(math.sqrt(image.depth.size / CELL_COUNT)), 1))
    return DepthImage(depth.copy(), scale, intrinsics)


class BackgroundLearner:
    def __init__(self, background: Background) -> None:
        self._initial = background
        self._cells = background.cells.copy_arrays()
        self._transients = _Transients(*np.zeros((3, *background.cells.depth.shape), np.float32))

    @classmethod
    def from_grid(cls, grid_image: DepthImage, camera: Camera, mount: Mount) -> BackgroundLearner:
        """Return a learner that knows nothing yet, with one cell for each pixel of `grid_image`."""
        cells = BackgroundCells(*np.zeros((4, *grid_image.depth.shape), np.float32))
        cells.valid_fraction[:] = 1
        return cls(Background(cells, grid_image.intrinsics, camera, mount))

    def align_image(self, grid_image: DepthImage) -> DepthImage:
        """Return `grid_image` on the background's grid. Each cloud has its own intrinsics."""
        return resample_image(grid_image, self._initial.intrinsics, self._cells.depth.shape)

    def add_image(self, grid_image: DepthImage, heads: Sequence[Head], step_s: float, *, may_absorb: bool) -> int:
        """Learn from one frame that stands for `step_s` seconds. Return the number of cells in the foreground.

        Unless `may_absorb`, the accepted depths stay, however long a change persists.
        """
        mount = self._initial.mount
        return _update_cells(
            self._cells,
            self._transients,
            self.align_image(grid_image).to_meters(),
            self._initial.intrinsics,
            mount.rotation,
            float(mount.height),
            np.array([head.center for head in heads]).reshape(-1, 3),
            step_s,
            may_absorb,
        )

    def get_background(self) -> Background:
        return self._wrap_cells(self._cells.copy_arrays())

    def get_current_scene(self) -> Background:
        """Return the background with each persistent change applied, absorbed or not, and unsettled cells unknown."""
        cells = self._cells.copy_arrays()
        cells.depth[(self._transients.challenger_time > 0) | self.find_invalid_cells()] = 0
        is_changed = (self._transients.challenger_time >= PERSISTENCE_TIME_S) & ~self.find_invalid_cells()
        np.copyto(cells.depth, self._transients.challenger_depth, where=is_changed)
        return self._wrap_cells(cells)

    def find_invalid_cells(self) -> NDArray[np.bool_]:
        """Return the mask of the cells that have had no valid depth for PERSISTENCE_TIME_S."""
        return self._transients.invalid_time >= PERSISTENCE_TIME_S

    def _wrap_cells(self, cells: BackgroundCells) -> Background:
        return Background(cells, self._initial.intrinsics, self._initial.camera, self._initial.mount)


@kernel
def _compute_body_distance(
    point: tuple[float, float, float], rotation: NDArray[np.float64], sensor_height: float, centers: NDArray[np.float64]
) -> float:
    """Return the horizontal distance from a point in the optical frame to the nearest body under a head center."""
    x, y, z = point
    floor_x = rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z
    floor_y = rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z
    height = rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z + sensor_height
    min_square = math.inf
    for i in range(len(centers)):
        if MIN_BODY_HEIGHT_M < height < centers[i, 2] + BODY_TOP_M:
            min_square = min(min_square, (floor_x - centers[i, 0]) ** 2 + (floor_y - centers[i, 1]) ** 2)
    return math.sqrt(min_square)


@kernel
def _update_cells(
    cells: BackgroundCells,
    transients: _Transients,
    observed: NDArray[np.float32],
    intrinsics: Intrinsics,
    rotation: NDArray[np.float64],
    sensor_height: float,
    head_centers: NDArray[np.float64],
    step_s: float,
    may_absorb: bool,
) -> int:
    """Update `cells` and `transients` in place. Return the number of cells in front of the accepted depth."""
    depth, noise, valid_fraction, static_time = cells
    challenger_depth, challenger_time, invalid_time = transients
    foreground_count = 0
    for row in range(observed.shape[0]):
        for column in range(observed.shape[1]):
            cell = row, column
            z = observed[cell]
            if z == 0:
                invalid_time[cell] += step_s
                continue
            # A run of invalid depth counts once it has ended: until then the sensor may be covered.
            if invalid_time[cell] > 0:
                valid_fraction[cell] *= math.exp(-invalid_time[cell] / VALIDITY_TIME_CONSTANT_S)
                invalid_time[cell] = 0
            valid_fraction[cell] += (1 - valid_fraction[cell]) * step_s / VALIDITY_TIME_CONSTANT_S

            point = unproject_pixel(intrinsics, float(column), float(row), np.float64(z))
            body_distance = _compute_body_distance(point, rotation, sensor_height, head_centers)
            error = z - depth[cell]
            tolerance = compute_depth_tolerance(z, noise[cell])
            if depth[cell] > 0 and abs(error) < tolerance:
                challenger_time[cell] = max(min(challenger_time[cell], PERSISTENCE_TIME_S) - step_s, 0)
                if body_distance < BODY_RADIUS_M:  # The accepted depth was a person whom the detector had missed.
                    depth[cell] = static_time[cell] = 0
                    continue
                static_time[cell] = min(static_time[cell] + step_s, ABSORPTION_TIME_S)
                gain = step_s / min(static_time[cell], DEPTH_TIME_CONSTANT_S)
                noise[cell] += gain * (abs(error) - noise[cell])
                if static_time[cell] < ABSORPTION_TIME_S:  # Later, a slow drift must show as a change.
                    depth[cell] += gain * error
                continue

            foreground_count += error < 0 or (depth[cell] == 0 and body_distance < LIMB_RADIUS_M)
            if body_distance < LIMB_RADIUS_M:
                continue
            if abs(z - challenger_depth[cell]) < tolerance:
                challenger_time[cell] += step_s
                challenger_depth[cell] += (z - challenger_depth[cell]) * step_s / challenger_time[cell]
            elif challenger_time[cell] > step_s:
                challenger_time[cell] = min(challenger_time[cell], 2 * PERSISTENCE_TIME_S) - step_s
            else:
                challenger_depth[cell] = z
                challenger_time[cell] = step_s
            if depth[cell] == 0 or (
                may_absorb and challenger_time[cell] > min(2 * static_time[cell], ABSORPTION_TIME_S)
            ):
                depth[cell] = challenger_depth[cell]
                static_time[cell] = min(challenger_time[cell], PERSISTENCE_TIME_S)
                challenger_time[cell] = 0
    return foreground_count
