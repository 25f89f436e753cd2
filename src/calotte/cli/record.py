"""Save some seconds of a live source as a case directory, to verify counts."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source_arguments(parser, options.LIVE_SOURCE_HELP)
    options.add_mount_arguments(parser)
    parser.add_argument("--seconds", type=float, required=True, metavar="N")
    parser.add_argument("-o", "--output", type=Path, default="recording", metavar="DIR", help="default: %(default)s")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.preparation import load_site
    from calotte.workflows.record import record_case

    site = load_site(arguments.site)
    frame_count = record_case(
        arguments.source,
        options.get_source_options(arguments),
        site=site,
        mount=options.get_mount_override(arguments, site.mount),
        check=arguments.check,
        output_directory=arguments.output,
        duration_s=arguments.seconds,
    )
    print(f"Saved {frame_count} frames in {arguments.output}.")
    print("To score the counts, list frame,direction in a crossings.csv there.")
