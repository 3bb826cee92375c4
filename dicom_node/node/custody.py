"""Storage commitment towards destinations: an object counts as delivered once they confirm it."""

import logging
import time
from typing import TypeGuard

from pydicom.uid import generate_uid
from sqlalchemy import select

from dicom_node.jobs import DeliveryState, JobStore, outbox
from dicom_node.jobs.tables import commitment_questions, deliveries
from dicom_node.network import CommitmentReport, PeerError, Reference, request_commitment
from dicom_node.node import routing
from dicom_node.settings import Destination, DicomDestination, Settings

log = logging.getLogger(__name__)

_BATCH = 200
_ASK_AGAIN_SECONDS = 60

_is_sent = deliveries.c.state == DeliveryState.SENT


def is_asked(destination: Destination) -> TypeGuard[DicomDestination]:
    return isinstance(destination, DicomDestination) and destination.storage_commitment


def ask_destination(
    store: JobStore, settings: Settings, destination: Destination, worker: str
) -> bool:
    """Ask about what it has stored and not yet confirmed. Say whether there was any."""
    name, transaction_uid = destination.name, generate_uid(prefix=None)
    with store.engine.begin() as db:
        kinds = routing.asked_for(destination)
        batch = outbox.claim(db, name, worker, [DeliveryState.SENT], kinds, _BATCH)
        if not batch:
            return False
        asked = _is_sent & deliveries.c.id.in_([delivery.id for delivery in batch])
        if not is_asked(destination):  # any more: the settings have changed
            outbox.update(db, asked, state=DeliveryState.DELIVERED, cause=None, claimed_by=None)
            return True
        outbox.update(db, asked, next_try=time.time() + _ASK_AGAIN_SECONDS, claimed_by=None)
        question = {"transaction_uid": transaction_uid, "destination": name}
        db.execute(commitment_questions.insert().values(**question, asked_at=time.time()))
    references = [Reference(each.sop_class_uid, each.sop_instance_uid) for each in batch]
    try:
        report = request_commitment(
            destination, transaction_uid, references, ae_title=settings.ae_title
        )
    except PeerError as error:
        cause = f"storage commitment could not be asked for: {error}"
        log.warning("Stored, but %s", cause, extra={"destination": name})
        with store.engine.begin() as db:
            retry = time.time() + outbox.LONGEST_BACK_OFF_SECONDS
            outbox.update(db, asked, cause=cause, next_try=retry)
        return False
    if report:
        take_report(store, settings, report)
    return True


def take_report(store: JobStore, settings: Settings, report: CommitmentReport) -> None:
    """What the destination does not have after all is sent again."""
    asked = commitment_questions.c.transaction_uid == report.transaction_uid
    with store.engine.begin() as db:
        name = db.scalar(select(commitment_questions.c.destination).where(asked))
        titles = {each.name: each.ae_title for each in settings.destinations if is_asked(each)}
        if name is None or titles.get(name) != report.calling_ae_title:
            log.warning("Ignored a storage commitment report that its sender was not asked for")
            return
        awaited = _is_sent & (deliveries.c.destination == name)
        uid = deliveries.c.sop_instance_uid
        committed = uid.in_([each.sop_instance_uid for each in report.committed])
        outbox.update(db, awaited, committed, state=DeliveryState.DELIVERED, cause=None)
        for reference, reason in report.failed:
            cause = f"storage commitment failed with reason {reason:04X}"
            for delivery in outbox.find(db, awaited, uid == reference.sop_instance_uid):
                outbox.settle(db, delivery, DeliveryState.WAITING, cause)
                fields = {"job": delivery.job_id, "destination": name}
                log.warning("To be sent again: %s", cause, extra=fields)
