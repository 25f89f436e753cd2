"""Simulated depth sensors, and the distribution of each kind's parameters."""

import math
from dataclasses import dataclass, replace

from calotte.geometry.camera import Camera, Intrinsics
from calotte.simulation.noise import NoiseModel
from calotte.simulation.rng import RandomGenerator, resolve_rng

SENSOR_KIND_WEIGHTS = {"structured light": 0.47, "time of flight": 0.2, "stereo": 0.3, "ideal": 0.03}
FRAME_SIZE_WEIGHTS = {
    (160, 120): 0.06, (320, 200): 0.06, (320, 240): 0.38, (424, 240): 0.12, (512, 424): 0.14, (640, 360): 0.05,
    (640, 480): 0.15, (848, 480): 0.03, (1280, 720): 0.01,
}  # fmt: skip

# A sensor resolves a head up to the range where either limit is reached.
HEAD_WIDTH_M = 0.17
MIN_HEAD_WIDTH_PIXELS = 4.0
MAX_DEPTH_NOISE_M = 0.08

MIN_FOV_DEGREES = 30.0


@dataclass(frozen=True)
class Sensor:
    kind: str
    shape: tuple[int, int]  # rows, columns
    intrinsics: Intrinsics
    noise_model: NoiseModel

    @classmethod
    def random(
        cls,
        seed: int | RandomGenerator,
        kind: str | None = None,
        size: tuple[int, int] | None = None,
        view: float | None = None,
    ) -> Sensor:
        """Draw a sensor. A parameter that is None is drawn too.

        Parameters
        ----------
        seed : an integer, or a generator to draw from
        kind : "structured light", "time of flight", "stereo" or "ideal"
        size : (width, height) in pixels
        view : horizontal field of view in degrees
        """
        rng = resolve_rng(seed)
        kind = kind or rng.draw_categorical(SENSOR_KIND_WEIGHTS)
        width, height = size or rng.draw_categorical(FRAME_SIZE_WEIGHTS)
        fov_degrees = view or _draw_fov_degrees(rng, kind)
        focal_length = width / 2 / math.tan(math.radians(fov_degrees) / 2)
        cx = width / 2 + rng.draw_symmetric(0.02) * width
        cy = height / 2 + rng.draw_symmetric(0.02) * height
        intrinsics = Intrinsics(focal_length, focal_length, cx, cy)
        return cls(kind, (height, width), intrinsics, _draw_noise_model(rng, kind, focal_length))

    def compute_head_range(self) -> float:
        """Return the range in metres up to which the resolution, noise and maximum range suffice to see a head."""
        model = self.noise_model
        resolution_range = HEAD_WIDTH_M * min(self.intrinsics.fx, self.intrinsics.fy) / MIN_HEAD_WIDTH_PIXELS
        remaining_noise = math.sqrt(max(MAX_DEPTH_NOISE_M**2 - model.white_noise**2, 0))
        quadratic_noise = _compute_quadratic_noise(model)
        noise_range = math.sqrt(remaining_noise / quadratic_noise) if quadratic_noise else math.inf
        return min(resolution_range, noise_range, model.max_range)

    def adapt_to_range(self, rng: RandomGenerator, target_range: float) -> Sensor:
        """Return a sensor with the same imager, and a lens, baseline and power that suit `target_range` metres."""
        half_width = self.shape[1] / 2
        drawn_focal_length = half_width / math.tan(math.radians(rng.uniform(MIN_FOV_DEGREES, 70)) / 2)
        max_focal_length = half_width / math.tan(math.radians(MIN_FOV_DEGREES) / 2)
        min_focal_length = MIN_HEAD_WIDTH_PIXELS * target_range / HEAD_WIDTH_M
        focal_length = min(max(drawn_focal_length, min_focal_length), max_focal_length)
        model = self.noise_model
        target_noise = rng.uniform(0.25, 1) * MAX_DEPTH_NOISE_M / target_range**2
        noise_gain = target_noise / max(_compute_quadratic_noise(model), target_noise)
        model = model._replace(
            max_range=target_range * rng.uniform(1.15, 2),
            shadow_disparity=model.shadow_disparity * focal_length / self.intrinsics.fx * rng.uniform(1, 2.5),
            white_noise=model.white_noise * rng.uniform(1, 2),
            disparity_noise=model.disparity_noise * noise_gain,
            wave_noise=model.wave_noise * noise_gain,
            quantization_step=model.quantization_step * noise_gain,
        )
        return replace(self, intrinsics=self.intrinsics._replace(fx=focal_length, fy=focal_length), noise_model=model)

    def make_camera(self, fps: float | None = None) -> Camera:
        fx, fy, cx, cy = (round(value, 3) for value in self.intrinsics[:4])
        height, width = self.shape
        return Camera(width, height, fx, fy, cx, cy, 0.001, fps)


def _compute_quadratic_noise(model: NoiseModel) -> float:
    """Return the standard deviation in metres, at 1 m, of the depth errors that are quadratic in range."""
    return math.hypot(model.disparity_noise, model.wave_noise, model.quantization_step / math.sqrt(12))


