"""Simulated scans as a lidar's driver stores them: x ahead, y left, and z along the spin axis."""

import math
from collections.abc import Iterator
from copy import replace

import numpy as np

from calotte.config.site import Site
from calotte.geometry.camera import Camera
from calotte.geometry.clouds import REP_103_TO_OPTICAL
from calotte.geometry.mount import Mount
from calotte.simulation.clouds import RenderedCloud, render_scan
from calotte.simulation.doorway import Doorway
from calotte.simulation.lidars import Lidar
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor

MAX_RECORDED_RAY_COUNT = 300_000  # Every pattern has fewer, so none is limited to a sector.


def draw_unobstructed_lidar(rng: RandomGenerator, kind: str) -> Lidar:
    """Draw a lidar with its whole field of view."""
    lidar = Lidar.random(rng, kind, MAX_RECORDED_RAY_COUNT)
    return replace(lidar, noise_model=lidar.noise_model._replace(blocked_half_angle=0.0))


def to_lidar_axes(points: np.ndarray) -> np.ndarray:
    """Rotate `points` (..., 3) from the optical frame to the lidar's axes."""
    return points @ REP_103_TO_OPTICAL.astype(points.dtype)


def align_with_lidar_axes(mount: Mount) -> Mount:
    """Return `mount` with the yaw that puts the floor's x axis under the lidar's."""
    x, y, _ = replace(mount, yaw=None).rotation[:, 2]
    return replace(mount, yaw=round(math.degrees(math.atan2(-y, x)), 6))


class LidarDoorway:
    """The people of a `Doorway`, scanned by a lidar. In `site`, they walk along the floor's x axis."""

    def __init__(self, lidar: Lidar, mount: Mount, *, seed: int = 0, fps: float = 10.0) -> None:
        self.lidar = lidar
        self.mount = align_with_lidar_axes(mount)
        # The camera is never rendered. The scene's own floor frame has the walking direction as y.
        self.scene = Doorway(Sensor.random(0, "ideal"), replace(mount, yaw=None), seed=seed, fps=fps)

    @property
    def site(self) -> Site:
        (line,) = self.scene.site.lines
        ends = self.scene.mount.to_sensor(np.array([(x, y, 0) for x, y in line.path]))
        start, end = self.mount.to_floor(ends)[:, :2].round(3).tolist()
        line = replace(line, start=tuple(start), end=tuple(end))
        return Site(Camera(fps=self.scene.fps), self.mount, lines=(line,))

    def iter_scans(self) -> Iterator[RenderedCloud]:
        """Yield scans indefinitely. Each call restarts the same sequence and resets `scene.crossings`."""
        rng = RandomGenerator(f"doorway {self.scene.seed}")
        for stage in self.scene.iter_stages(rng):
            yield render_scan(stage, self.lidar, rng).replace_mount(self.mount)
