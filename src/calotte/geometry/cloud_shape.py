"""Statistics of a cloud's shape that indicate where its sensor is and which axes it has.

`points` (n, 3) are relative to the assumed sensor.
"""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.errors import InputError
from calotte.geometry.camera import METERS_PER_MILLIMETER
from calotte.geometry.cloud_metadata import X_AXIS, Y_AXIS, Z_AXIS, Vector

type Points = NDArray[np.float64]

MAX_SAMPLE_POINTS = 20_000
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
MAX_DEGENERATE_RATIO = 2e-3  # of the spread along a principal axis to the largest spread

MAX_MEDIAN_RANGE_M = 65  # A larger median range implies a smaller unit.
MAX_MEDIAN_RANGE_CM = 600
METERS_PER_CENTIMETER = 0.01

# A camera's cloud lies in a cone. These are cosines of a point's angle to the cone's axis.
MIN_CONE_COSINE = 0.25
MIN_MEDIAN_COSINE = 0.6
MIN_CONE_FRACTION = 0.97

RING_BIN_SIZE = math.radians(0.05)
MIN_RING_BIN_COUNT = 16
MIN_RING_GAP_FRACTION = 0.5  # of the elevation bins: those that are empty
MIN_POINTS_PER_RING_BIN = 4  # With fewer, bins are empty by chance.
POLAR_CAP_COSINE = math.cos(math.radians(25))
MAX_POLAR_CAP_FRACTION = 0.001

UNIFORMITY_CELL_SIZE = math.radians(4)
OCCLUSION_CELL_SIZE = math.radians(1)
# A point is occluded if it is further behind the nearest in its cell than either fraction allows.
OCCLUSION_RANGE_FRACTION = 0.25
OCCLUSION_SPREAD_FRACTION = 0.4  # of the cloud's RMS radius, for a distant viewpoint


def sample_points(data: np.ndarray, count: int = MAX_SAMPLE_POINTS) -> Points:
    """Return up to `count` points of `data` (..., 3), without non-finite and all-zero ones."""
    points = data.reshape(-1, 3)
    if len(points) > count:  # A constant stride could select a single ring of a lidar.
        points = points[(np.arange(count) * GOLDEN_RATIO % 1 * len(points)).astype(np.intp)]
    points = points.astype(np.float64)
    return points[np.isfinite(points).all(axis=1) & points.any(axis=1)]


