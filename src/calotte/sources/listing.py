"""List the files of a source in frame order."""

import glob
import os
from pathlib import Path

from calotte.errors import InputError, prefix_errors
from calotte.sources.readers.registry import SUPPORTED_SUFFIXES, TEXT_SUFFIXES
from calotte.sources.series import sort_paths

_GLOB_REMEDY = "Select the frames with a quoted glob, such as 'depth/*.png'."


def list_source_files(path_or_glob: str) -> list[str]:
    """Return the paths in natural order. A ROS 2 bag directory counts as one file."""
    path = Path(path_or_glob)
    if path.is_file() or (path / "metadata.yaml").is_file():
        return [path_or_glob]
    if (path / "depth").is_dir():  # A case directory, or a data set that separates colour from depth.
        return list_source_files(str(path / "depth"))
    if path.is_dir():
        paths = [entry.path for entry in os.scandir(path) if entry.is_file() and not entry.name.startswith(".")]
    else:
        paths = [match for match in glob.glob(path_or_glob, recursive=True) if Path(match).is_file()]  # noqa: PTH207
        if not paths:
            raise InputError(f"{path_or_glob}: no such file or directory. Check the path.")

    suffixes = select_frame_suffixes(paths, allow_unknown=not path.is_dir())
    if not suffixes:
        raise InputError(f"{path_or_glob}: found no depth images, clouds or recordings. {_GLOB_REMEDY}")
    if len(suffixes) > 1:
        suffix_list = ", ".join(sorted(suffixes))
        raise InputError(f"{path_or_glob}: found files of several types ({suffix_list}). {_GLOB_REMEDY}")
    (suffix,) = suffixes
    with prefix_errors(path_or_glob):
        return sort_paths([name for name in paths if name.lower().endswith(suffix)])


def select_frame_suffixes(paths: list[str], *, allow_unknown: bool) -> set[str]:
    suffixes = {Path(path).suffix.lower() for path in paths}
    if suffixes & SUPPORTED_SUFFIXES or not allow_unknown:
        suffixes &= SUPPORTED_SUFFIXES
    # Text files beside other formats are notes or labels, and so are .txt files beside other text formats.
    return (suffixes - TEXT_SUFFIXES) or (suffixes - {".txt"}) or suffixes
