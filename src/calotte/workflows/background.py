"""Learn the background of a fixed sensor from a recording."""

from typing import Any

from calotte.detection.background import Background
from calotte.detection.background_learner import BackgroundLearner
from calotte.errors import InputError
from calotte.geometry.mount import Mount
from calotte.pipeline.jobs import detect_batch
from calotte.pipeline.sensor import SAMPLE_INTERVAL_S, SensorPipeline
from calotte.sources.options import SourceOptions
from calotte.workflows.preparation import PreparedSource, SiteLike, SourceLike, prepare_source

MAX_SAMPLE_COUNT = 240


def learn_background(
    source: SourceLike, *, site: SiteLike = None, mount: Mount | None = None, check: bool = True, **options: Any
) -> Background:
    """Learn the static scene in `source`, for `HeadDetector(site, background=...)`.

    People in the frames are left out, whether they move or not. The arguments are those of `calotte.detect`.
    """
    prepared = prepare_source(source, SourceOptions.from_keywords(**options), site=site, mount=mount, check=check)
    return learn_source_background(prepared)


def learn_source_background(prepared: PreparedSource) -> Background:
    """Learn from up to MAX_SAMPLE_COUNT frames, spread evenly over the source. Unreadable frames are skipped."""
    site = prepared.site
    pipeline = SensorPipeline(site, threshold=site.count.continue_score, sample_stride=1)
    stride = -(-len(prepared.source) // MAX_SAMPLE_COUNT)
    learner = None
    for index, lazy_frame in enumerate(prepared.source.iter_lazy_frames()):
        if index % stride == 0:
            (result,) = detect_batch(pipeline, [(index, lazy_frame)])
            if result.grid_image:
                learner = learner or BackgroundLearner.from_grid(result.grid_image, site.camera, prepared.mount)
                learner.add_image(result.grid_image, result.heads, SAMPLE_INTERVAL_S, may_absorb=True)
    if learner is None:
        raise InputError(f"{prepared.source.name}: no sampled frame is usable. Check the files with `calotte info`.")
    return learner.get_background()
