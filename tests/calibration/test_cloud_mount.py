"""The floor of lidar scans and merged clouds."""

import numpy as np
import pytest
from calibration_helpers import assert_mount_close
from lidar_rooms import DOME, SECTOR, SPINNING, scan_room, to_lidar_axes

import calotte
from calotte import Camera, Frame, InputError, Line, Mount, Site
from calotte.calibration.coverage import describe_coverage_gaps
from calotte.calibration.diagnosis import diagnose_settings
from calotte.geometry.depth_image import DepthImage
from calotte.sources.options import SourceOptions
from calotte.workflows.preparation import prepare_source

TRIPOD = Mount(1.2, 2, -1)
ORIGIN = (0, 0, 0)


@pytest.mark.parametrize(
    ("mount", "lidar"),
    [
        (Mount(0.3, 0), SPINNING),
        (TRIPOD, SPINNING),
        (Mount(2.8, 25), SPINNING),
        (Mount(2.8, 20), SECTOR),
        (Mount(3.2, 15, 180), SPINNING),
        (Mount(3.3, 0, 180), DOME),
    ],
)
def test_floor_is_found_in_one_scan(mount, lidar):
    estimate = calotte.calibrate(to_lidar_axes(scan_room(mount, lidar))).mount
    assert_mount_close(estimate, mount, tolerance_m=0.03, tolerance_deg=0.5)


@pytest.mark.parametrize("sensor_position", [None, ORIGIN])
def test_estimated_mount_keeps_the_cloud_axes(sensor_position):
    mount = calotte.calibrate(to_lidar_axes(scan_room(TRIPOD)), sensor_position=sensor_position).mount
    assert_mount_close(mount, TRIPOD, tolerance_m=0.03, tolerance_deg=0.5)
    assert mount.to_floor(np.array([0.0, 0.0, 5.0]))[:2] == pytest.approx((5, 0), abs=0.02)


@pytest.mark.parametrize("sensor_position", [None, ORIGIN])
@pytest.mark.parametrize(
    "scene",
    [
        {"mount": Mount(2.2, 0), "size": (8, 9)},  # The lowest ring ends on the walls, and the ceiling is visible.
        {"mount": Mount(1.2, 0), "size": (5.5, 5.5), "boxes": [((0, 2.3, 0.73), (4, 1.2, 0.04))], "people": []},
    ],
    ids=["ceiling", "table"],
)
def test_scan_without_floor_is_rejected(scene, sensor_position):
    with pytest.raises(InputError, match="--height"):
        calotte.calibrate(to_lidar_axes(scan_room(**scene)), sensor_position=sensor_position)


def test_ceiling_of_bare_room_is_rejected_under_inverted_lidar():
    with pytest.raises(InputError, match="--up z"):
        calotte.calibrate(to_lidar_axes(scan_room(Mount(3.1, 0, 180), people=[], boxes=[])))


def test_floor_of_merged_cloud_is_found_below_the_stated_position():
    scans = [mount.to_floor(scan_room(mount)) for mount in (Mount(0.5, 0), Mount(2.8, 25))]
    cloud = np.vstack(scans) - (0, 0, 1.7)
    assert calotte.calibrate(cloud, sensor_position=ORIGIN).mount.height == pytest.approx(1.7, abs=0.02)


@pytest.mark.parametrize("sensor_position", [None, ORIGIN])
def test_saved_site_gives_the_same_mount_for_another_recording(run_command, tmp_path, sensor_position):
    np.save(tmp_path / "scan.npy", to_lidar_axes(scan_room(TRIPOD)))
    arguments = ("--sensor-position", *ORIGIN) if sensor_position else ()
    run_command("calibrate", tmp_path / "scan.npy", "--output", tmp_path / "site.toml", *arguments)
    options = SourceOptions(sensor_position=sensor_position)
    other_scan = to_lidar_axes(scan_room(TRIPOD, seed=1, people=[(2, 2)]))
    expected_mount = prepare_source(tmp_path / "scan.npy", options).mount
    assert prepare_source(other_scan, options, site=tmp_path / "site.toml").mount == expected_mount


@pytest.mark.parametrize(
    ("mount", "is_contradicted"),
    [(TRIPOD, False), (Mount(2, 2, -1), True), (Mount(1.2, 7, -1), True), (Mount(1.2, 30), True)],
)
def test_floor_checks_the_configured_mount(mount, is_contradicted):
    diagnosis = diagnose_settings([Frame(scan_room(TRIPOD))], Site(mount=mount))
    assert (diagnosis is not None) == is_contradicted
    assert diagnosis is None or "height 1.20 m" in diagnosis.message


@pytest.mark.parametrize(("lidar", "expected_names"), [(SPINNING, []), (SECTOR, ["behind"])])
def test_coverage_follows_the_scanned_sector_and_range(lidar, expected_names):
    lines = (Line("ahead", (-1, 8), (1, 8)), Line("behind", (-1, -4), (1, -4)))
    image = DepthImage.from_frame(Frame(scan_room(TRIPOD, lidar)), Camera())
    warnings = describe_coverage_gaps(Site(mount=TRIPOD, lines=lines), image)
    assert [warning.split("'")[1] for warning in warnings] == expected_names
