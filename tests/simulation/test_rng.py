import numpy as np
import pytest
from scenes import OBLIQUE, make_group_stage

from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.rooms import random_room
from calotte.simulation.sensors import Sensor

SEEDED_FUNCTIONS = {
    "Sensor.random": lambda seed: Sensor.random(seed).intrinsics,
    "random_room": lambda seed: np.vstack(random_room(seed).parts),
    "Stage.render_frame": lambda seed: make_group_stage(OBLIQUE).render_frame(seed).depth,
}


@pytest.mark.parametrize("generate", SEEDED_FUNCTIONS.values(), ids=SEEDED_FUNCTIONS)
def test_integer_seed_is_equivalent_to_generator_with_that_seed(generate):
    expected = generate(RandomGenerator(0))
    assert np.array_equal(generate(0), expected)
    assert np.array_equal(generate(np.int64(0)), expected)
    assert not np.array_equal(generate(1), expected)


def test_resolve_rng_returns_generator_without_copying():
    rng = RandomGenerator(0)
    assert resolve_rng(rng) is rng
