"""Frames with overlays. A spherical image becomes a panorama, with a plan view of its cloud below it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from calotte.calibration.cloud_planes import compute_cloud_tolerance
from calotte.calibration.planes import compute_plane_tolerance
from calotte.detection.fast.range_limit import MAX_LIMIT_M, measure_max_depth
from calotte.detection.results import Head
from calotte.geometry.camera import Camera
from calotte.geometry.depth_image import DepthImage, unproject_frame
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.plots.drawings import DepthDrawing, Drawing, PanoramaDrawing, PinholeDrawing
from calotte.plots.plan_view import PlanDrawing, PlanExtent

MIN_DEPTH_RANGE_M = 0.5
FLOOR_COLOR = "#22c55e"
FLOOR_ALPHA = 190  # of 255


class FrameView(NamedTuple):
    """A frame as it is drawn."""

    depth_image: DepthImage
    mount: Mount | None
    floor_points: np.ndarray | None = None  # (n, 3) for a plan view

    @classmethod
    def from_frame(cls, frame: Frame, camera: Camera, mount: Mount | None) -> FrameView:
        """A spherical image with a mount gets the frame's points up to MAX_LIMIT_M."""
        depth_image = DepthImage.from_frame(frame, camera)
        if mount is None or not depth_image.intrinsics.is_spherical:
            return cls(depth_image, mount)
        points = unproject_frame(frame, camera)
        is_in_range = np.linalg.norm(points, axis=1) < MAX_LIMIT_M
        return cls(depth_image, mount, mount.to_floor(points[is_in_range]))

    def fit_plan(self, included: Sequence[Sequence[float]]) -> PlanExtent | None:
        """Return the extent of a plan view that has the `included` positions (x, y), if the frame has one."""
        return None if self.floor_points is None else PlanExtent.from_points(self.floor_points, included)

    def create_depth_drawing(self, depth_range: tuple[float, float] | None = None) -> DepthDrawing:
        depth_range = depth_range or compute_depth_range(self.depth_image)
        if self.depth_image.intrinsics.is_spherical:
            return PanoramaDrawing(self.depth_image, depth_range, self.mount)
        return PinholeDrawing(self.depth_image, depth_range)

    def create_drawings(self, depth_range: tuple[float, float] | None, plan_extent: PlanExtent | None) -> list[Drawing]:
        drawings: list[Drawing] = [self.create_depth_drawing(depth_range)]
        if plan_extent and self.mount and self.floor_points is not None:
            drawings.append(PlanDrawing(self.floor_points, self.mount, plan_extent))
        return drawings


def compute_depth_range(depth_image: DepthImage) -> tuple[float, float]:
    """Return the near and far depths, in metres, that the colormap should span. Outliers are excluded."""
    depths = depth_image.downsample_by(4).to_meters()
    near, far = np.percentile(depths[depths > 0], [0.5, 97]) if depths.any() else (0.0, 1.0)
    if depth_image.intrinsics.is_spherical:  # A lidar's range far exceeds that of detection.
        far = min(far, measure_max_depth(depth_image))
    return float(near), float(max(far, near + MIN_DEPTH_RANGE_M))


def stack_drawings(drawings: Sequence[Drawing]) -> Image.Image:
    """Return the images of `drawings`, which have one width, from top to bottom."""
    if len(drawings) == 1:
        return drawings[0].image
    return Image.fromarray(np.vstack([np.asarray(drawing.image) for drawing in drawings]))


def draw_heads(view: FrameView, heads: Iterable[Head]) -> Image.Image:
    """Return the color-mapped frame, with each head outlined and labelled with its score."""
    heads = list(heads)
    drawings = view.create_drawings(None, view.fit_plan([head.center[:2].tolist() for head in heads]))
    for drawing in drawings:
        for head in heads:
            if head.center_sensor is not None:
                drawing.draw_head(head.center_sensor, head.radius, f"{head.score:.2f}")
    return stack_drawings(drawings)


def draw_floor(depth_image: DepthImage, mount: Mount) -> Image.Image:
    """Return the depth image in grayscale, with the pixels on the floor plane of `mount` in green."""
    depths = depth_image.to_meters()
    points = depth_image.intrinsics.unproject_image(depths)
    floor_distances = np.abs(points @ mount.up + mount.height)
    if depth_image.intrinsics.is_spherical:  # A pixel has the range of a ring that may be one row away.
        tolerances = (
            compute_cloud_tolerance(points.reshape(-1, 3)).reshape(depths.shape) + depths / depth_image.intrinsics.fy
        )
    else:
        tolerances = 2 * compute_plane_tolerance(points, mount.height)
    is_floor = (depths > 0) & (floor_distances < tolerances)

    drawing = FrameView(depth_image, mount).create_depth_drawing()
    image = drawing.image.convert("L").convert("RGB")
    image.paste(FLOOR_COLOR, mask=Image.fromarray(drawing.resample_pixels(is_floor.astype(np.uint8) * FLOOR_ALPHA)))
    return image
