"""Helpers for tests that run mosquitto or nginx on loopback."""

import os
import shutil
import socket
import subprocess

import pytest
from running import wait_until


def find_executable(name):
    """Return the path of the program `name`, or skip the test."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")


def start_daemon(command, port):
    """Start `command`, and return its process once it listens on `port`."""
    process = subprocess.Popen(command)
    wait_until(lambda: process.poll() is not None or socket.create_connection(("127.0.0.1", port)).close() is None)
    assert process.poll() is None
    return process


def stop_daemon(process):
    process.terminate()
    process.wait()


def create_certificate(directory, subject_alt_name):
    """Write a self-signed certificate, and return its path and the path of its key."""
    certificate_path = directory / "certificate.pem"
    key_path = directory / "key.pem"
    command = [find_executable("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=test"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={subject_alt_name}"]
    subprocess.run([*command, "-out", certificate_path, "-keyout", key_path], check=True, capture_output=True)
    return certificate_path, key_path
