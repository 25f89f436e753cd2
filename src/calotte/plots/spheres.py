"""Orthographic plots of a point cloud and the spheres fitted to it."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from calotte.detection.results import Explanation
from calotte.plots.drawings import HEAD_COLOR

MAX_PLOTTED_POINTS = 20_000
OUTLIER_RGBA = (0.8, 0.8, 0.8, 1)
SPHERE_COLOR = "0.35"


def draw_cloud(
    axes: Axes,
    points: np.ndarray,
    labels: np.ndarray,
    spheres: np.ndarray,
    is_highlighted: Sequence[bool],
    dimensions: list[int],
) -> None:
    """Draw a point cloud, colored by label, and the numbered outlines of its spheres.

    Parameters
    ----------
    axes : Axes
    points : ndarray of shape (n_points, 3)
    labels : ndarray of shape (n_points,)
        The index of each point's sphere, negative for an outlier.
    spheres : ndarray of shape (n_spheres, 4)
        Center and radius.
    is_highlighted : sequence of bool of length n_spheres
    dimensions : list of int
        The two coordinates to plot, such as [0, 2] for x and z.
    """
    horizontal, vertical = dimensions
    indices = np.random.default_rng(0).permutation(len(points))[:MAX_PLOTTED_POINTS]
    indices = indices[np.argsort(labels[indices] >= 0, kind="stable")]  # Outliers are drawn first, underneath.
    point_colors = np.where(labels[indices, None] < 0, OUTLIER_RGBA, colormaps["tab10"](labels[indices] % 10))
    axes.scatter(points[indices, horizontal], points[indices, vertical], s=1.5, c=point_colors, linewidths=0)

    for index, (sphere, is_bold) in enumerate(zip(spheres, is_highlighted, strict=True)):
        x, y = sphere[dimensions]
        radius = sphere[3]
        color = HEAD_COLOR if is_bold else SPHERE_COLOR
        axes.add_artist(Circle((x, y), radius, fill=False, color=color, linewidth=2 if is_bold else 0.7))
        axes.annotate(str(index), (x, y + radius), ha="center", va="bottom", fontsize=8, color=color)
    axes.set(xlabel="xyz"[horizontal], ylabel="xyz"[vertical])
    axes.set_aspect("equal", adjustable="datalim")


def plot_spheres(points: np.ndarray, labels: np.ndarray, spheres: np.ndarray, is_highlighted: Sequence[bool]) -> Figure:
    """Return a figure with one projection along each axis. See `draw_cloud` for the parameters."""
    figure = Figure(figsize=(15, 5), layout="constrained")
    for axes, dimensions in zip(figure.subplots(1, 3), ([0, 1], [0, 2], [1, 2]), strict=True):
        draw_cloud(axes, points, labels, spheres, is_highlighted, dimensions)
    return figure


def get_explanation_spheres(explanation: Explanation) -> tuple[np.ndarray, list[bool]]:
    """Return an explanation's spheres, of shape (n_spheres, 4), and whether each is a head."""
    spheres = np.reshape([[*component.center, component.radius] for component in explanation.components], (-1, 4))
    is_head = [component.rejected is None for component in explanation.components]
    return spheres, is_head


def plot_explanation(explanation: Explanation) -> Figure:
    """Return a figure of a frame's point cloud in the floor frame, with numbered spheres and the heads highlighted."""
    spheres, is_head = get_explanation_spheres(explanation)
    figure = plot_spheres(explanation.points, explanation.labels, spheres, is_head)
    figure.suptitle(f"{explanation.method}: {len(explanation.heads)} of {len(spheres)} spheres are heads")
    return figure
