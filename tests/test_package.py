"""calotte as users install it: outside the checkout and with no extras."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV") or shutil.which("uv")


def run_process(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process


def build_wheel(directory):
    run_process(UV, "build", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


def commit_working_tree(directory):
    """Commit the working tree, with its uncommitted changes, to a new repository. Return its URL."""
    repository = directory / "calotte.git"
    run_process("git", "init", "--bare", repository)
    git = ("git", "--git-dir", repository, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email=test@invalid")
    run_process(*git, "add", "--all", cwd=ROOT)
    run_process(*git, "commit", "--no-gpg-sign", "--message", "Snapshot", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.mark.skipif(UV is None, reason="needs uv")
@pytest.mark.parametrize(("make_requirement", "has_cache"), [(build_wheel, False), (commit_working_tree, True)])
def test_demo_runs_from_a_clean_install(tmp_path, make_requirement, has_cache):
    run_process(UV, "venv", "--python", sys.executable, tmp_path / "env")
    run_process(UV, "pip", "install", "--python", tmp_path / "env", make_requirement(tmp_path), cwd=tmp_path)
    (package_directory,) = tmp_path.glob("env/lib/*/site-packages/calotte")
    assert (package_directory / "service/static/index.html").is_file()

    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
    if not has_cache:  # A file at the path of each cache directory makes it unwritable, even for root.
        for directory in {path.parent for path in package_directory.rglob("*.py")}:
            (directory / "__pycache__").touch()
        environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), os.devnull)
    executable = tmp_path / "env/bin/calotte"
    demo = run_process(executable, "demo", cwd=tmp_path, env=environment)
    assert ("first run only" if has_cache else "NUMBA_CACHE_DIR") in demo.stderr
    assert (tmp_path / "calotte-demo/report.html").is_file()
    serve = subprocess.run([executable, "serve", "demo"], capture_output=True, text=True, cwd=tmp_path)
    assert serve.returncode == 2
    assert "[serve]" in serve.stderr


def test_help_imports_no_slow_library():
    script = "import sys, calotte.cli; calotte.cli.build_parser(); print(*sys.modules)"
    imported_modules = set(run_process(sys.executable, "-c", script).stdout.split())
    assert not imported_modules & {"numpy", "numba", "rich", "msgspec"}
