"""Simulate a doorway, detect the heads, count the people, and score both against the ground truth."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli.evaluate import HEAD_SCORE_COLUMNS, format_head_scores, print_crossing_scores
from calotte.cli.terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default="calotte-demo", metavar="DIR", help="default: %(default)s")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.demo import run_demo

    result = run_demo(arguments.output)
    print("Heads at a simulated door, against the ground truth:")
    print_table(HEAD_SCORE_COLUMNS, [format_head_scores(result.heads)])
    print()
    print_crossing_scores({"door": result.crossings})
    print(f"\nImage: {result.image_path}\nReport: {result.report_path}")