def check_dimensions(points: Points, sensor_position: Vector) -> None:
    """Raise `InputError` unless `points` and the sensor span three dimensions. Both are in the cloud's coordinates."""
    remedy = "Give a 3D scan of the scene, and check that its x, y and z fields were exported."
    if len(points) == 0:
        raise InputError(f"the cloud has no valid points: it is empty, or every point is NaN or zero. {remedy}")
    if not np.ptp(points, axis=0).any():
        raise InputError(f"the cloud has only one distinct point, {format_vector(points[0])}. {remedy}")
    dimension_count = _count_dimensions(points - points[np.argsort(points.sum(axis=1))[len(points) // 2]])
    if dimension_count == 1:
        raise InputError(f"the cloud's points are collinear. {remedy}")
    if dimension_count == 2 and _count_dimensions(points - sensor_position) <= 2:
        raise InputError(f"the cloud's points lie in one plane with the sensor, as in a 2D laser scan. {remedy}")


def format_vector(vector: Vector) -> str:
    """Return the coordinates as --sensor-position takes them."""
    return " ".join(np.format_float_positional(value + 0.0, 3, trim="-") for value in vector.round(3))


def infer_length_unit(median_range: float) -> tuple[str, float]:
    """Return the name and the metres of the unit of a scene with `median_range`."""
    if median_range > MAX_MEDIAN_RANGE_CM:
        return "millimetres", METERS_PER_MILLIMETER
    if median_range > MAX_MEDIAN_RANGE_M:
        return "centimetres", METERS_PER_CENTIMETER
    return "metres", 1.0


def compute_median_range(points: Points) -> float:
    return float(np.median(_compute_ranges(points)))


def compute_extents(points: Points) -> Vector:
    """Return the size of the bounding box without outliers."""
    return np.ptp(np.percentile(points, [1, 99], axis=0), axis=0)


def compute_directions(points: Points) -> Points:
    return points / _compute_ranges(points)[:, None]


def is_in_cone(points: Points, axis: Vector) -> bool:
    """Return whether a camera that looks along the unit vector `axis` could have recorded `points`."""
    cosines = points @ axis / _compute_ranges(points)
    return bool(np.mean(cosines > MIN_CONE_COSINE) >= MIN_CONE_FRACTION and np.median(cosines) >= MIN_MEDIAN_COSINE)


def find_optical_sign(points: Points) -> int:
    """Return 1 or -1 if `points` lie in a cone around +z or -z, else 0."""
    sign = int(np.sign(np.median(points[:, 2])))
    return sign if is_in_cone(points, sign * Z_AXIS) else 0


def has_rings(points: Points, axis: Vector) -> bool:
    """Return whether the elevations about the unit vector `axis` are discrete, as those of a spinning lidar are."""
    elevations = np.arcsin(np.clip(points @ axis / _compute_ranges(points), -1, 1))
    # The central half excludes a floor through the origin, whose points would all share one bin.
    lower, upper = np.percentile(elevations, [25, 75])
    bin_count = int(min((upper - lower) / RING_BIN_SIZE, len(points) / 2 / MIN_POINTS_PER_RING_BIN))
    if bin_count < MIN_RING_BIN_COUNT:
        return False
    counts, _ = np.histogram(elevations, bin_count, (lower, upper))
    return bool(np.mean(counts == 0) >= MIN_RING_GAP_FRACTION)


def has_lidar_axes(points: Points) -> bool:
    """Return whether the field of view is that of a lidar whose spin axis, or vertical axis, is z."""
    if has_rings(points, Z_AXIS):
        return True
    if has_rings(points, Y_AXIS) or has_rings(points, X_AXIS):
        return False
    z_cap_count = _count_empty_polar_caps(points, Z_AXIS)
    return z_cap_count == 2 or z_cap_count > _count_empty_polar_caps(points, Y_AXIS)


def measure_occlusion(points: Points) -> float:
    """Return the fraction of the points, among those that share a direction with a nearer one, that it hides."""
    ranges = _compute_ranges(points)
    cells, cell_indices = np.unique(_compute_direction_cells(points, OCCLUSION_CELL_SIZE), return_inverse=True)
    min_ranges = np.full(len(cells), np.inf)
    np.minimum.at(min_ranges, cell_indices, ranges)
    margins = np.minimum(
        OCCLUSION_RANGE_FRACTION * min_ranges, OCCLUSION_SPREAD_FRACTION * np.linalg.norm(points.std(axis=0))
    )
    occluded_count = np.count_nonzero(ranges > (min_ranges + margins)[cell_indices])
    return float(occluded_count / max(len(points) - len(cells), 1))


def measure_nonuniformity(points: Points) -> float:
    """Return 0 if the points are spread evenly over the directions that have any, as from their sensor, and up to 1."""
    _, counts = np.unique(_compute_direction_cells(points, UNIFORMITY_CELL_SIZE), return_counts=True)
    return float(1 - counts.mean() ** 2 / np.mean(counts**2))


def _compute_direction_cells(points: Points, cell_size: float) -> NDArray[np.float64]:
    """Return each point's cell number in a grid of azimuth and elevation."""
    columns = np.floor(np.arctan2(points[:, 1], points[:, 0]) / cell_size)
    rows = np.floor(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])) / cell_size)
    return rows + columns * math.ceil(math.tau / cell_size)


def _compute_ranges(points: Points) -> NDArray[np.float64]:
    return np.sqrt(np.einsum("ij,ij->i", points, points)) + 1e-12


def _count_dimensions(offsets: Points) -> int:
    # Lengths are clipped, so that one distant outlier cannot dominate the spread.
    lengths = _compute_ranges(offsets)
    clipped = offsets / np.maximum(lengths, np.median(lengths))[:, None]
    variances = np.linalg.eigvalsh(clipped.T @ clipped)
    return int(np.count_nonzero(variances > MAX_DEGENERATE_RATIO**2 * variances[-1]))


def _count_empty_polar_caps(points: Points, axis: Vector) -> int:
    cosines = points @ axis / _compute_ranges(points)
    return sum(bool(np.mean(sign * cosines > POLAR_CAP_COSINE) <= MAX_POLAR_CAP_FRACTION) for sign in (1, -1))
