import sys

import pytest

from calotte.errors import InputError, import_extra


def test_missing_extra_gives_its_install_command():
    with pytest.raises(InputError, match=r"pip install '\.\[ros\]'"):
        import_extra("no_such_module", "ros")


def test_extra_without_wheels_names_the_python_version(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 15, 1))
    with pytest.raises(InputError, match=r"needs Python 3\.14.*uv sync --python 3\.14 --extra realsense"):
        import_extra("no_such_module", "realsense")
