"""The configuration files of docs/deployment.md work with real nginx and systemd."""

import json
import re
import ssl
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import httpx
from daemons import create_certificate, find_executable, start_daemon, stop_daemon
from running import TOKEN, find_free_port

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"
HOST_NAME = "door.example.org"


def read_documented_config(language, replacements):
    """Return the page's code block in `language`, with each key of `replacements` replaced."""
    (block,) = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    for old_text, new_text in replacements.items():
        assert old_text in block
        block = block.replace(old_text, str(new_text))
    return textwrap.dedent(block)


@contextmanager
def open_proxied_client(service):
    """Start nginx in front of `service`, and yield a client that sends a browser's headers through it."""
    directory = service.directory
    certificate_path, key_path = create_certificate(directory, "IP:127.0.0.1")
    port = find_free_port()
    replacements = {
        "127.0.0.1:8000": f"127.0.0.1:{service.port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/certs/calotte.pem": certificate_path,
        "/etc/ssl/private/calotte.key": key_path,
    }
    module_names = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temp_paths = "".join(f"{name}_temp_path {directory}/{name};" for name in module_names)
    config_path = directory / "nginx.conf"
    config_path.write_text(
        f"daemon off; master_process off; pid {directory}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temp_paths}\n{read_documented_config('nginx', replacements)} }}"
    )
    process = start_daemon([find_executable("nginx"), "-e", "stderr", "-c", config_path], port)
    headers = {"Host": f"{HOST_NAME}:{port}", "Origin": f"https://{HOST_NAME}:{port}", "Sec-Fetch-Site": "same-origin"}
    context = ssl.create_default_context(cafile=certificate_path)
    url = f"https://127.0.0.1:{port}"
    try:
        with httpx.Client(base_url=url, headers=headers, verify=context, timeout=30, trust_env=False) as client:
            yield client
    finally:
        stop_daemon(process)


def test_documented_nginx_configuration_proxies_a_browser(make_replay_service):
    with make_replay_service("--allow-host", HOST_NAME, token=TOKEN) as service, open_proxied_client(service) as client:
        assert client.get("/api/events").status_code == 401
        cookie = client.post("/api/session", json={"token": TOKEN}).headers["set-cookie"]
        assert re.match(r"calotte_[0-9a-f]{12}=.*; Secure", cookie)
        assert client.post("/api/occupancy/reset", json={"to": 7}).status_code == 200
        response = client.post("/api/occupancy/reset", json={}, headers={"Origin": f"https://{HOST_NAME}:1"})
        assert response.status_code == 403
        assert "$http_host" in response.text

        with client.stream("GET", "/api/events/stream") as response:
            chunks = response.iter_text()
            text = next(chunks)
            assert text.startswith("id: ")
            assert len(text) < 2048  # A buffered stream would arrive in blocks of about 4 KB.
            while not (match := re.search(r"^data: (.*)\n", text, re.MULTILINE)):
                text += next(chunks)
        assert json.loads(match[1]) in client.get("/api/events").json()

        assert client.delete("/api/session").status_code == 204
        assert client.get("/api/events").status_code == 401


def test_documented_systemd_unit_is_valid(tmp_path):
    unit_path = tmp_path / "calotte.service"
    unit_path.write_text(read_documented_config("ini", {"/opt/calotte/.venv/bin": Path(sys.executable).parent}))
    command = [find_executable("systemd-analyze"), "verify", "--recursive-errors=no", unit_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert unit_path.name not in result.stderr  # An unknown key is only a warning.
