from copy import replace

import numpy as np
import pytest
from calibration_helpers import render_three_people
from scenes import OBLIQUE, assert_same_positions

import calotte
from calotte import Camera, Frame, InputError
from calotte.geometry.depth_image import DepthImage, unproject_frame


def distort_image(depth, camera):
    """Resample the pinhole image `depth` with the distortion of `camera`."""
    row_count, column_count = depth.shape
    v, u = np.indices(depth.shape)
    rays = camera.unproject_pixels(u, v, np.ones(depth.shape), depth.shape)
    rays = np.nan_to_num(rays, nan=9)  # outside the image
    u, v = np.rint(camera.get_intrinsics(depth.shape).project_points(rays)).astype(int).transpose(2, 0, 1)
    return np.pad(depth, 1)[np.clip(v, -1, row_count) + 1, np.clip(u, -1, column_count) + 1]


def test_detection_is_invariant_to_distortion():
    depth, camera, expected_centers = render_three_people()
    camera = replace(camera, distortion=(-0.25, 0.05))
    heads = calotte.detect(distort_image(depth, camera), camera=camera, mount=OBLIQUE).heads
    assert_same_positions(heads, expected_centers, 0.06)


def test_missing_intrinsics_error_lists_matching_presets():
    depth, _, _ = render_three_people()
    with pytest.raises(InputError, match=r"320x240 sensor with --camera: kinect-v1, .*xtion"):
        calotte.detect(depth)


@pytest.mark.parametrize("distortion", [(), (0.09, -0.27, 0, 0, 0.095)])
def test_radial_range_of_a_wall_gives_constant_depth(distortion):
    camera = Camera(160, 120, 140, distortion=distortion, radial_range=True)
    v, u = np.indices((120, 160))
    ranges = np.linalg.norm(camera.unproject_pixels(u, v, np.full(u.shape, 3000.0), u.shape), axis=2)
    frame = Frame(np.rint(ranges).astype(np.uint16))
    frame.data[0, :2] = (0, 65535)
    for points in (DepthImage.from_frame(frame, camera).to_points(), unproject_frame(frame, camera)):
        assert len(points) > 0.9 * u.size
        assert points[:, 2] == pytest.approx(3, abs=0.0011)


@pytest.mark.parametrize(
    ("size", "expected"), [((640, 576), (319.5, 331.5)), ((320, 288), (159.5, 165.5)), ((512, 512), (255.5, 255.5))]
)
def test_azure_kinect_principal_point_follows_the_crop(size, expected):
    camera = Camera.from_preset("azure-kinect", *size)
    assert (camera.cx, camera.cy) == expected
