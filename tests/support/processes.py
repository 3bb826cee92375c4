"""Finding the system's programs, and running them as servers on loopback."""

import os
import shutil
import socket
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

# DCMTK and Orthanc otherwise wait 40 ms a message for Nagle's algorithm.
PEER_ENVIRONMENT = {**os.environ, "TCP_NODELAY": "1"}


def program(name, *also_in):
    """The path of a system program, or a skip. Never pynetdicom's namesakes of DCMTK's."""
    folders = [*os.get_exec_path(), "/usr/sbin", *map(str, also_in)]
    for folder in folders:
        path = shutil.which(name, path=folder)
        if path and folder != sysconfig.get_path("scripts") and not _is_pynetdicoms(path):
            return path
    pytest.skip(f"{name} is not installed")


def _is_pynetdicoms(path):
    with Path(path).open("rb") as file:
        return b"pynetdicom" in file.read(512)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=30, what=None):
    """The first true value of `condition()`; the test fails if none comes in time."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what or condition}")
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A program that listens on `port`. It can be stopped and started again, as in an outage."""

    def __init__(self, command, port, log):
        self.command = [str(part) for part in command]
        self.port = port
        self.log = log
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=PEER_ENVIRONMENT
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), 60, self.command[0])
        assert self.process.poll() is None, self.log.read_text()
        return self

    def is_ready(self):
        return is_listening(self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()
