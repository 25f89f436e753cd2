"""Track people, and count them at lines and in zones."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli import options
from calotte.cli.terminal import print_table, show_progress


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source_arguments(parser)
    options.add_mount_arguments(parser)
    options.add_worker_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="each event: .jsonl or .csv")
    parser.add_argument("--interval", metavar="LENGTH", help="print totals as CSV for each 30s, 15min, 1h or similar")
    parser.add_argument("--totals", type=Path, metavar="FILE", help="write those totals to a .csv file instead")
    parser.add_argument("--tracks", type=Path, metavar="FILE", help="every position: .csv, or .txt for PeTrack text")
    parser.add_argument("--report", type=Path, metavar="FILE", help="one self-contained .html page")
    parser.add_argument("--video", type=Path, metavar="FILE", help="an annotated .gif or .webp")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.count import INTERVAL_COLUMNS, CountFiles, CountingRun
    from calotte.writers.records import format_csv

    prepared = options.prepare_source_from_arguments(arguments)
    files = CountFiles(arguments.output, arguments.totals, arguments.tracks, arguments.report, arguments.video)
    run = CountingRun(prepared, files, arguments.interval)
    for _ in show_progress(run.iter_updates(options.get_workers(arguments)), len(prepared.source) + 1, "Counting"):
        pass
    if arguments.interval and not arguments.totals:
        text = format_csv([INTERVAL_COLUMNS, *(row.values() for row in run.iter_interval_rows())])
        print(text.replace("\r\n", "\n"), end="")
        return
    rows = (["" if cell is None else cell for cell in row.values()] for row in run.get_total_rows())
    print_table(("", "name", "in", "out", "children in", "children out", "mean dwell (s)", "coverage"), rows)
