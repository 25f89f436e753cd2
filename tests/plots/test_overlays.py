import numpy as np
import pytest
from PIL import ImageColor

from calotte import Camera, Frame, Mount, Site
from calotte.detection.results import Head
from calotte.geometry.regions import Line
from calotte.plots.drawings import HEAD_COLOR, INVALID_DEPTH_RGB, PANORAMA_MARGIN_PX
from calotte.plots.overlays import FrameView, draw_floor, draw_heads
from calotte.plots.plan_view import PLAN_SIZE_PX
from calotte.plots.video import LINE_COLOR, draw_counting_overlay
from calotte.simulation.clouds import Viewpoint, render_cloud, render_scan
from calotte.simulation.lidars import Lidar, LidarNoise
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder
from calotte.simulation.scan_patterns import ScanPattern
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

UPRIGHT, INVERTED = Mount(1.2, 0), Mount(1.2, 0, 180)


def make_lidar(max_elevation=15, max_azimuth=180):
    elevations = np.arange(-max_elevation, max_elevation + 1, 2)
    return Lidar(ScanPattern.from_beams("test", elevations, 0.4, max_azimuth), LidarNoise())


def make_stage(mount, *positions):
    stage = Stage(Sensor.random(0, "ideal"), mount).add_floor()
    for person_id, position in enumerate(positions):
        stage.add_person(Person(person_id, seed=1), position)
    return stage


def enclose_stage(stage):
    """Add walls, so that the upper beams have returns."""
    builder = SolidBuilder()
    for sign in (-1, 1):
        builder.add_box((8 * sign, 0, 10), (0.2, 16, 20))
        builder.add_box((0, 8 * sign, 10), (16, 0.2, 20))
    stage.add_solids(builder.to_solids())
    return stage


def to_view(cloud):
    return FrameView.from_frame(Frame(cloud.points), Camera(), cloud.mount)


def to_heads(cloud):
    return [Head(person.center, 0.1, 1.0, person.center_sensor) for person in cloud.people]


def find_color(image, color):
    return np.all(np.asarray(image) == (ImageColor.getrgb(color) if isinstance(color, str) else color), axis=2)


@pytest.mark.parametrize("mount", [UPRIGHT, INVERTED])
@pytest.mark.parametrize("max_elevation", [15, 45])
@pytest.mark.parametrize("position", [(1, 3), (-1, -3), (3, -1)])
def test_a_head_is_outlined_on_the_person_in_any_direction(mount, max_elevation, position):
    cloud = render_scan(make_stage(mount, position), make_lidar(max_elevation), seed=0)
    view = to_view(cloud)

    image = np.asarray(draw_heads(view, to_heads(cloud)))

    is_empty = find_color(draw_heads(view, []), INVALID_DEPTH_RGB)
    panorama_height = len(image) - PLAN_SIZE_PX[1]
    is_outline = find_color(image, HEAD_COLOR)
    row, column = np.argwhere(is_outline[:panorama_height]).mean(axis=0).round().astype(int)
    assert not is_empty[row, column]
    assert is_empty[row - 20, column]  # above the head
    assert not is_empty[row + 20, column]  # on the torso
    assert is_outline[panorama_height:].any()


@pytest.mark.parametrize(("max_elevation", "position"), [(45, (0, -3)), (15, (3, 0))])
def test_a_head_on_a_seam_is_drawn_on_both_sides(max_elevation, position):
    cloud = render_scan(enclose_stage(make_stage(UPRIGHT, position)), make_lidar(max_elevation), seed=0)

    is_outline = find_color(draw_heads(to_view(cloud), to_heads(cloud)), HEAD_COLOR)[: -PLAN_SIZE_PX[1]]

    assert is_outline[:, :20].any()
    assert is_outline[:, -20:].any()


def test_a_head_above_the_top_beam_is_drawn():
    cloud = render_scan(make_stage(Mount(0.6, 0), (0, 1.5)), make_lidar(), seed=0)

    assert find_color(draw_heads(to_view(cloud), to_heads(cloud)), HEAD_COLOR)[: -PLAN_SIZE_PX[1]].any()


@pytest.mark.parametrize(("max_elevation", "is_centered"), [(45, False), (15, True)])
def test_a_line_behind_the_sensor_does_not_span_the_image(max_elevation, is_centered):
    view = to_view(render_scan(enclose_stage(make_stage(UPRIGHT)), make_lidar(max_elevation), seed=0))
    site = Site(lines=(Line("rear", (-1, -3), (1, -3)),))

    has_line = find_color(draw_counting_overlay(view, site, [], None, (1, 10)), LINE_COLOR).any(axis=0)

    strip_degrees = 180 if is_centered else 360
    assert has_line.mean() == pytest.approx(2 * np.degrees(np.arctan(1 / 3)) / strip_degrees, abs=0.01)
    assert has_line[len(has_line) // 2] == is_centered


@pytest.mark.parametrize("point_count", [0, 1, 720])
def test_a_cloud_of_one_ring_or_less_is_drawn(point_count):
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False) + 2
    points = 3 * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])

    image = draw_heads(FrameView.from_frame(Frame(points), Camera(), UPRIGHT), [])

    assert find_color(image, INVALID_DEPTH_RGB).all() == (point_count == 0)


def test_a_sector_fills_the_width():
    view = to_view(render_scan(make_stage(UPRIGHT), make_lidar(max_azimuth=100), seed=0))

    is_empty = find_color(view.create_depth_drawing().image, INVALID_DEPTH_RGB)

    assert is_empty[:PANORAMA_MARGIN_PX].all()
    assert is_empty.all(axis=0).mean() < 0.1


def test_the_plan_shows_a_person_of_a_merged_cloud_who_is_occluded_from_the_origin():
    stage = make_stage(UPRIGHT, (0, 2), (0, 5))
    viewpoints = [Viewpoint(make_lidar(), UPRIGHT), Viewpoint(make_lidar(), UPRIGHT, (3, 5))]
    view = to_view(render_cloud(stage, viewpoints, UPRIGHT, seed=0))
    extent = view.fit_plan([])

    _, plan = view.create_drawings(None, extent)

    column, row = extent.to_pixels(stage.people[1].head_center).astype(int)
    assert np.asarray(plan.image)[row - 10 : row + 10, column - 10 : column + 10, 0].max() > 200  # Warm is high.


def test_the_floor_is_green_in_a_panorama():
    view = to_view(render_scan(make_stage(UPRIGHT), make_lidar(), seed=0))
    is_measured = ~find_color(view.create_depth_drawing().image, INVALID_DEPTH_RGB)

    def measure_green_fraction(mount):
        red, green, _ = np.asarray(draw_floor(view.depth_image, mount), int)[is_measured].T
        return np.mean(green - red > 50)

    assert measure_green_fraction(UPRIGHT) > 0.9
    assert measure_green_fraction(Mount(2.2, 0)) < 0.1
