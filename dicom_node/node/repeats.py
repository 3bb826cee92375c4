"""An object that the node knows, from a sender that does not merely send it back."""

import logging
import time

from sqlalchemy import Connection

from dicom_node.jobs import Delivery, DeliveryState, Job, JobState, JobStore, lifecycle, outbox
from dicom_node.jobs.tables import deliveries, jobs
from dicom_node.network import Received
from dicom_node.node import routing
from dicom_node.settings import Settings
from dicom_node.spool import Parcel, Spool

log = logging.getLogger(__name__)

# A scanner that repeats an object this long after its delivery wants it delivered again.
RESEND_AFTER_SECONDS = 60
# More than this look like the echoes of a sender that is also a destination, under another name.
MOST_RESENDS_IN_A_ROW = 3
_ROW_ENDS_AFTER_SECONDS = 24 * 3600


def take(
    store: JobStore, settings: Settings, job: Job, received: Received, route: routing.Route
) -> None:
    """Deliver it again if its own scanner asks, and to wherever another sender's route adds."""
    spool, original = store.spool, routing.original_of(store.spool, job)
    with store.engine.connect() as db:
        sent = outbox.find(db, deliveries.c.job_id == job.id)
    resends = _resends(job, sent) if received.calling_ae_title == job.sender else None
    served = {
        (each.path, each.destination) for each in sent if each.state != DeliveryState.ABANDONED
    }
    wanted = {(original.path, name) for _, name in routing.owed(settings, [original], route)}
    if job.state == JobState.EXPIRED and not resends and wanted <= served:
        return
    if not spool.original(job).exists():
        spool.keep(received.path, job.id, job.sender)

    this = jobs.c.id == job.id
    both = None if route is None or job.route is None else sorted({*route, *job.route})
    owed = routing.owed(settings, [original, *_standing_results(spool, job, sent)], route)
    with store.engine.begin() as db:
        db.execute(jobs.update().where(this).values(route=both, resends=resends or job.resends))
        lifecycle.queue_again(db, this, jobs.c.state == JobState.EXPIRED)
        outbox.add(db, job.id, owed, again=bool(resends))
        if resends and job.superseded:
            make_latest(db, job, "It was sent again after other content under the same UID.")
            lifecycle.repeat_run(db, job.id, job.run)  # which brings the exams' reports up to date


def make_latest(db: Connection, job: Job, flag: str) -> None:
    """Let a job stand for its UID, and tell the admin."""
    versions = jobs.update().where(jobs.c.sop_instance_uid == job.sop_instance_uid)
    db.execute(versions.values(superseded=jobs.c.id != job.id))
    this = jobs.update().where(jobs.c.id == job.id)
    db.execute(this.values(flag=flag, needs_attention=True, received_at=time.time()))
    log.warning(flag, extra={"job": job.id})


def _resends(job: Job, sent: list[Delivery]) -> int | None:
    """The job's count of resends with this one, or None if this is to be none."""
    silence = time.time() - max((delivery.updated_at for delivery in sent), default=0)
    if silence <= RESEND_AFTER_SECONDS and not job.superseded:
        return None
    count = 1 if silence > _ROW_ENDS_AFTER_SECONDS else job.resends + 1
    if count > MOST_RESENDS_IN_A_ROW:
        log.warning("Not delivered once more: this looks like a circle", extra={"job": job.id})
        return None
    return count


def _standing_results(spool: Spool, job: Job, sent: list[Delivery]) -> list[Parcel]:
    parcels = (
        Parcel(each.kind, each.path, each.sop_class_uid, each.sop_instance_uid)
        for each in sent
        if (spool.root / each.path).parent == spool.results(job)
    )
    return list(dict.fromkeys(parcels))
