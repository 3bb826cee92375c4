"""Each fault ends in a clear log line, and the node serves on."""

import resource
import select
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from tests.network.conftest import certificates  # noqa: F401 (a fixture)
from tests.node.harness import assert_delivered_once, destination
from tests.support import wait_until


@contextmanager
def broken_link(port, budget, *, stall):
    """A port that passes only so many bytes on to `port`, and then stalls or hangs up."""

    def forward():
        near, _ = listener.accept()
        with near, socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
            left = budget
            while left or stall:
                [source, *_] = select.select([near, far] if left else [far], [], [])[0]
                if not (data := source.recv(left if source is near else 65536)):
                    return
                (far if source is near else near).sendall(data)
                left -= len(data) if source is near else 0

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=forward, daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        thread.join()


@contextmanager
def failing_writes(pid):
    """As on a full disk, no file of this process can grow."""
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


@dataclass
class Ward:
    """A node that speaks TLS, with its scanner and its PACS."""

    site: object
    node: object
    pacs: object
    dcmtk: object
    certificates: object

    def send(self, loop, *, port=None, title="US_ED1", certificate="local"):
        key, pem = (self.certificates / f"{certificate}.{suffix}" for suffix in ("key", "pem"))
        tls = ["+tls", key, pem, "+cf", self.certificates / "ca.pem"]
        address = ["-aet", title, "-aec", "LUSNODE", "127.0.0.1", port or self.site.port]
        sent = self.dcmtk.run("storescu", "-v", "-xy", *tls, *address, loop, check=False)
        return "Received Store Response (Success)" in sent.stdout + sent.stderr

    @contextmanager
    def logging(self, text):
        before = len(self.node.events(text))
        yield lambda: self.node.wait_for(text, before + 1)


def full_disk_while_receiving(ward, loop):
    with ward.logging("Out of resources") as logged, failing_writes(ward.node.process.pid):
        assert not ward.send(loop)
        logged()


def full_disk_while_writing_results(ward, loop):
    with ward.logging("A job was interrupted") as logged, failing_writes(ward.node.analyst.pid):
        assert ward.send(loop)
        assert "File too large" in logged()["message"]


def full_disk_under_the_database(ward, loop):
    ward.node.analyst.suspend()
    assert ward.send(loop)
    wait_until(lambda: ward.site.job_of(loop).state == "running")
    with ward.logging("A job was interrupted") as logged, failing_writes(ward.node.process.pid):
        ward.node.analyst.resume()
        assert "the database says" in logged()["message"]
        time.sleep(0.2)  # for DBOS to fail at recording the failure


def transfer_cut_midway(ward, loop):
    link = broken_link(ward.site.port, loop.stat().st_size // 2, stall=False)
    with ward.logging("midway through an object") as logged, link as port:
        assert not ward.send(loop, port=port)
        logged()


def scanner_that_stalls(ward, loop):
    link = broken_link(ward.site.port, loop.stat().st_size // 2, stall=True)
    with ward.logging("midway through an object") as logged, link as port:
        assert not ward.send(loop, port=port)
        logged()


def pacs_that_stalls(ward, loop):
    with ward.logging("it stalled") as logged:
        ward.pacs.process.send_signal(signal.SIGSTOP)
        assert ward.send(loop)
        assert logged()["destination"] == "pacs"
        ward.pacs.process.send_signal(signal.SIGCONT)


def wrong_certificate(ward, loop):
    with ward.logging("certificate is not trusted") as logged:
        assert not ward.send(loop, certificate="stranger")
        logged()


def unknown_sender(ward, loop):
    with ward.logging("unknown sender") as logged:
        assert not ward.send(loop, title="STRANGER")
        assert "STRANGER" in logged()["message"]


FAULTS = [
    full_disk_while_receiving,
    full_disk_while_writing_results,
    full_disk_under_the_database,
    transfer_cut_midway,
    scanner_that_stalls,
    pacs_that_stalls,
    wrong_certificate,
    unknown_sender,
]


@pytest.fixture
def ward(make_site, storescp, dcmtk, certificates):  # noqa: F811
    pacs = storescp()
    files = {"certificate": "local.pem", "key": "local.key", "ca": "ca.pem"}
    site = make_site(
        tls={name: str(certificates / file) for name, file in files.items()},
        destinations=[destination(pacs, timeout_seconds=2)],
        limits={"idle_seconds": 2, "analysis_attempts": 1},  # no fault here is the loop's
    )
    return Ward(site, site.start(), pacs, dcmtk, certificates)


def test_the_node_names_each_fault_and_serves_on(scale, measured, ward, loops):
    sent = []
    for fault in FAULTS * scale(short=1, full=4):
        sent.append(loops.make())
        fault(ward, sent[-1])
        assert ward.send(sent[-1]), fault.__name__
        ward.site.settle()

    measured(faults=len(sent))
    assert_delivered_once(ward.pacs, sent)
    wait_until(lambda: not any(ward.site.store.spool.incoming.iterdir()))
    assert "Traceback" not in ward.node.log
