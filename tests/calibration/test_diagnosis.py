import itertools
import logging
import re
from copy import replace
from functools import cache

import numpy as np
import pytest
from calibration_helpers import assert_mount_close, render_three_people
from scenes import LEVEL, OBLIQUE, OVERHEAD, assert_same_positions, make_stage

import calotte
from calotte import Camera, Frame, InputError, Mount, Site
from calotte.calibration.diagnosis import check_settings_without_mount, correct_settings, diagnose_settings
from calotte.calibration.hypotheses import Hypothesis
from calotte.simulation.doorway import Doorway
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount, random_room
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

TOO_HIGH = Mount(3.0, 30)  # 0.5 m above OBLIQUE
DOOR_MOUNTS = pytest.mark.parametrize("mount", [OVERHEAD, Mount(2.8, 50)], ids=str)


@cache
def render_doorway(mount):
    sensor = Sensor.random(0, "time of flight", (320, 240), 70)
    shots = itertools.islice(Doorway(sensor, mount, seed=1, fps=1.7).shots(), 1, 9)
    return [Frame(rendered_frame.depth) for rendered_frame in shots], sensor.make_camera()


def render_empty_floor(mount):
    stage = make_stage(mount)
    return [Frame(stage.render_frame(0).depth)], stage.sensor.make_camera()


def convert_to_radial_range(depth, camera):
    ray_lengths = np.linalg.norm(camera.get_intrinsics(depth.shape).unproject_image(np.ones(depth.shape)), axis=2)
    return np.rint(depth * ray_lengths).astype(np.uint16)


def parse_measured_focal_length(message):
    return float(re.search(r"fx = \d+, .* about (\d+)", message)[1])


def scale_focal_length(camera, factor):
    return replace(camera, fx=camera.fx * factor, fy=camera.fy * factor)


def test_wrong_depth_scale_is_rejected_with_suggestion():
    depth, camera, _ = render_three_people()
    with pytest.raises(InputError, match=r"median depth is [\d,]+ m.*--depth-scale"):
        calotte.detect(depth.astype(float), camera=camera, mount=OBLIQUE)


@DOOR_MOUNTS
@pytest.mark.parametrize("factor", [0.1, 0.25, 0.5, 2])
def test_common_depth_scale_is_corrected_with_and_without_mount(mount, factor):
    frames, camera = render_doorway(mount)
    wrong_camera = replace(camera, depth_scale=0.001 * factor)
    assert correct_settings(frames, Site(wrong_camera, mount)).site == Site(camera, mount)
    checked_camera, (note,) = check_settings_without_mount(frames, wrong_camera)
    assert checked_camera == camera
    assert "about 0.001" in note


def test_depth_scale_is_not_corrected_if_two_common_units_fit_the_heads():
    frames, camera = render_doorway(Mount(2.8, 50))
    frames = [Frame((frame.data * 5.0).clip(max=65535).astype(np.uint16)) for frame in frames]
    with pytest.raises(InputError, match=r"about 0.000(2|25|33)\b"):
        check_settings_without_mount(frames, replace(camera, depth_scale=0.0001))


def test_depth_scale_of_the_source_is_not_overridden():
    frames, camera = render_doorway(OVERHEAD)
    with pytest.raises(InputError, match=r"depth scale of 0.002 .* about 0.001\b"):
        correct_settings([replace(frame, scale=0.002) for frame in frames], Site(camera, OVERHEAD))


@DOOR_MOUNTS
def test_depth_scale_that_the_mount_follows_is_diagnosed(mount):
    frames, camera = render_doorway(mount)
    site = Site(replace(camera, depth_scale=0.002), replace(mount, height=2 * mount.height))
    diagnosis = diagnose_settings(frames, site, is_mount_estimated=True)
    assert "depth scale of 0.002" in diagnosis.message
    assert not diagnosis.is_mount_error


@pytest.mark.parametrize("factor", [0.5, 0.7, 1.4, 2])
def test_wrong_focal_length_is_measured_from_tilted_mount(factor):
    mount = Mount(2.8, 50)
    frames, camera = render_doorway(mount)
    message = diagnose_settings(frames, Site(scale_focal_length(camera, factor), mount)).message
    assert parse_measured_focal_length(message) == pytest.approx(camera.fx, rel=0.05)


@DOOR_MOUNTS
@pytest.mark.parametrize("factor", [0.5, 1.45, 2])
def test_focal_length_that_the_mount_follows_is_measured_from_heads(mount, factor):
    frames, camera = render_doorway(mount)
    site = Site(scale_focal_length(camera, factor), Hypothesis.from_floor(mount, focal_factor=factor).mount)
    message = diagnose_settings(frames, site, is_mount_estimated=True).message
    assert parse_measured_focal_length(message) == pytest.approx(camera.fx, rel=0.31)  # one step of FOCAL_FACTORS


def test_wrong_focal_length_is_rejected_in_one_frame():
    depth, camera, _ = render_three_people()
    with pytest.raises(InputError, match="heads are far too large"):
        calotte.detect(depth, camera=Camera(fx=camera.fx / 2), mount=OBLIQUE)


def test_empty_floor_distinguishes_focal_length_and_unit_from_mount():
    mount = Mount(2.8, 65)
    frames, camera = render_empty_floor(mount)
    with pytest.raises(InputError, match="with fx = "):
        correct_settings(frames, Site(scale_focal_length(camera, 1.4), mount))
    assert correct_settings(frames, Site(replace(camera, depth_scale=0.00025), mount)).site == Site(camera, mount)


