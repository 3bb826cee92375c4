"""The admin's view of the jobs, and the commands that the console and `lusnode jobs` give."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import ColumnElement, Engine, func, select

from dicom_node.jobs import lifecycle, outbox
from dicom_node.jobs.database import open_database
from dicom_node.jobs.records import (
    OWED,
    UNFINISHED,
    Counts,
    Delivery,
    DeliveryState,
    DestinationStatus,
    Job,
    JobState,
)
from dicom_node.jobs.tables import deliveries, jobs, outages, workers
from dicom_node.settings import Settings
from dicom_node.spool import Spool, StoreError


@dataclass(frozen=True)
class JobStore:
    """Safe to share between threads. Running nodes act on a command within a second."""

    spool: Spool
    engine: Engine

    @classmethod
    def open(cls, settings: Settings) -> Self:
        spool = Spool.open(settings.data_dir)
        url = settings.database.get_secret_value() if settings.database else None
        return cls(spool, open_database(url, spool))

    def close(self) -> None:
        self.engine.dispose()

    def jobs(
        self,
        state: JobState | None = None,
        attention: bool = False,
        limit: int = 50,
        offset: int = 0,
    ) -> list[Job]:
        """Newest first."""
        query = select(jobs).order_by(jobs.c.received_at.desc()).limit(limit).offset(offset)
        if state:
            query = query.where(jobs.c.state == state)
        if attention:
            query = query.where(jobs.c.needs_attention)
        with self.engine.connect() as db:
            return [Job.from_row(row) for row in db.execute(query)]

    def job(self, job_id: str) -> Job | None:
        """The one job whose ID is this, or starts so."""
        if not job_id or not job_id.isprintable():
            return None
        following = select(jobs).where(jobs.c.id >= job_id).order_by(jobs.c.id).limit(2)
        with self.engine.connect() as db:
            matches = [row for row in db.execute(following) if row.id.startswith(job_id)]
        return Job.from_row(matches[0]) if len(matches) == 1 else None

    def deliveries(self, job_id: str) -> list[Delivery]:
        with self.engine.connect() as db:
            return outbox.find(db, deliveries.c.job_id == job_id)

    def failed_deliveries(self, limit: int = 50) -> list[Delivery]:
        failed = deliveries.c.state.in_(OWED) & deliveries.c.cause.is_not(None)
        with self.engine.connect() as db:
            return outbox.find(db, failed, limit=limit)

    def counts(self) -> Counts:
        by_state = select(jobs.c.state, func.count()).group_by(jobs.c.state)
        by_status = select(jobs.c.status, func.count()).group_by(jobs.c.status)
        with self.engine.connect() as db:
            return Counts(
                jobs=dict.fromkeys(JobState, 0) | dict(db.execute(by_state).all()),
                statuses={status: n for status, n in db.execute(by_status) if status},
                attention=db.scalar(select(func.count()).where(jobs.c.needs_attention)) or 0,
            )

    def destinations(self) -> list[DestinationStatus]:
        """Every destination that was ever owed something, in the settings or not."""
        group = deliveries.c.state, deliveries.c.destination
        when = deliveries.c.updated_at
        tally = select(*group, func.count(), func.min(when), func.max(when)).group_by(*group)
        with self.engine.connect() as db:
            tallies = {(name, state): rest for state, name, *rest in db.execute(tally)}
            causes = {outage.destination: outage.cause for outage in db.execute(select(outages))}

        def status(name: str) -> DestinationStatus:
            waiting, sent, refused, delivered = (
                tallies.get((name, DeliveryState(state)), [0, None, None])
                for state in ("waiting", "sent", "refused", "delivered")
            )
            return DestinationStatus(
                name=name,
                waiting=waiting[0] + sent[0],
                refused=refused[0],
                delivered=delivered[0],
                oldest_waiting=min(filter(None, (waiting[1], sent[1])), default=None),
                cause=causes.get(name),
                last_delivery=delivered[2],
            )

        return [status(name) for name in sorted({name for name, _ in tallies})]

    def workers(self) -> list[tuple[str, float]]:
        """The name of each worker, the node included, and when it last gave a sign of life."""
        present = select(workers).where(workers.c.last_seen.is_not(None)).order_by(workers.c.name)
        with self.engine.connect() as db:
            return [(name, last_seen) for name, last_seen in db.execute(present)]

    def is_idle(self) -> bool:
        """Whether every object is analysed, and delivered or refused. Exams may still be due."""
        unfinished = jobs.c.state.in_(UNFINISHED) & ~jobs.c.is_exam
        under_way = deliveries.c.state.in_([DeliveryState.WAITING, DeliveryState.SENT])
        with self.engine.connect() as db:
            return not (
                lifecycle.find(db, unfinished, limit=1) or outbox.find(db, under_way, limit=1)
            )

    def retry(self, job_id: str | None = None) -> int:
        """Try again at once what is stuck, of one job or of all, and say how much that is."""
        of_jobs: list[ColumnElement[bool]] = []
        of_deliveries: list[ColumnElement[bool]] = []
        if job_id is not None:
            job = self._known(job_id)
            of_jobs.append(jobs.c.id == job.id)
            of_deliveries.append(deliveries.c.job_id == job.id)
        with self.engine.begin() as db:
            set_aside = lifecycle.queue_again(db, jobs.c.state == JobState.SET_ASIDE, *of_jobs)
            return set_aside + outbox.try_now(db, *of_deliveries)

    def reanalyse(self, job_id: str) -> None:
        """Make and send new results; their report names the earlier one as its predecessor."""
        job = self._known(job_id)
        if job.state == JobState.EXPIRED:
            raise StoreError(f"Job {job.id} has expired. Send the loop again from its scanner.")
        finished = jobs.c.state.in_([JobState.DONE, JobState.SET_ASIDE])
        with self.engine.begin() as db:
            if not lifecycle.queue_again(db, jobs.c.id == job.id, finished):
                raise StoreError(f"Job {job.id} is still waiting for its analysis.")

    def dismiss(self, job_id: str) -> None:
        """Take a job off the list of those that need attention, so that it may expire."""
        job = self._known(job_id)
        with self.engine.begin() as db:
            db.execute(jobs.update().where(jobs.c.id == job.id).values(needs_attention=False))

    def abandon(self, destination: str) -> int:
        """Give up what a destination is owed. An original that nobody holds is still kept."""
        with self.engine.begin() as db:
            outbox.end_outage(db, destination)
            return outbox.abandon(db, deliveries.c.destination == destination)

    def _known(self, job_id: str) -> Job:
        if (job := self.job(job_id)) is None:
            raise StoreError(f"No single job has an ID that starts with {job_id!r}.")
        return job
