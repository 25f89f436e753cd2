"""Every format round-trips, and a corrupt file gives frames or an InputError."""

import io
import struct
import sys
from functools import partial

import lzf
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from calotte import InputError
from calotte.sources.errors import CorruptFileError
from calotte.sources.readers.rvl import decode_rvl

SEEDED_SETTINGS = settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
CLOUDS = arrays(np.float32, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(-1e6, 1e6, width=32))
DEPTH_IMAGES = arrays(np.uint16, st.tuples(st.integers(5, 12), st.integers(8, 12)))


def encode_rows(array, separator=" "):
    return "".join(separator.join(map(repr, row)) + "\n" for row in array.tolist()).encode()


def encode_csv(points):
    return b"id,X,Y,Z\r\n" + b"".join(b"7," + line for line in encode_rows(points, ",").splitlines(True))


def encode_pcd(points, encoding):
    records = np.column_stack([np.zeros((len(points), 2), "f4"), points[:, ::-1]])
    header = "# .PCD\nFIELDS n z y x\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 2 1 1 1\n"
    header += f"WIDTH {len(points)}\nHEIGHT 1\nDATA {encoding}\n"
    field_major_bytes = records.T.tobytes()
    compressed = lzf.compress(field_major_bytes, 2 * len(field_major_bytes) + 20)
    payloads = {
        "ascii": encode_rows(records),
        "binary": records.tobytes(),
        "binary_compressed": struct.pack("<II", len(compressed), len(field_major_bytes)) + compressed,
    }
    return header.encode() + payloads[encoding]


def encode_ply(points, encoding):
    header = f"ply\nformat {encoding} 1.0\nelement face 1\nproperty list uchar int corners\n"
    header += f"element vertex {len(points)}\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
    if encoding == "ascii":
        return header.encode() + b"2 0 0\n" + encode_rows(points)
    byte_order = ">" if "big" in encoding else "<"
    return header.encode() + struct.pack(f"{byte_order}Bii", 2, 0, 0) + points.astype(f"{byte_order}f4").tobytes()


def encode_binary_pgm(depth):
    return f"P5 # a comment\n{depth.shape[1]} {depth.shape[0]}\n65535\n".encode() + depth.astype(">u2").tobytes()


def encode_ascii_pgm(depth):
    return f"P2\n{depth.shape[1]} {depth.shape[0]}\n65535\n".encode() + encode_rows(depth)


