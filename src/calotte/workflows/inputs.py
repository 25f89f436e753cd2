"""Collect the paths that a run reads, against which its outputs are checked."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from calotte.sources.listing import select_frame_suffixes
from calotte.sources.readers.ground_truth import CROSSINGS_FILE_NAME, LABELS_FILE_NAME, TRACKS_FILE_NAME
from calotte.sources.readers.raw import get_metadata_path
from calotte.sources.source import Source
from calotte.writers.paths import InputPaths
from calotte.writers.tracks import is_track_output

_BAG_SUFFIXES = (".db3", ".mcap", ".yaml")


def collect_input_paths(source: Source, *, site: object = None, camera: object = None) -> InputPaths:
    """Return the frames of `source` with their metadata and ground truth, and `site` and `camera` if they are paths."""
    listing = _FrameListing(source.name, source.paths)
    site_files = [Path(site)] if isinstance(site, str | os.PathLike) else []
    case_site_files = [case / "site.toml" for case in listing.case_directories]
    is_camera_file = isinstance(camera, str | os.PathLike) and Path(camera).is_file()

    def iter_files() -> Iterator[str | Path]:
        yield from source.paths
        for path in map(Path, source.paths):
            if get_metadata_path(path).is_file():
                yield get_metadata_path(path)
            if path.is_dir():
                yield from (member for member in path.iterdir() if member.suffix in _BAG_SUFFIXES)
        for case in listing.case_directories:
            yield from _list_ground_truth_files(case)
        if is_camera_file:
            yield str(camera)

    return InputPaths(iter_files, site_files + case_site_files, listing.is_frame_path)


def _list_ground_truth_files(case: Path) -> list[Path]:
    """`evaluate` would read labels and crossings as ground truth, so their names are reserved even if unused."""
    paths = [case / LABELS_FILE_NAME, case / CROSSINGS_FILE_NAME]
    tracks_path = case / TRACKS_FILE_NAME
    if tracks_path.is_file() and not is_track_output(tracks_path):
        paths.append(tracks_path)
    return paths


@dataclass(frozen=True)
class _FrameListing:
    """Predicts whether a new file would change the frames of a source."""

    source_name: str  # a file, a directory or a glob
    frame_paths: list[str]

    @cached_property
    def case_directories(self) -> set[Path]:
        spellings = (spelling for directory in self._directories for spelling in _list_spellings(directory))
        return {directory.parent for directory in spellings if directory.name == "depth"}

    def is_frame_path(self, path: Path) -> bool:
        return bool(self.frame_paths) and any(map(self._is_listed, _list_spellings(path)))

    @cached_property
    def _directories(self) -> set[Path]:
        return set(map(Path, set(map(os.path.dirname, self.frame_paths))))

    @cached_property
    def _directories_by_target(self) -> dict[Path, Path]:
        return {directory.resolve(): directory for directory in self._directories}

    @cached_property
    def _glob_pattern(self) -> re.Pattern[str]:
        absolute_glob = os.path.normpath(Path(glob.escape(str(Path.cwd()))) / self.source_name)
        return re.compile(glob.translate(absolute_glob, recursive=True))

    def _is_listed(self, path: Path) -> bool:
        """`path` must be absolute and normalized."""
        source_path = Path(self.source_name)
        output_directory = path.parent.resolve()
        if source_path.is_dir() and not self._is_bag_directory and self._is_shadowing(output_directory):
            return True
        if directory := self._directories_by_target.get(output_directory):
            is_whole_directory = source_path.is_dir() and not self._is_bag_directory
            if is_whole_directory or output_directory.name == "depth":
                return self._is_frame_name(path.name)
            if _mask_numbers(path.name) == _mask_numbers(Path(self.frame_paths[0]).name):
                return True  # another frame of the series from which the source was selected
            path = _list_spellings(directory / path.name)[0]
        return self._glob_pattern.match(str(path)) is not None and self._is_frame_name(path.name)

    @cached_property
    def _is_bag_directory(self) -> bool:
        return Path(self.frame_paths[0]).is_dir()

    def _is_shadowing(self, output_directory: Path) -> bool:
        """Return whether `output_directory` is in a new `depth` subdirectory, which would be read instead."""
        subdirectories = (directory / "depth" for directory in self._directories_by_target)
        return any(map(output_directory.is_relative_to, subdirectories))

    def _is_frame_name(self, name: str) -> bool:
        suffixes = select_frame_suffixes([self.frame_paths[0], name], allow_unknown=True)
        return not name.startswith(".") and Path(name).suffix.lower() in suffixes


def _list_spellings(path: Path) -> list[Path]:
    """Return the absolute path without and with its symbolic links resolved."""
    return [Path(os.path.abspath(path)), path.resolve()]  # noqa: PTH100


def _mask_numbers(name: str) -> str:
    return re.sub("[0-9]+", "0", name)
