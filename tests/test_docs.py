"""Every `sh` and `python` block of the manual runs, each page in a separate directory."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from running import find_free_port

from calotte import Site

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPT_TIMEOUT_S = 240


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_shell_script(script, directory):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    with (directory / "log").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-exc", script], cwd=directory, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            assert shell.wait(SCRIPT_TIMEOUT_S) == 0, (directory / "log").read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "(?:sh|python|toml)")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    # `uv run` would create this environment, and `uv run pytest` would start these tests again.
    script = "".join(extract_code_blocks(page, "sh")).replace("uv run pytest", "").replace("uv run ", "")
    for port in ("8000", "8786"):
        script = script.replace(port, str(find_free_port()))
    run_shell_script(script, tmp_path)
    subprocess.run([sys.executable, "-c", "".join(extract_code_blocks(page, "python"))], cwd=tmp_path, check=True)
    for text in extract_code_blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text)
        assert Site.load(tmp_path / "example.toml") != Site()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text(encoding="utf-8")
    test_source = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in test_source] == []
