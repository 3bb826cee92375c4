"""Storage commitment towards scanners, which delete what the node confirms."""

import logging
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, select

from dicom_node.jobs import DeliveryState, JobState, JobStore, outbox
from dicom_node.jobs.database import insert
from dicom_node.jobs.records import ORIGINAL
from dicom_node.jobs.tables import commitment_requests, deliveries, jobs
from dicom_node.network import (
    CommitmentReport,
    CommitmentRequest,
    PeerError,
    Receiver,
    Reference,
    identify,
    report_commitment,
)
from dicom_node.settings import Settings

log = logging.getLogger(__name__)

# Failure reasons of PS3.3 C.14.1.1.
COMMITTED = 0
PROCESSING_FAILURE = 0x0110
NO_SUCH_INSTANCE = 0x0112
CLASS_INSTANCE_CONFLICT = 0x0119

PATIENCE_SECONDS = 24 * 3600  # with a destination, and then as long again with the scanner
_AFTER_THE_RESPONSE_SECONDS = 0.25  # a scanner expects the request's response before the report


def take_request(store: JobStore, request: CommitmentRequest) -> None:
    row = {
        "sender": request.calling_ae_title,
        "address": request.address,
        "transaction_uid": request.transaction_uid,
        "instances": [[each.sop_class_uid, each.sop_instance_uid] for each in request.references],
        "received_at": time.time(),
        "next_try": time.time() + _AFTER_THE_RESPONSE_SECONDS,
    }
    with store.engine.begin() as db:
        db.execute(insert(db, commitment_requests).on_conflict_do_nothing(), row)


def answer_requests(store: JobStore, settings: Settings, receiver: Receiver) -> None:
    due = select(commitment_requests).where(commitment_requests.c.next_try <= time.time())
    with store.engine.connect() as db:
        requests = db.execute(due.order_by(commitment_requests.c.received_at)).all()
    unreachable: set[str] = set()
    for request in requests:
        if request.sender in unreachable:
            continue
        with store.engine.connect() as db:
            report = _report(db, settings, request)
        if report is None:
            continue
        try:
            if not receiver.report_on_open_association(report):
                _call_back(settings, request, report)
        except PeerError as error:
            unreachable.add(request.sender)
            _put_off(store, request, error)
        else:
            with store.engine.begin() as db:
                db.execute(commitment_requests.delete().where(_is(request)))
            counts = {"committed": len(report.committed), "failed": len(report.failed)}
            log.info("Reported storage commitment", extra={"sender": request.sender, **counts})


def decide(db: Connection, settings: Settings, reference: Reference) -> int | None:
    """COMMITTED, a failure reason, or None while the object is still on its way."""
    on_its_way = (
        select(deliveries.c.id)
        .where(deliveries.c.job_id == jobs.c.id, deliveries.c.kind == ORIGINAL)
        .where(deliveries.c.state.in_([DeliveryState.WAITING, DeliveryState.SENT]))
        .exists()
    )
    facts = jobs.c.sop_class_uid, jobs.c.state, outbox.original_is_held, on_its_way
    latest = select(*facts, outbox.something_is_owed).order_by(jobs.c.received_at.desc())
    row = db.execute(latest.where(jobs.c.sop_instance_uid == reference.sop_instance_uid)).first()
    if row is None:
        return NO_SUCH_INSTANCE
    sop_class_uid, state, is_held, is_on_its_way, something_is_owed = row
    if sop_class_uid != reference.sop_class_uid:
        return CLASS_INSTANCE_CONFLICT
    if is_held:
        return COMMITTED
    if is_on_its_way:
        return None
    if not settings.discard_originals or state == JobState.SET_ASIDE:
        return PROCESSING_FAILURE
    return None if something_is_owed or state in (JobState.QUEUED, JobState.RUNNING) else COMMITTED


def _report(db: Connection, settings: Settings, request: Row[Any]) -> CommitmentReport | None:
    can_wait = time.time() - request.received_at < PATIENCE_SECONDS
    committed, failed = [], []
    for reference in (Reference(*uids) for uids in request.instances):
        decision = decide(db, settings, reference)
        if decision is None and can_wait:
            return None
        if decision == COMMITTED:
            committed.append(reference)
        else:
            failed.append((reference, decision or PROCESSING_FAILURE))
    return CommitmentReport(request.transaction_uid, tuple(committed), tuple(failed))


def _call_back(settings: Settings, request: Row[Any], report: CommitmentReport) -> None:
    sender = identify(settings, request.sender, request.address).sender
    if sender is None:
        raise PeerError("list this scanner under `senders`, with its `port`")
    report_commitment(sender, report, ae_title=settings.ae_title)


def _put_off(store: JobStore, request: Row[Any], error: PeerError) -> None:
    log.warning("Cannot report storage commitment: %s", error, extra={"sender": request.sender})
    attempts = request.attempts + 1
    retry = {"attempts": attempts, "next_try": time.time() + outbox.back_off(attempts)}
    with store.engine.begin() as db:
        if time.time() - request.received_at > 2 * PATIENCE_SECONDS:
            db.execute(commitment_requests.delete().where(_is(request)))
        else:
            db.execute(commitment_requests.update().where(_is(request)).values(retry))


def _is(request: Row[Any]) -> ColumnElement[bool]:
    columns = commitment_requests.c
    return and_(
        columns.sender == request.sender, columns.transaction_uid == request.transaction_uid
    )
