from typing import NamedTuple

import numpy as np
import pytest
from clouds import sample_cap

from calotte.mixture.model import Mixture, OutlierBox


class CapScene(NamedTuple):
    """Three caps of radius 1 in clutter, with perturbed initial spheres."""

    points: np.ndarray
    initial_spheres: np.ndarray

    def build_mixture(self):
        volume = OutlierBox.from_points(self.points).volume
        return Mixture.from_whole_spheres(self.initial_spheres, np.full(3, 0.2), np.full(3, 0.3), 0.1, volume)


@pytest.fixture
def true_centers():
    return np.array([[0, 0, 0], [2.1, 0, 0], [0, 2.5, 0.5]])


@pytest.fixture
def make_cap_scene(true_centers):
    def make_cap_scene(seed):
        rng = np.random.default_rng(seed)
        caps = [sample_cap(rng, center, half_angle=60) for center in true_centers]
        clutter = rng.uniform(-1, 3, (200, 3))
        initial_spheres = np.column_stack([true_centers + rng.normal(0, 0.25, (3, 3)), rng.uniform(0.7, 1.4, 3)])
        return CapScene(np.vstack([*caps, clutter]), initial_spheres)

    return make_cap_scene
