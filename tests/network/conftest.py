import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from dicom_node.network import Receiver
from dicom_node.settings import Settings
from tests.support import program


@dataclass
class Node:
    """A receiver that keeps what it is given."""

    settings: Settings
    folder: Path
    objects: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    reports: list = field(default_factory=list)

    def start(self, on_object=None):
        self.port = self.settings.port
        self.incoming = self.folder / "incoming"
        self.receiver = Receiver(
            lambda: self.settings,
            self.incoming,
            on_object or self.keep,
            self.requests.append,
            self.reports.append,
        )
        self.receiver.start()
        return self

    def keep(self, received):
        path = received.path.rename(self.folder / received.path.name)
        self.objects.append(replace(received, path=path))


@pytest.fixture
def start_node(tmp_path_factory, free_port):
    nodes = []

    def start(on_object=None, **settings):
        settings = Settings(**{"port": free_port(), **settings})
        nodes.append(Node(settings, tmp_path_factory.mktemp("node")).start(on_object))
        return nodes[-1]

    yield start
    for node in nodes:
        node.receiver.stop(grace_seconds=0)
        shutil.rmtree(node.folder)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """An authority, what it signed for this host and for another, and a self-signed stranger."""
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, *options):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        key = ["-newkey", "rsa:2048", "-nodes"]
        command = [program("openssl"), "req", "-x509", "-days", "2", *key, *files, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    here = ["-addext", "subjectAltName=IP:127.0.0.1"]
    issue("ca")
    issue("local", *signed, *here)
    issue("elsewhere", *signed, "-addext", "subjectAltName=DNS:elsewhere.invalid")
    issue("stranger", *here)
    return folder
