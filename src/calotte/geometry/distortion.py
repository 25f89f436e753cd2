"""OpenCV's rational distortion model, with coefficients in the order k1 k2 p1 p2 k3 k4 k5 k6.

Rays are in normalized image coordinates (x/z, y/z).
"""

import numpy as np

MAX_COEFFICIENT_COUNT = 8
UNDISTORT_ITERATIONS = 40
MAX_REPROJECTION_ERROR = 1e-3  # normalized image coordinates


def distort_rays(x: np.ndarray, y: np.ndarray, coefficients: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    radial, dx, dy = _compute_terms(x, y, coefficients)
    return x * radial + dx, y * radial + dy


def undistort_rays(x: np.ndarray, y: np.ndarray, coefficients: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Invert `distort_rays` by fixed-point iteration. Return NaN where it does not converge."""
    ray_x, ray_y = x, y
    with np.errstate(all="ignore"):
        for _ in range(UNDISTORT_ITERATIONS):
            radial, dx, dy = _compute_terms(ray_x, ray_y, coefficients)
            ray_x, ray_y = (x - dx) / radial, (y - dy) / radial
        reprojected_x, reprojected_y = distort_rays(ray_x, ray_y, coefficients)
        is_converged = (np.hypot(reprojected_x - x, reprojected_y - y) < MAX_REPROJECTION_ERROR) & (radial > 0)
    return np.where(is_converged, ray_x, np.nan), np.where(is_converged, ray_y, np.nan)


def _compute_terms(
    x: np.ndarray, y: np.ndarray, coefficients: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the radial factor, and the tangential offsets in x and y."""
    padding = (0.0,) * (MAX_COEFFICIENT_COUNT - len(coefficients))
    k1, k2, p1, p2, k3, k4, k5, k6 = (*coefficients, *padding)
    r2 = x * x + y * y
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    dx = 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    dy = p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return radial, dx, dy
