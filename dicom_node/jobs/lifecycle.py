"""A job's moves: queued, running, then done or set aside.

Each move names the run that makes it and is refused for any other, so a step that is repeated
after a crash, or made by a worker that was given up for dead, changes nothing.
"""

import time

from sqlalchemy import ColumnElement, Connection, select

from dicom_node.jobs.records import UNFINISHED, Job, JobState
from dicom_node.jobs.tables import jobs
from dicom_node.spool import Outcome
from summarizer.results import Status

ID_LENGTH = 24  # hex digits of the content's hash


def find(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Job]:
    """The jobs that meet the conditions, oldest first."""
    query = select(jobs).where(*conditions).order_by(jobs.c.received_at).limit(limit)
    return [Job.from_row(row) for row in db.execute(query)]


def queue_again(db: Connection, *conditions: ColumnElement[bool], delay: float = 0) -> int:
    """Start a new run of the jobs that meet the conditions, and say how many there were."""
    again = jobs.update().values(
        state=JobState.QUEUED,
        run=jobs.c.run + 1,
        due_at=time.time() + delay,
        needs_attention=jobs.c.needs_attention & jobs.c.flag.is_not(None),
    )
    return db.execute(again.where(*conditions)).rowcount


def repeat_run(db: Connection, job_id: str, run: int) -> None:
    this_run = jobs.update().where(jobs.c.id == job_id, jobs.c.run == run)
    db.execute(this_run.values(due_at=time.time()))


def due_runs(db: Connection, limit: int) -> list[tuple[str, int, float]]:
    """The ID, run and due time of the jobs that are ready for DBOS's queue."""
    due = select(jobs.c.id, jobs.c.run, jobs.c.due_at).where(jobs.c.due_at <= time.time())
    return list(db.execute(due.order_by(jobs.c.due_at).limit(limit)))


def note_enqueued(db: Connection, job_id: str, due_at: float) -> None:
    db.execute(
        jobs.update().where(jobs.c.id == job_id, jobs.c.due_at == due_at).values(due_at=None)
    )


def begin(db: Connection, job_id: str, run: int) -> Job | None:
    return _move(db, job_id, run, state=JobState.RUNNING)


def set_aside(db: Connection, job: Job, reason: str) -> None:
    values = {"reason": reason, "needs_attention": True, "finished_at": time.time()}
    _move(db, job.id, job.run, state=JobState.SET_ASIDE, **values)


def finish(db: Connection, job_id: str, run: int, outcome: Outcome) -> Job | None:
    return _move(
        db,
        job_id,
        run,
        state=JobState.DONE,
        finished_at=time.time(),
        published_run=run if outcome.status or outcome.parcels else jobs.c.published_run,
        status=outcome.status,
        reason=outcome.reason,
        verdict=outcome.verdict,
        abnormal=outcome.abnormal,
        exam_key=outcome.exam_key,
        needs_attention=outcome.status == Status.UNREADABLE or jobs.c.needs_attention,
    )


def _move(db: Connection, job_id: str, run: int, /, **values: object) -> Job | None:
    is_current = jobs.c.id == job_id, jobs.c.run == run, jobs.c.state.in_(UNFINISHED)
    move = jobs.update().where(*is_current).values(**values).returning(jobs)
    row = db.execute(move).one_or_none()
    return Job.from_row(row) if row else None
