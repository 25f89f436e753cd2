import os
import shutil
from pathlib import Path

import pytest

import calotte
from calotte.errors import InputError
from calotte.workflows.inputs import collect_input_paths

FILE_NAMES = [
    *("case/depth/0.png", "case/depth/1.png", "case/labels.csv", "case/tracks.csv", "case/site.toml"),
    *("clouds/a1.xyz", "clouds/a2.xyz", "raw/a.raw", "raw/a_metadata.csv", "bag/metadata.yaml", "bag/a.db3"),
    *("flat/0.png", "intrinsics.txt", "site.txt"),
]


@pytest.fixture(autouse=True)
def input_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, FILE_NAMES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content")
    Path("frames-link").symlink_to("case/depth")
    Path("symbolic.csv").symlink_to("case/labels.csv")
    Path("dangling.png").symlink_to("case/depth/2.png")
    os.link("case/depth/1.png", "hard.gif")
    os.link("bag/a.db3", "hard.csv")


def check_output(source_name, output_name, **keywords):
    inputs = collect_input_paths(calotte.open_source(source_name), site="site.txt", camera="intrinsics.txt")
    inputs.check_output(Path(output_name), **keywords)


@pytest.mark.parametrize("source_name", ["case", "case/depth", "case/depth/*.png", "case/depth/1.png", "frames-link"])
@pytest.mark.parametrize(
    "output_name",
    [
        *("case/depth/0.png", "case/depth/floor.png", "case/depth/points.npz", "frames-link/floor.png"),
        *("case/labels.csv", "case/crossings.csv", "case/tracks.csv", "case/depth/../site.toml"),
        *("symbolic.csv", "dangling.png", "hard.gif", "intrinsics.txt", "site.txt"),
    ],
)
def test_inputs_of_a_case_are_protected_however_it_is_named(source_name, output_name):
    with pytest.raises(InputError, match=r"another (file|directory)"):
        check_output(source_name, output_name)


@pytest.mark.parametrize(
    ("source_name", "output_name"),
    [
        ("raw/a.raw", "raw/a_metadata.csv"),
        ("bag", "hard.csv"),
        ("clouds", "clouds/events.csv"),
        ("clouds", "clouds/plot.png"),
        ("clouds/a1.xyz", "clouds/a2.xyz"),
        ("flat", "flat/depth/000000-heads.png"),
        ("flat/**/*.png", "flat/new/000000-heads.png"),
    ],
)
def test_other_layouts_are_protected(source_name, output_name):
    with pytest.raises(InputError, match=r"another (file|directory)"):
        check_output(source_name, output_name)


@pytest.mark.parametrize(
    ("source_name", "output_name"),
    [
        ("case", "case/report.html"),
        ("case", "case/floor.png"),
        ("case", "case/depth/events.csv"),
        ("case", "case/depth/video.gif"),
        ("case/depth", "case/depth/pictures/000000-heads.png"),
        ("clouds", "clouds/tracks.txt"),
        ("clouds/a1.xyz", "clouds/plot.png"),
        ("clouds/a1.xyz", "clouds/labels.csv"),
        ("clouds/*.xyz", "clouds/events.csv"),
        ("flat/[0-9].png", "flat/floor.png"),
        ("bag", "bag/floor.png"),
    ],
)
def test_output_that_leaves_the_listing_unchanged_is_allowed(source_name, output_name):
    expected_paths = calotte.open_source(source_name).paths
    check_output(source_name, output_name)
    Path(output_name).parent.mkdir(exist_ok=True)
    Path(output_name).write_text("output")
    assert calotte.open_source(source_name).paths == expected_paths


def test_site_update_may_replace_only_the_site_file():
    check_output("case", "case/site.toml", is_site_update=True)
    with pytest.raises(InputError, match="this is an input"):
        check_output("case", "intrinsics.txt", is_site_update=True)


def test_commands_leave_a_case_unchanged(door_case, run_rejected_command):
    case = Path(shutil.copytree(door_case, "door"))
    expected_contents = {path: path.read_bytes() for path in case.rglob("*.*")}
    source = (case, "--site", case / "site.toml")
    run_rejected_command("count", *source, "--tracks", case / "tracks.csv")
    run_rejected_command("detect", *source, "--output", case / "labels.csv")
    run_rejected_command("detect", *source, "--pictures", case / "depth")
    run_rejected_command("detect", *source, "--explain", case / "depth")
    run_rejected_command("record", *source, "--seconds", 1, "--output", case / "depth/depth")
    run_rejected_command("evaluate", case, "--plot", case / "depth/000003.png")
    assert {path: path.read_bytes() for path in case.rglob("*.*")} == expected_contents


def test_own_tracks_output_may_be_replaced(door_case):
    shutil.copytree(door_case / "depth", "depth")
    calotte.count("depth", site=door_case / "site.toml", tracks="tracks.csv")
    check_output("depth", "tracks.csv")
    assert Path("tracks.csv").read_text().startswith("track,frame")
