"""Cast rays of arbitrary directions at solids. Rays are binned by angle, so each solid meets only nearby rays."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.mount import Mount
from calotte.geometry.projection import approximate_arctan2
from calotte.kernel import kernel
from calotte.simulation.primitives import Solids
from calotte.simulation.raycasting import FAR_PLANE_M, NO_HIT, intersect_unit_solid, to_sensor_solids

AZIMUTH_BIN_COUNT = 256
ELEVATION_BIN_COUNT = 32  # of equal width in the sine of the elevation
BOUNDS_MARGIN = 1e-4  # in radians or sines: covers the error of `approximate_arctan2`


def cast_rays(
    solids: Solids, directions: NDArray[np.float32], mount: Mount
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Cast rays with the unit `directions` (n, 3), in the optical frame, at `solids`, which are in the floor frame.

    Returns
    -------
    ranges : ndarray of shape (n,), metres, FAR_PLANE_M where the ray hits no solid
    hit_indices : ndarray of shape (n,), the row of `solids` that each ray hits, or NO_HIT
    """
    kinds, centers, semi_axes, sensor_to_local, local_origins = to_sensor_solids(solids, mount)
    bin_starts, sorted_indices, sorted_directions = _sort_rays(np.ascontiguousarray(directions, np.float32))
    bounds = _compute_bin_bounds(centers, semi_axes)
    ranges = np.full(len(directions), FAR_PLANE_M, np.float32)
    hit_indices = np.full(len(directions), NO_HIT, np.int32)
    _intersect_bins(kinds, sensor_to_local, local_origins, bounds, bin_starts, sorted_directions, ranges, hit_indices)
    return ranges.take(sorted_indices), hit_indices.take(sorted_indices)


@kernel
def _to_azimuth_bin(azimuth: float) -> int:
    """Return the bin of `azimuth`, which is outside [0, AZIMUTH_BIN_COUNT) for an angle outside [-pi, pi)."""
    return math.floor((azimuth + math.pi) * (AZIMUTH_BIN_COUNT / (2 * math.pi)))


@kernel
def _to_elevation_bin(sine: float) -> int:
    return min(max(int((sine + 1) * (ELEVATION_BIN_COUNT / 2)), 0), ELEVATION_BIN_COUNT - 1)


@kernel
def _sort_rays(directions: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]:
    """Sort rays by bin. Return each bin's first index, each ray's sorted index, and the sorted directions (3, n)."""
    ray_count = len(directions)
    bins = np.empty(ray_count, np.int64)
    for i in range(ray_count):
        azimuth_bin = _to_azimuth_bin(float(approximate_arctan2(directions[i, 0], directions[i, 2])))
        bins[i] = _to_elevation_bin(directions[i, 1]) * AZIMUTH_BIN_COUNT + azimuth_bin % AZIMUTH_BIN_COUNT
    bin_starts = np.zeros(ELEVATION_BIN_COUNT * AZIMUTH_BIN_COUNT + 1, np.int64)
    for bin_index in bins:
        bin_starts[bin_index + 1] += 1
    bin_starts = np.cumsum(bin_starts)
    next_indices = bin_starts.copy()
    sorted_indices = np.empty(ray_count, np.int64)
    sorted_directions = np.empty((3, ray_count), np.float32)
    for i in range(ray_count):
        sorted_indices[i] = next_indices[bins[i]]
        next_indices[bins[i]] += 1
        for axis in range(3):
            sorted_directions[axis, sorted_indices[i]] = directions[i, axis]
    return bin_starts, sorted_indices, sorted_directions


@kernel
def _compute_bin_bounds(centers: NDArray[np.float64], semi_axes: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return each solid's first azimuth bin, its number of azimuth bins, and its first and last elevation bins."""
    bounds = np.empty((len(centers), 4), np.int64)
    for i in range(len(centers)):
        x, y, z = centers[i, 0], centers[i, 1], centers[i, 2]
        azimuth = math.atan2(x, z)
        sin, cos = math.sin(azimuth), math.cos(azimuth)
        # The half extents of a bounding box whose axes are radial, tangential and along y.
        radial, tangential, axial = 0.0, 0.0, 0.0
        for axis in range(3):
            radial += abs(semi_axes[i, axis, 0] * sin + semi_axes[i, axis, 2] * cos)
            tangential += abs(semi_axes[i, axis, 0] * cos - semi_axes[i, axis, 2] * sin)
            axial += abs(semi_axes[i, axis, 1])
        planar_range = math.sqrt(x * x + z * z)
        near = max(planar_range - radial, 1e-9)
        far = math.hypot(planar_range + radial, tangential)
        if planar_range > radial:
            half_angle = math.atan(tangential / near) + BOUNDS_MARGIN
            first_bin = _to_azimuth_bin(azimuth - half_angle)
            bounds[i, 0] = first_bin % AZIMUTH_BIN_COUNT
            bounds[i, 1] = _to_azimuth_bin(azimuth + half_angle) - first_bin + 1
        else:
            bounds[i, 0], bounds[i, 1] = 0, AZIMUTH_BIN_COUNT
        low, high = y - axial, y + axial
        bounds[i, 2] = _to_elevation_bin(low / math.hypot(low, near if low < 0 else far) - BOUNDS_MARGIN)
        bounds[i, 3] = _to_elevation_bin(high / math.hypot(high, near if high > 0 else far) + BOUNDS_MARGIN)
    return bounds


@kernel
def _intersect_bins(
    kinds: NDArray[np.int64],
    sensor_to_local: NDArray[np.float64],
    local_origins: NDArray[np.float64],
    bounds: NDArray[np.int64],
    bin_starts: NDArray[np.int64],
    directions: NDArray[np.float32],
    ranges: NDArray[np.float32],
    hit_indices: NDArray[np.int32],
) -> None:
    """Write the nearest hit of each of the sorted `directions` (3, n) to `ranges` and `hit_indices`."""
    for solid_index in range(len(kinds)):
        kind = kinds[solid_index]
        (m00, m01, m02), (m10, m11, m12), (m20, m21, m22) = sensor_to_local[solid_index]
        ox, oy, oz = local_origins[solid_index]
        first_bin, bin_count, first_row, last_row = bounds[solid_index]
        stop_bin = min(first_bin + bin_count, AZIMUTH_BIN_COUNT)
        wrapped_bin_count = first_bin + bin_count - stop_bin
        for row in range(first_row, last_row + 1):
            for low, high in ((first_bin, stop_bin), (np.int64(0), wrapped_bin_count)):
                start = np.uint64(bin_starts[row * AZIMUTH_BIN_COUNT + low])
                stop = np.uint64(bin_starts[row * AZIMUTH_BIN_COUNT + high])
                for i in range(start, stop):
                    x, y, z = directions[0, i], directions[1, i], directions[2, i]
                    dx, dy, dz = m00 * x + m01 * y + m02 * z, m10 * x + m11 * y + m12 * z, m20 * x + m21 * y + m22 * z
                    t_enter, is_hit = intersect_unit_solid(kind, ox, oy, oz, dx, dy, dz)
                    is_nearer = is_hit & (t_enter < ranges[i])
                    ranges[i], hit_indices[i] = (
                        (np.float32(t_enter), np.int32(solid_index)) if is_nearer else (ranges[i], hit_indices[i])
                    )
