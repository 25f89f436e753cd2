"""A file, a directory, a glob or an array as one stream of frames."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from copy import replace
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from itertools import accumulate, islice, repeat
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calotte.errors import InputError
from calotte.geometry.arrays import convert_to_array
from calotte.geometry.clouds import CloudTransform
from calotte.geometry.frame import Frame
from calotte.sources.errors import BadFrameError, translate_read_errors
from calotte.sources.listing import list_source_files
from calotte.sources.options import FrameRange, SourceOptions
from calotte.sources.readers.base import FrameLoader, OpenedFile
from calotte.sources.readers.registry import SINGLE_FRAME_SUFFIXES, identify_format
from calotte.sources.series import NameTime, read_name_times


def open_source(
    source: str | PathLike[str] | ArrayLike,
    *,
    depth_scale: float | None = None,
    shape: tuple[int, int] | None = None,
    topic: str | None = None,
    frames: FrameRange | None = None,
) -> Source:
    """Open a file, a directory, a glob or an array as a stream of frames.

    Parameters
    ----------
    source : path, glob or array-like
        An array holds one frame or a stack of frames.
    depth_scale : float, optional
        Metres per stored unit, for floats as well as integers.
    shape : (width, height), optional
        The size of raw frames, in pixels.
    topic : str, optional
        The topic of a recording, or the array name in an archive, if there is more than one.
    frames : (start, stop), range or slice, optional
        Read only the frames from index `start` up to, but excluding, `stop`. Either may be None.
    """
    options = SourceOptions(depth_scale=depth_scale, frame_size=shape, topic=topic, frames=frames)
    if not isinstance(source, str | PathLike):
        return Source("the array", [], options, array=convert_to_array(source))
    paths = list_source_files(os.fspath(source))
    return Source(str(source), paths, options, name_times=read_name_times(paths))


def open_with_options(source: Source | str | PathLike[str] | np.ndarray, options: SourceOptions) -> Source:
    if isinstance(source, Source):
        if options.frames is None:
            return source
        return replace(source, options=replace(source.options, frames=options.frames))
    return open_source(
        source, depth_scale=options.depth_scale, shape=options.frame_size, topic=options.topic, frames=options.frames
    )


@dataclass(frozen=True)
class NumberedFrame(Frame):
    """A frame of a series whose frame numbers have gaps."""

    periods: int = 0  # the frame periods since the first frame


def get_frame_time(frame: Frame, index: int, fps: float | None) -> float | None:
    """Return the frame's timestamp in seconds, else the time that `fps` gives it, else None."""
    if frame.time is None and fps:
        return (frame.periods if isinstance(frame, NumberedFrame) else index) / fps
    return frame.time


class LazyFrame(NamedTuple):
    """A frame that is decoded when it is called, on any thread."""

    source: Source
    path: str
    loader: FrameLoader
    name_time: NameTime | None = None

    @property
    def name(self) -> str:
        """The file name, with undecodable bytes replaced."""
        return os.path.basename(self.path.rstrip("/")).encode(errors="replace").decode()  # noqa: PTH119

    def __call__(self) -> Frame:
        source = self.source
        with translate_read_errors(self.path):
            frame = self.loader()
            time = None if frame.time is None else frame.time - source.start_time
            scale = source.options.depth_scale or frame.scale
            seconds, periods = self.name_time or NameTime()
            if periods is None:
                frame = Frame(frame.data, self.name, seconds if time is None else time, scale, metadata=frame.metadata)
            else:
                frame = NumberedFrame(frame.data, self.name, time, scale, periods, metadata=frame.metadata)
            if source.cloud_transform and frame.is_cloud:
                return source.cloud_transform.transform_frame(frame)
            return frame


