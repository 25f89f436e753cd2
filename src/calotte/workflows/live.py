"""Open a live source by name."""

import logging
from copy import replace
from itertools import chain, repeat
from pathlib import Path

from calotte.config.site import Site
from calotte.errors import InputError
from calotte.simulation.doorway import make_demo_doorway
from calotte.sources.drivers import live
from calotte.sources.drivers.live import Connection, LiveSource
from calotte.sources.drivers.realsense import open_realsense
from calotte.sources.options import DEFAULT_OPTIONS, SourceOptions
from calotte.workflows.preparation import resolve_source

logger = logging.getLogger("calotte")


def is_sensor_source(name: str) -> bool:
    """Return whether the source `name` shows the site as it is now, unlike a recording or the demo."""
    driver, _, device = name.partition(":")
    return name == "-" or (driver == "realsense" and not Path(device).is_file())


def open_live_source(
    name: str,
    options: SourceOptions = DEFAULT_OPTIONS,
    *,
    site: Site | None = None,
    check: bool = True,
    real_time: bool = True,
    loop: bool = False,
) -> LiveSource:
    """Open "realsense[:SERIAL]", "-" for standard input, "demo", or replay anything that `open_source` opens."""
    if name == "-":
        return live.open_standard_input(options.frame_size, options.depth_scale, options.fps, check=check)
    if name == "realsense" or name.startswith("realsense:"):
        return open_realsense(name.partition(":")[2])
    if name == "demo":
        source = LiveSource(name, lambda: live.connect_doorway(make_demo_doorway()))
    else:
        source = _open_replay(name, options, site, check, loop)

    def open_throttled_connection() -> Connection:
        camera, frames = source.open_connection()
        return Connection(camera, live.throttle_to_real_time(frames))

    return replace(source, open_connection=open_throttled_connection) if real_time else source


def _open_replay(name: str, options: SourceOptions, site: Site | None, check: bool, loop: bool) -> LiveSource:
    prepared = resolve_source(name, options, site=site)
    # A distant scene may be a high mount's. The monitor then tests the unit against the floor.
    prepared.check_frames(check and prepared.site.mount is None)
    prepared.check_timestamps()
    source = prepared.source
    camera = prepared.site.camera
    if (mount := prepared.site.mount) and prepared.adapt_mount(mount) != mount:
        raise InputError(f"{name}: the angles under [mount] contradict the cloud's up axis. Run `calotte calibrate`.")
    for note in prepared.notes:
        logger.info(note)

    def open_connection() -> Connection:
        frames = chain.from_iterable(repeat(source) if loop else [source])
        return Connection(camera, live.assign_times(frames, camera.fps) if camera.fps else frames)

    return LiveSource(name, open_connection, source.cloud_transform)
