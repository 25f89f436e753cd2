"""Regression bounds on the F1 score for real recordings, measured with their own scoring script."""

import re
import subprocess
import sys

import pytest


def measure_f1_percent(shared, case, *options):
    command = [sys.executable, shared / "tools/score.py", "--command", f"{sys.executable} -m calotte", *options]
    stdout = subprocess.run([*command, shared / "cases" / case], check=True, capture_output=True, text=True).stdout
    return float(re.search(r"F1 +([\d.]+)%", stdout)[1])


@pytest.mark.parametrize(
    ("case", "min_f1_percent"),
    [
        ("classroom", 98.5),
        ("doorway-groups", 97),
        ("empty-room", 100),
        ("five-people", 100),
        ("frontal-gestures", 99),
        ("overhead-crowd", 99.7),
        ("overhead-walk", 99.7),
    ],
)
def test_fast_method_meets_min_f1_on_depth_images(shared, case, min_f1_percent):
    assert measure_f1_percent(shared, case) >= min_f1_percent


@pytest.mark.parametrize(
    ("case", "min_f1_percent"), [("classroom", 97.5), ("overhead-crowd", 99), ("frontal-gestures", 98.5)]
)
def test_fast_method_meets_min_f1_on_clouds(shared, case, min_f1_percent):
    assert measure_f1_percent(shared, case, "--clouds") >= min_f1_percent


def test_paper_method_meets_min_f1(shared):
    assert measure_f1_percent(shared, "overhead-walk", "--method", "paper") >= 80


@pytest.mark.parametrize("case", ["classroom", "overhead-walk", "patio-stereo"])
def test_counted_crossings_match_the_ground_truth(shared, case):
    assert measure_f1_percent(shared, case, "--count") == 100
