import pytest

from calotte import open_source


@pytest.fixture
def read_frames(tmp_path):
    """Write bytes to a file in `tmp_path`, and return the data of its frames."""

    def read_frames(file_bytes, name="frame", **options):
        (tmp_path / name).write_bytes(file_bytes)
        return [frame.data for frame in open_source(tmp_path / name, **options)]

    return read_frames
