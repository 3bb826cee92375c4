"""When an exam's report is due, and which loops it covers."""

import time

from sqlalchemy import Connection, select

from dicom_node.jobs import lifecycle
from dicom_node.jobs.database import insert
from dicom_node.jobs.records import Job, JobState
from dicom_node.jobs.tables import jobs
from summarizer.results import Status

_REPORTED = (Status.ANALYSED, Status.NOT_ASSESSABLE)


def loops_of(db: Connection, exam_key: str | None) -> list[Job]:
    """The exam's loops that have a report, each in its latest version."""
    return lifecycle.find(
        db,
        jobs.c.exam_key == exam_key,
        jobs.c.status.in_(_REPORTED),
        jobs.c.state != JobState.EXPIRED,
        ~jobs.c.superseded,
    )


def schedule(db: Connection, job: Job, quiet_seconds: float) -> None:
    """Start the quiet time of the exam that a finished job belongs to, or start it over."""
    if job.is_exam or job.exam_key is None:
        return
    now = time.time()
    # A loop that turns out to be another patient's must leave the report that it was in.
    versions = jobs.alias()
    left = select(versions.c.exam_key).where(
        versions.c.sop_instance_uid == job.sop_instance_uid,
        versions.c.exam_key != job.exam_key,
        versions.c.superseded,
    )
    reported = jobs.c.is_exam & (jobs.c.state != JobState.EXPIRED)
    lifecycle.queue_again(db, reported, jobs.c.exam_key.in_(left), delay=quiet_seconds)

    is_its_exam = jobs.c.is_exam & (jobs.c.exam_key == job.exam_key)
    if job.status not in _REPORTED:
        # A still changes no report, but shows that the exam goes on.
        waiting = jobs.update().where(is_its_exam, jobs.c.due_at.is_not(None))
        db.execute(waiting.values(due_at=now + quiet_seconds))
    elif sum(loop.status == Status.ANALYSED for loop in loops_of(db, job.exam_key)) >= 2:
        exam = insert(db, jobs).values(
            id=f"exam-{job.exam_key[: lifecycle.ID_LENGTH]}",
            is_exam=True,
            exam_key=job.exam_key,
            sender=job.sender,
            received_at=now,
        )
        db.execute(exam.on_conflict_do_nothing())
        lifecycle.queue_again(db, is_its_exam, delay=quiet_seconds)
