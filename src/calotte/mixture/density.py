"""The density of one spherical component: f(x) = C exp(-(|x - center| - radius)^2 / (2 sigma^2))."""

import math

import numpy as np
from numpy.typing import NDArray

from calotte.kernel import kernel

SQRT_TWO_PI = math.sqrt(2 * math.pi)


@kernel
def compute_effective_area(radius: float, sigma: float) -> float:
    """Return the area A for which C = 1 / (sqrt(2 pi) sigma A) exactly. It tends to 4 pi r^2 for r >> sigma."""
    ratio = radius / sigma
    normal_cdf = 0.5 * math.erfc(-ratio / math.sqrt(2.0))
    inner_tail = radius * sigma * math.exp(-0.5 * ratio * ratio) / SQRT_TWO_PI
    return 4 * math.pi * ((radius * radius + sigma * sigma) * normal_cdf + inner_tail)


@kernel
def compute_log_peak(weight: float, sigma: float, area: float) -> float:
    """Return log(weight C), the weighted log density on the surface of a component with effective `area`."""
    return np.log(weight / (SQRT_TWO_PI * sigma * area))


def sample_component(radius: float, sigma: float, n_samples: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Draw points of shape (n_samples, 3) from a component centered on the origin, by rejection sampling.

    The density of the distance d from the center is proportional to d^2 exp(-(d - r)^2 / 2 sigma^2). As log d^2 is
    bounded by its tangent at the mode, a normal distribution centered on the mode is an exact envelope.
    """
    mode = (radius + math.sqrt(radius**2 + 8 * sigma**2)) / 2
    distances = np.empty(0)
    while len(distances) < n_samples:
        ratios = np.maximum(rng.normal(mode, sigma, n_samples) / mode, 0)
        is_accepted = rng.random(n_samples) < ratios**2 * np.exp(2 * (1 - ratios))
        distances = np.concatenate([distances, mode * ratios[is_accepted]])
    directions = rng.normal(size=(n_samples, 3))
    return directions * (distances[:n_samples] / np.linalg.norm(directions, axis=1))[:, None]
