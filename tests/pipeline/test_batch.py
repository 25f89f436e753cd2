import json
import os
import pickle
import shutil
import signal
import threading

import pytest
from distributed import Client, LocalCluster
from running import wait_until

from calotte import open_source


@pytest.fixture
def archive_arguments(door_case, tmp_path):
    (tmp_path / "depth").mkdir()
    frame_paths = sorted((door_case / "depth").iterdir())
    for index in range(10 * len(frame_paths)):
        shutil.copy(frame_paths[index % len(frame_paths)], tmp_path / "depth" / f"{index}.png")
    return tmp_path / "depth", "--site", door_case / "site.toml"


@pytest.fixture
def read_output(run_command, tmp_path):
    def read_output(*arguments, name="out.jsonl"):
        run_command(*arguments, "--output", tmp_path / name)
        return (tmp_path / name).read_bytes()

    return read_output


@pytest.mark.parametrize("command", ["detect", "count"])
def test_output_is_independent_of_the_thread_count(read_output, archive_arguments, command):
    expected = read_output(command, *archive_arguments, "--workers", 1)
    assert read_output(command, *archive_arguments, "--workers", 5) == expected != b""


def test_cluster_that_loses_a_worker_gives_the_same_output(read_output, archive_arguments, tmp_path):
    (archive_arguments[0] / "400.png").write_bytes(b"\x89PNG corrupt")
    expected_outputs = {
        command: read_output(command, *archive_arguments, "--skip-bad") for command in ("detect", "count")
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        worker_pid = next(iter(client.run(os.getpid).values()))
        output_path = tmp_path / "detect.jsonl"
        sizes_at_kill = []

        def kill_worker():
            sizes_at_kill.append(wait_until(lambda: output_path.exists() and output_path.stat().st_size))
            os.kill(worker_pid, signal.SIGKILL)

        kill_thread = threading.Thread(target=kill_worker)
        kill_thread.start()
        for command, expected in expected_outputs.items():
            options = ("--skip-bad", "--scheduler", cluster.scheduler_address)
            assert read_output(command, *archive_arguments, *options, name=f"{command}.jsonl") == expected
        kill_thread.join()
    assert sizes_at_kill[0] < len(expected_outputs["detect"])


def test_pickled_file_selection_keeps_its_timestamps(shared):
    source = open_source(shared / "formats/files/ros1/compressed_depth_rvl.bag")
    files, index_offset = pickle.loads(pickle.dumps(source.select_files(2, 3)))
    times = [lazy_frame().time for lazy_frame in files.iter_lazy_frames(2 - index_offset)]
    assert times == [pytest.approx(0.5182, abs=1e-3)]


def test_skip_bad_records_a_corrupt_frame_and_continues(read_output, run_rejected_command, door_case, tmp_path):
    case = shutil.copytree(door_case, tmp_path / "case")
    for index in (0, 30):
        (case / "depth" / f"{index:06}.png").write_bytes(b"")
    command = ("detect", case, "--site", case / "site.toml")
    assert "--skip-bad" in run_rejected_command(*command)
    records = [json.loads(line) for line in read_output(*command, "--skip-bad").splitlines()]
    assert [record["frame"] for record in records if "empty" in record.get("error", "")] == [0, 30]
    assert len(records) == len(list((case / "depth").iterdir()))
