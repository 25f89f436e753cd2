from copy import replace

from running import ServiceProcess, wait_until

from calotte import Area, Frame
from calotte.config.site_writer import save_site
from calotte.service.site_store import SiteStore
from calotte.service.storage.redraw_flag import RedrawFlag
from calotte.service.workers.event_writer import EventWriter
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.service.workers.frame_reader import FrameReader, ReceivedFrame
from calotte.sources.drivers.live import Connection, LiveSource
from calotte.sources.options import DEFAULT_OPTIONS


def test_tracks_end_when_frames_stop(doorway, door_frames, tmp_path):
    zone = Area("footprint", ((-4, -4), (4, -4), (4, 4), (-4, 4)))
    save_site(replace(doorway.site, zones=(zone,)), tmp_path / "site.toml")
    remaining_frames = iter(door_frames)

    def get_zone_occupancy():
        return service.get_json("/api/occupancy")["zones"].get(zone.name)

    def write_and_get_occupancy():
        service.write_frames(next(remaining_frames))
        return get_zone_occupancy()

    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", doorway.fps) as service:
        wait_until(write_and_get_occupancy)
        wait_until(lambda: any(event["type"] == "leave" for event in service.get_json("/api/events")))
        wait_until(lambda: get_zone_occupancy() == 0)
        assert service.get_json("/api/tracks") == []


def test_frozen_sensor_is_reported_despite_constant_timestamps(doorway, door_frames, database, tmp_path):
    frames = [Frame(door_frames[0], time=5.0)] * 70
    reader = FrameReader(LiveSource("stalled sensor", lambda: Connection(None, iter([]))))
    processor = FrameProcessor(
        reader,
        EventWriter(database),
        RedrawFlag(database),
        site_store=SiteStore(doorway.site, tmp_path / "site.toml"),
        stored_background=None,
        source_options=DEFAULT_OPTIONS,
        check=False,
    )
    for frame in frames:
        processor._process_frame(ReceivedFrame(frame, None, 0.0))
    assert "frozen" in processor.monitor.problems
    assert len(processor.recent_frames) == 9
