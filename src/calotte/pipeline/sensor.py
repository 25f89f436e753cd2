"""The stateless part of the pipeline: one frame in, its heads and measurements out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from calotte.config.site import Site
from calotte.detection.background import Background
from calotte.detection.background_learner import downsample_to_grid
from calotte.detection.bodies.method import find_bodies
from calotte.detection.detector import HeadDetector, Method
from calotte.detection.floor_view import FloorView, convert_background
from calotte.detection.ground import add_ground
from calotte.detection.results import Body, FrameDetections, Head
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.virtual_views import has_hidden_points
from calotte.pipeline.measurements import FrameMeasurements, measure_image
from calotte.sources.source import get_frame_time

SAMPLE_INTERVAL_S = 0.5


@dataclass(frozen=True)
class SensorResult(FrameDetections):
    measurements: FrameMeasurements | None = None  # for `SensorMonitor`
    # Only a sampled frame has these.
    grid_image: DepthImage | None = None
    load_frame: Callable[[], Frame] | None = None
    is_merged: bool = False  # whether other sensors contribute points that the image hides


@dataclass(frozen=True)
class SensorPipeline:
    """Immutable and picklable, so frames may be processed in any order, on threads or on a cluster.

    `site` has the resolved camera. While it has no mount, frames are measured and no head is detected.
    """

    site: Site
    method: Method = "fast"
    threshold: float | None = None
    keep_frames: bool = False  # whether each result holds its frame
    background: Background | None = None
    # Every frame is measured, and every `sample_stride`-th is sampled for the background. None for neither.
    sample_stride: int | None = None
    first_index: int = 0  # of the first sampled frame
    is_counting: bool = False  # whether to estimate the ground under each head, and to find bodies

    def __post_init__(self) -> None:
        _ = self.detector  # Validates `method` and `threshold` before any frame is read.

    @classmethod
    def for_counting(cls, site: Site, fps: float, *, keep_frames: bool = False) -> Self:
        """Return a pipeline that feeds a `SensorMonitor`, and reports the low-score heads that continue a track."""
        sample_stride = max(round(fps * SAMPLE_INTERVAL_S), 1)
        threshold = site.count.continue_score
        return cls(site, threshold=threshold, keep_frames=keep_frames, sample_stride=sample_stride, is_counting=True)

    @cached_property
    def detector(self) -> HeadDetector:
        return HeadDetector(self.site, self.method, threshold=self.threshold, background=self.background)

    @cached_property
    def _sample_detector(self) -> HeadDetector:
        """Without the background, which would otherwise confirm its own errors."""
        return HeadDetector(self.site, self.method, threshold=self.threshold)

    def detect_frame(self, frame: Frame, index: int, *, is_sampled: bool | None = None) -> SensorResult:
        """Detect the heads in the source's frame number `index`. Raise `InputError` if the frame is unusable.

        `is_sampled` overrides `sample_stride`, for a live source whose frame rate varies.
        """
        if is_sampled is None:
            is_sampled = self.sample_stride is not None and (index - self.first_index) % self.sample_stride == 0
        image = DepthImage.from_frame(frame, self.site.camera)
        heads: list[Head] = []
        bodies: list[Body] = []
        if self.site.mount:
            heads = (self._sample_detector if is_sampled else self.detector).detect_converted(frame, image)
            if self.is_counting:
                views = FloorView.from_image(image, self.site.mount), convert_background(self.background)
                heads = add_ground(heads, *views)
                bodies = find_bodies(*views, heads)
        return SensorResult(
            index=index,
            source=frame.name,
            time=get_frame_time(frame, index, self.site.camera.fps),
            heads=heads,
            bodies=bodies,
            frame=frame if self.keep_frames else None,
            measurements=measure_image(image) if self.sample_stride else None,
            grid_image=downsample_to_grid(image) if is_sampled else None,
            load_frame=(lambda: frame) if is_sampled else None,
            is_merged=is_sampled and has_hidden_points(frame, self.site.camera, image),
        )
