"""Deleting what has been delivered. A job's row stays, so that a copy is known if it returns."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from sqlalchemy import ColumnElement, exists

from dicom_node.jobs import JobState, JobStore, lifecycle, outbox
from dicom_node.jobs.records import UNFINISHED
from dicom_node.jobs.tables import commitment_questions, deliveries, jobs
from dicom_node.settings import Settings

log = logging.getLogger(__name__)

_BATCH = 200
_DAY = 24 * 3600
_LONGEST_WAIT_FOR_AN_ANSWER = 14 * _DAY


def expire(
    store: JobStore, settings: Settings, lock: Callable[[str], AbstractContextManager[object]]
) -> bool:
    """Say whether there may be more to delete. `lock` keeps a UID from being received meanwhile."""
    expendable = _is_expendable(settings)
    with store.engine.connect() as db:
        candidates = lifecycle.find(db, expendable, limit=_BATCH)
    mark = jobs.update().values(state=JobState.EXPIRED, published_run=None)
    for job in candidates:
        with lock(job.sop_instance_uid):
            # The row first: files that outlive it are deleted at the next start.
            with store.engine.begin() as db:
                marked = db.execute(mark.where(jobs.c.id == job.id, expendable)).rowcount
            if marked:
                store.spool.delete(job)
                log.info("Expired", extra={"job": job.id})
    forgotten = commitment_questions.c.asked_at < time.time() - _LONGEST_WAIT_FOR_AN_ANSWER
    with store.engine.begin() as db:
        db.execute(commitment_questions.delete().where(forgotten))
    return len(candidates) == _BATCH


def _is_expendable(settings: Settings) -> ColumnElement[bool]:
    now = time.time()
    cutoff = now - settings.retention.delivered_days * _DAY
    lately_delivered = exists().where(
        deliveries.c.job_id == jobs.c.id, deliveries.c.updated_at > cutoff
    )
    # An exam's report is made from its loops' results, and names the report before it.
    sibling = jobs.alias()
    exam_goes_on = exists().where(
        sibling.c.exam_key == jobs.c.exam_key,
        sibling.c.state.in_(UNFINISHED)
        | (sibling.c.finished_at > min(cutoff, now - settings.exam.quiet_seconds)),
    )
    expendable = (
        jobs.c.state.in_([JobState.DONE, JobState.SET_ASIDE])
        & (jobs.c.finished_at <= cutoff)
        & ~jobs.c.needs_attention
        & ~outbox.something_is_owed
        & ~lately_delivered
        & ~exam_goes_on
    )
    if settings.discard_originals:
        return expendable
    return expendable & (jobs.c.is_exam | outbox.original_is_held)
