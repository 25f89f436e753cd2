"""CPU load and memory use of the service, and its totals on a year of events, over HTTP on loopback."""

import argparse
import sys
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

import httpx
import psutil
from timing import simulate_doorway

from calotte.config.site_writer import save_site

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "service"))
from running import ServiceProcess
from service_totals import run_totals_benchmarks

PREVIEW_PATHS = ("/api/tracks", "/api/picture.jpg")
METRIC_PATHS = ("/health", "/api/occupancy", "/api/totals?interval=1d", "/api/totals/view")


def stream_frames(service, frames, frame_count, fps):
    start = time.monotonic()
    for index in range(frame_count):
        time.sleep(max(start + index / fps - time.monotonic(), 0))
        service.write_frames(frames[index % len(frames)])


def simulate_viewer(url, stop_requested):
    """Poll like the web page: the preview every 0.1 s, and the metrics every second."""
    with httpx.Client(base_url=url, trust_env=False) as client:
        for iteration in count():
            paths = PREVIEW_PATHS + METRIC_PATHS if iteration % 10 == 0 else PREVIEW_PATHS
            for path in paths:
                client.get(path)
            if stop_requested.wait(0.1):
                return


def report_problems(service):
    """A problem can suspend counting, which would invalidate the measurement."""
    print(f"  Problems: {', '.join(service.get_problems()) or 'none'}")


def report_cpu_load(service, frames, viewer_count):
    process = psutil.Process(service.process.pid)
    stop_requested = threading.Event()
    viewers = [
        threading.Thread(target=simulate_viewer, args=(service.url, stop_requested)) for _ in range(viewer_count)
    ]
    for viewer in viewers:
        viewer.start()
    process.cpu_percent()  # Starts the measurement.
    stream_frames(service, frames, frame_count=900, fps=30)
    cpu_percent = process.cpu_percent()
    stop_requested.set()
    for viewer in viewers:
        viewer.join()
    dropped_count = service.get_json("/health")["dropped_frames"]
    print(f"640x480 at 30 fps, {viewer_count} viewers: {cpu_percent:.1f} % of a core, {dropped_count} dropped")
    report_problems(service)


def report_memory_use(service, frames):
    process = psutil.Process(service.process.pid)
    for frame_count in (10_000, 50_000, 50_000):
        stream_frames(service, frames, frame_count, fps=1500)
        processed_count = service.get_json("/health")["frames"]
        print(f"After {processed_count:,} frames: {process.memory_info().rss / 1e6:.1f} MB")
    report_problems(service)


def run_stream_benchmarks(directory):
    site, frames = simulate_doorway((640, 480), 300)
    save_site(site, directory / "site.toml")
    with ServiceProcess(directory, "-", "--shape", "640x480") as service:
        stream_frames(service, frames, frame_count=30, fps=30)  # Warm-up.
        for viewer_count in (0, 5):
            report_cpu_load(service, frames, viewer_count)

    site, frames = simulate_doorway((160, 120), 300)
    save_site(site, directory / "site.toml")
    with ServiceProcess(directory, "-", "--shape", "160x120", "--fps", 30) as service:
        report_memory_use(service, frames)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--totals", action="store_true", help="only the migration, page views and largest request")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        run_totals_benchmarks(directory)
        if not arguments.totals:
            run_stream_benchmarks(directory)
