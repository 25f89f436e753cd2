import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from calotte.evaluation.crossings import match_times
from calotte.evaluation.heads import MatchCounts


@pytest.mark.parametrize("seed", range(10))
def test_match_times_finds_a_maximum_matching(seed):
    rng = np.random.default_rng(seed)
    counted_times = rng.uniform(0, 20, 15)
    true_times = rng.uniform(0, 20, 12)
    is_feasible = np.abs(counted_times[:, None] - true_times) <= 0.5
    match_count = is_feasible[linear_sum_assignment(is_feasible, maximize=True)].sum()

    assert match_times(counted_times, true_times, tolerance=0.5) == MatchCounts(
        true_positives=match_count, false_negatives=12 - match_count, false_positives=15 - match_count
    )
