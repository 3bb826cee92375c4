"""Background work that starts the moment it is called for."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from sqlalchemy.exc import DBAPIError

from dicom_node.node.analyst import StartError

log = logging.getLogger(__name__)

_STOP_SECONDS = 5


class Chore:
    """A thread that does `work` when woken, and again at once while that returns true.

    The interval only catches what no event in this process announces: the end of a back-off, or
    a command or a job from another process.
    """

    def __init__(self, name: str, work: Callable[[], object], interval: float = 0.5) -> None:
        self._work, self._interval = work, interval
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.join()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self) -> None:
        """Wait a little. Work that is cut short is repeated after the next start."""
        self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        failing = False
        while not self._stopping:
            self._woken.clear()
            try:
                more = self._work()
                failing = False
            except Exception as error:
                if not failing:  # once for a whole outage of the database or the disk
                    log_failure(f"The task '{self._thread.name}' failed and will be retried", error)
                more, failing = False, True
            if not more:
                self._woken.wait(self._interval)


def log_failure(message: str, error: Exception, **fields: str) -> None:
    if isinstance(error, DBAPIError):
        log.error("%s: the database says: %s", message, error.orig, extra=fields)
    elif isinstance(error, OSError | StartError):  # their texts quote no header
        log.error("%s: %s", message, error, extra=fields)
    else:
        log.error(message, exc_info=error, extra=fields)
