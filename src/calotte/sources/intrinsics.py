"""Intrinsics files of ROS, OpenCV, Open3D and the RealSense Viewer, and a plain 3x3 matrix."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from calotte.errors import InputError, prefix_errors
from calotte.geometry.camera import Camera
from calotte.sources.table import Table, read_text

MAX_FILE_BYTES = 2_000_000
_MAX_MATRIX_VALUES = 16  # 4x4
_MAX_NESTING_DEPTH = 3
_RATIONAL_MODEL_TERMS = 8
_FISHEYE_MODELS = ("equidistant", "fisheye", "ftheta", "kannala brandt4")
# In order of preference, in lower case and without underscores or spaces.
_MATRIX_KEYS = ("depthcameramatrix", "cameramatrix", "intrinsicmatrix", "k", "camk", "intrinsics", "m")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distortion", "coeffs", "dist", "d")


def make_camera(matrix: Sequence[Any], width: Any = None, height: Any = None, distortion: Sequence[Any] = ()) -> Camera:
    """Build a camera from a row-major `matrix` and `distortion` in OpenCV's order. Numbers may be strings."""
    fx, _, cx, _, fy, cy = map(float, matrix[:6])
    coefficients = tuple(map(float, distortion))
    if not any(coefficients):
        coefficients = ()
    elif not any(coefficients[_RATIONAL_MODEL_TERMS:]):
        coefficients = coefficients[:_RATIONAL_MODEL_TERMS]
    if width and height:
        return Camera(int(float(width)), int(float(height)), fx, fy, cx, cy, distortion=coefficients)
    return Camera(None, None, fx, fy, cx, cy, distortion=coefficients)


def check_distortion_model(model: str, distortion: Sequence[float]) -> None:
    """Raise InputError if `distortion` is nonzero and belongs to a fisheye `model`."""
    if any(distortion) and model.lower() in _FISHEYE_MODELS:
        raise InputError(
            f"the fisheye distortion model {model!r} is not supported. Use rectified depth and its intrinsics."
        )


def read_intrinsics(path: str | PathLike[str]) -> Camera:
    with prefix_errors(path):
        if not Path(path).is_file():
            raise InputError("no such file. Check the path.")
        camera = find_intrinsics(Path(path))
        if camera is None:
            raise InputError(
                "the file has no intrinsics. Give a ROS or OpenCV calibration, Open3D's JSON, the RealSense Viewer's "
                "metadata, or a 3x3 matrix with the rows fx 0 cx, 0 fy cy and 0 0 1."
            )
        return camera


def find_intrinsics(path: Path) -> Camera | None:
    """Return the camera that a file describes, or None if it is not an intrinsics file."""
    import yaml

    if path.stat().st_size > MAX_FILE_BYTES:
        return None
    text = read_text(path)
    if "\0" in text:
        return None
    try:
        if is_realsense_metadata(text):
            entries = re.findall(r"^([\w ]+?)\s*[,;:]\s*(\d+,\d+|[^\s,;]+)", text.replace('"', ""), re.MULTILINE)
            return _parse_mapping({key: value.replace(",", ".") for key, value in entries})
        has_keys = re.search("[:{]", re.sub("#.*", "", text))
        return _parse_yaml(text) if has_keys else _parse_table(path) or _parse_plain_matrix(text)
    except InputError:
        raise
    except ValueError, TypeError, RecursionError, yaml.YAMLError:
        return None


def is_realsense_metadata(text: str) -> bool:
    return "PPx" in text


def _parse_table(path: Path) -> Camera | None:
    """Parse a 3x3 matrix as a spreadsheet saves it: with a title, quotes or decimal commas."""
    table = Table.from_file(path, ["fx"])
    if table.column_count != 3 or len(table.data_lines) > _MAX_MATRIX_VALUES:
        return None
    try:
        values = table.parse_numbers(range(3))
    except InputError:
        return None
    return _parse_matrix(values.ravel().tolist(), {})


def _parse_plain_matrix(text: str) -> Camera | None:
    tokens = re.sub(r"#.*|[,;\[\]]", " ", text).split(maxsplit=_MAX_MATRIX_VALUES + 1)
    values = np.array(tokens, float)
    if len(values) == _MAX_MATRIX_VALUES:
        values = values.reshape(4, 4)[:3, :3]
    return _parse_matrix(values.ravel().tolist(), {})


def _parse_yaml(text: str) -> Camera | None:
    """Parse YAML, OpenCV's dialect of it, or JSON."""
    import yaml

    if not re.search(r"(?i)matrix|intrinsics|\b(fx|k|cam_k|m)\W?\s*:", text):  # Parsing a text cloud as YAML is slow.
        return None
    standard_yaml = re.sub(r"^%YAML.*|!!opencv-matrix", "", text, flags=re.MULTILINE).replace("\t", " ")
    first_document = next(yaml.safe_load_all(standard_yaml), None)
    for mapping in _iter_mappings(first_document, _MAX_NESTING_DEPTH):
        if camera := _parse_mapping(mapping):
            return camera
    return None


def _iter_mappings(node: Any, max_levels: int) -> Iterator[dict[Any, Any]]:
    """Yield nested mappings in pre-order, visiting the keys that contain "depth" first."""
    if isinstance(node, dict) and max_levels:
        yield node
        for key in sorted(node, key=lambda key: "depth" not in str(key).lower()):
            yield from _iter_mappings(node[key], max_levels - 1)


def _flatten_values(node: Any) -> list[float]:
    """Return the values of a list, a list of rows, or a mapping that has either under "data"."""
    if isinstance(node, dict):
        node = node.get("data", [])
    if not isinstance(node, list):
        return []
    rows = (row if isinstance(row, list) else [row] for row in node[:_MAX_MATRIX_VALUES])
    return [float(value) for row in rows for value in row[:_MAX_MATRIX_VALUES]]


def _parse_mapping(mapping: dict[Any, Any]) -> Camera | None:
    fields = {re.sub(r"[_ ]", "", str(key).lower()): value for key, value in mapping.items()}
    if "fx" in fields:
        fx = fields["fx"]
        fy = fields.get("fy", fx)
        cx = fields.get("cx", fields.get("ppx"))
        cy = fields.get("cy", fields.get("ppy"))
        return _parse_matrix([fx, 0, cx, 0, fy, cy, 0, 0, 1], fields)
    for key in _MATRIX_KEYS:
        if key in fields and (camera := _parse_matrix(_flatten_values(fields[key]), fields)):
            return camera
    return None


def _parse_matrix(values: Sequence[Any], fields: dict[str, Any]) -> Camera | None:
    """Return None unless `values` form a camera matrix. `fields` may hold the image size and the distortion."""
    if len(values) != 9:
        return None
    matrix = np.array(values, float).reshape(3, 3)
    if matrix[2, :2].any():  # Open3D and MATLAB write it in column-major order.
        matrix = matrix.T
    if not (np.array_equal(matrix[2], [0, 0, 1]) and matrix[1, 0] == 0 and matrix[0, 0] > 1):
        return None
    distortion = next((_flatten_values(fields[key]) for key in _DISTORTION_KEYS if key in fields), [])
    check_distortion_model(str(fields.get("distortionmodel")), distortion)
    width = fields.get("width") or fields.get("imagewidth") or fields.get("resolutionx")
    height = fields.get("height") or fields.get("imageheight") or fields.get("resolutiony")
    return make_camera(matrix.ravel().tolist(), width, height, distortion)
