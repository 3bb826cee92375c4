"""A job store and its console, filled without the model so that every value is known."""

import shutil
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import httpx
import numpy as np
import yaml
from typer.testing import CliRunner

from dicom_node.cli import app
from dicom_node.console.server import serving_console
from dicom_node.console.token import console_token
from dicom_node.jobs import JobStore, lifecycle, outbox
from dicom_node.jobs.tables import jobs
from dicom_node.node import routing
from dicom_node.processing import process
from dicom_node.settings import SettingsFile
from dicom_node.spool import Outcome
from sr_writer.exam import write_exam
from summarizer.results import Timeline
from tests.support import free_port
from tests.writing.examples import MODEL, analysis_of, noise_loop


@dataclass
class KnownAnalyser:
    options: dict
    identity = MODEL

    def analyse(self, source, budget):
        analysis = analysis_of(source, **self.options)
        steps = source.frame_count
        rising = np.linspace(0, 1, steps, dtype=np.float32)
        timeline = Timeline(tuple(range(steps)), rising, rising, rising, np.ones((steps, 3, 8)))
        self.summary = replace(analysis.summary, timeline=timeline)
        return replace(analysis, summary=self.summary)


class Site:
    def __init__(self, folder, stack, **settings):
        self.folder, self._stack, self.healthy = folder, stack, True
        pacs = {"name": "pacs", "folder": "pacs"}
        usual = {"destinations": [pacs], "console": {"port": free_port()}}
        (folder / "node.yaml").write_text(yaml.safe_dump(usual | settings))
        self.file = SettingsFile(folder / "node.yaml")
        self.store = stack.enter_context(closing(JobStore.open(self.file.current)))

    @cached_property
    def url(self):
        console = serving_console(self.store, self.file, lambda: self.healthy)
        return self._stack.enter_context(console)

    @property
    def token(self):
        return console_token(self.file.current)

    def client(self, **headers):
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=30)
        return self._stack.enter_context(client)

    @cached_property
    def admin(self):
        return self.client(Authorization=f"Bearer {self.token}")

    def jobs_command(self, *arguments):
        return CliRunner().invoke(app, ["jobs", *arguments, "--config", str(self.file.path)])

    def receive(self, path=None, sender="US_ED1", **attributes):
        path = path or noise_loop(self.folder / "loop.dcm", **attributes)
        row = {"id": uuid.uuid4().hex[:24], "received_at": time.time(), "sender": sender}
        shutil.copyfile(path, self.store.spool.original_of(row["id"], sender))
        with self.store.engine.begin() as db:
            db.execute(jobs.insert(), row)
            [job] = lifecycle.find(db, jobs.c.id == row["id"])
            original = routing.original_of(self.store.spool, job)
            routing.plan(db, self.file.current, job, [original], None)
        return job

    def analyse(self, job, **options):
        """Returns the summary that the results were written from."""
        analyser, spool = KnownAnalyser(options), self.store.spool
        folder = spool.run_folder(job.id, job.run)
        result = process(spool.original(job), folder, analyser, self.file.current)
        facts = {key: result.get(key) for key in ("status", "reason", "verdict", "abnormal")}
        with self.store.engine.begin() as db:
            lifecycle.finish(db, job.id, job.run, Outcome(**facts))
        return getattr(analyser, "summary", None)

    def report_exam(self, loops):
        spool, row = self.store.spool, {"id": "exam-0123", "is_exam": True, "received_at": 0}
        folders = [spool.results(self.store.job(loop.id)) for loop in loops]
        write_exam(folders, spool.run_folder(row["id"], 1))
        with self.store.engine.begin() as db:
            db.execute(jobs.insert(), row | {"state": "done", "published_run": 1})
        return self.store.job(row["id"])

    def set_aside(self, job, reason):
        with self.store.engine.begin() as db:
            lifecycle.set_aside(db, job, reason)

    def settle(self, job, state, cause=None):
        with self.store.engine.begin() as db:
            for delivery in self.store.deliveries(job.id):
                outbox.settle(db, delivery, state, cause)

    def cut_off(self, destination, cause):
        with self.store.engine.begin() as db:
            outbox.note_outage(db, destination, cause)