@DOOR_MOUNTS
def test_disparity_is_rejected(mount):
    frames, camera = render_doorway(mount)
    disparities = [np.where(frame.data > 0, 9e5 / np.maximum(frame.data, 1), 0).astype(np.uint16) for frame in frames]
    for site in (Site(camera, mount), Site(camera)):
        with pytest.raises(InputError, match="disparity, not depth"):
            correct_settings([Frame(disparity) for disparity in disparities], site)


@DOOR_MOUNTS
def test_radial_range_is_corrected_in_both_directions(mount):
    frames, camera = render_doorway(mount)
    radial_frames = [Frame(convert_to_radial_range(frame.data, camera)) for frame in frames]
    radial_camera = replace(camera, radial_range=True)
    assert check_settings_without_mount(radial_frames, camera).camera == radial_camera
    assert correct_settings(frames, Site(radial_camera, mount)).site == Site(camera, mount)


@pytest.mark.parametrize("check", [False, True])
def test_radial_range_gives_true_heads_from_site_key_or_correction(check):
    depth, camera, true_centers = render_three_people()
    site = Site(Camera(radial_range=not check), OBLIQUE)
    detections = calotte.detect(convert_to_radial_range(depth, camera), site=site, camera=camera, check=check)
    assert_same_positions(detections.heads, true_centers, 0.06)


@pytest.mark.parametrize("mount", [TOO_HIGH, Mount(3.6, 30), Mount(2.5, 60), OVERHEAD, LEVEL], ids=str)
def test_large_mount_error_is_rejected(mount):
    depth, camera, _ = render_three_people()
    with pytest.raises(InputError, match=r"the visible floor gives height 2\.[45].*calotte calibrate"):
        calotte.detect(depth, camera=camera, mount=mount)


@pytest.mark.parametrize("mount", [Mount(2.2, 30), Mount(2.8, 30), Mount(2.5, 38), Mount(2.5, 30, 10)], ids=str)
def test_small_mount_error_is_diagnosed_and_corrected_with_note(mount, caplog):
    depth, camera, _ = render_three_people()
    assert diagnose_settings([Frame(depth)], Site(camera, mount)).is_mount_error
    with caplog.at_level(logging.INFO, "calotte"):
        assert_mount_close(calotte.detect(depth, camera=camera, mount=mount).site.mount, OBLIQUE)
    assert "corrected for this run: the visible floor gives height 2." in caplog.text


def test_mount_within_tolerance_is_kept():
    depth, camera, _ = render_three_people()
    site = Site(camera, Mount(2.65, 34))
    assert correct_settings([Frame(depth)], site) == (site, ())


def test_wrong_mount_is_used_when_checks_are_disabled():
    depth, camera, true_centers = render_three_people()
    heads = calotte.detect(depth, camera=camera, mount=TOO_HIGH, check=False).heads
    expected_heights = sorted(center[2] + 0.5 for center in true_centers)
    assert sorted(head.center[2] for head in heads) == pytest.approx(expected_heights, abs=0.06)


def test_floor_confirms_depth_beyond_the_median_limit():
    mount = Mount(12, 90)
    stage = make_stage(mount, kind="ideal")
    assert diagnose_settings([Frame(stage.render_frame(0).depth)], stage.make_site()) is None


def test_frames_without_depth_pass():
    assert diagnose_settings([Frame(np.zeros((120, 160), np.uint16))], Site(Camera(fx=140), OBLIQUE)) is None


@pytest.mark.parametrize("seed", range(30))
def test_random_room_passes(seed):
    rng = RandomGenerator(f"diagnosis {seed}")
    stage = random_room(rng, Sensor.random(rng, size=(160, 120)))
    site = Site(stage.sensor.make_camera(), perturb_mount(stage.mount, rng, 0.5, 0.02))
    assert diagnose_settings([Frame(stage.render_frame(rng).depth)] * 3, site) is None


@pytest.mark.parametrize("kind", ["structured light", "time of flight", "stereo"])
@pytest.mark.parametrize("rise", [0.17, -0.17])
def test_stairs_that_hide_the_floor_pass(kind, rise):
    builder = SolidBuilder()
    for index in range(24):
        builder.add_box((0, 0.28 * index, rise * index - 5), (20, 0.28, 10))
    stage = Stage(Sensor.random(1, kind, (320, 240), 60), Mount(3, 50), [builder.to_solids()])
    assert diagnose_settings([Frame(stage.render_frame(0).depth)], stage.make_site()) is None


@pytest.mark.parametrize("is_mount_estimated", [False, True])
def test_children_alone_pass(is_mount_estimated):
    rng = RandomGenerator("children")
    stage = make_stage(OVERHEAD)
    for index, position in enumerate(itertools.product((-0.7, 0, 0.7), (-0.4, 0.4))):
        stage.add_person(Person.from_rng(rng, index, "walking", 1.1), position)
    frames = [Frame(stage.render_frame(rng).depth)]
    assert diagnose_settings(frames, stage.make_site(), is_mount_estimated=is_mount_estimated) is None


@pytest.mark.parametrize("depth_scale", [1e-6, 1.0])
def test_extreme_depth_scale_is_named(door_case, depth_scale):
    site = calotte.Site.load(door_case / "site.toml")
    frames = list(calotte.open_source(door_case, depth_scale=depth_scale))
    for start in range(0, 80, 8):
        assert "--depth-scale" in diagnose_settings(frames[start : start + 8], site).message
