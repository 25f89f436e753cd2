"""SphericalMixture: its error on caps compared with other libraries, its model selection, and its speed."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import random
import warnings

import numpy as np
import pyransac3d
from clouds import (
    NON_SPHERICAL_KINDS,
    compute_center_error_bound,
    sample_cap,
    sample_hemispheres,
    sample_non_spherical_cloud,
)
from sklearn.mixture import GaussianMixture
from skspatial.objects import Sphere
from timing import time_call

from calotte import SphericalMixture

CAP_RADIUS = 100
CAP_NOISE = 5
CAP_POINT_COUNT = 1000
BASELINE_CENTER_ESTIMATORS = {
    "scikit-spatial": lambda points: Sphere.best_fit(points).point,
    "pyransac3d": lambda points: pyransac3d.Sphere().fit(points, thresh=10, maxIteration=1000)[0],
}


def time_fits(fit_cloud, clouds):
    """Return the results of `fit_cloud` on `clouds`, and their durations in seconds."""
    return zip(*(time_call(fit_cloud, points) for points in clouds), strict=True)


def format_error_and_time(center_errors, durations_s):
    rms_error = np.sqrt(np.mean(np.sum(np.square(center_errors), axis=1)))
    return f"{rms_error:.2f} in {1e3 * np.median(durations_s):.1f} ms"


def report_cap_accuracy(rng, draw_count):
    print(f"| Half-angle | Bound | calotte | Coverage of 95 % intervals | {' | '.join(BASELINE_CENTER_ESTIMATORS)} |")
    print("|--:|--:|--:|--:|--:|--:|")
    for half_angle_deg in (90, 70, 50):
        # The true center is the origin, so a fitted center is its own error.
        clouds = [
            sample_cap(rng, (0, 0, 0), CAP_RADIUS, CAP_NOISE, CAP_POINT_COUNT, half_angle_deg)
            for _ in range(draw_count)
        ]
        models, durations_s = time_fits(lambda points: SphericalMixture().fit(points), clouds)
        if failure_count := sum(model.n_components_ != 1 for model in models):
            raise SystemExit(f"n_components_ is not 1 for {failure_count} caps of {half_angle_deg} degrees")
        errors = np.array([[*model.centers_[0], model.radii_[0] - CAP_RADIUS] for model in models])
        standard_errors = np.array([[*model.center_errors_[0], model.radius_errors_[0]] for model in models])
        coverage = np.mean(np.abs(errors) < 1.96 * standard_errors, axis=0)
        cells = [
            f"{half_angle_deg}°",
            f"{compute_center_error_bound(CAP_NOISE, CAP_POINT_COUNT, half_angle_deg):.2f}",
            format_error_and_time(errors[:, :3], durations_s),
            f"{coverage.min():.1%} to {coverage.max():.1%}",
        ]
        for estimate_center in BASELINE_CENTER_ESTIMATORS.values():
            cells.append(format_error_and_time(*time_fits(estimate_center, clouds[: draw_count // 10])))
        print(f"| {' | '.join(cells)} |")


def report_model_selection(rng, draw_count):
    is_correct = []
    for index in range(draw_count // 2):
        sphere_count = index % 10 + 1
        points, _ = sample_hemispheres(rng, sphere_count)
        is_correct.append(SphericalMixture().fit(points).n_components_ == sphere_count)
    print(f"\n1 to 10 hemispheres in 20 % clutter: correct count in {sum(is_correct)} of {len(is_correct)} draws")
    for kind in NON_SPHERICAL_KINDS:
        clouds = (sample_non_spherical_cloud(rng, kind, rng.integers(100, 5000)) for _ in range(draw_count // 10))
        is_correct = [SphericalMixture().fit(points).n_components_ == 0 for points in clouds]
        print(f"{kind}: no sphere in {sum(is_correct)} of {len(is_correct)} draws")


def measure_iteration_time(model, points):
    """Return the seconds per EM iteration. The difference of two fits cancels the initialization time."""
    _, long_fit_s = time_call(model.set_params(max_iter=45).fit, points)
    _, short_fit_s = time_call(model.set_params(max_iter=5).fit, points)
    return (long_fit_s - short_fit_s) / 40


def report_speed(rng):
    points, spheres = sample_hemispheres(rng, 15, 10_667)
    centers = spheres[:, :3]
    spherical_s = measure_iteration_time(SphericalMixture(centers_init=centers, tol=0), points)
    gaussian_s = measure_iteration_time(GaussianMixture(15, means_init=centers, init_params="random", tol=0), points)
    print(
        f"\nOne iteration at {len(points)} points and K = 15: SphericalMixture {1e3 * spherical_s:.1f} ms, "
        f"GaussianMixture {1e3 * gaussian_s:.1f} ms, ratio {gaussian_s / spherical_s:.1f}"
    )
    for point_count in (5_000, 50_000, 500_000, 5_000_000):
        points_per_sphere = point_count * 4 // 25  # Five spheres share the 80 % that is not clutter.
        points, _ = sample_hemispheres(np.random.default_rng(1), 5, points_per_sphere)
        model, duration_s = time_call(SphericalMixture().fit, points)
        print(f"A complete fit of {point_count} points: {duration_s:.2f} s, {model.n_components_} of 5 spheres")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    random.seed(0)  # For pyransac3d.
    rng = np.random.default_rng(0)
    report_cap_accuracy(rng, options.draws)
    report_model_selection(rng, options.draws)
    report_speed(rng)
