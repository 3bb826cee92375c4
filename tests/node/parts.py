"""The node's receiving and delivering halves in this process, without the slow model."""

from dicom_node.jobs import lifecycle
from dicom_node.jobs.tables import deliveries, jobs
from dicom_node.node import retention
from dicom_node.node.couriers import Couriers
from dicom_node.node.intake import Intake
from dicom_node.node.reception import receiving
from dicom_node.settings import SettingsFile
from dicom_node.spool import Outcome


class Relay:
    """Receives and forwards. A test plays the analysis with `finish`."""

    def __init__(self, site, stack, dcmtk):
        self.site, self.store, self._dcmtk = site, site.store, dcmtk
        self.file = SettingsFile(site.config)
        self.couriers = Couriers(self.store, self.file, "node")
        stack.callback(self.couriers.stop)
        self.couriers.follow_settings()
        stack.enter_context(receiving(self.store, self.file, self.couriers.wake))

    def edit(self, **changes):
        self.site.edit(**changes)
        assert self.file.reload(), self.file.problem
        self.couriers.follow_settings()

    def receive(self, path, **titles):
        self._dcmtk.store(self.site.port, path, **titles)
        return self.site.job_of(path)

    def states(self, job):
        return {each.destination: each.state for each in self.store.deliveries(job.id)}

    def finish(self, job, status="not_a_loop", **facts):
        with self.store.engine.begin() as db:
            return lifecycle.finish(db, job.id, job.run, Outcome(status, **facts))

    def age(self, seconds):
        """Make everything that has happened so much older."""
        with self.store.engine.begin() as db:
            for column in (jobs.c.finished_at, jobs.c.received_at, deliveries.c.updated_at):
                db.execute(column.table.update().values({column: column - seconds}))

    def expire(self):
        retention.expire(self.store, self.file.current, Intake(self.store, self.file, None).lock)
