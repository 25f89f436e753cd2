"""Check output paths before any work is done, so that no output replaces an input or becomes one."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from calotte.errors import InputError

type FileId = tuple[int, int] | str  # the device and inode of an existing file, or else the resolved path


@dataclass(frozen=True)
class InputPaths:
    """The paths that a run reads. `calotte.workflows.inputs.collect_input_paths` builds it for a source."""

    iter_files: Callable[[], Iterable[str | Path]]  # called only if there is an output, as it visits every frame
    site_files: Sequence[Path]
    is_frame_path: Callable[[Path], bool]  # whether a file at that path would be listed as a frame

    def check_output(self, path: Path, *, is_site_update: bool = False) -> None:
        """Raise InputError if `path` is an input, also through a link, or if a later run would read it as a frame."""
        file_id = _get_file_id(path)
        is_site_file = not is_site_update and file_id in map(_get_file_id, self.site_files)
        if is_site_file or file_id in self._file_ids:
            cause = "this is an input, and would be lost" if path.exists() else "this would be read as ground truth"
            raise InputError(f"{path}: {cause}. Name another file.")
        if self.is_frame_path(path):
            raise InputError(
                f"{path}: this is among the input frames, where the next run would read it as one. "
                "Write it to another directory."
            )

    @cached_property
    def _file_ids(self) -> set[FileId]:
        return set(map(_get_file_id, self.iter_files()))


def _get_file_id(path: str | Path) -> FileId:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return os.path.realpath(path)
