"""Faults of a lidar, whose range image differs in size from frame to frame."""

from functools import cache
from itertools import count

import numpy as np
import pytest
from lidar_rooms import FURNITURE, SECTOR, SPINNING, scan_room

from calotte import Frame, Line, Mount, Site
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SensorPipeline

FPS = 2
SCAN_COUNT = 4  # Noise makes each repetition distinct.
MOUNT = Mount(1.2, 0)
AHEAD = Line("ahead", (-1, 5), (1, 5))
BEHIND = Line("behind", (-1, -4), (1, -4))  # across the seam of the range image


@cache
def render_scans(lidar_kind="16 beams", mount=MOUNT, **options):
    lidar = SPINNING if lidar_kind == SPINNING.pattern.kind else SECTOR
    return [scan_room(mount, lidar, seed=seed, people=[(2 * seed - 3, 2.5)], **options) for seed in range(SCAN_COUNT)]


class MonitoredLidar:
    def __init__(self, *lines):
        site = Site(mount=MOUNT, lines=lines)
        self.monitor = SensorMonitor(site)
        self._pipeline = SensorPipeline.for_counting(site, FPS)
        self._indices = count()

    def add_scans(self, scans, duration_s, noise_m=0.003):
        """Repeat `scans`, and return the key of each problem that was reported at any time."""
        problem_keys = set()
        for _ in range(duration_s * FPS):
            index = next(self._indices)
            points = scans[index % len(scans)]
            frame = Frame(points + np.random.default_rng(index).normal(0, noise_m, points.shape))
            self.monitor.add_result(self._pipeline.detect_frame(frame, index), index / FPS)
            self.monitor.run_pending_checks()
            problem_keys |= set(self.monitor.problems)
        return problem_keys


@pytest.fixture
def lidar():
    lidar = MonitoredLidar(AHEAD, BEHIND)
    assert lidar.add_scans(render_scans(), 18) == set()
    assert min(lidar.monitor.coverage["line", name] for name in ("ahead", "behind")) > 0.95
    return lidar


def test_healthy_sector_lidar_has_no_problem():
    lidar = MonitoredLidar(AHEAD)
    assert lidar.add_scans(render_scans("sector"), 20) == set()
    assert lidar.monitor.coverage["line", "ahead"] > 0.95


def test_covered_sector_is_reported(lidar):
    scans = [points[points[:, 0] < np.abs(points[:, 2])] for points in render_scans()]
    assert lidar.add_scans(scans, 17) == {"blocked"}


def test_cover_and_repetition_are_reported(lidar):
    assert lidar.add_scans([np.empty((0, 3))], 4) == {"blocked"}
    lidar.add_scans(render_scans()[:1], 5, noise_m=0)
    assert set(lidar.monitor.problems) == {"frozen"}


def test_obstacle_before_line_at_the_seam_is_reported(lidar):
    scans = render_scans(boxes=(*FURNITURE, ((0, -2, 1), (1.5, 0.2, 2))))
    assert lidar.add_scans(scans, 17) == {"blocked"}
    assert "'behind'" in lidar.monitor.problems["blocked"]
    assert lidar.monitor.coverage["line", "ahead"] > 0.95


def test_obstacle_hides_no_line_in_a_merged_cloud(lidar):
    hidden_scans = render_scans(boxes=(*FURNITURE, ((0, -2, 1), (1.5, 0.2, 2))))
    merged_scans = [np.vstack(scans) for scans in zip(hidden_scans, render_scans(), strict=True)]
    assert lidar.add_scans(merged_scans, 17) == set()


def test_tilt_is_reported(lidar):
    assert "moved" in lidar.add_scans(render_scans(mount=Mount(1.2, 6)), 16)


def test_rotation_about_the_spin_axis_is_reported(lidar):
    rotation = MOUNT.rotation.T @ Mount(1.2, 0, yaw=10).rotation
    assert "moved" in lidar.add_scans([points @ rotation for points in render_scans()], 16)
