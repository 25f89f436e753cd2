"""Fit spheres to a point cloud, in the unit of the file."""

import json
import logging
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from decimal import Decimal
from pathlib import Path
from typing import Any

from calotte.cli.terminal import print_table

logger = logging.getLogger("calotte")

TABLE_HEADER = ("sphere", "x", "y", "z", "radius", "its error", "sigma", "weight")
RADIUS_SIGNIFICANT_DIGITS = 5  # The center is rounded to the same decimal position.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="CLOUD", help="a point cloud in any supported format")
    parser.add_argument(
        "--components",
        type=_parse_component_count,
        default="auto",
        metavar="N",
        help="number of spheres, auto, or ascending (the published search); default: auto",
    )
    parser.add_argument("--radius", type=float, metavar="R", help="the known radius")
    parser.add_argument("--radius-range", type=float, nargs=2, metavar=("MIN", "MAX"), help="bounds on the radius")
    parser.add_argument("--sigma", type=float, metavar="S", help="the known standard deviation of the radial noise")
    parser.add_argument(
        "--min-cap-angle", type=float, default=25.0, metavar="DEGREES", help="minimum half-angle of a cap; default: 25"
    )
    parser.add_argument("--topic", metavar="NAME", help="the array to read from an archive that has several")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="save each point's sphere index, or -1: .txt, .csv or .npy"
    )
    parser.add_argument("--picture", type=Path, metavar="FILE", help="save a plot of the cloud and its spheres")


def run_command(options: Namespace) -> None:
    from calotte.mixture.estimator import SphericalMixture
    from calotte.workflows.fit import fit_file

    model = SphericalMixture(
        options.components,
        radius=options.radius,
        radius_range=options.radius_range,
        sigma=options.sigma,
        min_cap_angle=options.min_cap_angle,
    )
    with warnings.catch_warnings(record=True) as caught_warnings:
        result = fit_file(
            options.source, model, labels_path=options.labels, figure_path=options.picture, topic=options.topic
        )
    for warning in caught_warnings:
        logger.warning(warning.message)
    for index, sphere in enumerate(result["spheres"]):
        if sphere["doubt"]:
            logger.warning("Sphere %d is doubtful: %s.", index, sphere["doubt"])

    if options.json:
        print(json.dumps(result))
        return
    rows = [[index, *_format_sphere(sphere)] for index, sphere in enumerate(result["spheres"])]
    if rows:
        print_table(TABLE_HEADER, rows)
    print(f"Spheres: {len(rows)}. Points: {result['points']}, {result['outlier_weight']:.1%} of them on none.")


def _parse_component_count(text: str) -> int | str:
    try:
        return text if text in ("auto", "ascending") else int(text)
    except ValueError:
        raise ArgumentTypeError(f"expected an integer, 'auto' or 'ascending', got {text!r}") from None


def _format_sphere(sphere: dict[str, Any]) -> list[str]:
    radius_exponent = Decimal(f"{sphere['radius']:e}").adjusted()
    decimal_count = RADIUS_SIGNIFICANT_DIGITS - 1 - radius_exponent
    return [
        *(f"{round(length, decimal_count):.10g}" for length in (*sphere["center"], sphere["radius"])),
        "undetermined" if sphere["radius_error"] is None else f"{sphere['radius_error']:.2g}",
        f"{sphere['sigma']:.3g}",
        f"{sphere['weight']:.1%}",
    ]
