import pytest

from calotte import InputError
from calotte.sources.intrinsics import read_intrinsics


@pytest.mark.parametrize(
    "text",
    [
        "500 0 320\n0 510 240\n0 0 1\n",
        "500 0 0\n0 510 0\n320 240 1\n",
        "500 0 320 0\n0 510 240 0\n0 0 1 0\n0 0 0 1\n",
    ],
    ids=["row-major", "column-major", "4x4"],
)
def test_plain_matrix_is_read(tmp_path, text):
    (tmp_path / "intrinsics.txt").write_text(text)
    camera = read_intrinsics(tmp_path / "intrinsics.txt")
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (500, 510, 320, 240)


@pytest.mark.parametrize("model", ["equidistant", "fisheye", "FTheta", "Kannala Brandt4"])
def test_fisheye_model_is_rejected(tmp_path, model):
    path = tmp_path / "camera_info.yaml"
    path.write_text(f"distortion_model: {model}\nD: [0.1, 0, 0, 0]\nK: [500, 0, 320, 0, 510, 240, 0, 0, 1]\n")
    with pytest.raises(InputError, match=f"fisheye distortion model '{model}' is not supported"):
        read_intrinsics(path)


@pytest.mark.parametrize(
    "text",
    [
        'Depth camera\n"525,5";0;"319,5"\n0;526,5;239,5\n0;0;1\n',
        "Fx;525,5\nFy;526,5\nPPx;319,5\nPPy;239,5\n",
    ],
)
def test_spreadsheet_with_decimal_commas_is_read(tmp_path, text):
    (tmp_path / "camera.csv").write_text(text)
    camera = read_intrinsics(tmp_path / "camera.csv")
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (525.5, 526.5, 319.5, 239.5)
