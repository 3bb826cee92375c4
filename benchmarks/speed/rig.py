"""A scanner, a node and a PACS on loopback: DCMTK's dcmsend, `lusnode serve`, DCMTK's storescp."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from tests.node.harness import NodeProcess, Site
from tests.support import free_port, program, wait_until
from tests.support.dcmtk import Dcmtk
from tests.support.processes import PEER_ENVIRONMENT, is_listening

OBJECTS = 5  # the original, summary, overlay, SEG and report
PATIENCE = 60  # seconds


class Pacs:
    """Tells the moment at which each object is whole in its folder, so that nothing polls."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.port = free_port()
        self._arrivals: SimpleQueue[tuple[float, Path]] = SimpleQueue()
        options = ["+xa", "+B", "--max-pdu", "131072", "-od", folder, "-xcr", "echo #p/#f", "-xs"]
        self._process = subprocess.Popen(
            [program("storescp"), "-q", *options, str(self.port)],
            stdout=subprocess.PIPE,
            text=True,
            env=PEER_ENVIRONMENT,
        )
        Thread(target=self._listen, daemon=True).start()
        wait_until(lambda: is_listening(self.port))

    def _listen(self) -> None:
        for line in self._process.stdout:
            self._arrivals.put((time.perf_counter(), Path(line.strip())))

    def next_arrival(self) -> tuple[float, Path]:
        try:
            return self._arrivals.get(timeout=PATIENCE)
        except Empty:
            raise SystemExit("an object never reached the PACS: see the node's log above") from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


@dataclass(frozen=True)
class Passage:
    received: float  # seconds from the start of the sender to the node's answer
    delivered: float  # and to the last of the five objects in the PACS


@dataclass(frozen=True)
class Rig:
    site: Site
    node: NodeProcess
    pacs: Pacs

    def send_through(self, path: Path) -> Passage:
        start = time.perf_counter()
        Dcmtk().store(self.site.port, path)
        received = time.perf_counter() - start
        arrivals = [self.pacs.next_arrival() for _ in range(OBJECTS)]
        self.site.settle()
        for _, file in arrivals:
            file.unlink()
        # As for storescp. On a virtual machine, memory that is new to the page cache is slow.
        self.site.store.spool.original(self.site.store.jobs(limit=1)[0]).unlink()
        return Passage(received, arrivals[-1][0] - start)

    def send_past(self, path: Path) -> float:
        """Seconds for storescp to receive the file, and for an fsync of what it wrote."""
        start = time.perf_counter()
        Dcmtk().store(self.pacs.port, path)
        _, file = self.pacs.next_arrival()
        with file.open("rb") as stored:
            os.fsync(stored.fileno())
        seconds = time.perf_counter() - start
        file.unlink()
        return seconds


@contextmanager
def running_rig(folder: Path, model: Path | None, device: str) -> Iterator[Rig]:
    with closing(Pacs(folder / "pacs")) as pacs:
        site = Site(
            folder / "node",
            device=device,
            destinations=[
                {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": pacs.port}
            ],
            console={"port": free_port(), "token": secrets.token_hex()},
            **({"model": str(model.resolve())} if model else {}),
        )
        with closing(site):
            yield Rig(site, site.start(), pacs)