def _draw_fov_degrees(rng: RandomGenerator, kind: str) -> float:
    if kind == "structured light" and rng.draw_bernoulli(0.8):
        return rng.uniform(55, 66)
    return rng.uniform(56, 100)


def _draw_noise_model(rng: RandomGenerator, kind: str, focal_length: float) -> NoiseModel:
    if kind == "ideal":
        return NoiseModel(dropout_gain=0.0)
    model = _NOISE_SAMPLERS[kind](rng, focal_length)._replace(dropout_gain=min(rng.uniform(0.2, 1.8), 1))
    return NoiseModel._make(map(float, model))  # An int field would make numba compile another overload.


def _draw_structured_light_noise(rng: RandomGenerator, focal_length: float) -> NoiseModel:
    pixel_scale = focal_length / 570  # relative to a Kinect at 640x480
    return NoiseModel(
        min_range=rng.uniform(0.35, 0.7),
        max_range=rng.uniform(6, 12),
        grain_size=rng.uniform(4, 12) * pixel_scale,
        edge_jitter=rng.uniform(0.4, 2.6) * pixel_scale,
        hole_size=rng.draw_log_uniform(0.05, 0.35),
        range_dropout=rng.draw_zero_inflated(0.6, 0.2, 1),
        shadow_disparity=rng.uniform(0.02, 0.085) * focal_length,
        dilation_radius=rng.uniform(0, 4) * pixel_scale,
        blur_radius=rng.uniform(1, 4) * pixel_scale,
        edge_dropout=rng.uniform(0, 0.7),
        white_noise=rng.uniform(0, 0.002),
        disparity_noise=rng.uniform(0.0004, 0.0018),
        wave_noise=rng.uniform(0, 0.001),
        quantization_step=rng.uniform(0.0012, 0.0036),
        blob_dropout=rng.draw_zero_inflated(0.3, 0, 0.05),
        vignette_radius=rng.uniform(0.8, 2),
        left_margin=rng.draw_zero_inflated(0.6, 0, 40) * pixel_scale,
        border_width=rng.draw_zero_inflated(0.4, 0, 45) * pixel_scale,
        max_fill_width=rng.draw_zero_inflated(0.08, 5, 60) * pixel_scale,
    )


def _draw_time_of_flight_noise(rng: RandomGenerator, focal_length: float) -> NoiseModel:
    return NoiseModel(
        min_range=rng.uniform(0.15, 0.5),
        max_range=rng.uniform(4.5, 12),
        grain_size=rng.uniform(1, 3),
        edge_jitter=rng.uniform(0, 0.5),
        hole_size=rng.draw_log_uniform(0.015, 0.15),
        range_dropout=rng.draw_zero_inflated(0.5, 0.1, 0.9),
        shadow_disparity=rng.uniform(0, 0.03) * focal_length,
        blur_radius=rng.uniform(1, 2.3),
        edge_smear=rng.uniform(0, 1),
        edge_dropout=rng.uniform(0, 1),
        white_noise=rng.draw_log_uniform(0.001, 0.018),
        disparity_noise=rng.uniform(0, 0.0008),
        speckle_dropout=rng.draw_log_uniform(0.001, 0.3) * rng.draw_bernoulli(0.4),
        vignette_radius=rng.uniform(0.7, 1.6),
    )


def _draw_stereo_noise(rng: RandomGenerator, focal_length: float) -> NoiseModel:
    pixel_scale = focal_length / 400
    severity = rng.draw_log_uniform(0.3, 1.5) if rng.draw_bernoulli(0.8) else rng.uniform(1.5, 2.8)
    return NoiseModel(
        min_range=rng.uniform(0.15, 0.5),
        max_range=rng.uniform(7, 20),
        grain_size=rng.uniform(4, 14) * pixel_scale,
        edge_jitter=rng.uniform(0.6, 2.2) * pixel_scale * severity**0.5,
        hole_size=rng.draw_log_uniform(0.04, 0.25),
        range_dropout=rng.draw_zero_inflated(0.3, 0.1, 0.7),
        shadow_disparity=rng.uniform(0.02, 0.09) * focal_length,
        dilation_radius=rng.uniform(0, 3.5) * pixel_scale * severity**0.5,
        blur_radius=rng.uniform(1.5, 7) * pixel_scale,
        edge_smear=rng.uniform(0, 1),
        edge_dropout=rng.uniform(0, 0.6),
        white_noise=rng.uniform(0, 0.004) * severity,
        disparity_noise=rng.uniform(0.001, 0.004) * severity,
        wave_noise=rng.uniform(0.001, 0.004) * severity,
        quantization_step=rng.draw_log_uniform(0.0005, 0.012),
        speckle_dropout=rng.draw_zero_inflated(0.25, 0, 0.08),
        blob_dropout=rng.draw_zero_inflated(0.6, 0, 0.07) * severity,
        blob_outliers=rng.draw_zero_inflated(0.5, 0, 0.02) * severity,
        left_margin=rng.uniform(0, 45) * pixel_scale,
        max_fill_width=rng.draw_zero_inflated(0.25, 3, 60) * pixel_scale,
    )


_NOISE_SAMPLERS = {
    "structured light": _draw_structured_light_noise,
    "time of flight": _draw_time_of_flight_noise,
    "stereo": _draw_stereo_noise,
}
