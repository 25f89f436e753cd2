"""Detection, calibration and counting, called from Python on one core."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import io
import math
import tracemalloc
from functools import partial

import numpy as np
from PIL import Image
from timing import measure_best_time, simulate_doorway, time_call

import calotte
from calotte import Area, Head, HeadDetector, Line, Mount, Site
from calotte.detection.background_learner import downsample_to_grid
from calotte.detection.results import FrameDetections
from calotte.geometry.depth_image import DepthImage
from calotte.pipeline.measurements import measure_image
from calotte.pipeline.monitor.sensor_monitor import SensorMonitor
from calotte.pipeline.sensor import SensorPipeline
from calotte.pipeline.site import SitePipeline
from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import random_room
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage


def simulate_hall(frame_size, person_count):
    rng = RandomGenerator("hall")
    stage = Stage(Sensor.random(rng, "time of flight", frame_size, 95), Mount(4.5, 90)).add_floor()
    for i in range(person_count):
        person = Person.from_rng(rng, i, "standing", hard_cases=False)
        stage.add_person(person, ((i % 10 - 4.5) * 0.55, (i // 10 - 2) * 0.6), rng.uniform(-math.pi, math.pi))
    return stage.make_site(), stage.render_frame(rng).depth


def format_detection_time(site, depth):
    png = io.BytesIO()
    Image.fromarray(depth).save(png, "PNG")
    detect_s = measure_best_time(partial(HeadDetector(site).detect, depth), 20)
    decode_s = measure_best_time(lambda: np.array(Image.open(png)), 10)
    return f"{1e3 * detect_s:.2f} ms ({detect_s / decode_s:.2f})"


def print_image_times():
    print("| Image | Nobody | 5 people | 50 people |\n|---|--:|--:|--:|")
    for width, height in ((160, 120), (320, 240), (640, 480), (1280, 720)):
        cells = [format_detection_time(*simulate_hall((width, height), person_count)) for person_count in (0, 5, 50)]
        print(f"| {width}x{height} | {' | '.join(cells)} |")


def print_cloud_times():
    print("\n| Cloud | fast | paper | explain |\n|---|--:|--:|--:|")
    for frame_size in ((120, 90), (640, 480), (1680, 1260)):
        site, depth = simulate_hall(frame_size, 5)
        points = DepthImage(depth, 0.001, site.camera.get_intrinsics(depth.shape)).to_points()
        cloud = np.random.default_rng(0).permutation(points).astype("f4")
        fast_detector = HeadDetector(Site(mount=site.mount))
        paper_detector = HeadDetector(Site(mount=site.mount), "paper")
        functions = (fast_detector.detect, paper_detector.detect, fast_detector.explain)
        cells = [f"{1e3 * measure_best_time(partial(function, cloud)):.3g} ms" for function in functions]
        print(f"| {len(cloud):,} points | {' | '.join(cells)} |")


def print_worst_case_times():
    rng = RandomGenerator("rooms")
    sensor = Sensor.random(rng, "structured light", (640, 480), 58)
    mount = Mount(2.4, 25)
    detector = HeadDetector(Site(sensor.make_camera(), mount))
    depths = (random_room(rng, sensor, mount).render_frame(rng).depth for _ in range(200))
    times = [measure_best_time(partial(detector.detect, depth)) for depth in depths]
    median_s = np.median(times)
    p99_ratio = np.percentile(times, 99) / median_s
    print(
        f"\n200 different furnished rooms: median {1e3 * median_s:.2f} ms, 99th percentile {p99_ratio:.1f} times that"
    )
    noise_rng = np.random.default_rng(0)
    for block_size in (1, 8, 24):
        blocks = noise_rng.integers(500, 6000, (480 // block_size, 640 // block_size + 1))
        noise = np.kron(blocks, np.ones((block_size, block_size)))[:, :640].astype("u2")
        ratio = measure_best_time(partial(detector.detect, noise)) / median_s
        print(f"Noise in blocks of {block_size} pixels: {ratio:.1f} times that")


def print_calibration_time():
    site, frames = simulate_doorway((640, 480), 240)
    seconds = measure_best_time(partial(calotte.calibrate, np.array(frames), camera=site.camera))
    print(f"\ncalibrate: {1e3 * seconds:.0f} ms")


def print_monitor_cost(duration_s=600):
    """Run the pipelines of `count` on PNGs, and time the monitor's part: its measurements and all its checks."""
    site, frames = simulate_doorway((640, 480), 300)
    pngs = [io.BytesIO() for _ in frames]
    for depth, png in zip(frames, pngs, strict=True):
        Image.fromarray(depth).save(png, "PNG")
    sensor_pipeline = SensorPipeline.for_counting(site, site.camera.fps)
    site_pipeline = SitePipeline(site)
    monitor = SensorMonitor(site)

    def count_frame(index):
        frame = calotte.Frame(np.array(Image.open(pngs[index % len(pngs)])))
        result = sensor_pipeline.detect_frame(frame, index)
        site_pipeline.add_detections(result)
        return result

    def monitor_frame(result):
        image = DepthImage(frames[result.index % len(frames)], 0.001, site.camera.get_intrinsics(frames[0].shape))
        measure_image(image)  # Repeats the monitor's part of `detect_frame`, to time it.
        if result.grid_image:
            downsample_to_grid(image)
        monitor.add_result(result, result.time)
        monitor.run_pending_checks()

    times = []
    for index in range(round(duration_s * site.camera.fps)):
        result, counting_s = time_call(count_frame, index)
        times.append((counting_s, time_call(monitor_frame, result)[1]))
    counting_s, monitor_s = np.mean(times, axis=0)
    print(f"\nThe monitor: {1e3 * monitor_s:.3f} ms per frame, {monitor_s / (counting_s + monitor_s):.1%} of the total")


def print_counting_cost(frame_count=1_000_000):
    site = Site(lines=(Line("door", (-4, 0), (4, 0)),), zones=(Area("mat", ((-4, -1), (4, -1), (4, 1), (-4, 1))),))
    heads_by_frame = [
        [Head(np.array([0.7 * i - 3, (index / 25 + 0.8 * i) % 8 - 4, 1.6]), 0.1, 0.99) for i in range(10)]
        for index in range(200)
    ]
    pipeline = SitePipeline(site)

    def add_frames(indices, person_count):
        for index in indices:
            pipeline.add_detections(FrameDetections(index, "", index / 30, heads_by_frame[index % 200][:person_count]))

    print(f"\nTracking and counting 10 people: {time_call(add_frames, range(10_000), 10)[1] / 10:.3f} ms per frame")
    tracemalloc.start()
    add_frames(range(10_000, 20_000), 1)
    initial_bytes = tracemalloc.get_traced_memory()[0]
    add_frames(range(20_000, 20_000 + frame_count), 1)
    print(f"Memory grows by {tracemalloc.get_traced_memory()[0] - initial_bytes} bytes over {frame_count:,} frames")
    tracemalloc.stop()


if __name__ == "__main__":
    print_image_times()
    print_cloud_times()
    print_worst_case_times()
    print_calibration_time()
    print_monitor_cost()
    print_counting_cost()
