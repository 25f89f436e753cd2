"""The simulator's random number generator.

A seed defines a scene through the sequence of draws. Adding, removing or reordering a draw anywhere in this package
changes the scene of every seed, including those of the training set.
"""

import math
import operator
import random
from collections.abc import Mapping


class RandomGenerator(random.Random):
    """`random.Random` with further distributions. It draws scalars much faster than NumPy's generator."""

    def draw_bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def draw_symmetric(self, limit: float) -> float:
        """Draw uniformly from [-limit, limit]."""
        return self.uniform(-limit, limit)

    def draw_log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def draw_angle(self) -> float:
        """Draw uniformly from [-pi, pi] radians."""
        return self.draw_symmetric(math.pi)

    def draw_zero_inflated(self, probability: float, low: float, high: float) -> float:
        """Draw uniformly from [low, high] with `probability`, and return 0 otherwise."""
        return self.uniform(low, high) if self.draw_bernoulli(probability) else 0.0

    def draw_categorical[Key](self, weights: Mapping[Key, float]) -> Key:
        """Draw a key of `weights`, with a probability proportional to its value."""
        return self.choices(list(weights), list(weights.values()))[0]


def resolve_rng(seed: int | RandomGenerator) -> RandomGenerator:
    """Return a new generator for an integer `seed`, or `seed` itself if it is a generator."""
    return seed if isinstance(seed, RandomGenerator) else RandomGenerator(operator.index(seed))
