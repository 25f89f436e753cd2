"""Train the networks that recognize a body and locate its hidden head, on simulated scenes only.

uv run python training/train_bodies.py
"""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for reproducible sums. It must be set before NumPy is imported.

import numpy as np
from body_scenes import Scene, TruePerson, render_distractor_scene, render_room_scene
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from calotte.detection.bodies import method
from calotte.detection.bodies.features import PATCH_SHAPE, PATCH_SIZE, compute_view_direction, extract_features
from calotte.detection.bodies.regions import find_regions
from calotte.detection.floor_view import convert_background
from calotte.simulation.rng import RandomGenerator

# By the prefix of the seeds: the function that renders a scene, and the number of scenes.
SCENE_KINDS = {"bodies": (render_room_scene, 20_000), "distractors": (render_distractor_scene, 9_000)}
# From a region to a head, on the floor plan. A region between a positive's and a negative's distance is not used.
MAX_POSITIVE_DISTANCE_M = 0.33
MAX_COVERED_DISTANCE_M = 0.5
MIN_NEGATIVE_DISTANCE_M = 0.42
MAX_TOP_OFFSET_M = 0.75  # of a positive's top from the head's center
MAX_NEGATIVES_PER_SCENE = 8
OFFSET_SCALE = 10.0  # gives the locator's targets about unit variance
LEARNING_RATE_RANGE = (2.5e-3, 5e-5)  # from the first epoch to the last
CLASSIFIER_EPOCH_COUNT = 22
LOCATOR_EPOCH_COUNT = 10
BATCH_SIZE = 512


class Examples(NamedTuple):
    features: np.ndarray  # (n, FEATURE_COUNT), float16
    offsets: np.ndarray  # (n, 3): right, forward and up from a region's top to the head; NaN for a negative


def generate_examples(render_scene: Callable[[RandomGenerator], Scene], seed: str) -> Examples:
    """Return the regions of one scene: both with no head detected, and with all uncovered heads detected."""
    rng = RandomGenerator(seed)
    view, people = render_scene(rng)
    detected_centers = np.reshape([person.center for person in people if not person.is_covered], (-1, 3))
    region_sets = [
        find_regions(view, convert_background(None), heads) for heads in (np.empty((0, 3)), detected_centers)
    ]
    regions = np.unique(np.vstack(region_sets), axis=0)
    labeled = [(region, offset) for region in regions if (offset := _label_region(region, people)) is not None]
    negatives = [item for item in labeled if np.isnan(item[1][0])]
    rng.shuffle(negatives)
    selected = [item for item in labeled if not np.isnan(item[1][0])] + negatives[:MAX_NEGATIVES_PER_SCENE]
    features = extract_features(view, np.reshape([region for region, _ in selected], (-1, 4)))
    return Examples(features.astype(np.float16), np.reshape([offset for _, offset in selected], (-1, 3)))


def _label_region(region: np.ndarray, people: list[TruePerson]) -> tuple[float, float, float] | None:
    """Return the offset to the region's head, NaNs for a negative, or None for an ambiguous region."""
    x, y, top_z, _ = region
    if person := min(people, key=lambda person: np.hypot(*(person.center[:2] - (x, y))), default=None):
        dx, dy, dz = person.center - (x, y, top_z)
        distance = np.hypot(dx, dy)
        max_distance = MAX_COVERED_DISTANCE_M if person.is_covered else MAX_POSITIVE_DISTANCE_M
        if person.is_required and distance < max_distance and abs(dz) < MAX_TOP_OFFSET_M:
            forward_x, forward_y = compute_view_direction(x, y)
            return dx * forward_y - dy * forward_x, dx * forward_x + dy * forward_y, dz
        if distance < MIN_NEGATIVE_DISTANCE_M:
            return None
    return np.nan, np.nan, np.nan


def train_network(
    model: MLPClassifier | MLPRegressor, examples: Examples, epoch_count: int, generator: np.random.Generator
) -> None:
    """Fit `model` to `examples`, of which a random half is mirrored in each epoch."""
    for learning_rate in np.linspace(*LEARNING_RATE_RANGE, epoch_count):
        order = generator.permutation(len(examples.features))
        model.set_params(learning_rate_init=learning_rate)
        features, offsets = examples.features[order].astype(np.float32), examples.offsets[order].astype(np.float32)
        half = len(order) // 2
        patches = features[:half, :PATCH_SIZE].reshape(half, *PATCH_SHAPE)
        features[:half, :PATCH_SIZE] = patches[:, :, ::-1].reshape(half, -1)
        offsets[:half, 0] *= -1
        model.fit(features, ~np.isnan(offsets[:, 0]) if isinstance(model, MLPClassifier) else OFFSET_SCALE * offsets)


def save_network(model: MLPClassifier | MLPRegressor, path: Path, output_scale: float = 1.0) -> None:
    arrays = {}
    for index, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        scale = output_scale if index == len(model.coefs_) - 1 else 1.0
        arrays |= {f"weights{index}": scale * weights, f"bias{index}": scale * bias}
    np.savez_compressed(path, **{name: array.astype(np.float16) for name, array in arrays.items()})


def train_networks(examples: Examples, seed: int, output_directory: Path) -> None:
    generator = np.random.default_rng(seed)
    options = {"batch_size": BATCH_SIZE, "max_iter": 1, "warm_start": True, "random_state": seed}
    classifier = MLPClassifier((96, 48), alpha=0.01, **options)
    train_network(classifier, examples, CLASSIFIER_EPOCH_COUNT, generator)
    save_network(classifier, output_directory / "classifier.npz")
    is_positive = ~np.isnan(examples.offsets[:, 0])
    locator = MLPRegressor(hidden_layer_sizes=(64, 32), alpha=0.1, **options)
    train_network(locator, Examples(*(array[is_positive] for array in examples)), LOCATOR_EPOCH_COUNT, generator)
    save_network(locator, output_directory / "locator.npz", 1 / OFFSET_SCALE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="the fraction of the scenes to use, for a trial run")
    parser.add_argument("--output", type=Path, default=Path(method.__file__).parent, help="the weights' directory")
    arguments = parser.parse_args()
    scenes = [
        generate_examples(render_scene, f"{prefix} {arguments.seed} {index}")
        for prefix, (render_scene, scene_count) in SCENE_KINDS.items()
        for index in range(round(arguments.effort * scene_count))
    ]
    train_networks(Examples(*map(np.concatenate, zip(*scenes, strict=True))), arguments.seed, arguments.output)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # Each call of `fit` is one epoch.
    main()
