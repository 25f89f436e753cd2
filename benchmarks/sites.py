"""Random counting sites over time: a doorway with furniture that is moved, a swinging door and standing crowds."""

import math
from copy import replace
from itertools import islice

import numpy as np

from calotte import Mount
from calotte.simulation import props
from calotte.simulation.doorway import Doorway
from calotte.simulation.people import Person
from calotte.simulation.primitives import SolidBuilder, make_yaw_rotation, transform_solids
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import perturb_mount
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

FRAME_SIZE = (200, 150)
FURNITURE = (props.add_desk, props.add_chair, props.add_sofa, props.add_shelves, props.add_cabinet, props.add_plant)
DOOR_PERIOD_S = 9.0


class RandomSite:
    """`site` has a mount that is off by about as much as `calibrate` leaves it."""

    def __init__(self, seed, fps, frame_size=FRAME_SIZE):
        self.rng = rng = RandomGenerator(f"site {seed}")
        kind = rng.choice(("structured light", "time of flight", "stereo"))
        sensor = Sensor.random(rng, kind, frame_size, rng.uniform(60, 95))
        noise_model = sensor.noise_model
        noise_model = replace(
            noise_model, min_range=min(noise_model.min_range, 0.5), max_range=max(noise_model.max_range, 5.0)
        )
        if rng.draw_bernoulli(0.5):
            mount = Mount(rng.uniform(2.9, 4.2), rng.uniform(70, 90), rng.gauss(0, 3))
        else:
            mount = Mount(rng.uniform(2.4, 3.2), rng.uniform(30, 60), rng.gauss(0, 3))
        sensor = replace(sensor, noise_model=noise_model)
        self.doorway = Doorway(sensor, mount, fps=fps, width=rng.uniform(1.0, 1.8))
        self.site = replace(self.doorway.site, mount=perturb_mount(mount, rng, 0.5, 0.02))
        self.seed = seed
        self.has_door_leaf = rng.draw_bernoulli(0.4)
        self.furniture = [self.draw_furniture() for _ in range(rng.randint(0, 5))]
        self.crowd = []

    def iter_stages(self):
        return self.doorway.iter_stages(RandomGenerator(f"people {self.seed}"))

    def draw_position(self, min_clearance_m):
        """Return a position beside the path through the door."""
        rng = self.rng
        x = rng.choice((-1, 1)) * (self.doorway.width / 2 + rng.uniform(min_clearance_m, min_clearance_m + 1))
        return self.doorway.center + np.array([x, rng.choice((-1, 1)) * rng.uniform(0.8, 2.0)])

    def draw_furniture(self):
        return props.build_prop(self.rng.choice(FURNITURE), self.rng), self.draw_position(0.9), self.rng.draw_angle()

    def move_furniture(self):
        """Move or replace one or two pieces, or add one."""
        self.rng.shuffle(self.furniture)
        for index, (solids, _, _) in enumerate(self.furniture[: self.rng.randint(1, 2)]):
            self.furniture[index] = solids, self.draw_position(0.9), self.rng.draw_angle()
        self.furniture = [self.draw_furniture(), *self.furniture][:5]

    def draw_crowd(self, person_count):
        """Replace the people who stand still beside the path."""
        people = [
            Person.from_rng(self.rng, 10**6 + index, "standing", hard_cases=False) for index in range(person_count)
        ]
        self.crowd = [(person.build_body().solids, self.draw_position(0.2), self.rng.draw_angle()) for person in people]

    def render_depth(self, stage, time, *, mount=None, yaw_deg=0.0, shift=(0.0, 0.0)):
        """Render `stage` with this site's additions, from a sensor that has moved by `yaw_deg` and `shift`."""
        scene = Stage(stage.sensor, mount or stage.mount, list(stage.parts))
        for solids, position, yaw in self.furniture + self.crowd:
            scene.add_solids(solids, position, yaw)
        if self.has_door_leaf:
            builder = SolidBuilder()
            opening = math.pi / 2 * min(2.5 * abs(math.sin(math.pi * time / DOOR_PERIOD_S)), 1)
            props.add_door_leaf(
                builder, (-self.doorway.width / 2, 0.1), min(self.doorway.width / 2, 0.9), 2.05, opening
            )
            scene.add_solids(builder.to_solids(), self.doorway.center)
        if yaw_deg or any(shift):
            rotation = make_yaw_rotation(math.radians(-yaw_deg))
            scene.parts = [transform_solids(np.vstack(scene.parts), rotation, -rotation @ (*shift, 0))]
        return scene.render_frame(self.rng).depth

    def render_frames(self, start_s, end_s, **pose):
        """Return the depth frames of that time, and leave the true crossings up to `end_s` in `doorway.crossings`."""
        fps = self.doorway.fps
        stages = islice(enumerate(self.iter_stages()), round(start_s * fps), round(end_s * fps))
        return np.array([self.render_depth(stage, index / fps, **pose) for index, stage in stages])
