import re
import shutil

from PIL import Image
from scenes import parse_csv


def test_heads_are_scored_and_plotted(run_command, door_case, tmp_path):
    stdout = run_command("evaluate", door_case, "--plot", tmp_path / "rates.png")
    precision, recall = map(float, re.findall(r"([\d.]+)%", stdout)[:2])
    assert min(precision, recall) > 95
    assert "heads in the frame" in stdout
    assert Image.open(tmp_path / "rates.png").width > 100


def test_typed_crossings_file_is_sufficient(run_command, run_rejected_command, door_case, tmp_path):
    case = shutil.copytree(door_case, tmp_path / "case", ignore=shutil.ignore_patterns("labels.csv"))
    path = case / "crossings.csv"
    typed_rows = "".join(f"{row['direction'].title()}; {row['frame']}\r\n" for row in parse_csv(path.read_text()))
    path.write_text(f"Counted on 4 May\r\n\r\nDirection;Frame\r\n{typed_rows}", encoding="utf-8-sig")
    rows = [line.split() for line in run_command("evaluate", case).splitlines()[-2:]]
    assert sorted(row[-1] for row in rows) == ["-", "100.0%"]  # Nobody crosses in one of the directions.
    path.write_text("frame,direction\n20,up\n")
    assert "line 2: 'up' is not in or out" in run_rejected_command("evaluate", case)
