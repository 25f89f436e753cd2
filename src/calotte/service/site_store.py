"""The site of a running service, and the edits of its file."""

import logging
import threading
from collections.abc import Callable
from copy import replace
from pathlib import Path

import msgspec

from calotte.config.atomic_file import write_atomically
from calotte.config.site import Site
from calotte.config.site_writer import save_site
from calotte.geometry.camera import Camera
from calotte.geometry.mount import Mount

logger = logging.getLogger("calotte")

MOUNT_OVERRIDE_SUFFIX = ".mount-options"

SiteTransform = Callable[[Site], Site]


class SiteStore:
    """Holds the current site, which any thread may read or edit.

    Attributes
    ----------
    site : Site
        The configured site, whose camera is not resolved. An edit replaces it.
    resolved_camera : Camera or None
        The camera that applies to the frames. None until the first frame.
    calibration_notes : tuple of str
        The camera settings that the latest calibration had to correct.
    edit_lock : threading.Lock
        Serializes the edits, which are slow.
    """

    def __init__(self, site: Site, path: Path, adopt_ids: SiteTransform = lambda site: site) -> None:
        """`adopt_ids` is applied to each site that comes from the file, so that a manual rename keeps its history."""
        self._adopt_ids = adopt_ids
        self.site = adopt_ids(site)
        self.resolved_camera: Camera | None = None
        self.calibration_notes: tuple[str, ...] = ()
        self.edit_lock = threading.Lock()
        self._path = path
        self._is_camera_pending = False  # whether the file was saved before the first frame

    def edit_site(self, transform: SiteTransform) -> None:
        """Apply `transform` to the site file, and make the result the current site."""
        with self.edit_lock:
            self.site = self.rewrite_file(transform)

    def reload_file(self) -> None:
        with self.edit_lock:
            self.site = self._load_file()

    def rewrite_file(self, transform: SiteTransform) -> Site:
        """Reload the site file, which preserves manual edits, apply `transform` and save. Needs `edit_lock`."""
        is_camera_unresolved = self.resolved_camera is None
        site = transform(self._load_file())
        if site.camera.fx is None:
            site = self.add_resolved_camera(site)
        save_site(site, self._path)
        self._is_camera_pending = is_camera_unresolved and site.camera.fx is None
        return site

    def add_resolved_camera(self, site: Site) -> Site:
        """Return `site` with the camera of the frames, so that other commands need no options to use its file."""
        camera = self.resolved_camera
        if camera is None:
            return site
        return replace(site, camera=replace(camera, fps=site.camera.fps or camera.fps))

    def save_missing_camera(self) -> None:
        """Add [camera] to a file that was saved before the first frame."""
        if self._is_camera_pending and self.resolved_camera:
            self.edit_site(lambda site: site)

    def apply_mount_override(self, override: Mount) -> None:
        """Save the mount of --height, --tilt and --roll, unless an earlier start has applied the same values.

        `override` has the site's value for each option that was not given.
        """
        record_path = self._path.with_suffix(MOUNT_OVERRIDE_SUFFIX)
        previous = _load_mount(record_path)
        current = self.site.mount
        if current is None or previous is None or _has_new_value(override, previous, current):
            self.edit_site(lambda site: site.replace_mount(override))
            logger.info("The mount is now %s.", override)
        elif override != current:
            logger.info("--height, --tilt and --roll are unchanged, so the later calibration stays: %s.", current)
        if override != previous:
            write_atomically(record_path, msgspec.json.encode(override))

    def _load_file(self) -> Site:
        if not self._path.exists():
            return self.site
        site = self._adopt_ids(Site.load(self._path))
        return replace(site, mount=site.mount or self.site.mount)


def _load_mount(path: Path) -> Mount | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Mount)
    except FileNotFoundError, msgspec.DecodeError:
        return None


def _has_new_value(override: Mount, previous: Mount, current: Mount) -> bool:
    keys = ("height", "tilt", "roll")
    return any(getattr(override, key) not in (getattr(previous, key), getattr(current, key)) for key in keys)
