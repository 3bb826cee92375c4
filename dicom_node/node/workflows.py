"""Jobs as DBOS workflows: its queue shares them among the workers, and resumes them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID

from dicom_node.jobs import JobStore, lifecycle
from dicom_node.jobs.tables import FORMAT_VERSION
from dicom_node.node.analyst import StartError
from dicom_node.node.chores import Chore, log_failure
from dicom_node.node.steps import Steps

log = logging.getLogger(__name__)

_QUEUE = "analysis"
_BATCH = 100
_RETRY_SECONDS = 5

Workflow = Callable[[str, int], None]


@contextmanager
def running_workflows(store: JobStore, steps: Steps, worker: str) -> Iterator[Chore]:
    """Take jobs from the queue. Wake the chore that this yields when there is a new one."""
    workflow = _define(steps)
    _launch(store, worker)
    try:
        with (
            Chore("queue jobs", lambda: _enqueue_due(store, workflow)) as dispatcher,
            Chore("retry jobs", lambda: _clear_ended(store), _RETRY_SECONDS),
        ):
            yield dispatcher
    finally:
        DBOS.destroy(destroy_registry=True)


def take_over(worker: str) -> int:
    """Return a dead worker's jobs to the queue, and count them."""
    count = len(DBOS.recover_workflows([worker]))
    DBOS.wake_queue(_QUEUE)
    return count


def _define(steps: Steps) -> Workflow:
    # Without a limit, because restarts of the node say nothing about a loop.
    @DBOS.workflow(name="job", max_recovery_attempts=None)
    def job(job_id: str, run: int) -> None:
        try:
            DBOS.run_step({"name": "analyse"}, steps.analyse, job_id, run)
            DBOS.wake_queue(_QUEUE)
            DBOS.run_step({"name": "schedule exam"}, steps.schedule_exam, job_id)
        except StartError as error:
            log.error("%s", error)
            raise
        except Exception as error:
            log_failure("A job was interrupted and will be retried", error, job=job_id)
            raise

    return job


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
    DBOS.launch()
    # Two, so that the next job is claimed while the analyst still works on this one.
    DBOS.register_queue(_QUEUE, worker_concurrency=2, polling_interval_sec=0.25)


def _enqueue_due(store: JobStore, workflow: Workflow) -> bool:
    """The job's row is its durable record; after a crash, its run may be enqueued twice."""
    with store.engine.connect() as db:
        due = lifecycle.due_runs(db, _BATCH)
    for job_id, run in due:
        with SetWorkflowID(f"{job_id}/{run}"):
            DBOS.enqueue_workflow(_QUEUE, workflow, job_id, run)
        DBOS.wake_queue(_QUEUE)
        with store.engine.begin() as db:
            lifecycle.note_enqueued(db, job_id, run)
    return len(due) == _BATCH


def _clear_ended(store: JobStore) -> bool:
    """Forget workflows that have ended. If the disk or the database ended one, queue it again."""
    ended = DBOS.list_workflows(
        status=["SUCCESS", "ERROR"], limit=_BATCH, load_input=False, load_output=False
    )
    if not ended:
        return False
    with store.engine.begin() as db:
        for workflow in ended:
            if workflow.status == "ERROR":
                job_id, run = workflow.workflow_id.split("/")
                lifecycle.queue_again(db, lifecycle.is_current(job_id, int(run)))
    DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
    return len(ended) == _BATCH
