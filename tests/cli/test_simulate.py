import pytest

from calotte import Mount, Site


def test_output_depends_only_on_the_seed(run_command, tmp_path):
    def simulate_files(name, seed):
        run_command("simulate", tmp_path / name, "--scene", "rooms", "--frames", 3, "--size", "160x120", "--seed", seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert simulate_files("a", 1) == simulate_files("b", 1) != simulate_files("c", 2)


def test_mount_error_perturbs_the_saved_mount(run_command, tmp_path):
    run_command("simulate", tmp_path / "a", "--frames", 1, "--height", 2.8, "--tilt", 60, "--mount-error", 2)
    saved_mount = Site.load(tmp_path / "a" / "site.toml").mount
    assert 0.98 < saved_mount.up @ Mount(2.8, 60).up < 0.99999


def test_existing_case_is_not_overwritten(run_rejected_command, door_case):
    assert "empty" in run_rejected_command("simulate", door_case)


@pytest.mark.parametrize(("option", "value"), [("--frames", 0), ("--size", "8x8"), ("--fps", 0), ("--view", 179)])
def test_option_out_of_range_is_named(run_rejected_command, tmp_path, option, value):
    assert option in run_rejected_command("simulate", tmp_path / "a", option, value)
