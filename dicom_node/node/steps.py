"""The two steps of a job. Either may run more than once, to the same effect."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dicom_node.jobs import Job, JobStore, exams, lifecycle
from dicom_node.node import routing
from dicom_node.node.analyst import AnalysisError, Analyst, ExamTask, LoopTask
from dicom_node.settings import SettingsFile
from dicom_node.spool import Outcome
from summarizer.results import Status

log = logging.getLogger(__name__)


class Steps:
    def __init__(
        self, store: JobStore, settings: SettingsFile, analyst: Analyst, wake: Callable[[], None]
    ) -> None:
        self._store, self._settings, self._analyst, self._wake = store, settings, analyst, wake
        self.turn = threading.Lock()  # at the analyst

    def analyse(self, job_id: str, run: int) -> None:
        """Have the results written, and owe them to the destinations."""
        with self.turn:
            with self._store.engine.begin() as db:
                job = lifecycle.begin(db, job_id, run)
            if job is None:
                return
            started = time.monotonic()
            task, route = self._task(job)
            outcome = self._attempt(job, task)
        if outcome is None:
            return
        if job.is_exam:
            outcome = replace(outcome, exam_key=job.exam_key)
        with self._store.engine.begin() as db:
            if not (finished := lifecycle.finish(db, job_id, run, outcome)):
                return
            if finished.route != job.route:  # a second sender has sent the same loop meanwhile
                route = finished.route
            routing.plan(db, self._settings.current, job, outcome.parcels, route)
        self._wake()
        _log_outcome(job, outcome, time.monotonic() - started)

    def schedule_exam(self, job_id: str) -> None:
        if job := self._store.job(job_id):
            with self._store.engine.begin() as db:
                exams.schedule(db, job, self._settings.current.exam.quiet_seconds)

    def _task(self, job: Job) -> tuple[LoopTask | ExamTask, routing.Route]:
        spool, settings = self._store.spool, self._settings.current
        folder = spool.run_folder(job.id, job.run)
        if not job.is_exam:
            route = routing.route_now(settings, job)
            return LoopTask(spool.original(job), job.id, folder, self._report_of(job)), route
        with self._store.engine.connect() as db:
            loops = exams.loops_of(db, job.exam_key)
        zones = settings.exam.zones
        task = ExamTask(list(map(spool.results, loops)), zones, folder, self._report_of(job))
        return task, routing.common_route(routing.route_now(settings, loop) for loop in loops)

    def _report_of(self, job: Job) -> Path | None:
        return next(self._store.spool.results(job).glob("*report.dcm"), None)

    def _attempt(self, job: Job, task: LoopTask | ExamTask) -> Outcome | None:
        """The count is kept in memory, so that no restart of the node counts against a loop."""
        attempts = self._settings.current.limits.analysis_attempts
        for attempt in range(1, attempts + 1):
            try:
                return self._analyst.run(task)
            except AnalysisError as error:
                reason = f"{error} in attempt {attempt} of {attempts}"
                log.warning("Failed: %s", reason, extra={"job": job.id})
        with self._store.engine.begin() as db:
            lifecycle.set_aside(db, job, reason)
        log.error("Set aside, with its original kept and forwarded", extra={"job": job.id})
        return None


def _log_outcome(job: Job, outcome: Outcome, seconds: float) -> None:
    fields = {"job": job.id, "results": len(outcome.parcels), "seconds": round(seconds, 3)}
    if job.is_exam:
        log.info("Exam reported", extra=fields)
    elif outcome.status == Status.UNREADABLE:
        log.error("Unreadable, and kept: %s", outcome.reason, extra=fields)
    else:
        log.info("Finished: %s", outcome.status, extra=fields)
