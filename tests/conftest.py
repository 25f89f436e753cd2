import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests already run on every core.

import pytest
from scenes import SHARED

from calotte.cli import main


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "cases").is_dir():
        pytest.skip("the real recordings are not in ../shared")
    return SHARED


@pytest.fixture
def run_command(capsys):
    """Run a command that must succeed, and return its stdout."""

    def run_command(*arguments):
        exit_status = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert exit_status == 0, captured.err
        return captured.out

    return run_command


@pytest.fixture
def run_rejected_command(capsys):
    """Run a command that must exit with status 2 and one error message, and return that message."""

    def run_rejected_command(*arguments):
        assert main([str(argument) for argument in arguments]) == 2
        (message,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("calotte: ")]
        return message

    return run_rejected_command


@pytest.fixture(scope="session")
def door_case(tmp_path_factory):
    """A case directory of 84 simulated frames at a door. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("door") / "case"
    assert main(["simulate", str(directory), "--frames", "84", "--size", "320x240", "--view", "75"]) == 0
    return directory


@pytest.fixture(scope="session")
def lidar_case(tmp_path_factory):
    """A case directory of 40 simulated scans of a 64-beam lidar at a door. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("lidar") / "case"
    assert main(["simulate", str(directory), "--frames", "40", "--fps", "10", "--sensor", "lidar-64"]) == 0
    return directory