def encode_rvl(depth):
    """Encode every pixel as a run of length one."""
    integers = []
    previous_value = 0
    for value in depth.ravel().tolist():
        if value == 0:
            integers += [1, 0]
            continue
        delta = value - previous_value
        integers += [0, 1, 2 * delta if delta >= 0 else -2 * delta - 1]
        previous_value = value
    nibbles = []
    for integer in integers:
        while integer > 7:
            nibbles.append(8 | integer & 7)
            integer >>= 3
        nibbles.append(integer)
    hex_digits = "".join(f"{nibble:x}" for nibble in nibbles) + "0" * (-len(nibbles) % 8)
    words = np.frombuffer(bytes.fromhex(hex_digits), ">u4").astype("<u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.tobytes()


def save_to_bytes(save_array, array):
    buffer = io.BytesIO()
    save_array(buffer, array)
    return buffer.getvalue()


CLOUD_ENCODERS = {
    **{f"pcd {name}": partial(encode_pcd, encoding=name) for name in ("ascii", "binary", "binary_compressed")},
    **{
        f"ply {name}": partial(encode_ply, encoding=name)
        for name in ("ascii", "binary_little_endian", "binary_big_endian")
    },
    "xyz": encode_rows,
    "csv": encode_csv,
    "npy": partial(save_to_bytes, np.save),
}
DEPTH_ENCODERS = {
    "binary pgm": encode_binary_pgm,
    "ascii pgm": encode_ascii_pgm,
    "png": partial(save_to_bytes, lambda file, depth: Image.fromarray(depth).save(file, "PNG")),
    "npz": partial(save_to_bytes, lambda file, depth: np.savez(file, depth=depth, pose=np.eye(4))),
    "float64 tiff": partial(save_to_bytes, lambda file, depth: tifffile.imwrite(file, depth.astype(float))),
}


@pytest.mark.parametrize("format_name", CLOUD_ENCODERS)
@SEEDED_SETTINGS
@given(CLOUDS)
def test_cloud_round_trips(read_frames, format_name, points):
    assert np.array_equal(read_frames(CLOUD_ENCODERS[format_name](points)), [points])


@pytest.mark.parametrize("format_name", DEPTH_ENCODERS)
@SEEDED_SETTINGS
@given(DEPTH_IMAGES)
def test_depth_image_round_trips(read_frames, format_name, depth):
    assert np.array_equal(read_frames(DEPTH_ENCODERS[format_name](depth)), [depth])


@SEEDED_SETTINGS
@given(DEPTH_IMAGES)
def test_rvl_round_trips_and_rejects_truncated_data(depth):
    assert np.array_equal(decode_rvl(encode_rvl(depth)), depth)
    with pytest.raises(CorruptFileError, match="RVL"):
        decode_rvl(encode_rvl(depth)[:-8])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_name", [*CLOUD_ENCODERS, *DEPTH_ENCODERS])
def test_fuzzed_file_gives_frames_or_an_error_with_its_path(read_frames, tmp_path, format_name):
    rng = np.random.default_rng(0)
    if format_name in CLOUD_ENCODERS:
        valid_bytes = CLOUD_ENCODERS[format_name](rng.normal(size=(20, 3)).astype("f4"))
    else:
        valid_bytes = DEPTH_ENCODERS[format_name](rng.integers(500, 900, (8, 9), "u2"))
    error_count = 0
    for trial in range(200):
        if trial % 2:
            fuzzed_bytes = valid_bytes[: rng.integers(len(valid_bytes))]
        else:
            fuzzed_bytes = bytearray(valid_bytes)
            for offset in rng.integers(min(len(valid_bytes), 200), size=2):
                fuzzed_bytes[offset] = rng.choice([*b"9-\n ", rng.integers(256)])
        try:
            read_frames(fuzzed_bytes)
        except InputError as error:
            error_count += 1
            assert str(error).startswith(f"{tmp_path / 'frame'}: ")
    assert error_count > 20


@pytest.mark.parametrize(
    ("file_bytes", "message"),
    [
        (b"ply\nformat binary_little_endian 1.0\nelement vertex 9000000000\nproperty float x\nend_header\n", "limit"),
        (b"ply\nformat ascii 1.0\nelement vertex 1\nproperty flot x\nend_header\n", "unknown field type 'flot'"),
        (b"# .PCD\nFIELDS x y z\nPOINTS 100000000\nDATA binary\n123", "expected 1,200,000,000 payload bytes, got 3"),
        (b"# .PCD\nFIELDS x y z\nCOUNT 1 1 0\nPOINTS 1\nDATA binary\n12345678", "expected 12 payload bytes, got 8"),
        (b"P5 90000 90000 65535\n", "limit"),
        (b"\x00\x01\x02" * 100, "--shape"),
    ],
)
def test_oversized_or_invalid_header_is_rejected(read_frames, file_bytes, message):
    with pytest.raises(InputError, match=message):
        read_frames(file_bytes)


def test_raw_uint16_is_distinguished_from_float32(read_frames):
    depth_mm = np.random.default_rng(0).integers(800, 3000, (2, 8, 10), "u2")
    assert np.array_equal(read_frames(depth_mm.tobytes(), "a.raw", shape=(10, 8)), depth_mm)
    depth_m = depth_mm.astype("f4") / 1000
    assert np.array_equal(read_frames(depth_m.tobytes(), "a.raw", shape=(10, 8)), depth_m)


def test_missing_extra_error_names_the_install_command(read_frames, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(InputError, match=r"pip install '\.\[las\]'"):
        read_frames(b"LASF" + bytes(300))
