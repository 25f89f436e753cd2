import numpy as np
import pandas as pd
import pytest

from calotte import InputError, SphericalMixture

DIRECTIONS = np.random.default_rng(0).normal(size=(300, 3))
POINTS = DIRECTIONS / np.linalg.norm(DIRECTIONS, axis=1, keepdims=True) + np.roll(DIRECTIONS, 1, axis=0) / 100


def test_masked_points_are_left_out_and_keep_their_rows():
    masked = np.ma.array(np.vstack([POINTS + 9, POINTS]))
    masked[:300, 1] = np.ma.masked
    model = SphericalMixture().fit(masked)
    expected = SphericalMixture().fit(POINTS)

    assert np.array_equal(model.centers_, expected.centers_)
    assert model.predict(masked).tolist() == [-1] * 300 + expected.predict(POINTS).tolist()
    assert model.predict_proba(masked)[0].tolist() == [0, 1]
    assert np.isnan(model.score_samples(masked)).tolist() == [True] * 300 + [False] * 300
    assert model.bic(masked) == expected.bic(POINTS)


@pytest.mark.parametrize("points", [POINTS.tolist(), pd.DataFrame(POINTS, columns=list("xyz"))])
def test_array_like_gives_the_same_fit(points):
    assert np.array_equal(SphericalMixture().fit(points).centers_, SphericalMixture().fit(POINTS).centers_)


def test_ragged_rows_are_rejected():
    with pytest.raises(InputError, match="differ in length"):
        SphericalMixture().fit([[1, 2, 3], [1, 2]])
