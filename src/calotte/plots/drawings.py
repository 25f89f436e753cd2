"""Color-mapped images to draw on. Pillow draws them, as Matplotlib is too slow for every frame."""

import math
from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import is_valid_depth
from calotte.geometry.mount import Mount

MIN_WIDTH_PX = 480  # Narrower pinhole images are enlarged by an integer factor.
NEAR_CLIP_M = 0.1
OUTLINE_RADIUS_FACTOR = 1.15  # keeps a head's outline clear of the head
HEAD_COLOR = "#ff3d71"
INVALID_DEPTH_RGB = (12, 14, 20)
COLORMAP_STOPS_RGB = ((255, 247, 200), (250, 200, 90), (90, 195, 150), (45, 125, 175), (40, 45, 100))  # near to far

PANORAMA_WIDTH_PX = 800
PANORAMA_MARGIN_PX = 22  # above each strip, for labels
PANORAMA_ANGLE_STEP = math.radians(15)  # The width of a sector is rounded up to it, so that the scale is stable.
MIN_SPLIT_ASPECT_RATIO = 5  # A full circle that is wider than this is drawn in two strips.
MAX_STRIP_HEIGHT_PX = 600
MIN_OUTLINE_RADIUS_PX = 6


@cache
def _build_palette() -> bytes:
    """Return 256 RGB colors: index 0 for invalid depth, then the colormap from near to far."""
    stop_positions = np.linspace(0, 1, len(COLORMAP_STOPS_RGB))
    channels = [
        np.interp(np.linspace(0, 1, 255), stop_positions, channel) for channel in np.transpose(COLORMAP_STOPS_RGB)
    ]
    return bytes(INVALID_DEPTH_RGB) + np.transpose(channels).astype(np.uint8).tobytes()


def to_palette_indices(values: np.ndarray, near: float, far: float) -> NDArray[np.uint8]:
    return np.clip((values - near) * (254 / (far - near)) + 1, 1, 255).astype(np.uint8)


class Drawing(ABC):
    """Points are in the optical frame, in metres."""

    def __init__(self, palette_indices: NDArray[np.uint8]) -> None:
        image = Image.fromarray(palette_indices)
        image.putpalette(_build_palette())
        self.image = image.convert("RGB")
        self._draw = ImageDraw.Draw(self.image)

    @abstractmethod
    def draw_polyline(self, points: np.ndarray, color: str) -> None: ...

    @abstractmethod
    def draw_head(self, center: np.ndarray, radius: float, label: str) -> None:
        """Outline a sphere, with `label` above it."""

    def draw_text(self, pixel: tuple[float, float], text: str, anchor: str) -> None:
        self._draw.text(pixel, text, "white", anchor=anchor, font_size=15, stroke_width=2, stroke_fill="black")

    def _draw_line(self, pixels: np.ndarray, color: str) -> None:
        self._draw.line(pixels.ravel().tolist(), color, width=2)

    def _draw_outline(self, u: float, v: float, radius_px: float, label: str) -> None:
        self._draw.circle((u, v), radius_px, outline=HEAD_COLOR, width=3)
        self.draw_text((u, v - radius_px - 2), label, anchor="md")


