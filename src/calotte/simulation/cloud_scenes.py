"""Random halls, offices, corridors and streets, seen by a lidar or by several sensors. Lengths are metres."""

import math

import numpy as np

from calotte.geometry.mount import Mount
from calotte.simulation import site_props
from calotte.simulation.clouds import RenderedCloud, Viewpoint, render_cloud
from calotte.simulation.hard_rooms import PARTY_WEIGHTS
from calotte.simulation.lidars import Lidar, draw_lidar_mount
from calotte.simulation.primitives import make_yaw_rotation
from calotte.simulation.rng import RandomGenerator, resolve_rng
from calotte.simulation.sensors import Sensor
from calotte.simulation.site_builder import Layout, SiteBuilder
from calotte.simulation.stage import Stage

LAYOUT_KIND_WEIGHTS = {"hall": 0.3, "office": 0.3, "corridor": 0.13, "outdoor": 0.27}
PERSON_COUNT_WEIGHTS = {0: 0.07, 1: 0.12, 2: 0.16, 3: 0.17, 5: 0.22, 8: 0.16, 13: 0.08, 25: 0.02}
PROP_COUNT_WEIGHTS = {2: 0.1, 6: 0.25, 12: 0.35, 20: 0.22, 32: 0.08}
MERGED_FRAME_SIZES = ((160, 120), (212, 120), (224, 172), (256, 192), (320, 240))
MERGED_MAX_RAY_COUNT = 20_000
PARTY_PROBABILITY = 0.12


def random_lidar_scene(seed: int | RandomGenerator, kind: str | None = None) -> RenderedCloud:
    """Draw a scene, and render one scan of it. `kind` is a key of PATTERN_KIND_WEIGHTS, or is drawn."""
    rng = resolve_rng(seed)
    lidar = Lidar.random(rng, kind)
    mount = draw_lidar_mount(rng, lidar.pattern)
    stage = random_site(rng, lidar, mount)
    return render_cloud(stage, [Viewpoint(lidar, mount)], mount, rng, rng.draw_zero_inflated(0.08, 0.02, 0.08))


def random_site(seed: int | RandomGenerator, lidar: Lidar, mount: Mount) -> Stage:
    """Draw a hall, an office, a corridor or a street, with people and props that `lidar` sees from `mount`."""
    rng = resolve_rng(seed)
    return build_stage(rng, _draw_layout(rng, lidar.pattern.max_azimuth), [Viewpoint(lidar, mount)], mount)


def random_merged_scene(seed: int | RandomGenerator) -> RenderedCloud:
    """Draw a room, and merge the clouds of two to four depth cameras or lidars in it."""
    rng = resolve_rng(seed)
    lidar_probability = rng.choice((0, 0, 0.5, 1))
    max_size = 14 if lidar_probability == 1 else 8
    width, length = rng.uniform(3.5, max_size), rng.uniform(3.5, max_size)
    sensor_count = rng.randint(2, 4)
    # Sensors are spread around the room's center, near the walls.
    first_angle = rng.draw_angle()
    angles = [
        first_angle + (index + rng.draw_symmetric(0.3)) * 2 * math.pi / sensor_count for index in range(sensor_count)
    ]
    positions = np.array([(math.cos(angle), math.sin(angle)) for angle in angles])
    positions *= (width / 2 - 0.2, length / 2 - 0.2) / np.abs(positions).max(axis=1, keepdims=True)
    positions *= [[rng.choice((1, rng.uniform(0.4, 1)))] for _ in angles]
    viewpoints = [_draw_viewpoint(rng, position, rng.draw_bernoulli(lidar_probability)) for position in positions]

    if rng.draw_bernoulli(0.5):
        mount, (x, y), yaw = viewpoints[0][1:]
    else:
        mount = Mount(rng.uniform(1, 2.5), 0)
        x, y, yaw = rng.draw_symmetric(0.45 * width), rng.draw_symmetric(0.45 * length), rng.draw_angle()
    # Move the room, so that the cloud's origin is above that of the floor frame.
    positions = (positions - (x, y)) @ make_yaw_rotation(yaw)[:2, :2]
    viewpoints = [
        viewpoint._replace(position=tuple(position), yaw=viewpoint.yaw - yaw)
        for viewpoint, position in zip(viewpoints, positions.tolist(), strict=True)
    ]
    layout = Layout("office", -yaw, (length / 2 - y, width / 2 + x, length / 2 + y, width / 2 - x))
    stage = build_stage(rng, layout, viewpoints, mount)
    voxel_size = rng.draw_zero_inflated(0.5, 0.01, 0.04)
    return render_cloud(stage, viewpoints, mount, rng, voxel_size, registration_sigma=rng.uniform(0, 0.012))


