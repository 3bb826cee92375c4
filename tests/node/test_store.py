"""Opening the store, and the admin's commands."""

import json
import shutil
import subprocess
import sys

import pytest

from dicom_node.jobs import JobState, JobStore, StoreError
from dicom_node.jobs.tables import store_format
from dicom_node.settings import Settings, load_settings


def reopen(site):
    JobStore.open(load_settings(site.config)).close()


def test_a_later_database_format_is_refused(make_site, database):
    site = make_site(**database)
    with site.store.engine.begin() as db:
        db.execute(store_format.update().values(version=99))
    with pytest.raises(StoreError, match="database has format 99"):
        reopen(site)


@pytest.mark.parametrize(
    ("marker", "message"),
    [(json.dumps({"format": 99, "id": "a"}), "has format 99"), ("", "damaged"), ("[]", "damaged")],
)
def test_a_data_folder_that_is_not_understood_is_refused(make_site, marker, message):
    site = make_site()
    (site.store.spool.root / "spool.json").write_text(marker)
    with pytest.raises(StoreError, match=message):
        reopen(site)


def test_a_damaged_database_is_named(make_site):
    site = make_site()
    site.store.close()
    (site.store.spool.root / "jobs.sqlite").write_text(100 * "no database")
    with pytest.raises(StoreError, match="not a database"):
        reopen(site)


def test_a_worker_without_the_shared_folder_is_refused(make_site, postgres_url):
    site = make_site(database=postgres_url)
    shutil.rmtree(site.store.spool.root)
    with pytest.raises(StoreError, match="must share one data folder"):
        reopen(site)


def test_an_unreachable_database_is_named_without_its_password(tmp_path, free_port):
    url = f"postgres://node:hunter2@127.0.0.1:{free_port()}/jobs"
    with pytest.raises(StoreError, match="refused") as raised:
        JobStore.open(Settings(data_dir=tmp_path, database=url))
    assert "hunter2" not in str(raised.value)


def test_a_job_is_found_by_the_start_of_its_id(make_relay, database, still):
    relay = make_relay(**database)
    job = relay.receive(still)
    assert relay.store.job(job.id[:4]) == job
    assert [relay.store.job(text) for text in ("", "%", "_", "\0", "' OR 1 --")] == 5 * [None]
    with pytest.raises(StoreError, match="No single job"):
        relay.store.retry("nonsense")


def test_a_reanalysis_leaves_the_old_results_until_there_are_new(make_relay, database, still):
    relay = make_relay(**database)
    store, job = relay.store, relay.receive(still)
    with pytest.raises(StoreError, match="still waiting"):
        store.reanalyse(job.id)
    old = store.spool.results(relay.finish(job, "unreadable"))
    assert (store.counts().statuses, store.counts().attention) == ({"unreadable": 1}, 1)

    store.reanalyse(job.id)
    [again] = store.jobs(JobState.QUEUED)
    assert store.spool.results(again) == old
    assert relay.finish(job) is None  # the earlier run, repeated after a crash
    assert store.spool.results(relay.finish(again)) != old
    assert store.jobs(attention=True) == []


def test_the_store_imports_nothing_slow():
    code = "import sys, dicom_node.jobs; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"dbos", "torch", "pydicom", "cv2"}.isdisjoint(modules)
