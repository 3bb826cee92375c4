"""Several workers on PostgreSQL."""

import time

from dicom_node.jobs import JobState
from tests.node.harness import assert_delivered_once, destination
from tests.support import wait_until


def test_the_jobs_of_a_worker_killed_for_good_are_finished_by_another(
    scale, measured, make_site, postgres, postgres_url, orthanc, dcmtk, loops
):
    count, silence = scale(short=(6, 2), full=(100, 20))
    site = make_site(
        database=postgres_url,
        destinations=[destination(orthanc)],
        limits={"worker_silence_seconds": silence},
    )
    node, worker = site.launch(), site.launch("worker")  # both find an empty database
    for process in (node, worker):
        process.wait_until_ready()
    sent = [loops.make() for _ in range(count)]

    postgres.stop()
    try:
        answer = dcmtk.store(site.port, sent[0], check=False)
    finally:
        postgres.start()
    assert "OutOfResources" in answer.stdout + answer.stderr

    node.analyst.suspend()
    worker.analyst.suspend()
    dcmtk.store(site.port, *sent)
    wait_until(lambda: site.store.counts().jobs[JobState.RUNNING] == 2)
    worker.analyst.resume()
    worker.wait_for("Finished", count // 3, timeout=300)
    # The node, which cannot analyse, now dies with jobs in its hands.
    node.kill()
    killed = time.monotonic()
    takeover = worker.wait_for("its work is taken over")
    seconds = round(time.monotonic() - killed, 1)
    site.settle(600)

    measured(loops=count, jobs_taken_over=takeover["jobs"], seconds_to_take_over=seconds)
    assert takeover["jobs"] >= 1
    assert_delivered_once(orthanc, sent)
    wait_until(lambda: len(site.store.workers()) == 1)
