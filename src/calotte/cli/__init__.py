"""The command line. Each command imports its workflow only when it runs, which keeps --help fast."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from calotte import __version__
from calotte.errors import InputError

logger = logging.getLogger("calotte")

COMMANDS = ("demo", "info", "calibrate", "detect", "count", "serve", "record", "evaluate", "fit", "simulate")


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> argparse.ArgumentParser:
    parser = _RaisingParser(
        prog="calotte", description="Find heads in depth images and point clouds, and count people."
    )
    parser.add_argument("--version", action="version", version=f"calotte {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"calotte.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run_command=module.run_command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 0, or 2 for bad input, which gets one message on stderr."""
    # The pipeline's threads use all cores, so BLAS and OpenMP threads would only compete with them.
    for library in ("OPENBLAS", "OMP"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    handler = logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        arguments = build_parser().parse_args(argv)
        arguments.run_command(arguments)
    except InputError as error:
        print(f"calotte: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # The consumer, such as `head`, has closed its input.
        return 0
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"calotte: {cause}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
    return 0
