"""The stages of the fast method, in order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calotte.detection.background import Background
from calotte.detection.fast.candidates import find_candidates
from calotte.detection.fast.classifier import classify_spheres
from calotte.detection.fast.fit import RADIUS, SIGMA, fit_candidates
from calotte.detection.fast.fusion import fuse_scores
from calotte.detection.fast.network import load_weights
from calotte.detection.fast.nms import suppress_non_maxima
from calotte.detection.fast.sampling import ProjectionParams
from calotte.detection.results import Component, Explanation
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.mount import Mount
from calotte.geometry.virtual_views import VirtualView
from calotte.mixture.e_step import Float64Array
from calotte.mixture.model import Mixture, OutlierBox

NMS_RADIUS_M = 0.2  # the minimum distance between the centers of two heads
SCAN_NMS_RADIUS_M = 0.32  # The same where a body or another view locates the head, less precisely.
INITIAL_MIXING_WEIGHT = 1e-3
WEIGHT_ITERATION_COUNT = 3


def _score_fits(image: DepthImage, mount: Mount, background: Background | None) -> tuple[Float64Array, Float64Array]:
    projection = ProjectionParams.from_image(image, mount)
    candidates = find_candidates(image.depth, projection, background=background)
    fits = fit_candidates(image.depth, projection, candidates)
    return fits, classify_spheres(image.depth, projection, fits, load_weights("classifier"), load_weights("verifier"))


def _score_virtual_view(view: VirtualView, mount: Mount) -> tuple[Float64Array, Float64Array]:
    """Return the fits on the view's tile, in the optical frame of `mount`, and their scores."""
    fits, scores = _score_fits(view.image, view.mount, None)
    centers = view.to_floor(fits[:, :3])
    fits[:, :3] = mount.to_sensor(centers)
    is_on_tile = view.contains_points(centers)
    return fits[is_on_tile], scores[is_on_tile]


def _get_nms_radius(image: DepthImage, virtual_views: Sequence[VirtualView]) -> float:
    return SCAN_NMS_RADIUS_M if image.intrinsics.is_spherical or virtual_views else NMS_RADIUS_M


def _run_stages(
    image: DepthImage,
    mount: Mount,
    threshold: float,
    background: Background | None,
    virtual_views: Sequence[VirtualView],
) -> tuple[Float64Array, Float64Array, NDArray[np.int64]]:
    """Return the fits of all views in the optical frame, their scores, and the indices of the heads among them."""
    fits, scores = _score_fits(image, mount, background)
    if virtual_views:
        view_fits, view_scores = zip(*(_score_virtual_view(view, mount) for view in virtual_views), strict=True)
        view_indices = np.repeat(np.arange(len(view_fits) + 1), [len(fits), *map(len, view_fits)])
        fits = np.vstack([fits, *view_fits])
        scores = fuse_scores(fits[:, :3], np.concatenate([scores, *view_scores]), view_indices)
    nms_radius = _get_nms_radius(image, virtual_views)
    return fits, scores, suppress_non_maxima(fits, scores, float(threshold), nms_radius, len(fits))


def find_heads(
    image: DepthImage,
    mount: Mount,
    threshold: float,
    background: Background | None = None,
    virtual_views: Sequence[VirtualView] = (),
) -> tuple[Float64Array, Float64Array]:
    """Return the heads as spheres (n, 4) in the optical frame, and their scores (n,) in descending order."""
    fits, scores, head_indices = _run_stages(image, mount, threshold, background, virtual_views)
    return fits[head_indices, :4], scores[head_indices]


def explain_heads(
    image: DepthImage,
    sensor_points: Float64Array,
    mount: Mount,
    threshold: float,
    background: Background | None,
    virtual_views: Sequence[VirtualView],
) -> Explanation:
    """Combine the independently fitted spheres into one mixture over `sensor_points` (N, 3) in the optical frame."""
    fits, scores, head_indices = _run_stages(image, mount, threshold, background, virtual_views)
    nms_radius = _get_nms_radius(image, virtual_views)
    points = mount.to_floor(sensor_points)
    if len(fits) == 0:
        return Explanation("fast", [], points, np.full(len(points), -1), {})

    spheres = np.column_stack([mount.to_floor(fits[:, :3]), fits[:, RADIUS]])
    sigmas = fits[:, SIGMA].copy()
    outlier_volume = OutlierBox.from_points(points).volume
    weights = np.full(len(fits), INITIAL_MIXING_WEIGHT)
    for _ in range(WEIGHT_ITERATION_COUNT):  # The spheres and sigmas stay fixed.
        mixture = Mixture.from_whole_spheres(spheres, sigmas, weights, 1 - weights.sum(), outlier_volume)
        labels, _, log_densities = mixture.classify_points(points)
        point_counts = np.bincount(labels + 1, minlength=len(fits) + 1)[1:]  # Bin 0 counts the outliers.
        weights = point_counts / (len(points) + 1)

    components = []
    for index, (sphere, sigma, weight, score) in enumerate(zip(spheres, sigmas, weights, scores, strict=True)):
        reason = None if index in head_indices else _describe_rejection(score, threshold, nms_radius)
        components.append(Component(sphere[:3], float(sphere[3]), float(sigma), float(weight), float(score), reason))
    log_likelihoods = {0: float(-len(points) * np.log(outlier_volume)), len(fits): float(log_densities.sum())}
    return Explanation("fast", components, points, labels, log_likelihoods)


def _describe_rejection(score: float, threshold: float, nms_radius: float) -> str:
    if score < threshold:
        return f"its score of {score:.3f} is under the threshold of {threshold:g}"
    return f"a likelier head is within {nms_radius:g} m"