class DepthDrawing(Drawing):
    def __init__(self, depth_image: DepthImage, depth_range: tuple[float, float]) -> None:
        self._intrinsics = depth_image.intrinsics
        depths = depth_image.to_meters()
        super().__init__(self.resample_pixels(to_palette_indices(depths, *depth_range) * (depths > 0)))

    @abstractmethod
    def resample_pixels(self, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Map an array with the shape of the depth image to the pixels of `image`."""


class PinholeDrawing(DepthDrawing):
    """Whatever is behind the sensor is skipped."""

    def __init__(self, depth_image: DepthImage, depth_range: tuple[float, float]) -> None:
        self._scale = math.ceil(MIN_WIDTH_PX / depth_image.depth.shape[1])
        super().__init__(depth_image, depth_range)

    def resample_pixels(self, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return values.repeat(self._scale, axis=1).repeat(self._scale, axis=0)

    def draw_polyline(self, points: np.ndarray, color: str) -> None:
        self._draw_line(self._project_points(points[points[:, 2] > NEAR_CLIP_M]), color)

    def draw_head(self, center: np.ndarray, radius: float, label: str) -> None:
        if center[2] > 0:
            u, v = self._project_points(center)
            radius_px = OUTLINE_RADIUS_FACTOR * radius * self._intrinsics.fx / center[2] * self._scale
            self._draw_outline(u, v, radius_px, label)

    def _project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the pixel coordinates (..., 2) of `points` (..., 3) in the enlarged image."""
        return (self._intrinsics.project_points(points) + 0.5) * self._scale


class PanoramaDrawing(DepthDrawing):
    """A spherical image with square pixels, cropped to the scanned sector, and upright if `mount` is known.

    A flat panorama is split into two strips: the half in front of the sensor, and below it the half behind.
    """

    def __init__(self, depth_image: DepthImage, depth_range: tuple[float, float], mount: Mount | None) -> None:
        fx, fy, cx, cy, _ = depth_image.intrinsics
        self._sign = -1 if mount and mount.up[1] > 0 else 1  # A negative sign rotates the image by 180 degrees.
        azimuths = (np.flatnonzero(is_valid_depth(depth_image.depth).any(axis=0)) - cx) / fx
        max_azimuth = np.abs(azimuths).max(initial=PANORAMA_ANGLE_STEP)
        sector = 2 * min(math.ceil(max_azimuth / PANORAMA_ANGLE_STEP) * PANORAMA_ANGLE_STEP, math.pi)
        elevation_span = len(depth_image.depth) / fy
        is_split = sector > max(1.5 * math.pi, MIN_SPLIT_ASPECT_RATIO * elevation_span)
        self._center_azimuths = (0.0, math.pi) if is_split else (0.0,)
        self._px_per_radian = min(
            PANORAMA_WIDTH_PX / (math.pi if is_split else sector), MAX_STRIP_HEIGHT_PX / elevation_span
        )
        self._center_elevation = ((len(depth_image.depth) - 1) / 2 - cy) / fy
        self._strip_height = math.ceil(elevation_span * self._px_per_radian)
        super().__init__(depth_image, depth_range)

    def resample_pixels(self, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        fx, fy, cx, cy, _ = self._intrinsics
        elevations, azimuths = (
            (np.arange(size) + 0.5 - size / 2) * self._sign / self._px_per_radian
            for size in (self._strip_height, PANORAMA_WIDTH_PX)
        )
        rows = np.rint((elevations + self._center_elevation) * fy + cy).astype(int)
        strips = []
        for center_azimuth in self._center_azimuths:
            columns = np.floor((azimuths + center_azimuth) * fx + cx + 0.5).astype(int)
            strip = values.take(columns, axis=1, mode="wrap").take(rows, axis=0, mode="clip")
            strips.append(np.pad(strip, ((PANORAMA_MARGIN_PX, 0), (0, 0))))
        return np.vstack(strips)

    def draw_polyline(self, points: np.ndarray, color: str) -> None:
        """The line is interrupted at each strip's seam. Above or below the scan, it follows the strip's edge."""
        for strip_index in range(len(self._center_azimuths)):
            pixels = self._project_points(points, strip_index)
            top = self._get_strip_top(strip_index)
            pixels[:, 1] = np.clip(pixels[:, 1], top, top + self._strip_height - 1)
            is_wrapped = np.abs(np.diff(pixels[:, 0])) > math.pi * self._px_per_radian
            for run in np.split(pixels, np.flatnonzero(is_wrapped) + 1):
                if len(run) > 1:
                    self._draw_line(run, color)

    def draw_head(self, center: np.ndarray, radius: float, label: str) -> None:
        """A head above or below the scan is drawn at the strip's edge, and one on a seam on both sides of it."""
        angular_radius = math.atan2(OUTLINE_RADIUS_FACTOR * radius, np.linalg.norm(center))
        radius_px = max(angular_radius * self._px_per_radian, MIN_OUTLINE_RADIUS_PX)
        for strip_index in range(len(self._center_azimuths)):
            u, v = self._project_points(center, strip_index)
            top = self._get_strip_top(strip_index)
            v = min(max(v, top + radius_px), top + self._strip_height)
            for period in (-1, 0, 1):
                shifted_u = u + period * 2 * math.pi * self._px_per_radian
                if -radius_px < shifted_u < PANORAMA_WIDTH_PX + radius_px:
                    self._draw_outline(shifted_u, v, radius_px, label)

    def _get_strip_top(self, strip_index: int) -> int:
        return strip_index * (self._strip_height + PANORAMA_MARGIN_PX) + PANORAMA_MARGIN_PX

    def _project_points(self, points: np.ndarray, strip_index: int) -> np.ndarray:
        """Return the pixel coordinates (..., 2) of `points` (..., 3), within half a turn of a strip's center."""
        fx, fy, cx, cy, _ = self._intrinsics
        angles = (self._intrinsics.project_points(points) - (cx, cy)) / (fx, fy)
        angles -= (self._center_azimuths[strip_index], self._center_elevation)
        offsets = ((angles + math.pi) % (2 * math.pi) - math.pi) * self._sign * self._px_per_radian
        return offsets + np.array([PANORAMA_WIDTH_PX / 2, self._get_strip_top(strip_index) + self._strip_height / 2])
