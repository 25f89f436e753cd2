"""The time to read one frame of each format, small and large."""

import struct
import tempfile
from pathlib import Path

import av
import laspy
import lzf
import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.io import savemat
from timing import measure_best_time

from calotte import open_source
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.rooms import random_room
from calotte.simulation.sensors import Sensor

RECORDING_FRAME_COUNT = 50
FRAME_SIZES = ((160, 120), (1280, 720))
POINT_COUNTS = (10_000, 5_000_000)
MEMORY_BOUND_FORMATS = ("ply", "pcd")  # Large files of these are compared with a plain read and copy.


def write_pcd(path, point_count, encoding, payload):
    path.write_bytes(f"# .PCD\nFIELDS x y z\nPOINTS {point_count}\nDATA {encoding}\n".encode() + payload)


def write_compressed_pcd(path, points):
    compressed = lzf.compress(points.T.tobytes(), 2 * points.nbytes)
    write_pcd(path, len(points), "binary_compressed", struct.pack("<II", len(compressed), points.nbytes) + compressed)


def write_ply(path, points):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + points.tobytes())


def write_las(path, points):
    file = laspy.create(point_format=0)
    file.x, file.y, file.z = points.T
    file.write(path)


def write_xyz(path, points):
    template = "%.4f %.4f %.4f\n" * len(points)
    path.write_text(template % tuple(points.ravel().tolist()))


def write_bag(path, depth):
    is_ros1 = path.suffix == ".bag"
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialize_message = typestore.serialize_ros1 if is_ros1 else typestore.serialize_cdr
    message_type = "sensor_msgs/msg/Image"
    height, width = depth.shape
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        connection = writer.add_connection("/depth/image", message_type, typestore=typestore)
        for index in range(RECORDING_FRAME_COUNT):
            stamp = typestore.types["builtin_interfaces/msg/Time"](index, 0)
            ros1_fields = {"seq": index} if is_ros1 else {}
            header = typestore.types["std_msgs/msg/Header"](stamp=stamp, frame_id="", **ros1_fields)
            pixel_bytes = depth.view("u1").ravel()
            message = typestore.types[message_type](header, height, width, "16UC1", 0, 2 * width, pixel_bytes)
            writer.write(connection, index, serialize_message(message, message_type))


def write_mkv(path, depth):
    with av.open(str(path), "w", options={"allow_raw_vfw": "1"}) as container:
        stream = container.add_stream("rawvideo", 30, width=depth.shape[1], height=depth.shape[0], pix_fmt="gray16be")
        stream.metadata["title"] = "DEPTH"
        for _ in range(RECORDING_FRAME_COUNT):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(depth, "gray16be")))


DEPTH_WRITERS = {
    **dict.fromkeys(("png", "tiff", "pgm"), lambda path, depth: Image.fromarray(depth).save(path)),
    "pfm": lambda path, depth: Image.fromarray(depth.astype("f4")).save(path),
    "raw": lambda path, depth: depth.tofile(path),
    "npy": np.save,
    "npz": np.savez_compressed,
    "mat": lambda path, depth: savemat(path, {"depth": depth}),
    "csv": lambda path, depth: np.savetxt(path, depth, "%d", ","),
    "bag": write_bag,
    "ros2": write_bag,
    "mkv": write_mkv,
}
CLOUD_WRITERS = {
    "ply": write_ply,
    "pcd": lambda path, points: write_pcd(path, len(points), "binary", points.tobytes()),
    "compressed.pcd": write_compressed_pcd,
    "las": write_las,
    "laz": write_las,
    "xyz": write_xyz,
}


def benchmark_format(suffix, write_file, data):
    """Write `data`, time reading it, and return the text of a table cell."""
    frame_size = data.shape[::-1] if suffix == "raw" else None
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"sample.{suffix}")
        write_file(path, data)

        def read_frames():
            for frame in open_source(path, shape=frame_size):
                np.ascontiguousarray(frame.data)

        read_time_s = measure_best_time(read_frames)
        frame_count = len(open_source(path, shape=frame_size))
        cell = f"{1e3 * read_time_s / frame_count:.3g} ms"
        if suffix in MEMORY_BOUND_FORMATS and len(data) == max(POINT_COUNTS):
            copy_time_s = measure_best_time(lambda: np.fromfile(path, "u1").copy())
            cell += f", {read_time_s / copy_time_s:.2f} times `fromfile` and a copy"
    return cell


def print_table(header, writers, samples):
    print(f"\n| {header} |\n|---|--:|--:|")
    for suffix, write_file in writers.items():
        cells = [benchmark_format(suffix, write_file, data) for data in samples]
        print(f"| {suffix} | {' | '.join(cells)} |")


def main():
    rng = RandomGenerator(0)
    depths = [random_room(rng, Sensor.random(rng, "stereo", size)).render_frame(rng).depth for size in FRAME_SIZES]
    clouds = [np.random.default_rng(0).uniform(1, 5, (count, 3)).astype("f4") for count in POINT_COUNTS]
    print_table("Depth | 160x120 | 1280x720", DEPTH_WRITERS, depths)
    print_table("Cloud | 10,000 points | 5 million points", CLOUD_WRITERS, clouds)


if __name__ == "__main__":
    main()
