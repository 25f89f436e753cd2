"""Peak memory while reading, as traced by Python's allocators."""

import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

from calotte import InputError, open_source


@pytest.fixture
def get_peak_bytes():
    open_source(np.ones((5, 5))).first_file  # noqa: B018  (Imports the readers before tracing.)
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_oversized_npz_is_rejected_by_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("depth.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (12000, 12000)})
    with pytest.raises(InputError, match="12000x12000 is outside the limit"):
        list(open_source(tmp_path / "a.npz"))


def test_oversized_mat_is_rejected_before_it_is_loaded(tmp_path, get_peak_bytes):
    savemat(tmp_path / "a.mat", {"depth": np.zeros((5100, 5000), "u2", order="F")})
    tracemalloc.reset_peak()
    with pytest.raises(InputError, match="5000x5100 is outside the limit"):
        list(open_source(tmp_path / "a.mat"))
    assert get_peak_bytes() < 10_000_000


def test_localized_text_cloud_takes_under_250_bytes_per_point(read_frames, get_peak_bytes):
    (points,) = read_frames(b"x;y;z\n" + b"1,2345;2,5;3,75\n" * 20_000)
    assert get_peak_bytes() < 250 * 20_000
    assert np.array_equal(points, [[1.2345, 2.5, 3.75]] * 20_000)
