"""Downsample a cloud on a voxel grid."""

import numpy as np
from numpy.typing import NDArray


def compute_voxel_centroids(points: np.ndarray, voxel_size: float) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the centroid of each occupied voxel, and the index of its first point."""
    voxel_hashes = np.floor(points / voxel_size) @ (1.0, np.pi, np.e)
    _, first_indices, voxel_indices, point_counts = np.unique_all(voxel_hashes)
    return np.column_stack([np.bincount(voxel_indices, column) / point_counts for column in points.T]), first_indices
