"""Masked arrays, data frames and nested lists give the results of the equivalent plain arrays."""

import numpy as np
import pandas as pd
import pytest

import calotte
from calotte import Frame, InputError


@pytest.fixture(scope="module")
def scene(door_case):
    """The site, a depth image with heads, and their centers."""
    result = calotte.detect(door_case, site=door_case / "site.toml")
    detections = max(result, key=lambda detections: len(detections.heads))
    assert detections.heads
    depth = next(result.source.iter_lazy_frames(detections.index))().data
    return result.site, depth, [head.center for head in detections.heads]


@pytest.fixture(params=["detector", "function"])
def detect_centers(request, scene):
    def detect_centers(data):
        if request.param == "detector":
            return [head.center for head in calotte.HeadDetector(scene[0]).detect(data)]
        return [head.center for head in calotte.detect(data, site=scene[0], check=False).heads]

    return detect_centers


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        lambda depth: pd.DataFrame(depth, dtype="Int64").mask(depth == 0),
        lambda depth: np.ma.array(np.where(depth == 0, 1500, depth), mask=depth == 0),
    ],
)
def test_array_like_depth_gives_the_same_heads(scene, detect_centers, convert):
    _, depth, expected_centers = scene
    np.testing.assert_allclose(detect_centers(convert(depth)), expected_centers, atol=1e-3)


@pytest.mark.parametrize("scale", [1, 0.001])
def test_masked_heads_are_not_detected(scene, detect_centers, scale):
    depth = scene[1]
    assert detect_centers(np.ma.array(depth * scale, mask=depth < 2500)) == []


def test_masks_in_a_list_of_frames_are_applied():
    depth = np.ma.masked_less(np.arange(1000, 1100).reshape(10, 10), 1050)
    assert np.array_equal([frame.data for frame in calotte.open_source([depth, depth])], [depth.filled(0)] * 2)


@pytest.mark.parametrize("dtype", [int, float])
def test_masked_points_are_omitted(dtype):
    points = np.ma.masked_equal(np.arange(15, dtype=dtype).reshape(5, 3), 4)
    assert np.array_equal(Frame(points).get_finite_points(), points.data[[0, 2, 3, 4]])


def test_cloud_columns_are_selected_by_name():
    table = pd.DataFrame({"label": ["a", "b"], "Z": [3.0, 6.0], "X": [1.0, 4.0], "Y": [2.0, 5.0]})
    for frame in (Frame(table), *calotte.open_source(table), Frame(table.to_records())):
        assert frame.data.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("data", "message"),
    [([[1, 2, 3], [1, 2]], "differ in length"), (["a.png", "b.png"], "holds numbers"), (None, "holds numbers")],
)
def test_invalid_array_like_is_rejected(data, message):
    with pytest.raises(InputError, match=message):
        Frame(data)
    with pytest.raises(InputError, match=message):
        list(calotte.open_source(data))
