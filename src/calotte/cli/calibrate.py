"""Estimate the sensor's height, tilt and roll from the floor and people, and write them to a site file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calotte.cli.options import add_mount_arguments, add_source_arguments, get_mount_override, get_source_options


def add_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser)
    add_mount_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: the site file, or site.toml")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="an image of the floor; default: NAME-floor.png")


def run_command(arguments: Namespace) -> None:
    from calotte.workflows.calibrate import calibrate_to_files
    from calotte.workflows.preparation import load_site

    output_path = arguments.output or arguments.site or Path("site.toml")
    calibration, image_path, background_path, region_note = calibrate_to_files(
        arguments.source,
        get_source_options(arguments),
        site_path=arguments.site,
        mount=get_mount_override(arguments, load_site(arguments.site).mount),
        check=arguments.check,
        output_path=output_path,
        image_path=arguments.picture,
    )
    print(f"The mount: {calibration.mount}. Wrote {output_path} and {background_path}.")
    if calibration.height_std_m is not None:
        print(f"Standard deviation: {calibration.height_std_m:.3f} m and {calibration.angle_std_deg:.1f} degrees.")
    if region_note:
        print(region_note)
    print(f"Check that the floor is green in {image_path}.")
