import shutil

import numpy as np
from scenes import make_stage

from calotte import Mount, Site
from calotte.config.site_writer import save_site
from calotte.geometry.regions import Line
from calotte.simulation.primitives import SolidBuilder


def test_existing_output_keeps_its_comments_and_frame_rate(run_command, door_case, tmp_path):
    site_path = tmp_path / "site.toml"
    site_path.write_text((door_case / "site.toml").read_text().replace("fps = 15.0", ""))
    output_path = tmp_path / "output.toml"
    output_path.write_text("# Back door\n[camera]\nfps = 12.5  # measured\n")
    run_command("calibrate", door_case / "depth", "--site", site_path, "--output", output_path)
    assert "# Back door" in output_path.read_text()
    assert "fps = 12.5  # measured" in output_path.read_text()
    assert Site.load(output_path).lines == Site.load(site_path).lines != ()


def test_conflicting_output_is_rejected_and_unchanged(run_rejected_command, door_case, tmp_path):
    output_path = tmp_path / "output.toml"
    output_path.write_text("[fast]\nthreshold = 0.7\n")
    message = run_rejected_command("calibrate", door_case, "--site", door_case / "site.toml", "--output", output_path)
    assert "would be lost" in message
    assert output_path.read_text() == "[fast]\nthreshold = 0.7\n"


def test_current_directory_gets_no_image_among_its_frames(run_command, door_case, tmp_path, monkeypatch):
    frame_directory = shutil.copytree(door_case / "depth", tmp_path / "frames")
    frame_paths = set(frame_directory.glob("*.png"))
    shutil.copy(door_case / "site.toml", frame_directory)
    monkeypatch.chdir(frame_directory)
    for _ in range(2):
        assert "Standard deviation" in run_command("calibrate", ".", "--site", "site.toml")
    assert set(frame_directory.glob("*.png")) == frame_paths
    assert (frame_directory / "calibration" / "site-floor.png").is_file()


def test_image_path_that_names_a_frame_is_rejected(run_rejected_command, door_case, tmp_path):
    frame_path = min((door_case / "depth").iterdir())
    options = ("--site", door_case / "site.toml", "--output", tmp_path / "site.toml", "--picture", frame_path)
    assert "this is an input" in run_rejected_command("calibrate", door_case, *options)


def test_line_keeps_its_position_after_the_sensor_shifts(run_command, tmp_path):
    builder = SolidBuilder()
    builder.add_box((0, 5, 1.5), (12, 0.2, 3))
    for center, size in [((-1.2, 3, 0.5), (0.6, 0.8, 1)), ((1.3, 3.8, 0.7), (0.9, 0.5, 1.4))]:
        builder.add_box(center, size)
    site_path = tmp_path / "site.toml"
    for shift_x in (0.0, 0.4):
        stage = make_stage(Mount(2.5, 35))
        stage.add_solids(builder.to_solids(), (shift_x, 0))
        np.save(tmp_path / "frames.npy", [stage.render_frame(seed).depth for seed in range(8)])
        if not site_path.exists():
            line = Line(name="door", start=(-1.0, 2.0), end=(1.0, 2.0))
            save_site(Site(stage.sensor.make_camera(), lines=(line,)), site_path)
        run_command("calibrate", tmp_path / "frames.npy", "--site", site_path)
    np.testing.assert_allclose(Site.load(site_path).lines[0].path, [(-0.6, 2), (1.4, 2)], atol=0.1)
