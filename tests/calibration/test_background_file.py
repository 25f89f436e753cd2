import io
import pickle

import numpy as np
import pytest
from bumped_rooms import learn_stage_background, make_room_stage
from numpy.testing import assert_array_equal

from calotte import Mount
from calotte.calibration.background_file import load_background, save_background


@pytest.fixture(scope="module")
def background():
    return learn_stage_background(make_room_stage(Mount(2.8, 45.123456789, yaw=10)))


def replace_member(content, name, transform):
    arrays = dict(np.load(io.BytesIO(content)))
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays | {name: transform(arrays[name])})
    return buffer.getvalue()


def increment_format_version(header):
    return np.frombuffer(header.tobytes().replace(b'"format_version":1', b'"format_version":2'), np.uint8)


def test_round_trip_is_exact(background, tmp_path, caplog):
    path = tmp_path / "site.background"
    assert load_background(path) is None
    save_background(background, path)
    loaded = load_background(path)
    assert_array_equal(loaded.cells, background.cells)
    assert (loaded.intrinsics, loaded.camera, loaded.mount) == (
        background.intrinsics,
        background.camera,
        background.mount,
    )
    assert list(tmp_path.iterdir()) == [path]
    assert not caplog.records


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:5000] + bytes(100 * [1]) + content[5100:],
        lambda content: pickle.dumps({}),
        lambda content: replace_member(content, "header", increment_format_version),
        lambda content: replace_member(content, "cells", lambda cells: cells.astype(object)),
        lambda content: replace_member(content, "cells", lambda cells: cells[:3]),
        lambda content: replace_member(content, "cells", lambda cells: cells * np.nan),
        lambda content: replace_member(content, "cells", lambda _: np.zeros((4, 1000, 1000), np.float32)),
    ],
)
def test_unusable_file_is_logged_and_replaced(background, tmp_path, caplog, corrupt):
    path = tmp_path / "site.background"
    save_background(background, path)
    path.write_bytes(corrupt(path.read_bytes()))
    assert load_background(path) is None
    assert f"{path} is not a usable background" in caplog.text
    save_background(background, path)
    assert load_background(path).mount == background.mount
