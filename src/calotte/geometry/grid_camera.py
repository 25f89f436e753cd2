"""Fit pinhole intrinsics to an organized cloud."""

import numpy as np

from calotte.geometry.camera import MAX_FOCAL_LENGTH_PX, MIN_FOCAL_LENGTH_PX, Camera

MIN_FIT_POINTS = 100
MIN_FIT_EXTENT_PX = 8
MAX_FIT_RESIDUAL_PX = 0.5


def fit_grid_camera(grid: np.ndarray) -> Camera | None:
    """Return the pinhole camera that projects each point of `grid` (H, W, 3) to its pixel, or None if none does."""
    v, u = np.nonzero(np.isfinite(grid).all(axis=2) & (grid[..., 2] > 0))
    if len(u) < MIN_FIT_POINTS or min(np.ptp(u), np.ptp(v)) < MIN_FIT_EXTENT_PX:
        return None
    height, width = grid.shape[:2]
    rays = grid[v, u, :2].astype(float) / grid[v, u, 2:]
    x_fit = _fit_axis(rays[:, 0], u, width)
    y_fit = _fit_axis(rays[:, 1], v, height)
    if x_fit is None or y_fit is None:
        return None
    fx, cx = x_fit
    fy, cy = y_fit
    return Camera(width, height, fx, fy, cx, cy)


def _fit_axis(rays: np.ndarray, pixels: np.ndarray, size: int) -> tuple[float, float] | None:
    """Return the focal length and the principal point along one image axis, or None if the fit is implausible."""
    focal_length, center = np.linalg.lstsq(np.column_stack([rays, np.ones_like(rays)]), pixels)[0].tolist()
    is_plausible = (
        MIN_FOCAL_LENGTH_PX < focal_length < MAX_FOCAL_LENGTH_PX
        and 0 < center < size
        and np.std(focal_length * rays + center - pixels) < MAX_FIT_RESIDUAL_PX
    )
    return (round(focal_length, 4), round(center, 4)) if is_plausible else None
