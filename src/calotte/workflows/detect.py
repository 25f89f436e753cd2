"""Detect the heads in every frame of a source, and write them out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from copy import replace
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calotte.config.site import Site
from calotte.detection.detector import Method
from calotte.detection.results import Explanation, FrameDetections, Head
from calotte.errors import InputError
from calotte.geometry.mount import Mount
from calotte.pipeline.batch import Workers, detect_source
from calotte.pipeline.jobs import detect_batch
from calotte.pipeline.sensor import SensorPipeline
from calotte.plots.overlays import FrameView, draw_heads
from calotte.sources.options import SourceOptions
from calotte.sources.source import Source
from calotte.workflows.preparation import SiteLike, SourceLike, prepare_source
from calotte.writers.heads import COLUMNS, encode_detections, iter_head_rows, write_explanation
from calotte.writers.paths import InputPaths
from calotte.writers.records import RECORD_SUFFIXES, Record, RecordWriter, check_output_path
from calotte.writers.resume import find_last_complete_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Formats for the frame index.
IMAGE_NAME = "{:06}-heads.png"
EXPLANATION_NAMES = ("{:06}-mixture.json", "{:06}-mixture.npz", "{:06}-mixture.png")


@dataclass(frozen=True)
class SourceDetections(Sequence[FrameDetections]):
    """Each frame's heads, with the site that was used."""

    frames: list[FrameDetections]
    source: Source
    site: Site

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> Any:
        return self.frames[index]

    @property
    def heads(self) -> list[Head]:
        """The heads of all frames."""
        return [head for frame in self.frames for head in frame.heads]

    def rows(self) -> list[Record]:
        """Return a flat record for each head, as `pandas.DataFrame` takes them."""
        rows = (row for frame in self.frames if frame.heads for row in iter_head_rows(encode_detections(frame)))
        return [{column: row.get(column) for column in COLUMNS} for row in rows]

    def plot(self, index: int = 0) -> Figure:
        """Return a figure of the depth of frame `index`, with its heads circled."""
        from calotte.plots.figures import plot_image  # matplotlib is slow to import.

        detections = self.frames[index]
        lazy_frame = next(self.source.iter_frames_by_index(detections.index))
        image = draw_heads(FrameView.from_frame(lazy_frame(), self.site.camera, self.site.mount), detections.heads)
        return plot_image(image, f"Frame {detections.index}, heads: {len(detections.heads)}")


def detect(
    source: SourceLike,
    *,
    site: SiteLike = None,
    mount: Mount | None = None,
    check: bool = True,
    method: Method = "fast",
    threshold: float | None = None,
    workers: Workers | None = None,
    **options: Any,
) -> SourceDetections:
    """Detect the heads in a file, a directory, a glob or an array.

    Parameters
    ----------
    site : Site or path, optional
    mount : Mount, optional
        Overrides the site's. Without either, the mount is estimated from the floor.
    check : bool
        Whether to raise `InputError` for settings that the frames contradict.
    **options
        `camera` (a Camera, a preset's name or an intrinsics file), `fps`, `depth_scale`, `shape`, `topic` and
        `sensor_position`. Each overrides the site and the source's own metadata.
    """
    prepared = prepare_source(source, SourceOptions.from_keywords(**options), site=site, mount=mount, check=check)
    results = detect_source(prepared.source, SensorPipeline(prepared.site, method, threshold), workers)
    return SourceDetections(list(results), prepared.source, prepared.site)


def detect_to_files(
    source: Source,
    pipeline: SensorPipeline,
    *,
    inputs: InputPaths,
    output_path: Path | None = None,
    image_directory: Path | None = None,
    explanation_directory: Path | None = None,
    workers: Workers | None = None,
    resume: bool = False,
) -> Iterator[FrameDetections]:
    """Yield each frame's heads after they are written to the requested outputs."""
    if resume and not output_path:
        raise InputError("--resume continues an output file. Name it with --output.")
    for directory, name_formats in ((image_directory, [IMAGE_NAME]), (explanation_directory, EXPLANATION_NAMES)):
        if directory:
            for index, name_format in product(source.indices, name_formats):
                inputs.check_output(directory / name_format.format(index))
    with ExitStack() as stack:
        writer = None
        start_index = 0
        if output_path:
            check_output_path(output_path, RECORD_SUFFIXES, inputs)
            writer = stack.enter_context(RecordWriter(output_path, COLUMNS, iter_head_rows, append=resume))
            if resume and output_path.exists():
                start_index = _truncate_for_resume(source, pipeline, output_path, writer)
        for directory in filter(None, (image_directory, explanation_directory)):
            directory.mkdir(parents=True, exist_ok=True)
            pipeline = replace(pipeline, keep_frames=True)
        for result in detect_source(source, pipeline, workers, start_index=start_index):
            if writer:
                writer.write_record(encode_detections(result))
            if image_directory and result.frame:
                view = FrameView.from_frame(result.frame, pipeline.site.camera, pipeline.site.mount)
                draw_heads(view, result.heads).save(image_directory / IMAGE_NAME.format(result.index), compress_level=1)
            if explanation_directory and result.frame:
                _save_explanation(pipeline.detector.explain(result.frame), result.index, explanation_directory)
            yield result


def _save_explanation(explanation: Explanation, frame_index: int, directory: Path) -> None:
    from calotte.plots.spheres import plot_explanation  # matplotlib is slow to import.

    summary_path, points_path, plot_path = (directory / name.format(frame_index) for name in EXPLANATION_NAMES)
    write_explanation(explanation, summary_path, points_path)
    plot_explanation(explanation).savefig(plot_path)


def _truncate_for_resume(source: Source, pipeline: SensorPipeline, output_path: Path, writer: RecordWriter) -> int:
    """Truncate `output_path` after its last complete frame, and return the index of the next frame."""
    written = find_last_complete_frame(output_path, source.indices.start)
    if written is None:
        os.truncate(output_path, 0)
        return 0
    lazy_frames = source.iter_frames_by_index(written.frame_index, written.frame_index + 1)
    results = detect_batch(pipeline, enumerate(lazy_frames, written.frame_index))
    if [writer.format_record(encode_detections(result)).encode() for result in results] != [written.content]:
        raise InputError(
            f"{output_path}: its frame {written.frame_index} differs from what this source and these settings give. "
            "Resume with those of the first run, or omit --resume to start again."
        )
    os.truncate(output_path, written.end_offset)
    return written.frame_index + 1