def build_stage(rng: RandomGenerator, layout: Layout, viewpoints: list[Viewpoint], mount: Mount) -> Stage:
    """Fill `layout` with people and props that `viewpoints` see. The stage's own sensor is not rendered."""
    stage = Stage(Sensor.random(rng, "time of flight"), mount).add_floor(dropout=rng.draw_zero_inflated(0.2, 0.1, 1))
    builder = SiteBuilder(stage, rng, layout=layout, viewpoints=viewpoints)
    is_outdoor = layout.kind == "outdoor"
    cluster_probability = rng.choice((0.05, 0.2, 0.4, 0.7))
    for _ in range(rng.draw_categorical(PERSON_COUNT_WEIGHTS)):
        if rng.draw_bernoulli(PARTY_PROBABILITY):
            builder.add_party(rng.draw_categorical(PARTY_WEIGHTS))
        else:
            builder.add_person(cluster_probability, has_furniture=True)
    first_prop_index = len(stage.parts)
    furniture_probability = {"office": 0.75, "outdoor": 0.1}.get(layout.kind, 0.45)
    for _ in range(rng.draw_categorical(PROP_COUNT_WEIGHTS)):
        if rng.draw_bernoulli(furniture_probability):
            builder.add_prop()
        else:
            builder.add_site_prop(site_props.OUTDOOR_PROP_WEIGHTS if is_outdoor else site_props.INDOOR_PROP_WEIGHTS)
    if len(viewpoints) == 1:
        builder.add_distant_copies(stage.parts[first_prop_index:], rng.choice((0, 8, 20, 40)))
    builder.add_enclosure()
    return stage


def _draw_layout(rng: RandomGenerator, max_azimuth: float) -> Layout:
    """Draw a layout whose center is well within `max_azimuth` degrees of +y, or in any direction for 180."""
    kind = rng.draw_categorical(LAYOUT_KIND_WEIGHTS)
    width_range, length_range = {
        "hall": ((8, 30), (10, 40)),
        "office": ((4, 10), (5, 16)),
        "corridor": ((1.8, 4.5), (12, 45)),
        "outdoor": ((10, 45), (25, 45)),
    }[kind]
    width, length = rng.uniform(*width_range), rng.uniform(*length_range)
    left, back = rng.uniform(0.4, width - 0.4), rng.uniform(0.15, 0.6) * length
    center_azimuth = math.atan2(width / 2 - left, length / 2 - back)
    yaw = center_azimuth + math.radians(rng.draw_symmetric(max_azimuth**2 / 180))
    return Layout(kind, yaw, (length - back, left, back, width - left))


def _draw_viewpoint(rng: RandomGenerator, position: np.ndarray, is_lidar: bool) -> Viewpoint:
    """Draw a sensor at `position` that faces the origin."""
    x, y = position.tolist()
    yaw = math.atan2(x, -y) + rng.gauss(0, 0.2)
    if is_lidar:
        lidar = Lidar.random(rng, max_ray_count=MERGED_MAX_RAY_COUNT)
        return Viewpoint(lidar, draw_lidar_mount(rng, lidar.pattern), (x, y), yaw)
    height = rng.uniform(0.8, 3.2)
    tilt = math.degrees(math.atan2(height - 1, math.hypot(x, y))) + rng.gauss(0, 5)
    camera = Sensor.random(rng, size=rng.choice(MERGED_FRAME_SIZES))
    return Viewpoint(camera, Mount(height, tilt, rng.gauss(0, 3)), (x, y), yaw)
