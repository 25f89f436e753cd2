"""Synthetic point clouds with known spheres."""

import numpy as np

NON_SPHERICAL_KINDS = ("clutter", "plane", "pipe", "corner", "blob")


def sample_cap(rng, center=(0, 0, 0), radius=1.0, noise=0.02, point_count=500, half_angle=90):
    """Sample points uniformly on a spherical cap around +z, with radial noise. `half_angle` is in degrees."""
    z = rng.uniform(np.cos(np.radians(half_angle)), 1, point_count)
    azimuths = rng.uniform(0, 2 * np.pi, point_count)
    ring_radii = np.sqrt(1 - z * z)
    directions = np.column_stack([ring_radii * np.cos(azimuths), ring_radii * np.sin(azimuths), z])
    return center + directions * rng.normal(radius, noise, (point_count, 1))


def sample_hemispheres(rng, sphere_count, points_per_sphere=300, noise=0.03, outlier_fraction=0.2):
    """Sample hemispheres among uniform outliers. Return the shuffled points (N, 3) and the spheres (K, 4)."""
    spheres = _sample_disjoint_spheres(rng, sphere_count)
    inliers = np.vstack([sample_cap(rng, sphere[:3], sphere[3], noise, points_per_sphere) for sphere in spheres])
    outlier_count = round(len(inliers) * outlier_fraction / (1 - outlier_fraction))
    outliers = rng.uniform(inliers.min(axis=0), inliers.max(axis=0), (outlier_count, 3))
    return rng.permutation(np.vstack([inliers, outliers])), spheres


def _sample_disjoint_spheres(rng, count):
    """Return spheres (count, 4) of radius 0.7 to 1.3. About half of them are tangent to an earlier one."""
    spheres = []
    while len(spheres) < count:
        radius = rng.uniform(0.7, 1.3)
        center = rng.uniform(-1, 1, 3) * (5, 5, 1)
        if spheres and rng.random() < 0.5:
            neighbor = spheres[rng.integers(len(spheres))]
            direction = rng.normal(size=3) * (1, 1, 0.2)
            center = neighbor[:3] + (neighbor[3] + radius) * direction / np.linalg.norm(direction)
        if all(np.linalg.norm(center - sphere[:3]) > radius + sphere[3] - 1e-9 for sphere in spheres):
            spheres.append(np.append(center, radius))
    return np.array(spheres)


def sample_non_spherical_cloud(rng, kind, point_count=1500):
    """Sample a cloud of the shape `kind`, which contains no sphere."""
    points = rng.uniform(-1, 1, (point_count, 3))
    noise = rng.choice([0, 0.002, 0.01, 0.03])
    if kind == "plane":
        points[:, 2] = 0
    elif kind == "pipe":
        angles = points[:, 1] * np.pi / 2
        points[:, 0], points[:, 1] = 0.4 * np.cos(angles), 0.4 * np.sin(angles)
    elif kind == "corner":
        points[np.arange(point_count), rng.integers(3, size=point_count)] = -1
    elif kind == "blob":
        points = rng.normal(size=(point_count, 3))
    return points + rng.normal(0, noise, (point_count, 3))


def compute_center_error_bound(noise, point_count, half_angle):
    """Return the Cramér-Rao bound on the RMS error of a cap's center, if the radius is unknown."""
    min_z = np.cos(np.radians(half_angle))  # The z of a unit normal is uniform from min_z to 1.
    mean_squared_z = (1 + min_z + min_z**2) / 3
    z_variance = (1 - min_z) ** 2 / 12
    return noise * np.sqrt((4 / (1 - mean_squared_z) + 1 / z_variance) / point_count)
