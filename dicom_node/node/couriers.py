"""Delivery. Each destination has a thread of its own, so that none can delay another."""

import logging
from collections.abc import Callable

from dicom_node.jobs import Delivery, DeliveryState, JobStore, outbox
from dicom_node.jobs.records import ORIGINAL, UNSENT
from dicom_node.network import Outcome, State, send
from dicom_node.node import custody, routing
from dicom_node.node.chores import Chore
from dicom_node.settings import Destination, Settings, SettingsFile

log = logging.getLogger(__name__)

_BATCH = 25  # objects on one association; after a crash, at most these are sent twice


class Couriers:
    def __init__(self, store: JobStore, settings: SettingsFile, worker: str) -> None:
        self._store, self._settings, self._worker = store, settings, worker
        self._followed: Settings | None = None
        self._deliverers: dict[str, Chore] = {}
        self._askers: dict[str, Chore] = {}  # for storage commitment, which can take its time

    def follow_settings(self) -> None:
        """Take up any edit. The threads of a removed destination stay, and idle."""
        settings = self._settings.current
        if settings == self._followed:
            return
        routing.reconcile(self._store, settings)
        for name in {each.name for each in settings.destinations} - self._deliverers.keys():
            self._deliverers[name] = self._employ("deliver to", self._deliver, name)
            self._askers[name] = self._employ("ask for commitment of", self._ask, name)
        self._followed = settings
        self.wake()

    def wake(self) -> None:
        for chore in list(self._deliverers.values()):
            chore.wake()

    def stop(self) -> None:
        chores = [*self._deliverers.values(), *self._askers.values()]
        for chore in chores:
            chore.stop()
        for chore in chores:
            chore.join()

    def _employ(self, task: str, work: Callable[[Settings, Destination], bool], name: str) -> Chore:
        def by_current_settings() -> bool:
            settings = self._settings.current
            return any(work(settings, each) for each in settings.destinations if each.name == name)

        chore = Chore(f"{task} {name}", by_current_settings)
        chore.start()
        return chore

    def _deliver(self, settings: Settings, destination: Destination) -> bool:
        kinds = routing.sent_now(settings, destination)
        with self._store.engine.begin() as db:
            batch = outbox.claim(db, destination.name, self._worker, UNSENT, kinds, _BATCH)
        if batch:
            paths = [self._store.spool.root / delivery.path for delivery in batch]
            self._record(destination, batch, send(destination, paths, ae_title=settings.ae_title))
        return bool(batch)

    def _ask(self, settings: Settings, destination: Destination) -> bool:
        return custody.ask_destination(self._store, settings, destination, self._worker)

    def _record(
        self, destination: Destination, batch: list[Delivery], outcomes: list[Outcome]
    ) -> None:
        name = destination.name
        confirmed = not custody.is_asked(destination)
        states = {
            State.STORED: DeliveryState.DELIVERED if confirmed else DeliveryState.SENT,
            State.REFUSED: DeliveryState.REFUSED,
            State.LATER: DeliveryState.WAITING,
        }
        tried = [pair for pair in zip(batch, outcomes, strict=True) if pair[1].state in states]
        with self._store.engine.begin() as db:
            for delivery, outcome in tried:
                cause = None if outcome.state == State.STORED else outcome.cause
                outbox.settle(db, delivery, states[outcome.state], cause)
                _log_attempt(delivery, outcome)
            if len(tried) < len(batch):
                outbox.release(db, self._worker, name)
            if not tried or _is_full(batch, outcomes):
                cause = outcomes[-1].cause
                wait = outbox.note_outage(db, name, cause)
                fields = {"destination": name, "retry_in_seconds": wait}
                log.warning("Cannot deliver: %s", cause, extra=fields)
            elif outbox.end_outage(db, name):
                log.info("The destination is back", extra={"destination": name})


def _is_full(batch: list[Delivery], outcomes: list[Outcome]) -> bool:
    """Then the backlog need not knock object by object. Results alone may just be unwelcome."""
    put_off = sum(outcome.state == State.LATER for outcome in outcomes)
    return put_off == _BATCH and any(delivery.kind == ORIGINAL for delivery in batch)


def _log_attempt(delivery: Delivery, outcome: Outcome) -> None:
    fields = {"job": delivery.job_id, "kind": delivery.kind, "destination": delivery.destination}
    if outcome.state == State.STORED:
        log.info("Delivered", extra=fields | ({"note": outcome.cause} if outcome.cause else {}))
    else:
        log.warning("Not delivered, and kept: %s", outcome.cause, extra=fields)
