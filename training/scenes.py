"""Render the training scenes once, and store them in a directory from which every network's examples are extracted."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.geometry.virtual_views import MOUNTS, render_virtual_views
from calotte.geometry.zbuffer import render_cloud
from calotte.simulation.cloud_scenes import random_lidar_scene, random_merged_scene
from calotte.simulation.clouds import MAX_REQUIRED_RANGE_M, MAX_TOP_OFFSET_M, CloudPerson, RenderedCloud
from calotte.simulation.hard_rooms import random_hard_room
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import random_room
from calotte.simulation.stage import Stage

SCENES_PER_FILE = 250
MIN_HEAD_POINT_COUNT = 4  # With fewer, the body locates the head.
MIN_BODY_POINT_COUNT = 16
DUAL_RETURN_PROBABILITY = 0.15


class Target(NamedTuple):
    """One person's head, in the optical frame of a scene's image."""

    center: np.ndarray
    anchor: np.ndarray  # the center, or the nearest measured point of the body where the scan misses the head
    visible_fraction: float
    valid_fraction: float
    depth_bias: float


class Scene(NamedTuple):
    image: DepthImage
    mount: Mount
    targets: list[Target]


def _render_stage(stage: Stage, rng: RandomGenerator) -> list[Scene]:
    frame = stage.render_frame(rng)
    targets = [
        Target(head.center_sensor, head.center_sensor, head.visible_fraction, head.valid_fraction, head.depth_bias)
        for head in frame.heads
    ]
    return [Scene(DepthImage(frame.depth, 0.001, stage.sensor.intrinsics), stage.mount, targets)]


def _make_cloud_target(person: CloudPerson) -> Target:
    has_head = person.head_point_count >= MIN_HEAD_POINT_COUNT
    is_learnable = person.required or (
        person.body_point_count >= MIN_BODY_POINT_COUNT
        and np.linalg.norm(person.center_sensor) > MAX_REQUIRED_RANGE_M
        and np.linalg.norm(person.top_point - person.center_sensor) < MAX_TOP_OFFSET_M / 2
    )
    anchor = person.center_sensor if has_head else person.top_point * (1 + 0.08 / np.linalg.norm(person.top_point))
    return Target(person.center_sensor, anchor, float(is_learnable), float(has_head), 0.0)


def _render_cloud_views(cloud: RenderedCloud, rng: RandomGenerator) -> list[Scene]:
    """Return the images that the detector makes of `cloud`."""
    points = np.vstack([cloud.points] * (1 + rng.draw_bernoulli(DUAL_RETURN_PROBABILITY)))
    depth, intrinsics = render_cloud(points, 1.0)
    image = DepthImage(depth, 0.001, intrinsics)
    targets = [_make_cloud_target(person) for person in cloud.people if person.body_point_count]
    views = render_virtual_views(Frame(points), Camera(), image, cloud.mount)
    scenes = [Scene(image, cloud.mount, [_hide_if_occluded(target, image) for target in targets])]
    for view in views[:: len(MOUNTS)]:  # from above
        view_targets = []
        for target in targets:
            floor_points = cloud.mount.to_floor(np.array([target.center, target.anchor]))
            center, anchor = view.mount.to_sensor(floor_points - view.origin)
            view_targets.append(_hide_if_occluded(target._replace(center=center, anchor=anchor), view.image))
        scenes.append(Scene(view.image, view.mount, view_targets))
    return scenes


def _hide_if_occluded(target: Target, image: DepthImage) -> Target:
    """In a merged cloud, another sensor may have seen a person whom `image` does not show.

    In a pinhole image, a body without a head is no example, since a depth camera's view is cut off at any height.
    """
    if target.valid_fraction == 0 and not image.intrinsics.is_spherical:
        return target._replace(visible_fraction=0.0)
    u, v = np.rint(image.intrinsics.project_points(target.anchor)).astype(int)
    window = image.depth[max(v - 1, 0) : max(v + 2, 0), max(u - 1, 0) : max(u + 2, 0)] * image.scale
    is_occluded = np.all((window > 0) & (window < image.intrinsics.compute_depths(target.anchor) - 0.4))
    return target._replace(visible_fraction=0.0) if window.size and is_occluded else target


RENDERERS: dict[str, Callable[[RandomGenerator], list[Scene]]] = {
    "room": lambda rng: _render_stage(random_room(rng), rng),
    "hard": lambda rng: _render_stage(random_hard_room(rng), rng),
    "lidar": lambda rng: _render_cloud_views(random_lidar_scene(rng), rng),
    "merged": lambda rng: _render_cloud_views(random_merged_scene(rng), rng),
}


def render_file(path: Path) -> None:
    """Render SCENES_PER_FILE scenes into `path`, unless it exists. Its name, KIND-SEED-INDEX, seeds them."""
    if path.exists():
        return
    render_scenes = RENDERERS[path.name.partition("-")[0]]
    scenes = [
        scene for index in range(SCENES_PER_FILE) for scene in render_scenes(RandomGenerator(f"{path.name} {index}"))
    ]
    partial_path = path.with_suffix(".partial")
    partial_path.write_bytes(pickle.dumps(scenes))
    partial_path.rename(path)


def load_scenes(path: Path) -> list[Scene]:
    return pickle.loads(path.read_bytes())
