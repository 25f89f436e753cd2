"""Faults and harmless changes at a simulated site, frame by frame as the service sees them."""

from copy import replace

import numpy as np
import pytest
from sites import RandomSite

from calotte import Frame, Line
from calotte.calibration.coverage import compute_footprint
from calotte.geometry.depth_image import DepthImage
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SensorPipeline
from calotte.simulation.primitives import SolidBuilder

FPS = 2
ONSET_S = 20
END_S = 45
DOOR = ("line", "door")


def make_scene():
    return RandomSite(5011, FPS)  # A sensor 4 m above a door, with walls and furniture in view.


@pytest.fixture(scope="module")
def healthy_frames():
    return make_scene().render_frames(0, END_S)


class MonitoredSensor:
    def __init__(self, site=None, **options):
        site = site or make_scene().site
        self.monitor = SensorMonitor(site, **options)
        self._pipeline = SensorPipeline.for_counting(site, FPS)
        self._time = 0.0

    def add_frames(self, frames, step_s=1 / FPS):
        """Return the key of each problem that was reported at any time."""
        problem_keys = set()
        for index, depth in enumerate(frames):
            self._time += step_s
            self.monitor.add_result(self._pipeline.detect_frame(Frame(depth, time=self._time), index), self._time)
            self.monitor.run_pending_checks()
            problem_keys |= set(self.monitor.problems)
        return problem_keys


@pytest.fixture
def sensor(healthy_frames):
    sensor = MonitoredSensor()
    assert sensor.add_frames(healthy_frames[: ONSET_S * FPS]) == set()
    assert sensor.monitor.coverage[DOOR] > 0.9
    return sensor


@pytest.mark.parametrize(
    ("corrupt_frames", "expected_key"),
    [
        (np.zeros_like, "blocked"),
        (lambda frames: np.broadcast_to(frames[0], frames.shape), "frozen"),
        (lambda frames: np.tile(frames[:4], (10, 1, 1)), "frozen"),
        (lambda frames: frames.byteswap(), "bad_frames"),
    ],
)
def test_stream_fault_is_named_and_ends_with_it(sensor, healthy_frames, corrupt_frames, expected_key):
    assert sensor.add_frames(corrupt_frames(healthy_frames[ONSET_S * FPS :])) == {expected_key}
    assert sensor.monitor.coverage == {}
    sensor.add_frames(healthy_frames[:10])
    assert sensor.monitor.problems == {}


def test_low_frame_rate_is_named_but_one_pause_is_not(sensor, healthy_frames):
    assert sensor.add_frames(healthy_frames[40:41], step_s=3600) | sensor.add_frames(healthy_frames[41:60]) == set()
    assert sensor.add_frames(healthy_frames[60::2], step_s=1) == {"frame_rate"}
    assert sensor.monitor.coverage == {}


def test_line_near_the_edge_of_the_view_needs_a_higher_frame_rate(healthy_frames):
    site = make_scene().site
    footprint = compute_footprint(DepthImage.from_frame(Frame(healthy_frames[0]), site.camera), site.mount)
    y = footprint[:, 1].min() + 0.45
    sensor = MonitoredSensor(replace(site, lines=(Line("edge", (-0.5, y), (0.5, y)),)))
    assert sensor.add_frames(healthy_frames[:20]) == {"frame_rate"}
    assert "takes 4 or more" in sensor.monitor.problems["frame_rate"]
    sensor.add_frames(healthy_frames[20:], step_s=0.25)
    assert sensor.monitor.problems == {}


@pytest.mark.parametrize("cover_depth_mm", [0, 400])
def test_half_covered_sensor_halves_the_coverage(sensor, healthy_frames, cover_depth_mm):
    frames = healthy_frames[ONSET_S * FPS :].copy()
    frames[..., : frames.shape[2] // 2] = cover_depth_mm
    assert sensor.add_frames(frames) == {"blocked"}
    assert sensor.monitor.coverage[DOOR] == pytest.approx(0.5, abs=0.15)


def test_cover_from_the_first_frame_is_named(healthy_frames):
    frames = healthy_frames.copy()
    frames[..., : int(0.85 * frames.shape[2])] = 0
    assert MonitoredSensor().add_frames(frames) == {"blocked"}


def test_floor_that_stops_returning_depth_is_no_cover(sensor, healthy_frames):
    site = make_scene().site
    frames = healthy_frames[ONSET_S * FPS :].copy()
    for depth in frames:
        points = site.mount.to_floor(site.camera.get_intrinsics(depth.shape).unproject_image(depth / 1000))
        depth[points[..., 2] < 0.15] = 0
    sensor.add_frames(frames)
    assert sensor.monitor.problems == {}


@pytest.mark.parametrize("pose", [{"yaw_deg": 20}, {"shift": (0.5, 0.3)}, {"tilt_deg": 8}])
def test_moved_sensor_stays_a_problem_across_a_restart_until_it_is_put_back(sensor, healthy_frames, pose):
    scene = make_scene()
    mount = scene.doorway.mount
    if "tilt_deg" in pose:
        pose = {"mount": replace(mount, tilt=mount.tilt - pose["tilt_deg"])}
    moved_frames = scene.render_frames(ONSET_S, END_S, **pose)
    for _ in range(4):  # longer than furniture takes to be absorbed, for a background of this age
        sensor.add_frames(moved_frames)
        assert "moved" in sensor.monitor.problems
    assert sensor.monitor.coverage == {}

    restarted = MonitoredSensor(background=sensor.monitor.background)
    assert "moved" in restarted.add_frames(moved_frames)
    restarted.add_frames(healthy_frames)
    assert restarted.monitor.problems == {}


def test_moved_furniture_and_a_standing_crowd_are_no_problem(sensor):
    scene = make_scene()
    for _ in range(2):
        scene.move_furniture()
        scene.draw_crowd(8)
        assert sensor.add_frames(scene.render_frames(ONSET_S, END_S)) == set()


def test_wide_shutter_that_opens_is_no_motion():
    scene = make_scene()
    builder = SolidBuilder()
    builder.add_box((0, 0, 1.5), (8, 0.1, 3))
    scene.furniture.append((builder.to_solids(), scene.doorway.center + np.array([0, 0.9]), 0.0))
    sensor = MonitoredSensor()
    sensor.add_frames(scene.render_frames(0, ONSET_S))
    scene.furniture.pop()
    assert sensor.add_frames(scene.render_frames(ONSET_S, END_S)) == set()


def test_line_out_of_view_is_a_problem_and_has_no_coverage(healthy_frames):
    site = make_scene().site
    sensor = MonitoredSensor(replace(site, lines=(*site.lines, Line("far", (20, 20), (21, 20)))))
    assert sensor.add_frames(healthy_frames[:30]) == {"blocked"}
    assert set(sensor.monitor.coverage) == {DOOR}


def test_wrong_focal_length_is_named_when_people_come_late(healthy_frames):
    site = make_scene().site
    sensor = MonitoredSensor(replace(site, camera=replace(site.camera, fx=site.camera.fx / 2, fy=site.camera.fy / 2)))
    empty_depth = np.percentile(healthy_frames, 85, axis=0, method="nearest")
    noise = np.random.default_rng(0).integers(0, 4, (120, *empty_depth.shape), np.uint16)
    sensor.add_frames((empty_depth + noise) * (empty_depth > 0))
    sensor.add_frames(healthy_frames[: 30 * FPS])
    assert sensor.monitor.diagnosis is not None
    assert sensor.monitor.coverage == {}
