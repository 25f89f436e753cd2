"""Describe a source, and the assumptions made in reading it."""

import json
from argparse import ArgumentParser, Namespace

from calotte.cli.options import add_source_arguments, get_source_options
from calotte.cli.terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.info import describe_source
    from calotte.workflows.preparation import load_site

    description = describe_source(arguments.source, get_source_options(arguments), load_site(arguments.site))
    if arguments.json:
        print(json.dumps(description))
        return
    notes = description.pop("notes", [])
    print_table(("", arguments.source), description.items())
    print(*notes, sep="\n")
