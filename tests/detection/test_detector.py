from copy import replace

import numpy as np
import pytest
from scenes import LEVEL, OBLIQUE, OVERHEAD, assert_same_positions, make_group_stage, make_stage

from calotte import Area, HeadDetector, InputError, Site
from calotte.geometry.depth_image import DepthImage
from calotte.simulation.rng import RandomGenerator

parametrize_methods = pytest.mark.parametrize("method", ["fast", "paper"])


def render_depth(stage):
    return stage.render_frame(RandomGenerator(0)).depth


def get_true_centers(stage):
    return [instance.head_center for instance in stage.people]


@pytest.fixture(scope="module", params=[OVERHEAD, OBLIQUE, LEVEL], ids=["overhead", "oblique", "level"])
def two_person_stage(request):
    return make_group_stage(request.param)


def test_detection_is_invariant_to_dtype_and_memory_layout(two_person_stage):
    depth = render_depth(two_person_stage)
    detector = HeadDetector(two_person_stage.make_site())
    heads = detector.detect(depth)
    assert_same_positions(heads, get_true_centers(two_person_stage), within=0.06)

    depth_m = np.where(depth > 0, depth / 1000, np.nan)
    read_only_depth = np.frombuffer(depth.tobytes(), np.uint16).reshape(depth.shape)
    equivalent_frames = (
        depth_m,
        depth_m.astype(np.float32),
        depth.astype(">u2"),
        depth.astype(np.int64),
        np.asfortranarray(depth),
        read_only_depth,
        depth[..., None],
        np.where(depth > 0, depth, 65535).astype(np.uint16),
    )
    for frame in equivalent_frames:
        assert_same_positions(detector.detect(frame), [head.center for head in heads], within=0.002)


def test_unordered_cloud_needs_no_intrinsics(two_person_stage):
    image = DepthImage(render_depth(two_person_stage), 0.001, two_person_stage.sensor.intrinsics)
    shuffled_points = np.random.default_rng(0).permutation(image.to_points())
    invalid_points = [[np.nan] * 3, [0, 0, 0], [0, 0, -1]]

    heads = HeadDetector(Site(mount=two_person_stage.mount)).detect(np.vstack([shuffled_points, invalid_points]))

    assert_same_positions(heads, get_true_centers(two_person_stage), within=0.06)
    assert heads[0].pixel is None


@parametrize_methods
def test_explain_is_consistent_with_detect(method):
    stage = make_group_stage(OVERHEAD, 1, kind="ideal")
    depth = render_depth(stage)
    detector = HeadDetector(stage.make_site(), method)

    explanation = detector.explain(depth)

    (head,) = explanation.heads
    assert_same_positions(detector.detect(depth), [head.center], within=1e-9)
    assert len(explanation.points) == len(explanation.labels) == np.count_nonzero(depth)
    head_points = explanation.points[explanation.labels == explanation.components.index(head)]
    assert len(head_points) > 100
    residuals = np.linalg.norm(head_points - head.center, axis=1) - head.radius
    assert np.median(np.abs(residuals)) < 0.01
    assert len(explanation.log_likelihoods) >= 2


@parametrize_methods
def test_masked_head_is_removed_by_detect_and_rejected_by_explain(method):
    stage = make_group_stage(OVERHEAD, 1, kind="ideal")
    depth = render_depth(stage)
    site = stage.make_site()
    mask = Area(name="poster", points=((-1, -1), (1, -1), (1, 1), (-1, 1)))
    masked_detector = HeadDetector(replace(site, masks=(mask,)), method)

    assert len(HeadDetector(site, method).detect(depth)) == 1
    assert masked_detector.detect(depth) == []
    assert "it is in the mask 'poster'" in [
        component.rejected for component in masked_detector.explain(depth).components
    ]


@parametrize_methods
def test_empty_and_degenerate_frames_have_no_heads(method):
    stage = make_stage(OVERHEAD)
    detector = HeadDetector(stage.make_site(), method)
    for frame in (render_depth(stage), np.zeros((240, 320), np.uint16), np.empty((0, 3)), np.ones((500, 3))):
        assert detector.detect(frame) == detector.explain(frame).heads == []


def test_uniform_noise_has_no_heads():
    noise = np.random.default_rng(0).integers(500, 6000, (240, 320)).astype(np.uint16)
    assert HeadDetector(make_stage(OBLIQUE).make_site()).detect(noise) == []


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((240, 320), np.uint8), "8-bit"),
        (np.zeros((480, 640), np.uint16), "640x480, but the camera is 320x240"),
        (np.zeros((3, 1000)), "a row of x, y, z"),
        (np.zeros(9), "no frame"),
        (np.full((240, 320), 2000.0), "2,000 m: the values are probably millimetres"),
        (np.full((500, 3), 2000.0), "probably millimetres"),
        ([["a"] * 3], "holds numbers"),
    ],
)
def test_invalid_frame_raises_input_error(frame, message):
    with pytest.raises(InputError, match=message):
        HeadDetector(make_stage(OVERHEAD).make_site()).detect(frame)
