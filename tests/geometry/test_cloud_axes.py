import numpy as np
import pytest
from box_room import (
    make_pinhole_directions,
    make_random_directions,
    make_ring_directions,
    make_rotation,
    scan_merged_room,
    scan_room,
    transform_to_floor,
)

import calotte
from calotte import Frame, InputError, Mount
from calotte.geometry.clouds import CloudTransform

LIDAR_DIRECTIONS = {
    "360 degrees": make_ring_directions(),
    "128 rings": make_ring_directions(ring_count=128, max_elevation=22.5),
    "sector": make_ring_directions((-50, 50)),
    "narrow sector": make_ring_directions((-10, 10), max_elevation=6),
    "sector along -y": make_ring_directions((-150, -30)),
    "rear sector": make_ring_directions((120, 240)),
    "non-repetitive cone": make_random_directions((-19, 19), (-19, 19)),
    "non-repetitive 360 degrees": make_random_directions((-180, 180), (-7, 52)),
    "dome": make_random_directions((-180, 180), (0, 90)),
}
Z_UP_TO_Y_UP = make_rotation(roll=-90)


@pytest.mark.parametrize("angles", [(0, 0, 0), (5, 25, 40), (180, 0, 0)])
@pytest.mark.parametrize("pattern", LIDAR_DIRECTIONS)
def test_lidar_keeps_its_axes_with_z_up_as_prior(pattern, angles):
    points, _ = scan_room(LIDAR_DIRECTIONS[pattern], (0, 0, 2.2), make_rotation(*angles))
    frame = Frame(points.astype(np.float32))
    transform = CloudTransform.from_frame(frame)

    assert transform.camera is None
    assert not transform.is_up_known
    assert np.array_equal(transform.transform_frame(frame).data[..., 1], -frame.data[..., 2])
    expected = points.reshape(-1, 3) + np.array([0, 0, transform.z_up_mount.height])
    assert np.abs(transform_to_floor(transform, frame) - expected).max() < 1e-5


@pytest.mark.parametrize("options", [{"up": "z"}, {"sensor_position": (0, 0, 0)}])
def test_stated_up_axis_is_known_and_keeps_rings_level(options):
    frame = Frame(scan_room(make_ring_directions((-50, 50)) @ make_rotation(yaw=10))[0])
    transform = CloudTransform.from_frame(frame, **options)
    assert transform.is_up_known
    assert np.array_equal(transform.rotation[1], [0, 0, -1])


@pytest.mark.parametrize("no_return", [0, np.nan, np.inf])
def test_missing_returns_stay_invalid_after_translation(no_return):
    _, points = scan_room(make_ring_directions())
    points[:, ::3] = no_return
    frame = Frame(points)
    optical_points = CloudTransform.from_frame(frame, (0, 0, 1)).transform_frame(frame).data
    is_valid = np.isfinite(optical_points).all(axis=-1) & optical_points.any(axis=-1)
    assert np.array_equal(is_valid, np.isfinite(points[..., 0]) & points.any(axis=-1))


def test_camera_grid_in_body_axes_becomes_depth_image():
    frame = Frame(scan_room(make_pinhole_directions())[0])
    transform = CloudTransform.from_frame(frame)
    assert transform.camera.fx == pytest.approx(70)
    assert np.allclose(transform.transform_frame(frame).data, frame.data[..., 0])


@pytest.mark.parametrize("yaw", [0, 30])
@pytest.mark.parametrize("is_y_up", [False, True])
@pytest.mark.parametrize(
    ("offset", "units_per_meter"),
    [((0, 0, 0), 1), ((0, 0, 0), 100), ((0, 0, 0), 1000), ((0, 0, 100), 1), ((500_000, 5_400_000, 312), 1)],
)
def test_merged_cloud_gets_viewpoint_in_the_room(offset, units_per_meter, is_y_up, yaw):
    room_points = scan_merged_room() @ make_rotation(yaw=yaw).T
    axes = Z_UP_TO_Y_UP if is_y_up else np.eye(3)
    frame = Frame((room_points + offset) @ axes.T * units_per_meter)
    transform = CloudTransform.from_frame(frame)

    x, y, height = transform.position @ axes / units_per_meter - offset
    assert np.hypot(x, y) < (4 if offset[0] else 1e-6)
    assert 0.9 < height < 2.9
    assert transform.is_up_known
    assert "--sensor-position" in transform.notes[-1]
    assert np.abs(transform_to_floor(transform, frame) - (room_points - (x, y, 0))).max() < 0.01


@pytest.mark.parametrize(
    ("directions", "yaw", "axes"),
    [(make_ring_directions(), 0, np.eye(3)), (make_pinhole_directions(), 90, Z_UP_TO_Y_UP)],
    ids=["lidar with z up", "camera with y up"],
)
def test_scan_in_floor_coordinates_is_not_viewed_from_the_floor(directions, yaw, axes):
    room_points = scan_room(directions)[1] @ make_rotation(yaw=yaw).T
    frame = Frame(room_points @ axes.T)
    transform = CloudTransform.from_frame(frame)
    assert (transform.position @ axes)[2] > 0.9
    assert np.abs(transform_to_floor(transform, frame) - room_points.reshape(-1, 3)).max() < 0.01


def test_large_wall_is_not_preferred_to_a_floor_through_the_origin():
    _, room_points = scan_room(make_pinhole_directions(), rotation=make_rotation(yaw=90))
    with pytest.raises(InputError, match="axes are unknown"):
        CloudTransform.from_frame(Frame(room_points @ Z_UP_TO_Y_UP.T))


@pytest.mark.parametrize(("up", "angles"), [("-y", (90, 0, 0)), ("X", (0, 90, 0)), ("-z", (180, 0, 0))])
def test_unconventional_up_axis_must_be_given(up, angles):
    room_points = scan_merged_room()
    frame = Frame(room_points @ make_rotation(*angles).T + 20)
    with pytest.raises(InputError, match=r"axes are unknown.*--up"):
        CloudTransform.from_frame(frame)
    floor_points = transform_to_floor(CloudTransform.from_frame(frame, up=up), frame)
    assert np.ptp(floor_points - room_points, axis=0).max() < 1e-4
    assert np.abs(floor_points[:, 2] - room_points[:, 2]).max() < 0.01


@pytest.mark.parametrize("function", [calotte.detect, calotte.count, calotte.calibrate])
@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.empty((0, 3)), "no valid points"),
        (np.full((500, 3), np.nan), "no valid points"),
        (np.zeros((500, 3)), "no valid points"),
        (np.tile([1.0, 2, 3], (500, 1)), "one distinct point, 1 2 3"),
        (np.linspace([0, 1, 2], [1, 3, 5], 500).round(3), "collinear"),
        (scan_room(make_ring_directions(ring_count=1, max_elevation=0))[0][0], "2D laser scan"),
        (np.random.default_rng(0).normal(size=(5000, 3)), "axes are unknown.*--up"),
    ],
)
def test_bad_cloud_is_rejected_with_its_cause(function, points, cause):
    with pytest.raises(InputError, match=cause):
        function(points, fps=10)


def test_invalid_up_axis_is_rejected():
    with pytest.raises(InputError, match="invalid up axis 'top'"):
        calotte.detect(scan_merged_room(), up="top")


def test_convert_to_optical_keeps_body_axes_with_documented_yaw():
    points, room_points = scan_room(make_ring_directions(), (0, 0, 1.2), make_rotation(pitch=20))
    floor_points = Mount(1.2, 20, yaw=-90).to_floor(calotte.convert_to_optical(points))
    assert np.abs(floor_points - room_points).max() < 1e-5
