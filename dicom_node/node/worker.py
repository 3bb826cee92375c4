"""What a node and its workers have in common: they analyse jobs and deliver objects."""

import logging
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError

from dicom_node.jobs import JobStore, outbox
from dicom_node.node.analyst import Analyst, StartError
from dicom_node.node.chores import Chore
from dicom_node.node.couriers import Couriers
from dicom_node.node.steps import Steps
from dicom_node.node.takeover import Heartbeat
from dicom_node.node.workflows import running_workflows
from dicom_node.settings import SettingsFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    couriers: Couriers
    dispatcher: Chore
    heartbeat: Heartbeat
    analyst: Analyst

    def is_healthy(self) -> bool:
        return self.heartbeat.is_regular() and bool(self.analyst.model)

    def wake(self) -> None:
        self.dispatcher.wake()
        self.couriers.wake()


@contextmanager
def running_worker(settings: SettingsFile) -> Iterator[Worker]:
    """Add this process's capacity to the node that has the same settings."""
    if settings.current.database is None:  # SQLite would corrupt itself on a network file system
        raise StartError("A worker needs PostgreSQL: set `database` for the node and its workers.")
    # Containers share host names and process IDs.
    name = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:4]}"
    with (
        closing(JobStore.open(settings.current)) as store,
        working(store, settings, name) as worker,
    ):
        log.info("Working", extra={"worker": name, "model": worker.analyst.model})
        yield worker


@contextmanager
def working(store: JobStore, settings: SettingsFile, name: str) -> Iterator[Worker]:
    """Deliver at once, and analyse as soon as the model is loaded, which this waits for."""
    with ExitStack() as stack:
        heartbeat = Heartbeat(store, name, settings.current.limits.worker_silence_seconds)
        heartbeat.say_hello()
        stack.callback(_leave, heartbeat)

        analyst = Analyst(store.spool, settings.current)
        stack.callback(analyst.stop)

        with store.engine.begin() as db:
            outbox.release(db, name)
        couriers = Couriers(store, settings, name)
        stack.callback(couriers.stop)
        couriers.follow_settings()
        follower = stack.enter_context(Chore("follow the settings", couriers.follow_settings))
        stack.enter_context(settings.watching(lambda _: follower.wake()))

        steps = Steps(store, settings, analyst, couriers.wake)
        with steps.turn:
            dispatcher = stack.enter_context(running_workflows(store, steps, name))
            stack.callback(analyst.stop)  # before DBOS, so that no step ends without it
            stack.enter_context(Chore("heartbeat", heartbeat.beat, heartbeat.interval))
            analyst.wait_until_ready()
        yield Worker(couriers, dispatcher, heartbeat, analyst)


def _leave(heartbeat: Heartbeat) -> None:
    with suppress(DBAPIError):  # then its silence speaks for it
        heartbeat.say_goodbye()
