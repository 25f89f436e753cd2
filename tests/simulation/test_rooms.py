import numpy as np
import pytest

from calotte.simulation.rooms import random_room


def test_seeds_keep_their_scenes():
    """Benchmark figures are comparable between releases only while this checksum is constant."""
    checksum = sum(np.abs(np.vstack(random_room(seed).parts)).sum() for seed in range(40))
    assert checksum == pytest.approx(139852.4097, abs=1e-3)
