"""Find the people whose head was not detected: classify the unexplained regions, and locate the head of each body."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from calotte.detection.bodies.features import compute_view_direction, extract_features
from calotte.detection.bodies.regions import X, Y, find_regions
from calotte.detection.floor_view import FloorView, measure_point
from calotte.detection.results import Body, Head

MIN_EXPLAINING_SCORE = 0.5  # A head with this score accounts for the body under it.
MIN_BODY_SCORE = 0.3
MIN_SEPARATION_M = 0.42  # on the floor plan, from a body to any head or other body
# From the sensor, on the floor plan: the extent of the training scenes.
MAX_PINHOLE_DISTANCE_M = 6.0
MAX_SPHERICAL_DISTANCE_M = 10.0

type Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]  # weights (in, out) and bias


def find_bodies(frame: FloorView, background: FloorView, heads: Sequence[Head]) -> list[Body]:
    """Return the bodies that differ from `background` and are none of `heads`, in descending order of score."""
    centers = [head.center for head in heads if head.score >= MIN_EXPLAINING_SCORE]
    regions = find_regions(frame, background, np.array(centers).reshape(-1, 3))
    max_distance = MAX_SPHERICAL_DISTANCE_M if frame.is_spherical else MAX_PINHOLE_DISTANCE_M
    regions = regions[np.hypot(regions[:, X], regions[:, Y]) < max_distance]
    if len(regions) == 0:
        return []
    features = extract_features(frame, regions)
    logits = run_layers(_load_layers("classifier"), features)[:, 0].tolist()
    bodies = []
    for index in sorted(range(len(logits)), key=logits.__getitem__, reverse=True):
        score = (1 + math.tanh(logits[index] / 2)) / 2
        if score < MIN_BODY_SCORE:
            break
        x, y, top_z, ground_z = regions[index].tolist()
        right, forward, up = run_layers(_load_layers("locator"), features[index]).tolist()
        forward_x, forward_y = compute_view_direction(x, y)
        x, y = x + forward * forward_x + right * forward_y, y + forward * forward_y - right * forward_x
        # A head outside a camera's image is not hidden: following its body would join people who leave and enter.
        is_in_view = frame.is_spherical or measure_point(frame, x, y, top_z + up)[0] != -math.inf
        if is_in_view and all(math.hypot(x - center[0], y - center[1]) >= MIN_SEPARATION_M for center in centers):
            bodies.append(Body(np.array([x, y, top_z + up]), score, ground_z))
            centers.append(bodies[-1].center)
    return bodies


def run_layers(layers: Layers, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the outputs of a multilayer perceptron with rectified hidden units."""
    for weights, bias in layers[:-1]:
        inputs = np.maximum(inputs @ weights + bias, 0)
    return inputs @ layers[-1][0] + layers[-1][1]


@cache
def _load_layers(name: str) -> Layers:
    with files("calotte.detection.bodies").joinpath(f"{name}.npz").open("rb") as file:
        arrays: Mapping[str, np.ndarray] = np.load(file)
        return [
            (arrays[f"weights{index}"].astype(np.float32), arrays[f"bias{index}"].astype(np.float32))
            for index in range(len(arrays) // 2)
        ]
