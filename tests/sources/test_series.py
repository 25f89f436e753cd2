import pickle
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from calotte import InputError, open_source
from calotte.sources.series import read_name_times, sort_paths
from calotte.sources.source import get_frame_time

OFFSETS_MS = [0, 40, 90, 130, 175, 3_600_000]  # The fraction of a second wraps after the second.
START_MS = 1_700_000_000_950
START_DATE = datetime.fromisoformat("2023-12-31 23:59:59.950")


def format_date(offset_ms, template):
    return (START_DATE + timedelta(milliseconds=offset_ms)).strftime(template)


NAME_FORMATS = {
    "TUM": lambda offset: f"{(START_MS + offset) / 1000:.6f}",
    "shortest float": lambda offset: f"{(START_MS + offset) / 1000}",
    "milliseconds": lambda offset: f"depth_{START_MS + offset}",
    "microseconds": lambda offset: f"cam1-{START_MS + offset}000",
    "nanoseconds": lambda offset: f"{START_MS + offset}000000",
    "RealSense": lambda offset: f"a_Depth_{START_MS + offset}.45678901234567",
    "RealSense device clock": lambda offset: f"a_Depth_{9950 + offset}.45678901234567",
    "two integers": lambda offset: "{}_{}000000".format(*divmod(START_MS + offset, 1000)),
    "unpadded nanoseconds": lambda offset: "{}.{}000000".format(*divmod(START_MS + offset, 1000)),
    "simulation time": lambda offset: f"{9.95 + offset / 1000:.6f}",
    "index first": lambda offset: f"frame{OFFSETS_MS.index(offset)}_{START_MS + offset}",
    "ISO": lambda offset: format_date(offset, "%Y-%m-%dT%H:%M:%S.%fZ"),
    "dashes": lambda offset: format_date(offset, "depth_%Y-%m-%d-%H-%M-%S-%f")[:-3],
    "compact": lambda offset: format_date(offset, "%Y%m%d%H%M%S%f")[:-3],
}


def write_frames(directory, stems):
    for stem in stems:
        Image.fromarray(np.full((8, 8), 1000, np.uint16)).save(directory / f"{stem}.png")


@pytest.mark.parametrize("name_format", NAME_FORMATS)
def test_timestamps_in_names_give_order_and_times(name_format):
    paths = [f"depth/{NAME_FORMATS[name_format](offset)}.png" for offset in OFFSETS_MS]
    assert sort_paths(paths[::-1]) == paths
    assert [1000 * time.seconds for time in read_name_times(paths)] == pytest.approx(OFFSETS_MS)


def test_frames_that_share_a_second_are_spread_over_it():
    paths = [f"20240101_1200{(index + 3) // 4:02}_{index:06}.png" for index in range(11)]
    assert [time.seconds for time in read_name_times(paths)] == [index / 4 for index in range(11)]


@pytest.mark.parametrize(
    ("template", "numbers"),
    [
        ("{:010}", range(5, 15)),
        ("{}", [0, 10, 20, 30, 39]),
        ("{}", [1000, 1033, 1067, 1100, 1133]),
        ("{}", [0, 2, 5, 7, 10]),
        ("20240101_120000_{:03}", range(0, 100, 10)),
        ("1700000000_{:06}", range(10)),
        ("cam0.{:04}", range(10)),
        ("{}", [1_700_000_000]),
    ],
)
def test_regular_frame_numbers_give_no_times(template, numbers):
    assert read_name_times([template.format(number) + ".png" for number in numbers]) is None


@pytest.mark.parametrize(
    ("stems", "expected_times"),
    [
        (["7", "8", "9", "12", "13", "107"], [0, 0.1, 0.2, 0.5, 0.6, 10]),
        (["0", "10", "20", "50", "60", "70"], [0, 0.1, 0.2, 0.5, 0.6, 0.7]),
        ([f"1700000000.{digit}" for digit in "012789"], [0, 0.1, 0.2, 0.7, 0.8, 0.9]),
    ],
)
def test_times_are_the_same_in_a_range_and_in_a_pickled_selection(tmp_path, stems, expected_times):
    write_frames(tmp_path, stems)
    times = [get_frame_time(frame, index, 10) for index, frame in enumerate(open_source(tmp_path))]
    assert times == pytest.approx(expected_times)

    source = open_source(tmp_path, frames=(2, None))
    assert [get_frame_time(frame, index, 10) for index, frame in enumerate(source, 2)] == times[2:]
    files, index_offset = pickle.loads(pickle.dumps(source.select_files(3, 5)))
    assert [get_frame_time(frame, index, 10) for index, frame in enumerate(files, index_offset)] == times[3:5]


@pytest.mark.parametrize(
    "templates",
    [("depth_{}", "filtered_{}"), ("{}", "{}_smooth"), ("cam0_{}", "cam1_{}"), ("a_170000000{}.5", "b_170000000{}.6")],
)
def test_two_series_are_an_error_that_names_both(tmp_path, templates):
    write_frames(tmp_path, [template.format(index) for template in templates for index in range(6)])
    with pytest.raises(InputError, match=f"two series.* {templates[0].format(0)}.png and {templates[1].format(0)}.png"):
        open_source(tmp_path)


@pytest.mark.parametrize(
    "stems",
    [
        ["hall", "kitchen_1", "kitchen_2", "office_1", "office_2", "IMG_0412"],
        [f"part{index // 6}_{index}" for index in range(12)],
        [*(f"{index:04}" for index in range(6)), "preview"],
    ],
    ids=["stills", "consecutive parts", "one other file"],
)
def test_other_mixtures_of_names_are_one_source(tmp_path, stems):
    write_frames(tmp_path, stems)
    assert len(open_source(tmp_path)) == len(stems)
