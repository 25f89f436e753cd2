"""Extract labeled patches from the stored scenes, for one network of the fast detector at a time."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from labels import SPHERE_CENTER_CRITERIA, SURFACE_POINT_CRITERIA, label_points
from scenes import Scene, load_scenes

from calotte.detection.fast import classifier
from calotte.detection.fast.candidates import CASCADE, find_candidates
from calotte.detection.fast.fit import fit_candidates
from calotte.detection.fast.network import Network
from calotte.detection.fast.patches import INVALID_OFFSET_M, OUTSIDE_OFFSET_M, measure_offsets
from calotte.detection.fast.sampling import ProjectionParams, compute_grid_axes
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount

type Weights = Mapping[str, np.ndarray]

# Subsampling the negatives biases the cascade stages towards recall.
NEGATIVE_SAMPLING_RATES = (0.08, 0.35)
MAX_SHIFT_M = 0.45  # A fit within this distance of a head's anchor learns the shift to that head.

# The verifier learns from the fits of which the classifier is uncertain, and from some of the others.
UNCERTAIN_LOGIT_RANGE = (-4.2, 4.8)
CERTAIN_SAMPLING_RATE = 0.03
VARIANT_COUNT = 4  # of each of the verifier's patches: shifted, scaled and rotated
VARIANT_SHIFT_STD_M = 0.01
VARIANT_SCALE_STD = 0.035
VARIANT_ANGLE_STD = 0.06  # radians

# An offset is stored as one byte, whose resolution is 2 mm near zero.
CODE_HALF_SATURATION_M = 0.25
CODE_SCALE = 126.4
ZERO_CODE = 127


class Dataset(NamedTuple):
    codes: np.ndarray  # (n_examples, n_variants, n_samples), uint8
    features: np.ndarray  # (n_examples, n_features)
    labels: np.ndarray  # (n_examples,), True for a head
    shifts: np.ndarray  # (n_examples, n_variants, 3), in SHIFT_UNIT_M; NaN where no head is near


def concatenate_datasets(datasets: Sequence[Dataset]) -> Dataset:
    return Dataset(*map(np.concatenate, zip(*datasets, strict=True)))


def list_code_offsets() -> np.ndarray:
    """Return the offset in metres that each code stands for."""
    saturations = (np.arange(1, 2 * ZERO_CODE) - ZERO_CODE) / CODE_SCALE
    offsets = CODE_HALF_SATURATION_M * saturations / (1 - np.abs(saturations))
    return np.array([OUTSIDE_OFFSET_M, *offsets, INVALID_OFFSET_M], np.float32)


def _quantize_offsets(offsets: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(offsets)
    scales = np.where(magnitudes < INVALID_OFFSET_M, np.float32(CODE_SCALE), np.float32(ZERO_CODE))
    return (scales * offsets / (magnitudes + CODE_HALF_SATURATION_M) + (ZERO_CODE + 0.5)).astype(np.uint8)


def _perturb_scene(scene: Scene, rng: RandomGenerator) -> tuple[Scene, ProjectionParams]:
    """Misstate the focal length and the mount, as an installer would."""
    error_scale = rng.choice((0.3, 1, 1, 2))
    intrinsics = scene.image.intrinsics
    lateral_scale = 1 if intrinsics.is_spherical else 1 + rng.gauss(0, 0.025 * error_scale)
    intrinsics = intrinsics._replace(fx=intrinsics.fx / lateral_scale, fy=intrinsics.fy / lateral_scale)
    angle_error_scale = error_scale / 2 if intrinsics.is_spherical or scene.mount.height > 5 else error_scale
    mount = perturb_mount(scene.mount, rng, 1.5 * angle_error_scale, 0.06 * error_scale)
    scales = np.array([lateral_scale, lateral_scale, 1])
    targets = [
        target._replace(center=target.center * scales, anchor=target.anchor * scales) for target in scene.targets
    ]
    image = scene.image._replace(intrinsics=intrinsics)
    return Scene(image, mount, targets), ProjectionParams.from_image(image, mount)


def _compute_shifts(fits: np.ndarray, scene: Scene, projection: ProjectionParams) -> np.ndarray:
    """Return the shift (n, 3) from each fit to the center of the nearest head, as the networks output it."""
    shifts = np.full((len(fits), 3), np.nan, np.float32)
    if scene.targets:
        centers, anchors = np.array([target[:2] for target in scene.targets]).transpose(1, 0, 2)
        distances = np.linalg.norm(fits[:, None, :3] - anchors, axis=2)
        for index in np.flatnonzero(distances.min(axis=1) < MAX_SHIFT_M):
            axes = np.array(compute_grid_axes(projection, *fits[index, :3]))
            shifts[index] = axes @ (centers[distances[index].argmin()] - fits[index, :3]) / classifier.SHIFT_UNIT_M
    return shifts


def _extract_cascade_examples(
    scene: Scene, projection: ProjectionParams, networks: Sequence[Network], rng: np.random.Generator
) -> Dataset:
    points = find_candidates(scene.image.depth, projection, networks)
    is_positive, is_negative = label_points(points, scene.targets, projection, SURFACE_POINT_CRITERIA)
    is_selected = is_positive | (is_negative & (rng.random(len(points)) < NEGATIVE_SAMPLING_RATES[len(networks)]))
    offsets, features = measure_offsets(scene.image.depth, projection, points[is_selected], CASCADE[len(networks)].grid)
    shifts = np.empty((len(features), 1, 0), np.float32)
    return Dataset(_quantize_offsets(offsets)[:, None], features, is_positive[is_selected], shifts)


def _extract_fit_examples(
    scene: Scene, projection: ProjectionParams, fits: np.ndarray, grid: np.ndarray, rng: np.random.Generator | None
) -> Dataset:
    """With `rng`, each example has VARIANT_COUNT variants, of which the first is unchanged."""
    is_positive, is_negative = label_points(fits, scene.targets, projection, SPHERE_CENTER_CRITERIA)
    fits, labels = fits[is_positive | is_negative], is_positive[is_positive | is_negative]
    offsets, features = classifier.measure_fits(scene.image.depth, projection, fits, grid)
    variant_offsets, variant_shifts = [offsets], [_compute_shifts(fits, scene, projection)]
    for _ in range(VARIANT_COUNT - 1 if rng else 0):
        moved_fits = fits.copy()
        moved_fits[:, :3] += rng.normal(0, VARIANT_SHIFT_STD_M, (len(fits), 3))
        scale, angle = 1 + rng.normal(0, VARIANT_SCALE_STD), rng.normal(0, VARIANT_ANGLE_STD)
        transform = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        moved_grid = (transform @ grid).astype(np.float32)
        variant_offsets.append(measure_offsets(scene.image.depth, projection, moved_fits, moved_grid)[0])
        variant_shifts.append(_compute_shifts(moved_fits, scene, projection))
    return Dataset(_quantize_offsets(np.stack(variant_offsets, 1)), features, labels, np.stack(variant_shifts, 1))


def extract_examples(path: Path, preceding_weights: Sequence[Weights]) -> Dataset:
    """Return the examples in the scene file `path` for the network that follows those in `preceding_weights`.

    The pass for the classifier stores its fits beside `path`, and the pass for the verifier reads them.
    """
    networks = [Network.from_arrays(weights) for weights in preceding_weights]
    scene_rng = RandomGenerator(path.name)
    rng = np.random.default_rng(scene_rng.getrandbits(32))
    scenes = [_perturb_scene(scene, scene_rng) for scene in load_scenes(path)]
    if len(networks) < len(CASCADE):
        return concatenate_datasets([_extract_cascade_examples(*scene, networks, rng) for scene in scenes])

    fits_path = path.with_suffix(".fits")
    datasets = []
    if len(networks) == len(CASCADE):
        scene_fits = []
        for scene, projection in scenes:
            depth = scene.image.depth
            scene_fits.append(fit_candidates(depth, projection, find_candidates(depth, projection, networks)))
            datasets.append(_extract_fit_examples(scene, projection, scene_fits[-1], classifier.CLASSIFIER_GRID, None))
        fits_path.write_bytes(pickle.dumps(scene_fits))
        return concatenate_datasets(datasets)

    for (scene, projection), fits in zip(scenes, pickle.loads(fits_path.read_bytes()), strict=True):
        outputs = classifier.evaluate_fits(
            scene.image.depth, projection, fits, classifier.CLASSIFIER_GRID, networks[-1]
        )
        logits = outputs[:, classifier.LOGIT]
        is_selected = (logits > UNCERTAIN_LOGIT_RANGE[0]) & (logits < UNCERTAIN_LOGIT_RANGE[1])
        is_selected |= rng.random(len(fits)) < CERTAIN_SAMPLING_RATE
        datasets.append(_extract_fit_examples(scene, projection, fits[is_selected], classifier.VERIFIER_GRID, rng))
    return concatenate_datasets(datasets)
