"""Prometheus metrics, read from the job store at each scrape so that they cover every worker."""

import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dicom_node.console.overview import destination_statuses
from dicom_node.jobs import JobStore
from dicom_node.settings import SettingsFile
from summarizer.results import Status


def create_registry(store: JobStore, file: SettingsFile) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_NodeCollector(store, file))
    ProcessCollector(registry=registry)
    return registry


@dataclass(eq=False)
class _NodeCollector(Collector):
    store: JobStore
    file: SettingsFile

    def collect(self) -> Iterator[Metric]:
        now, settings, counts = time.time(), self.file.current, self.store.counts()
        statuses = dict.fromkeys(Status, 0) | counts.statuses
        silence = settings.limits.worker_silence_seconds
        workers = sum(now - last_seen < silence for _, last_seen in self.store.workers())
        free = shutil.disk_usage(self.store.spool.root).free
        yield _by("state", "jobs", "Jobs in each state", dict(counts.jobs.items()))
        yield _by("status", "results", "Jobs with each result", dict(statuses.items()))
        yield _gauge("jobs_needing_attention", "Set aside, unreadable or flagged", counts.attention)
        yield _gauge("workers", "Living workers, the node included", workers)
        yield _gauge("disk_free_bytes", "Free space for the data folder", free)
        yield _gauge("settings_applied", "0 while an edit is not in force", not self.file.problem)
        yield from self._deliveries(now)

    def _deliveries(self, now: float) -> Iterator[Metric]:
        destinations = destination_statuses(self.store, self.file.current)
        deliveries = GaugeMetricFamily(
            "lusnode_deliveries", "Objects in each state", labels=["destination", "state"]
        )
        for each in destinations:
            for state in ("waiting", "refused", "delivered"):
                deliveries.add_metric([each.name, state], getattr(each, state))
        yield deliveries
        up = {each.name: each.cause is None for each in destinations}
        waits = {each.name: now - (each.oldest_waiting or now) for each in destinations}
        yield _by("destination", "destination_up", "0 if the last try did not reach it", up)
        yield _by("destination", "oldest_waiting_seconds", "The longest wait for it", waits)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"lusnode_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"lusnode_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
