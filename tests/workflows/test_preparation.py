"""Commands and examples that complete a site from the source's frames."""

import json
import runpy
from pathlib import Path

import pytest
from calibration_helpers import assert_mount_close, render_three_people
from PIL import Image

from calotte import Mount, Site
from calotte.cli import main


def test_calibrate_preserves_other_site_content(run_command, door_case, tmp_path):
    site_path = tmp_path / "site.toml"
    text = (door_case / "site.toml").read_text().replace("height = 3.0", "height = 2.0  # estimated")
    site_path.write_text(f"# The shop\n{text}\n[fast]\nthreshold = 0.5  # default\n")

    run_command("calibrate", door_case / "depth", "--site", site_path)
    assert_mount_close(Site.load(site_path).mount, Mount(3, 90))
    assert Site.load(site_path).lines == Site.load(door_case / "site.toml").lines
    for expected_text in ("# The shop", "# estimated", "threshold = 0.5  # default"):
        assert expected_text in site_path.read_text()
    assert Image.open(tmp_path / "site-floor.png").width >= 320

    camera_only_path = tmp_path / "camera-only.toml"
    camera_only_path.write_text(text[: text.index("[mount]")])
    run_command("calibrate", door_case / "depth", "--site", camera_only_path, "--output", site_path)
    assert len(Site.load(site_path).lines) == 1
    run_command("calibrate", door_case / "depth", "--site", site_path, "--output", camera_only_path)
    assert Site.load(camera_only_path).lines == Site.load(site_path).lines


@pytest.mark.parametrize("mount_options", [(), ("--height", 3, "--tilt", 90)])
def test_calibrate_preserves_yaw(run_command, door_case, tmp_path, mount_options):
    site_path = tmp_path / "site.toml"
    site_path.write_text((door_case / "site.toml").read_text().replace("[mount]", "[mount]\nyaw = 90.0"))
    run_command("calibrate", door_case / "depth", "--site", site_path, *mount_options)
    assert Site.load(site_path).mount.yaw == 90


def test_detect_estimates_and_reports_missing_mount(tmp_path, capsys):
    depth, camera, expected_centers = render_three_people()
    depth_path = tmp_path / "depth.png"
    intrinsics_path = tmp_path / "intrinsics.txt"
    output_path = tmp_path / "heads.jsonl"
    Image.fromarray(depth).save(depth_path)
    intrinsics_path.write_text(f"{camera.fx} 0 {camera.cx}\n0 {camera.fy} {camera.cy}\n0 0 1\n")

    assert main(["detect", str(depth_path), "--intrinsics", str(intrinsics_path), "-o", str(output_path)]) == 0
    assert "The floor gives height 2." in capsys.readouterr().err
    assert len(json.loads(output_path.read_text())["heads"]) == len(expected_centers)


def test_notebook_example_runs():
    namespace = runpy.run_path(Path(__file__).parents[2] / "examples" / "notebook.py")
    assert_mount_close(namespace["calibration"].mount, Mount(2.8, 60))
    assert len(namespace["detections"].plot().axes) == 1