@dataclass(frozen=True)
class Source:
    """An ordered sequence of frames, read on demand.

    Its length and its iterators cover only the range `options.frames`. Frame indices and times are relative to the
    first frame of the files, whatever the range.
    """

    name: str
    paths: list[str]
    options: SourceOptions = field(default_factory=SourceOptions)
    cloud_transform: CloudTransform | None = None  # maps clouds to the optical frame
    array: np.ndarray | None = None  # replaces `paths`
    time_origin: float | None = None  # `start_time` of the source that this one was selected from
    name_times: list[NameTime] | None = None  # for each of `paths`

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # Omit the cached properties: an OpenedFile holds closures, which cannot be pickled.
        return Source, tuple(getattr(self, source_field.name) for source_field in fields(self))

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Frame]:
        return (lazy_frame() for lazy_frame in self.iter_lazy_frames())

    @cached_property
    def indices(self) -> range:
        """The indices of the frames in the range `options.frames`."""
        frame_count = self._frame_offsets[-1]
        indices = range(frame_count)[self.options.frame_slice]
        if not indices:
            raise InputError(
                f"{self.name}: the range starts at frame {self.options.frame_slice.start}, but the last frame is "
                f"{frame_count - 1}. Correct --frames."
            )
        return indices

    @cached_property
    def first_file(self) -> OpenedFile:
        """The first file, whose camera, topic and notes apply to the whole source."""
        if self.array is not None:
            from calotte.sources.readers.arrays import open_array

            return open_array(self.array)
        return _open_file(self.paths[0], self.options)

    @property
    def format(self) -> str:
        return identify_format(Path(self.paths[0]), self.options).name if self.paths else "array"

    @property
    def is_recording(self) -> bool:
        try:
            return self.first_file.is_recording
        except BadFrameError:
            return False

    @cached_property
    def start_time(self) -> float:
        """The timestamp of the first readable frame, in seconds on the recording's clock."""
        if self.time_origin is not None:
            return self.time_origin
        if self.is_recording:
            for loader in self.first_file.iter_loaders():
                with suppress(BadFrameError), translate_read_errors(self.name):
                    return loader().time or 0.0
        return 0.0

    def get_frame_path(self, index: int) -> str:
        return self.paths[self._find_file_range(index, index + 1).start] if self.paths else self.name

    def select_files(self, start: int, stop: int) -> tuple[Source, int]:
        """Return a source of the files that hold frames [`start`, `stop`), and the index of its first frame.

        Its paths are absolute, for use in another process.
        """
        file_range = self._find_file_range(start, stop)
        file_slice = slice(file_range.start, file_range.stop)
        files = replace(
            self,
            paths=[str(Path(path).absolute()) for path in self.paths[file_slice]],
            options=replace(self.options, frames=None),
            time_origin=self.start_time,
            name_times=self._frame_name_times and self._frame_name_times[file_slice],
        )
        return files, self._frame_offsets[file_range.start]

    def iter_lazy_frames(self, start: int = 0, stop: int | None = None) -> Iterator[LazyFrame]:
        """Yield the frames at offsets [`start`, `stop`) from the start of the range, without decoding them."""
        indices = self.indices[start:stop]
        return self.iter_frames_by_index(indices.start, indices.stop)

    def iter_frames_by_index(self, start: int, stop: int | None = None) -> Iterator[LazyFrame]:
        """Yield the frames of the range whose indices are in [`start`, `stop`), without decoding them."""
        start = max(start, self.indices.start)
        stop = self.indices.stop if stop is None else min(stop, self.indices.stop)
        name_times = self._frame_name_times
        for file_index in self._find_file_range(start, stop):
            path = self.paths[file_index] if self.paths else self.name
            offset = self._frame_offsets[file_index]
            frame_count = self._frame_offsets[file_index + 1] - offset
            if frame_count == 1 and self.paths:
                name_time = name_times[file_index] if name_times else None
                yield LazyFrame(self, path, partial(self._load_single_frame, file_index), name_time)
                continue
            next_index = max(start - offset, 0)
            stop_index = min(stop - offset, frame_count)
            try:
                with translate_read_errors(path):
                    for loader in islice(self._get_file(file_index).iter_loaders(), next_index, stop_index):
                        next_index += 1
                        yield LazyFrame(self, path, loader)
            except BadFrameError as error:  # A truncated recording: every remaining frame raises when it is loaded.
                yield from repeat(LazyFrame(self, path, partial(_raise_error, error)), stop_index - next_index)

    @property
    def _frame_name_times(self) -> list[NameTime] | None:
        """`name_times`, if each file is one frame."""
        return self.name_times if self._frame_offsets[-1] == len(self.paths) else None

    @cached_property
    def _frame_offsets(self) -> list[int]:
        """The index of each file's first frame, followed by the total frame count."""
        if not self.paths:
            return [0, self.first_file.frame_count]
        return list(accumulate(map(self._count_frames, range(len(self.paths))), initial=0))

    def _count_frames(self, file_index: int) -> int:
        if os.path.splitext(self.paths[file_index])[1].lower() in SINGLE_FRAME_SUFFIXES:  # noqa: PTH122
            return 1
        try:
            return self._get_file(file_index).frame_count
        except BadFrameError:
            return 1  # The error is raised again when that frame is loaded.

    def _find_file_range(self, start: int, stop: int) -> range:
        """Return the indices of the files that hold frames [`start`, `stop`)."""
        return range(bisect_right(self._frame_offsets, start) - 1, bisect_left(self._frame_offsets, stop))

    def _get_file(self, file_index: int) -> OpenedFile:
        return _open_file(self.paths[file_index], self.options) if file_index else self.first_file

    def _load_single_frame(self, file_index: int) -> Frame:
        loader = next(self._get_file(file_index).iter_loaders())
        return loader()


def _open_file(path: str, options: SourceOptions) -> OpenedFile:
    with translate_read_errors(path):
        opened_file = identify_format(Path(path), options).reader(Path(path), options)
        if opened_file.frame_count == 0:
            raise InputError("the file has no frames. Record it again.")
        return opened_file


def _raise_error(error: BadFrameError) -> Frame:
    raise error
