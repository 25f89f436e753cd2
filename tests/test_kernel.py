"""The kernel cache across upgrades, in a copy of the module that lives in a scratch package."""

import os
import shutil
import subprocess
import sys

import pytest

import calotte.kernel

HEADER = "from scratch.kernel import kernel\n"
MAIN = "import logging; logging.basicConfig(level='INFO'); from scratch.caller import main; print(main())"


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "scratch"
    directory.mkdir()
    shutil.copy(calotte.kernel.__file__, directory)
    return directory


def run_main(package):
    """Return what `scratch.caller.main` returns in a new process, and whether a kernel was compiled."""
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    process = subprocess.run(
        [sys.executable, "-B", "-c", MAIN], cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return int(process.stdout), "Compiling" in process.stderr


def write_caller(package, imports, expression):
    (package / "caller.py").write_text(f"{HEADER}{imports}\n@kernel\ndef main():\n    return {expression}\n")


def test_changed_callee_in_another_module_is_recompiled(package):
    write_caller(package, "from scratch.callee import get_value", "get_value()")
    for value in (1, 2):
        (package / "callee.py").write_text(f"{HEADER}@kernel\ndef get_value():\n    return {value}\n")
        assert run_main(package) == (value, True)


def test_changed_constant_two_imports_away_is_recompiled(package):
    write_caller(package, "from scratch import (\n    derived,\n)", "derived.DOUBLE")
    (package / "derived.py").write_text("import scratch.base\nDOUBLE = 2 * scratch.base.VALUE\n")
    for value in (1, 2):
        (package / "base.py").write_text(f"VALUE = {value}\n")
        assert run_main(package) == (2 * value, True)
    assert len(list(package.glob("__pycache__/*.nbc"))) == 1


def test_renamed_named_tuple_is_recompiled(package):
    (package / "caller.py").write_text(
        f"{HEADER}from scratch.types import ARGUMENT\n"
        "@kernel\ndef get_field(argument):\n    return argument.field\n"
        "def main():\n    return get_field(ARGUMENT)\n"
    )
    for value, name in enumerate(("Old", "New")):
        (package / "types.py").write_text(
            f"from typing import NamedTuple\nclass {name}(NamedTuple):\n    field: int\nARGUMENT = {name}({value})\n"
        )
        assert run_main(package) == (value, True)


def test_cache_is_reused_until_it_is_corrupt(package):
    write_caller(package, "", "7")
    assert run_main(package) == (7, True)
    (package / "unrelated.py").write_text("VALUE = 1\n")
    assert run_main(package) == (7, False)
    (path,) = package.glob("__pycache__/*.nbc")
    path.write_bytes(path.read_bytes()[:100])
    assert run_main(package) == (7, True)
    assert run_main(package) == (7, False)
