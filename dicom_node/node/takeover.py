"""Signs of life, and finishing the work of a worker that gives none."""

import logging
import time

from sqlalchemy import select

from dicom_node.jobs import JobStore, outbox
from dicom_node.jobs.database import insert
from dicom_node.jobs.tables import workers
from dicom_node.node.workflows import take_over

log = logging.getLogger(__name__)

_BEATS_TO_MISS = 10


class Heartbeat:
    """A peer is dead when its time stamp stands still for so many of this worker's own beats.

    Clocks need not agree, and an outage of the database, in which nobody beats, kills nobody.
    """

    def __init__(self, store: JobStore, worker: str, silence_seconds: float) -> None:
        self._store, self._worker = store, worker
        self._missed: dict[tuple[str, float | None], int] = {}
        self._last_beat = time.monotonic()
        self._silence_seconds = silence_seconds
        self.interval = silence_seconds / _BEATS_TO_MISS

    def is_regular(self) -> bool:
        return time.monotonic() - self._last_beat < self._silence_seconds

    def beat(self) -> None:
        self._sign(time.time())
        self._last_beat = time.monotonic()
        with self._store.engine.connect() as db:
            peers = db.execute(select(workers).where(workers.c.name != self._worker)).all()
        self._missed = {tuple(peer): self._missed.get(tuple(peer), -1) + 1 for peer in peers}
        for (name, last_seen), missed in self._missed.items():
            if last_seen is None or missed >= _BEATS_TO_MISS:
                self._bury(name, last_seen)

    def say_hello(self) -> None:
        """Call it before claiming anything, or the others would not know whom to miss."""
        self._sign(time.time())

    def say_goodbye(self) -> None:
        """Let the others take over at once."""
        self._sign(None)

    def _sign(self, last_seen: float | None) -> None:
        with self._store.engine.begin() as db:
            sign = insert(db, workers).values(name=self._worker, last_seen=last_seen)
            db.execute(
                sign.on_conflict_do_update(index_elements=["name"], set_={"last_seen": last_seen})
            )

    def _bury(self, name: str, last_seen: float | None) -> None:
        jobs = take_over(name)
        with self._store.engine.begin() as db:
            outbox.release(db, name)
            still_silent = workers.c.last_seen.is_not_distinct_from(last_seen)
            db.execute(workers.delete().where(workers.c.name == name, still_silent))
        level, how = (logging.INFO, "left") if last_seen is None else (logging.WARNING, "is silent")
        log.log(
            level, "A worker %s; its work is taken over", how, extra={"worker": name, "jobs": jobs}
        )
