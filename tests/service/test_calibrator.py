import math
import signal
import time
from copy import replace
from itertools import islice

import numpy as np
import pytest
from bumped_rooms import iter_stage_depths, make_room_stage
from calibration_helpers import assert_mount_close
from lidar_rooms import scan_room, to_lidar_axes
from numpy.testing import assert_allclose
from running import ServiceProcess, wait_until

from calotte import Line, Mount, Pose, Site
from calotte.calibration.background_file import load_background
from calotte.config.site_writer import save_site

MOUNT = Mount(2.8, 45)
LINE = Line("door", (-0.6, 1.5), (0.5, 1.5))


def make_service(stage, directory):
    save_site(replace(stage.make_site(), lines=(LINE,)), directory / "site.toml")
    return ServiceProcess(directory, "-", "--shape", "160x120", "--fps", 2)


def test_move_while_stopped_is_reported_until_a_calibration_relocates_the_line(tmp_path):
    transform = Pose(0.1, 0, 20)
    stage = make_room_stage(MOUNT)
    moved_depths = iter_stage_depths(make_room_stage(MOUNT, transform))
    with make_service(stage, tmp_path) as service:
        service.stream_frames(islice(iter_stage_depths(stage), 60))
        assert not service.get_problems()
        for _ in range(2):
            service.stop()
            service.start()
            service.stream_until(moved_depths, {"moved"})

        service.http.post("/api/calibrate", timeout=60).raise_for_status()
        site = Site.load(tmp_path / "site.toml")
        assert_allclose(site.lines[0].path, transform.transform_points(np.array(LINE.path)), rtol=0, atol=0.08)
        service.stream_until(moved_depths, set())

        wait_until(lambda: load_background(tmp_path / "site.background").mount == site.mount)
        service.stop(signal.SIGKILL)
        service.start()
        service.stream_frames(islice(moved_depths, 40))
        service.http.post("/api/calibrate", timeout=60).raise_for_status()
        assert Site.load(tmp_path / "site.toml").lines == site.lines


def test_unmeasurable_move_needs_redrawing_until_the_regions_are_saved(tmp_path, database):
    stage = make_room_stage(MOUNT, boxes=())
    moved_depths = iter_stage_depths(make_room_stage(Mount(2.8, 60), boxes=()))
    with make_service(stage, tmp_path) as service:
        service.stream_frames(islice(iter_stage_depths(stage), 30))
        service.stream_frames(islice(moved_depths, 7))  # Most recent frames are from before the move.
        site = service.http.post("/api/calibrate", timeout=60).json()
        assert site["mount"]["tilt"] == pytest.approx(60, abs=0.5)
        assert site["needs_redraw"]

        service.stop()
        restart_time = time.time()
        service.start()
        service.stream_frames(islice(moved_depths, 10))
        assert set(service.get_problems()) == {"redraw"}
        save_time = time.time()
        service.http.put("/api/site", json={"line": site["line"], "zone": [], "mask": []})
        service.stream_frames(islice(moved_depths, 10))
        assert not service.get_problems()
    periods = database.read_coverage_periods(restart_time, math.inf)
    assert periods
    assert min(period.start for period in periods) > save_time - 0.2


def test_corrected_camera_setting_is_noted(doorway, door_frames, tmp_path):
    camera = doorway.site.camera
    rays = camera.get_intrinsics(door_frames[0].shape).unproject_image(np.ones(door_frames[0].shape))
    radial_depths = np.rint(door_frames[::8] * np.linalg.norm(rays, axis=2)).astype(np.uint16)
    save_site(Site(camera), tmp_path / "site.toml")
    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", 2) as service:
        service.stream_frames(radial_depths)
        (note,) = wait_until(lambda: service.get_json("/api/site")["notes"], timeout_s=20)
        assert "for the calibration only" in note
        assert "radial_range" in note
        assert note in service.read_log()


def test_lidar_replay_is_calibrated_in_the_cloud_axes(tmp_path):
    mount = Mount(1.2, 2)
    (tmp_path / "scans").mkdir()
    for index in range(4):
        np.save(tmp_path / "scans" / f"{index}.npy", to_lidar_axes(scan_room(mount, seed=index)))
    site_path = tmp_path / "site.toml"
    with ServiceProcess(tmp_path, "scans", "--loop", "--fps", 4):
        estimate = wait_until(lambda: site_path.exists() and Site.load(site_path).mount)
    assert_mount_close(estimate, mount)
    assert estimate.yaw == pytest.approx(-90, abs=0.1)
