"""The wrong settings that frames can show, each with its cause, its remedy and, if it was measured, its correction."""

from copy import replace
from typing import NamedTuple

from calotte.calibration.depth_checks import find_common_depth_scale
from calotte.calibration.planes import compute_angle
from calotte.config.site import Site
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount

# A larger difference is no error of measurement: the site file is probably another sensor's.
MAX_CORRECTED_DEG = 12.0
MAX_CORRECTED_M = 0.4


class Mismatch(NamedTuple):
    cause: str
    remedy: str
    is_mount_error: bool = False
    corrected_site: Site | None = None
    is_certain: bool = True


def make_disparity_mismatch() -> Mismatch:
    return Mismatch(
        "the values are disparity, not depth: the scene has its proper shape only if they are inverted",
        "Give the sensor's depth stream, or convert them: depth = fx * baseline / disparity.",
    )


def make_radial_mismatch(site: Site) -> Mismatch:
    is_radial = not site.camera.radial_range
    quantity = (
        "radial range along the ray, not depth" if is_radial else "depth along the optical axis, not radial range"
    )
    return Mismatch(
        f"the values are {quantity}: planes are flat only if they are read so",
        f"Set radial_range = {str(is_radial).lower()} under [camera].",
        corrected_site=replace(site, camera=replace(site.camera, radial_range=is_radial)),
    )


def make_scale_mismatch(
    site: Site, frame: Frame, depth_factor: float, subject: str, *, is_correctable: bool
) -> Mismatch:
    """Return the mismatch for a depth scale that `subject` shows to need `depth_factor`."""
    depth_scale = frame.get_depth_scale(site.camera.depth_scale)
    common_scale = find_common_depth_scale(depth_scale * depth_factor)
    measured_scale = common_scale or depth_scale * depth_factor
    # The site's depth_scale applies only to integers without a unit of their own.
    is_site_unit = frame.scale is None and frame.data.dtype.kind != "f"
    is_corrected = is_correctable and is_site_unit and common_scale is not None
    return Mismatch(
        f"{subject} too {'near' if depth_factor > 1 else 'far'} with a depth scale of {depth_scale:g} m per stored "
        f"unit, and as expected with about {measured_scale:.2g}",
        "Give the right unit with --depth-scale, or as depth_scale under [camera]. Check the intrinsics too.",
        corrected_site=replace(site, camera=replace(site.camera, depth_scale=common_scale)) if is_corrected else None,
    )


def make_focal_mismatch(site: Site, focal_factor: float, *, is_from_heads: bool) -> Mismatch:
    fx = site.camera.fx
    assert fx is not None
    size = "large" if focal_factor > 1 else "small"
    symptom = f"heads are far too {size}" if is_from_heads else "the floor is far from the configured mount"
    return Mismatch(
        f"{symptom} with fx = {fx:.0f}, and as expected with about {fx * focal_factor:.0f}",
        "Give the sensor's intrinsics with --intrinsics or --camera, and check --depth-scale.",
    )


def make_mount_mismatch(site: Site, measured: Mount, *, is_floor_clear: bool) -> Mismatch:
    mount = site.mount
    assert mount is not None
    is_small = (
        compute_angle(measured.up, mount.up) <= MAX_CORRECTED_DEG
        and abs(measured.height - mount.height) <= MAX_CORRECTED_M
    )
    return Mismatch(
        f"the visible floor gives {measured}, far from the configured {mount}",
        "Run `calotte calibrate`, or correct [mount]. If the mount is correct, check the intrinsics and --depth-scale.",
        is_mount_error=True,
        corrected_site=site.replace_mount(measured) if is_small and is_floor_clear else None,
    )


def make_upside_down_mismatch(measured: Mount) -> Mismatch:
    return Mismatch(
        f"people are upside down with the configured mount, and upright with roll {measured.roll:z.0f} degrees",
        "Correct roll under [mount], or run `calotte calibrate`. A cloud must have y down.",
        is_mount_error=True,
    )
