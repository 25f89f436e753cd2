"""The file beside a site file that stores its `Background`: an NPZ archive of a JSON header and the cells."""

import io
import logging
import zipfile
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from calotte.config.atomic_file import write_atomically
from calotte.detection.background import Background, BackgroundCells
from calotte.geometry.camera import Camera, Intrinsics
from calotte.geometry.mount import Mount

logger = logging.getLogger("calotte")

MAX_UNCOMPRESSED_BYTES = 4 * 2**20  # A background takes about 80 kB.


class _Header(msgspec.Struct):
    format_version: Literal[1]
    intrinsics: Intrinsics
    camera: Camera
    mount: Mount


def get_background_path(site_path: Path) -> Path:
    """Return site.background for site.toml. With the suffix .npz, it would be listed as a frame of its directory."""
    return site_path.with_suffix(".background")


def save_background(background: Background, path: Path) -> None:
    """Write `background` to `path` atomically."""
    header = _Header(1, background.intrinsics, background.camera, background.mount)
    header_json = msgspec.json.encode(header, enc_hook=np.generic.item)
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(header_json, np.uint8), cells=np.stack(background.cells))
    write_atomically(path, buffer.getvalue())


def load_background(path: Path) -> Background | None:
    """Return the background in `path`, or None if there is none. An unusable file is logged, and counts as none."""
    try:
        return _read_background(path)
    except FileNotFoundError:
        return None
    except Exception as error:  # zipfile and NumPy raise many types for a corrupt archive.
        logger.warning("%s is not a usable background (%s). A new background replaces it.", path, error)
        return None


def _read_background(path: Path) -> Background:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
            raise ValueError(f"it holds more than {MAX_UNCOMPRESSED_BYTES:,} bytes")
        header_bytes = np.lib.format.read_array(archive.open("header.npy"), allow_pickle=False)
        header = msgspec.json.decode(header_bytes.tobytes(), type=_Header)
        cells = np.lib.format.read_array(archive.open("cells.npy"), allow_pickle=False)
    if cells.dtype != np.float32 or cells.ndim != 3 or not cells.size or not np.isfinite(cells).all():
        raise ValueError("its cells are not finite float32 images")
    if min(header.intrinsics.fx, header.intrinsics.fy) <= 0:
        raise ValueError("its focal length is not positive")
    return Background(BackgroundCells(*np.ascontiguousarray(cells)), header.intrinsics, header.camera, header.mount)
