"""Run every benchmark, or those that are named, one after another. docs/measurements.md holds the results."""

import argparse
import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = (
    "library_speed",
    "command_speed",
    "service_speed",
    "storage_faults",
    "readers",
    "spheres",
    "accuracy",
    "calibration",
    "counting",
    "faults",
    "paper_figures",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARK_NAMES))
    for name in parser.parse_args().names or BENCHMARK_NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
