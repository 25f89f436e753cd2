"""Detect the heads in every frame of a source."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli import options
from calotte.cli.terminal import print_table, show_progress

MAX_TABLE_ROW_COUNT = 20


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source_arguments(parser)
    options.add_mount_arguments(parser)
    options.add_worker_arguments(parser)
    options.add_method_argument(parser)
    parser.add_argument("--resume", action="store_true", help="continue an interrupted --output")
    parser.add_argument("--threshold", type=float, metavar="P", help="the minimum score of a head")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a .jsonl or .csv file; else a short table")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="save each frame with its heads circled")
    parser.add_argument("--explain", type=Path, metavar="DIR", help="save each frame's mixture, labels and plot")


def run_command(arguments: Namespace) -> None:
    from calotte.pipeline.sensor import SensorPipeline
    from calotte.workflows.detect import detect_to_files

    prepared = options.prepare_source_from_arguments(arguments)
    results = detect_to_files(
        prepared.source,
        SensorPipeline(prepared.site, arguments.method, arguments.threshold),
        inputs=prepared.inputs,
        output_path=arguments.output,
        image_directory=arguments.pictures,
        explanation_directory=arguments.explain,
        workers=options.get_workers(arguments),
        resume=arguments.resume,
    )
    rows = []
    frame_count = 0
    head_count = 0
    for result in show_progress(results, len(prepared.source), "Detecting"):
        frame_count += 1
        head_count += len(result.heads)
        if frame_count <= MAX_TABLE_ROW_COUNT:
            positions = "  ".join("({:.2f}, {:.2f}, {:.2f})".format(*head.center) for head in result.heads)
            rows.append((result.index, result.source, len(result.heads), result.error or positions))

    summary = f"Heads: {head_count}. {'Frames added' if arguments.resume else 'Frames'}: {frame_count}."
    if not arguments.output:
        print_table(("frame", "source", "heads", "x, y, z in the floor frame (m)"), rows)
        if frame_count > MAX_TABLE_ROW_COUNT:
            summary += " Use --output for all of them."
    if frame_count and not head_count and not arguments.pictures:
        summary += " If people are in view, inspect the input with --pictures DIR and `calotte info`."
    print(summary)
