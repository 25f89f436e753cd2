import numpy as np
import pytest

from calotte.simulation.people import Person


@pytest.mark.parametrize("height", [0.95, 1.5, 2.05])
def test_mean_body_height_matches_height_attribute(height):
    bodies = [Person(0, seed, height).build_body() for seed in range(30)]
    head_tops = [body.head_center[2] + 1.15 * body.head_radius for body in bodies]
    assert np.mean(head_tops) == pytest.approx(height, abs=0.03)
