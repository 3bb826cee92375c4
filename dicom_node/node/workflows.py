"""Jobs as DBOS workflows: its queue shares them among the workers, and resumes them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy.exc import DBAPIError

from dicom_node.jobs import JobStore, lifecycle
from dicom_node.jobs.tables import FORMAT_VERSION
from dicom_node.node.analyst import StartError
from dicom_node.node.chores import Chore, log_failure
from dicom_node.node.steps import Steps

_QUEUE = "analysis"
_BATCH = 100
_RETRY_SECONDS = 2


@contextmanager
def running_workflows(store: JobStore, steps: Steps, worker: str) -> Iterator[Chore]:
    """Take jobs from the queue. Wake the chore that this yields when there is a new one."""
    workflows = _Workflows(store, steps, worker)
    try:
        _launch(store, worker)
        with (
            Chore("queue jobs", workflows.enqueue_due) as dispatcher,
            Chore("retry jobs", workflows.clear_ended, _RETRY_SECONDS),
        ):
            yield dispatcher
    finally:
        DBOS.destroy(destroy_registry=True)


def take_over(worker: str) -> int:
    """Return a dead worker's jobs to the queue, and count them."""
    count = len(DBOS.recover_workflows([worker]))
    DBOS.wake_queue(_QUEUE)
    return count


class _Workflows:
    def __init__(self, store: JobStore, steps: Steps, worker: str) -> None:
        self._store, self._worker = store, worker
        self._running: set[str | None] = set()
        self._adrift: set[str] = set()

        # Without a limit, because restarts of the node say nothing about a loop.
        @DBOS.workflow(name="job", max_recovery_attempts=None)
        def job(job_id: str, run: int) -> None:
            self._running.add(DBOS.workflow_id)
            try:
                DBOS.run_step({"name": "analyse"}, steps.analyse, job_id, run)
                DBOS.wake_queue(_QUEUE)
                DBOS.run_step({"name": "schedule exam"}, steps.schedule_exam, job_id)
            except Exception as error:
                log_failure("A job was interrupted and will be retried", error, job=job_id)
                raise
            finally:
                self._running.discard(DBOS.workflow_id)

        self._job = job

    def enqueue_due(self) -> bool:
        """Workflow IDs follow from the job's row, so doing this twice enqueues nothing twice."""
        with self._store.engine.connect() as db:
            due = lifecycle.due_runs(db, _BATCH)
        for job_id, run, due_at in due:
            with SetWorkflowID(f"{job_id}/{run}/{due_at}"):
                DBOS.enqueue_workflow(_QUEUE, self._job, job_id, run)
            DBOS.wake_queue(_QUEUE)
            with self._store.engine.begin() as db:
                lifecycle.note_enqueued(db, job_id, due_at)
        return len(due) == _BATCH

    def clear_ended(self) -> bool:
        """Forget the workflows that have ended, and repeat those that a fault ended."""
        succeeded = _workflow_ids("SUCCESS")
        failed = _workflow_ids("ERROR") | self._dropped()
        with self._store.engine.begin() as db:
            for job_id, run, _ in (workflow_id.split("/") for workflow_id in failed):
                lifecycle.repeat_run(db, job_id, int(run))
        if succeeded or failed:
            DBOS.delete_workflows(list(succeeded | failed))
        return len(succeeded) == _BATCH

    def _dropped(self) -> set[str]:
        """On a full disk, DBOS cannot record even a failure: the workflow just stays pending.

        It takes two looks to tell that from one that is starting or ending.
        """
        before, self._adrift = self._adrift, _workflow_ids("PENDING", self._worker) - self._running
        return before & self._adrift


def _workflow_ids(status: str, worker: str | None = None) -> set[str]:
    workflows = DBOS.list_workflows(
        status=status, executor_id=worker, limit=_BATCH, load_input=False, load_output=False
    )
    return {workflow.workflow_id for workflow in workflows}


def _launch(store: JobStore, worker: str) -> None:
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds a format of its own
    config = DBOSConfig(
        name="lusnode",
        system_database_url=store.engine.url.render_as_string(),
        system_database_engine=store.engine,
        use_listen_notify=False,
        executor_id=worker,
        # DBOS resumes only the jobs of its own version, which by default is a hash of the code.
        application_version=f"format-{FORMAT_VERSION}",
        serializer=DBOSPortableJSONSerializer(),
        log_level="CRITICAL",
    )
    DBOS(config=config)
    try:
        DBOS.launch()
    except DBAPIError as error:
        raise StartError(f"The job queue cannot be set up: {error.orig}") from error
    # Two, so that the next job is claimed while the analyst still works on this one.
    DBOS.register_queue(_QUEUE, worker_concurrency=2, polling_interval_sec=0.25)
