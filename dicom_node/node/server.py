"""The node: a worker that also receives, confirms storage, deletes, and has a console."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dicom_node.console.server import serving_console
from dicom_node.jobs import JobStore
from dicom_node.node.analyst import StartError
from dicom_node.node.reception import receiving
from dicom_node.node.worker import working
from dicom_node.settings import SettingsFile

log = logging.getLogger(__name__)

# The same after every restart, so that DBOS resumes the node's jobs without a takeover.
_NAME = "node"


@dataclass(frozen=True)
class Node:
    port: int
    store: JobStore
    console_url: str | None

    def wait_until_idle(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not (idle := self.store.is_idle()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return idle


@contextmanager
def running_node(config: Path | SettingsFile) -> Iterator[Node]:
    """A node that listens, with its model loaded. One to a process."""
    file = SettingsFile(config) if isinstance(config, Path) else config
    with ExitStack() as stack:
        store = stack.enter_context(closing(JobStore.open(file.current)))
        stack.enter_context(_sole_node(store.spool.root))
        worker = stack.enter_context(working(store, file, _NAME))

        receiver = stack.enter_context(receiving(store, file, worker.wake))

        def is_healthy() -> bool:
            return receiver.is_alive() and worker.is_healthy()

        url = stack.enter_context(serving_console(store, file, is_healthy))
        fields = {"ae_title": file.current.ae_title, "model": worker.analyst.model, "console": url}
        log.info("Listening on %s:%d", file.current.host, receiver.port, extra=fields)
        yield Node(receiver.port, store, url)


@contextmanager
def _sole_node(data_dir: Path) -> Iterator[None]:
    with (data_dir / "node.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartError(
                f"Another node is using the data folder {data_dir}. Stop it, give this one its "
                "own `data_dir`, or add capacity with `lusnode worker`."
            ) from None
        yield
