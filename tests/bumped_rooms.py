"""A simulated room, as a sensor sees it before and after a move."""

import math
from itertools import cycle

from scenes import make_stage

from calotte import Pose
from calotte.detection.background_learner import BackgroundLearner, downsample_to_grid
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.simulation.primitives import SolidBuilder

IDENTITY = Pose(0, 0, 0)
# Each box is a center and a size, in metres.
WALL = ((0, 3.4, 1.2), (12, 0.2, 2.4))
CABINET = ((-1.2, 2.4, 0.6), (0.6, 0.5, 1.2))
FURNISHED_ROOM = (WALL, CABINET, ((1.1, 1.7, 0.4), (0.7, 0.9, 0.8)), ((0.4, 3.0, 0.9), (0.5, 0.6, 1.8)))


def make_room_stage(mount, transform=IDENTITY, boxes=FURNISHED_ROOM):
    """`transform` maps the room to the sensor's floor frame."""
    stage = make_stage(mount, size=(160, 120), view=80)
    for center, size in boxes:
        builder = SolidBuilder()
        builder.add_box(center, size)
        stage.add_solids(builder.to_solids(), (transform.x, transform.y), math.radians(transform.yaw))
    return stage


def iter_stage_depths(stage):
    """Yield depth images indefinitely, with a period that is too long for a frozen stream."""
    return cycle(stage.render_frame(seed).depth for seed in range(40))


def learn_stage_background(stage, mount=None, seed=0):
    """`mount` is the estimate of the stage's mount."""
    camera = stage.sensor.make_camera()
    frames = [Frame(stage.render_frame(seed + index).depth) for index in range(6)]
    grid_images = [downsample_to_grid(DepthImage.from_frame(frame, camera)) for frame in frames]
    learner = BackgroundLearner.from_grid(grid_images[0], camera, mount or stage.mount)
    for grid_image in grid_images:
        learner.add_image(grid_image, [], 0.5, may_absorb=True)
    return learner.get_background()
