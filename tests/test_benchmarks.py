"""Each accuracy benchmark runs at a small size, and prints plausible figures."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK_DIRECTORY = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize(
    ("command", "row_label", "column_index", "minimum"),
    [
        ("accuracy.py --rooms 20 --hard-rooms 0 --scans 0 --merged-clouds 0", "all", 2, 80),  # recall in percent
        ("accuracy.py --rooms 0 --hard-rooms 0 --scans 30 --merged-clouds 0", "all", 2, 60),
        ("calibration.py --rooms 8", "Floor in view, with people", 1, 2),  # correct mounts
        ("counting.py --passages 1 --low-passages 0 --hard-groups 0 --runs 1", "All", 7, 90),  # IDF1 in percent
        (
            "counting.py --passages 0 --low-passages 0 --hard-groups 2 --kinds suitcase --installations 1 --workers 1",
            "All kinds",
            5,  # correct passages in percent
            100,
        ),
        ("faults.py --sites 1 --kinds frozen turned --healthy-sites 1 --hours 0", "all", 1, 2),  # named faults
        ("paper_figures.py --scenes 1 --output .", "fast", 7, 95),  # recall in percent
    ],
)
def test_benchmark_reports_a_plausible_figure(command, row_label, column_index, minimum, tmp_path):
    script, *options = command.split()
    process = subprocess.run(
        [sys.executable, BENCHMARK_DIRECTORY / script, *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    (row,) = re.findall(rf"^\| {row_label} \|.*", process.stdout, re.MULTILINE)
    assert float(row.split("|")[column_index + 1].strip(" %")) >= minimum
