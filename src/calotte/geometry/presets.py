"""Nominal intrinsics of common sensors. An individual device deviates by one or two percent."""

from collections.abc import Mapping
from typing import NamedTuple

from calotte.errors import InputError


class Preset(NamedTuple):
    focal_lengths: dict[tuple[int, int], float]  # pixels, by (width, height)
    distortion: tuple[float, ...] = ()
    principal_points: Mapping[tuple[int, int], tuple[float, float]] = {}  # by (width, height), if not the center


_KINECT_SIZES = ((640, 480), (320, 240), (160, 120))
_REALSENSE_SIZES = ((1280, 720), (848, 480), (640, 480), (640, 360), (480, 270), (424, 240))

PRESETS = {
    "kinect-v1": Preset({size: 575.8 * size[0] / 640 for size in _KINECT_SIZES}),
    "kinect-v1-registered": Preset({size: 525.0 * size[0] / 640 for size in _KINECT_SIZES}),
    "xtion": Preset({size: 570.3 * size[0] / 640 for size in _KINECT_SIZES}),
    "astra": Preset({size: 570.3 * size[0] / 640 for size in _KINECT_SIZES}),
    "kinect-v2": Preset({(512, 424): 365.5}, distortion=(0.09, -0.27, 0.0, 0.0, 0.095)),
    "azure-kinect": Preset(
        {(640, 576): 504.5, (320, 288): 252.3, (1024, 1024): 504.5, (512, 512): 252.3},
        distortion=(0.55, -0.02, 0.0, 0.0, -0.0027, 0.89, 0.087, -0.014),
        # The narrow modes crop the 1024x1024 sensor at column 192 and row 180, which is above its center.
        principal_points={(640, 576): (319.5, 331.5), (320, 288): (159.5, 165.5)},
    ),
    "realsense-d415": Preset({size: 1.27 * size[1] for size in _REALSENSE_SIZES}),
    "realsense-d435": Preset({size: size[0] / 2 for size in _REALSENSE_SIZES} | {(640, 480): 385.0}),
    "realsense-d455": Preset({size: size[0] * 0.504 for size in _REALSENSE_SIZES} | {(640, 480): 387.0}),
    "realsense-l515": Preset({(1024, 768): 735.0, (640, 480): 459.0, (320, 240): 229.5}),
}


def find_preset_names(width: int, height: int) -> list[str]:
    """Return the names of the presets that support a frame size."""
    return [name for name, preset in PRESETS.items() if (width, height) in preset.focal_lengths]


def get_preset_parameters(name: str, width: int, height: int) -> tuple[float, tuple[float, float], tuple[float, ...]]:
    """Return the focal length and the principal point in pixels, and the distortion coefficients for a frame size."""
    if name not in PRESETS:
        raise InputError(f"unknown camera preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    focal_lengths, distortion, principal_points = PRESETS[name]
    if (width, height) not in focal_lengths:
        sizes = ", ".join("{}x{}".format(*size) for size in focal_lengths)
        raise InputError(
            f"the frames are {width}x{height}, but the preset {name} supports {sizes}. "
            "Give the sensor's intrinsics with --intrinsics."
        )
    principal_point = principal_points.get((width, height), ((width - 1) / 2, (height - 1) / 2))
    return focal_lengths[width, height], principal_point, distortion
