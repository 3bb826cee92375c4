"""Receiving and sending, beside DCMTK doing the same on loopback.

python -m benchmarks.transfer
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dicom_node.network import Received, Receiver, State, send
from dicom_node.settings import DicomDestination, Settings
from tests.support import free_port, make_object
from tests.support.dcmtk import Dcmtk, StoreScp

ROUNDS = 11
CASES = {"60 MB": (1, 125), "5 MB": (1, 10), "50 × 0.5 MB": (50, 1)}  # files, frames of 800×600


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def storescu(port: int, files: list[Path]) -> None:
    Dcmtk().run("storescu", "-aec", "LUSNODE", "127.0.0.1", port, *files)


def compare(name: str, ours: Callable[[], None], theirs: Callable[[], None], *spools: Path) -> None:
    """Medians of runs taken in turn, so that other load weighs on both alike."""
    seconds: dict[Callable[[], None], list[float]] = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for run, times in seconds.items():
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
            for file in [file for spool in spools for file in spool.iterdir()]:
                file.unlink()
    node, dcmtk = (1000 * statistics.median(times) for times in seconds.values())
    print(f"{name:22}{node:8.0f} ms{dcmtk:8.0f} ms{node / dcmtk:8.2f}×")


def main(home: Path) -> None:
    def keep(received: Received) -> None:
        received.path.rename(spool / received.digest)
        fsync(spool)

    def storescp_and_fsync(files: list[Path]) -> None:
        storescu(storescp.port, files)
        for path in *storescp.files(), storescp.folder:
            fsync(path)

    def deliver(files: list[Path]) -> None:
        outcomes = send(pacs, files, ae_title="LUSNODE")
        assert all(outcome.state is State.STORED for outcome in outcomes)

    spool = home / "spool"
    spool.mkdir()
    settings = Settings(port=free_port())
    receiver = Receiver(lambda: settings, home / "incoming", keep, lambda _: None, lambda _: None)
    receiver.start()
    storescp = StoreScp(home).start()
    pacs = DicomDestination(name="pacs", ae_title="PACS", host="127.0.0.1", port=storescp.port)
    print(f"{'':22}{'lusnode':>11}{'DCMTK':>11}")
    try:
        for name, (count, frames) in CASES.items():
            paths = [home / f"{number}.dcm" for number in range(count)]
            files = [make_object(path, frames=frames, size=(600, 800)) for path in paths]
            os.sync()
            ours = partial(storescu, receiver.port, files)
            compare(
                f"receive {name}", ours, partial(storescp_and_fsync, files), spool, storescp.folder
            )
            theirs = partial(storescu, storescp.port, files)
            compare(f"send {name}", partial(deliver, files), theirs, storescp.folder)
    finally:
        receiver.stop()
        storescp.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
