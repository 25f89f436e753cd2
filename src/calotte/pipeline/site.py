"""The stateful part of the pipeline: heads in frame order in, tracks and events out."""

from typing import NamedTuple

from calotte.config.site import Site
from calotte.counting.counter import PeopleCounter
from calotte.counting.events import Event
from calotte.detection.results import FrameDetections
from calotte.errors import InputError
from calotte.tracking.config import TrackerConfig
from calotte.tracking.synchronization import FrameClock
from calotte.tracking.track import Track

MISSING_TIME_MESSAGE = "the frames have no timestamps, which tracking needs. Give --fps, or fps under [camera]."
MAX_UNTIMED_REPEAT_COUNT = 5  # of one timestamp, while the frame rate is unknown


class SiteUpdate(NamedTuple):
    time: float  # seconds: the frame's timestamp, repaired so that it never decreases
    tracks: list[Track]
    events: list[Event]
    detections: FrameDetections | None = None  # None if no frame caused the update


class SitePipeline:
    """Tracks people and counts them at a site's lines and zones."""

    def __init__(self, site: Site) -> None:
        self._clock = FrameClock(TrackerConfig(), site.camera.fps)
        self.counter = PeopleCounter(site, clock=self._clock)

    @property
    def site(self) -> Site:
        return self.counter.site

    def add_detections(self, detections: FrameDetections) -> SiteUpdate:
        """Process the next frame's heads and bodies."""
        if detections.time is None:
            raise InputError(f"{detections.source}: {MISSING_TIME_MESSAGE}")
        events = self.counter.update(detections.heads, detections.time, detections.index, bodies=detections.bodies)
        if self._clock.repeat_count > MAX_UNTIMED_REPEAT_COUNT and self._clock.frame_interval_s is None:
            raise InputError(
                f"{detections.source}: {self._clock.repeat_count + 1} consecutive frames have the same timestamp, so "
                "the frame rate is unknown. Give --fps, or fps under [camera]."
            )
        return SiteUpdate(self._clock.time, self.counter.tracks, events, detections)

    def advance_time(self, time: float) -> SiteUpdate:
        """End the tracks that have timed out by `time`, on the scale of `SiteUpdate.time`, while no frame arrives."""
        events = self.counter.advance_time(time)
        return SiteUpdate(time, self.counter.tracks, events)

    def update_site(self, site: Site) -> SiteUpdate:
        """Count by `site` from the next frame on."""
        events = self.counter.update_site(site)
        self._clock.fps = site.camera.fps
        return SiteUpdate(self._clock.time, self.counter.tracks, events)

    def finish_tracks(self) -> SiteUpdate:
        """End all tracks, as at the end of a recording."""
        return SiteUpdate(self._clock.time, [], self.counter.finish())
