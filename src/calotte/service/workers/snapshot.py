"""The latest frame and counting state, as other threads read them."""

from typing import NamedTuple

from calotte.config.site import Site
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.tracking.track import Track
from calotte.writers.records import Record

MAX_TIME_SINCE_UPDATE_S = 0.3  # A track that has been undetected for longer is not displayed.


class Snapshot(NamedTuple):
    frame: Frame
    site: Site  # With the resolved camera.
    tracks: list[Record]
    zone_occupancy: dict[str, int]

    def to_depth_image(self) -> DepthImage:
        return DepthImage.from_frame(self.frame, self.site.camera)


def encode_visible_tracks(tracks: list[Track]) -> list[Record]:
    """Return the records of /api/tracks. They are copies, because the tracker mutates its tracks."""
    return [
        {"id": track.id, "x": track.x, "y": track.y, "z": track.z, "speed": track.speed, "height": track.height}
        for track in tracks
        if track.time_since_update < MAX_TIME_SINCE_UPDATE_S
    ]
