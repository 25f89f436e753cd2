"""The fraction of each line and zone on which the sensor can currently see a head."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.calibration.coverage import sample_outline, sample_regions
from calotte.calibration.field_of_view import FieldOfView
from calotte.config.site import Site
from calotte.detection.background import Background
from calotte.geometry.mount import Mount
from calotte.geometry.regions import Line

MIN_OCCLUDER_DISTANCE_M = 0.3  # in front of a head
OBSTACLE_HEIGHT_RANGE_M = (0.4, 1.7)  # Nobody walks where something static stands at these heights.
OBSTACLE_CELL_SIZE_M = 0.1
WALKING_SPEED_MPS = 1.6
PATH_OFFSETS_M = np.arange(0.05, 1.5, 0.05)  # from a line, on each side


class RegionVisibility:
    """The sample points of a site's lines and zones, projected once onto a background's grid.

    Lines are often drawn beyond the field of view or into a wall, so only the part of a region that is in view and
    free to walk on counts. A region with no part in view is left out.
    """

    def __init__(self, site: Site, view: FieldOfView, mount: Mount) -> None:
        self._regions = {}
        for region_key, points in zip(site.region_keys, sample_regions(site), strict=True):
            sensor_points = mount.to_sensor(points)
            is_visible, (rows, columns) = view.locate_points(sensor_points)
            if is_visible.any():
                cells = rows[is_visible], columns[is_visible]
                depths = view.intrinsics.compute_depths(sensor_points[is_visible])
                self._regions[region_key] = _ProjectedRegion(points[is_visible], cells, depths)
        self._is_walkable = {key: np.ones(len(region.points), bool) for key, region in self._regions.items()}
        path_lengths = [_measure_visible_path(line, view, mount) for line in site.lines]
        # A crossing needs a frame on each side of its line.
        self.max_step_s = min(filter(None, path_lengths), default=math.inf) / WALKING_SPEED_MPS

    def update_obstacles(self, background: Background) -> None:
        """Exclude the parts of the regions that lie in walls and furniture."""
        points = background.compute_floor_points().reshape(-1, 3)
        min_height, max_height = OBSTACLE_HEIGHT_RANGE_M
        obstacle_keys = _to_cell_keys(points[(points[:, 2] > min_height) & (points[:, 2] < max_height)])
        neighbor_offsets = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel()
        blocked_keys = np.add.outer(np.unique(obstacle_keys), neighbor_offsets)
        for region_key, region in self._regions.items():
            is_excluded = np.isin(_to_cell_keys(region.points), blocked_keys)
            if region_key[0] == "line":
                # A line that is drawn on into a wall is hidden from the wall's face to its end.
                is_hidden = is_excluded | region.find_occluded(background)
                run_ids = np.cumsum(~is_hidden)
                is_excluded = is_hidden & np.isin(run_ids, run_ids[is_excluded])
            self._is_walkable[region_key] = ~is_excluded | is_excluded.all()

    def compute_visibility(
        self, scene: Background | None, is_covered: NDArray[np.bool_]
    ) -> dict[tuple[str, str], float]:
        """Return the fraction of each region that is neither hidden in `scene` nor in a covered cell.

        Without a `scene`, nothing is hidden.
        """
        visibility = {}
        for region_key, region in self._regions.items():
            is_visible = ~is_covered[region.cells]
            if scene:
                is_visible &= ~region.find_occluded(scene)
            visibility[region_key] = float(is_visible[self._is_walkable[region_key]].mean())
        return visibility


class _ProjectedRegion(NamedTuple):
    points: NDArray[np.float64]  # (n, 3) in the floor frame, at head height
    cells: tuple[np.ndarray, np.ndarray]  # rows and columns of the grid
    depths: NDArray[np.float64]

    def find_occluded(self, scene: Background) -> NDArray[np.bool_]:
        scene_depths = scene.cells.depth[self.cells]
        return (scene_depths > 0) & (scene_depths < self.depths - MIN_OCCLUDER_DISTANCE_M)


def _measure_visible_path(line: Line, view: FieldOfView, mount: Mount) -> float:
    """Return the median distance that a head stays in view on the shorter side of `line`, or 0 if it never is."""
    points = sample_outline(line)
    tangents = np.gradient(points, axis=0)
    normals = np.cross(tangents, (0, 0, 1)) / np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-9)
    paths = points + np.multiply.outer([-PATH_OFFSETS_M, PATH_OFFSETS_M], normals)  # (2, offsets, points, 3)
    is_visible, _ = view.locate_points(mount.to_sensor(paths.reshape(-1, 3)))
    lengths = is_visible.reshape(paths.shape[:3]).sum(axis=1).min(axis=0) * PATH_OFFSETS_M[0]
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0


def _to_cell_keys(points: NDArray[np.float64]) -> NDArray[np.complex128]:
    """Return the floor-plan cell of each point, as x index + 1j * y index."""
    return np.floor(points[:, :2] / OBSTACLE_CELL_SIZE_M) @ (1, 1j)
