"""Replace a file so that a crash or a full disk leaves either its old or its new content."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`. An existing file keeps its permissions, and a symbolic link its target."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.new")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
