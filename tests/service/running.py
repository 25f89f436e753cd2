"""Runs `calotte serve` as a subprocess on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx

TOKEN = "a-token-that-is-long-enough"
POLL_INTERVAL_S = 0.03
START_TIMEOUT_S = 90
STOP_TIMEOUT_S = 20


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=60, poll_interval_s=POLL_INTERVAL_S):
    """Call `condition` until it returns a truthy value, and return that. Connection errors are retried."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, ConnectionError):
            if result := condition():
                return result
        time.sleep(poll_interval_s)
    code = condition.__code__
    raise TimeoutError(f"the condition at {code.co_filename}:{code.co_firstlineno} was false for {timeout_s} s")


class ServiceProcess:
    """As a context manager, starts and stops the service, and asserts that it logged no traceback."""

    def __init__(self, directory, *arguments, token=None):
        self.directory = directory
        self.log_path = directory / "log"
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.command = [sys.executable, "-m", "calotte", "serve", *map(str, arguments), "--port", str(self.port)]
        # A POSIX time zone in which it is about noon, so that no day ends during the test.
        time_zone = f"NOON{time.gmtime().tm_hour - 12:+d}"
        self.environment = os.environ | {"TZ": time_zone, "CALOTTE_TOKEN": token or ""}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False)

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.directory, env=self.environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        wait_until(lambda: self.process.poll() is not None or self.get_json("/health"), START_TIMEOUT_S)
        assert self.process.poll() is None, self.read_log()
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Send the signal, and return the exit status."""
        self.process.send_signal(signal_number)
        exit_status = self.process.wait(STOP_TIMEOUT_S)
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return exit_status

    def write_frames(self, depth):
        """Write one frame, or an array of frames, to the standard input of the service."""
        self.process.stdin.write(depth.tobytes())
        self.process.stdin.flush()

    def stream_frames(self, depths):
        """Write each frame once the previous one has been processed, so that none is dropped."""
        for depth in depths:
            frame_count = self.get_json("/health")["frames"]
            self.write_frames(depth)
            wait_until(
                lambda frame_count=frame_count: self.get_json("/health")["frames"] > frame_count, poll_interval_s=0.002
            )

    def stream_until(self, depths, expected_problem_keys):
        """Stream frames from the iterator `depths` until /health has exactly the expected problems. Return them."""

        def has_expected_problems():
            self.stream_frames([next(depths)])
            return set(self.get_problems()) == expected_problem_keys

        wait_until(has_expected_problems)
        return self.get_problems()

    def get_json(self, path, **query):
        return self.http.get(path, params=query).json()

    def get_problems(self):
        return self.get_json("/health")["problems"]

    def read_log(self):
        return self.log_path.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()
        assert "Traceback" not in self.read_log(), self.read_log()
