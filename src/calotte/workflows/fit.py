"""Fit spheres to a point cloud file."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calotte.errors import InputError, prefix_errors
from calotte.mixture.estimator import SphericalMixture
from calotte.sources.source import open_source
from calotte.workflows.inputs import collect_input_paths
from calotte.writers.records import FIGURE_SUFFIXES, Record, check_output_path

LABEL_SUFFIXES = (".txt", ".csv", ".npy")


def fit_file(
    path: str | PathLike[str],
    model: SphericalMixture,
    *,
    labels_path: Path | None = None,
    figure_path: Path | None = None,
    topic: str | None = None,
) -> Record:
    """Fit `model` to the finite points of a file, and return the record that `calotte fit --json` prints.

    `labels_path` receives one label per point of the file, in file order: the index of its sphere, or -1.
    """
    source = open_source(path, topic=topic)
    inputs = collect_input_paths(source)
    if labels_path:
        check_output_path(labels_path, LABEL_SUFFIXES, inputs)
    if figure_path:
        check_output_path(figure_path, FIGURE_SUFFIXES, inputs)
    frame = next(iter(source))
    with prefix_errors(path):
        if len(source) > 1:
            raise InputError(f"the source has {len(source)} frames. Pass a file with one point cloud.")
        if not frame.is_cloud:
            raise InputError("this is a depth image, not a cloud. Pass rows of x, y, z, or use `calotte detect`.")
        points = frame.get_finite_points()
        model.fit(points)

    if labels_path or figure_path:
        labels = model.predict(points)
        if labels_path:
            _write_labels(labels_path, labels, is_finite=np.isfinite(frame.data).all(axis=-1).ravel())
        if figure_path:
            _save_figure(figure_path, model, points, labels)
    return {"spheres": _describe_spheres(model, points), "outlier_weight": model.outlier_weight_, "points": len(points)}


def _write_labels(path: Path, labels: NDArray[np.int64], is_finite: NDArray[np.bool_]) -> None:
    """Write `labels` at the positions of the finite points, and -1 at the others."""
    all_labels = np.full(len(is_finite), -1, np.int32)
    all_labels[is_finite] = labels
    if path.suffix.lower() == ".npy":
        np.save(path, all_labels)
    else:
        path.write_text("".join(f"{label}\n" for label in all_labels.tolist()), encoding="utf-8")


def _save_figure(path: Path, model: SphericalMixture, points: np.ndarray, labels: NDArray[np.int64]) -> None:
    from calotte.plots.spheres import plot_spheres  # matplotlib is slow to import.

    spheres = np.column_stack([model.centers_, model.radii_])
    plot_spheres(points, labels, spheres, [True] * len(spheres)).savefig(path)


def _describe_spheres(model: SphericalMixture, points: np.ndarray) -> list[Record]:
    """Return one JSON-compatible record per sphere. Non-finite values become None."""
    arrays = {
        "center": model.centers_,
        "radius": model.radii_,
        "sigma": model.sigmas_,
        "weight": model.weights_,
        "center_error": model.center_errors_,
        "radius_error": model.radius_errors_,
    }
    columns = {key: np.ma.masked_invalid(values).tolist() for key, values in arrays.items()}
    columns["doubt"] = [None] * model.n_components_ if model.n_components == "auto" else model.doubts(points)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
