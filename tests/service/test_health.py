from itertools import count, cycle, repeat

import numpy as np
import pytest
from running import ServiceProcess, wait_until

from calotte.config.site_writer import save_site
from calotte.service.workers.health import format_sentence


def test_health_reports_each_stream_fault_as_a_sentence(doorway, door_frames, tmp_path):
    save_site(doorway.site, tmp_path / "site.toml")
    rng = np.random.default_rng(0)
    depths_by_problem_key = {
        "frozen": repeat(door_frames[0]),
        "blocked": repeat(np.zeros_like(door_frames[0])),
        "bad_frames": (rng.integers(1, 2**16, door_frames[0].shape, np.uint16) for _ in count()),
    }
    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", 5) as service:
        assert service.http.get("/health").status_code == 503
        assert set(service.get_problems()) == {"no_frames"}
        for problem_key, depths in depths_by_problem_key.items():
            service.stream_until(cycle(door_frames[::3]), set())
            message = service.stream_until(depths, {problem_key})[problem_key]
            assert message[0].isupper()
            assert message.endswith(".")


def test_overload_is_reported_as_a_low_frame_rate(doorway, door_frames, tmp_path):
    save_site(doorway.site, tmp_path / "site.toml")

    def write_burst_and_get_problem():
        service.write_frames(door_frames)  # They arrive faster than they can be processed.
        return service.get_problems().get("frame_rate")

    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", 3) as service:
        assert "load" in wait_until(write_burst_and_get_problem)
        assert service.get_json("/health")["dropped_frames"] > 0


def test_health_reports_a_wrong_depth_scale(doorway, door_frames, tmp_path):
    save_site(doorway.site, tmp_path / "site.toml")
    depths = cycle(door_frames[::3])

    def stream_and_get_problem():
        service.stream_frames([next(depths)])
        return service.get_problems().get("settings")

    with ServiceProcess(tmp_path, "-", "--shape", "160x120", "--fps", 5, "--depth-scale", 1) as service:
        assert "--depth-scale" in wait_until(stream_and_get_problem)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("the sensor is covered", "The sensor is covered."),
        ("door.npy: the file is empty.", "door.npy: the file is empty."),
        ("depth: no such directory.", "depth: no such directory."),
    ],
)
def test_sentence_keeps_the_case_of_a_path(message, expected):
    assert format_sentence(message) == expected
