"""Taking a received object into the spool. The scanner hears "success" only after this."""

import logging
import threading
import time
from collections.abc import Callable

from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from dicom_node.jobs import Job, JobState, JobStore, lifecycle, outbox
from dicom_node.jobs.records import ORIGINAL
from dicom_node.jobs.tables import deliveries, jobs
from dicom_node.network import OutOfResources, Received
from dicom_node.node import repeats, routing
from dicom_node.node.copies import Likeness, compare, is_a_result
from dicom_node.settings import DicomDestination, SettingsFile

log = logging.getLogger(__name__)

# More versions of one UID than this in an hour look like a circle through a router that edits.
MOST_VERSIONS_AN_HOUR = 25


class Intake:
    def __init__(self, store: JobStore, settings: SettingsFile, wake: Callable[[], None]) -> None:
        self._store, self._settings, self._wake = store, settings, wake
        self._locks = [threading.Lock() for _ in range(256)]

    def lock(self, sop_instance_uid: str) -> threading.Lock:
        """Held by whoever adds or deletes an original with this UID."""
        return self._locks[hash(sop_instance_uid) % len(self._locks)]

    def accept(self, received: Received) -> None:
        try:
            with self.lock(received.sop_instance_uid):
                self._accept(received)
        except DBAPIError as error:
            raise OutOfResources(f"the database says: {error.orig}") from error
        self._wake()

    def recover(self) -> None:
        """Finish what a crash interrupted: a file without its job, or a half-done expiry."""
        spool = self._store.spool
        with self._store.engine.connect() as db:
            live = select(jobs.c.id, jobs.c.sender).where(jobs.c.state != JobState.EXPIRED)
            kept = set(map(tuple, db.execute(live)))
        for job_id, sender in set(spool.originals()) - kept:
            path = spool.original_of(job_id, sender)
            if known := self._store.job(job_id):
                if known.state == JobState.EXPIRED:
                    spool.delete(known)
                path.unlink(missing_ok=True)  # or it is a second sender's copy
                continue
            try:
                meta = read_file_meta_info(path)
                uids = str(meta.MediaStorageSOPClassUID), str(meta.MediaStorageSOPInstanceUID)
            except (InvalidDicomError, AttributeError, EOFError):
                log.error("%s is not a file of this node's, and is left alone", path)
                continue
            self._add(job_id, sender, *uids, routing.route_of(self._settings.current, sender))
            log.warning("Picked up a file that had no job", extra={"job": job_id})

    def _accept(self, received: Received) -> None:
        job_id, uid = received.digest[: lifecycle.ID_LENGTH], received.sop_instance_uid
        limit = received.sender.destinations if received.sender else None
        route = routing.common_route([limit])
        with self._store.engine.connect() as db:
            versions = lifecycle.find(db, (jobs.c.sop_instance_uid == uid) | (jobs.c.id == job_id))
            sent = outbox.find(db, deliveries.c.sop_instance_uid == uid)
        titles = self._destinations_titled(received.calling_ae_title)
        if any(each.kind != ORIGINAL for each in sent) or (titles and is_a_result(received.path)):
            log.info("Ignored a result that came back", extra={"sender": received.calling_ae_title})
            return
        from_destination = any(each.destination in titles for each in sent)
        if known := self._known_as(received, job_id, versions, from_destination):
            log.info("Received an object again; its results stand", extra={"job": known.id})
            if not from_destination:
                repeats.take(self._store, self._settings.current, known, received, route)
            return
        sender = received.calling_ae_title
        self._store.spool.keep(received.path, job_id, sender)
        self._add(job_id, sender, received.sop_class_uid, uid, route)
        log.info("Received", extra={"job": job_id, "sender": sender, "bytes": received.size})

    def _destinations_titled(self, ae_title: str) -> set[str]:
        return {
            each.name
            for each in self._settings.current.destinations
            if isinstance(each, DicomDestination) and each.ae_title == ae_title
        }

    def _known_as(
        self, received: Received, job_id: str, versions: list[Job], from_destination: bool
    ) -> Job | None:
        if identical := [job for job in versions if job.id == job_id]:
            return identical[0]
        for version in reversed(versions):
            if version.state == JobState.EXPIRED:  # nothing is left to compare it with
                likeness = Likeness.SAME_EXAM
            else:
                likeness = compare(self._store.spool.original(version), received.path)
            # A PACS may add to or transcode what it sends back.
            if likeness == Likeness.SAME or (from_destination and likeness == Likeness.SAME_EXAM):
                return version
        return None

    def _add(
        self, job_id: str, sender: str, sop_class_uid: str, uid: str, route: routing.Route
    ) -> None:
        spool = self._store.spool
        row = {
            "id": job_id,
            "received_at": time.time(),
            "due_at": time.time(),
            "sender": sender,
            "sop_class_uid": sop_class_uid,
            "sop_instance_uid": uid,
            "size": spool.original_of(job_id, sender).stat().st_size,
            "route": route,
        }
        with self._store.engine.begin() as db:
            earlier = lifecycle.find(db, jobs.c.sop_instance_uid == uid)
            job = Job.from_row(db.execute(jobs.insert().returning(jobs), row).one())
            routing.plan(db, self._settings.current, job, [routing.original_of(spool, job)], route)
            if earlier:
                _flag_new_version(db, job, earlier)


def _flag_new_version(db: Connection, job: Job, earlier: list[Job]) -> None:
    recent = sum(each.received_at > job.received_at - 3600 for each in earlier)
    if recent >= MOST_VERSIONS_AN_HOUR:
        reason = f"held back: {recent + 1} versions in an hour suggest a routing loop"
        lifecycle.set_aside(db, job, reason)
        outbox.hold(db, job.id, reason)
    flag = f"Its content differs from that of job {earlier[-1].id}, which has the same UID."
    repeats.make_latest(db, job, flag)
