"""Only what has been delivered is deleted."""

import pytest

from dicom_node.jobs import JobState, StoreError
from tests.node.harness import destination
from tests.support import make_object, wait_until

DAY = 24 * 3600


@pytest.fixture
def pacs(storescp):
    return storescp()


def survives(relay, job, days=8):
    relay.age(days * DAY)
    relay.expire()
    is_there = relay.store.spool.original(job).exists()
    assert is_there == (relay.store.job(job.id).state != JobState.EXPIRED)
    return is_there


def delivered(relay, path):
    job = relay.receive(path)
    wait_until(lambda: relay.states(job)["pacs"] == "delivered")
    return job


def test_a_job_expires_with_its_results_once_analysed_delivered_and_old(
    make_relay, database, pacs, still
):
    relay = make_relay(destinations=[destination(pacs)], **database)
    job = delivered(relay, still)
    assert survives(relay, job)
    results = relay.store.spool.results(relay.finish(job))
    results.mkdir(parents=True)
    assert survives(relay, job, days=6)
    assert not survives(relay, job, days=2)
    assert not results.parent.exists()
    with pytest.raises(StoreError, match="expired"):
        relay.store.reanalyse(job.id)


def test_it_stays_until_every_destination_has_it(make_relay, pacs, storescp, still):
    slow = storescp()
    slow.stop()
    relay = make_relay(destinations=[destination(pacs), destination(slow, "slow")])
    job = relay.finish(delivered(relay, still))
    assert survives(relay, job)
    slow.start()
    wait_until(lambda: relay.states(job)["slow"] == "delivered")
    assert survives(relay, job, days=6)  # counted from the last delivery
    assert not survives(relay, job, days=2)


def test_an_original_that_nobody_holds_stays_unless_the_admin_says(make_relay, pacs, still):
    relay = make_relay(destinations=[destination(pacs, send=["report"])])
    job = relay.finish(relay.receive(still))
    assert survives(relay, job)
    relay.edit(discard_originals=True)
    assert not survives(relay, job)


def test_an_unreadable_file_stays_until_it_is_dismissed(make_relay, pacs, still):
    relay = make_relay(destinations=[destination(pacs)])
    job = relay.finish(delivered(relay, still), "unreadable")
    assert survives(relay, job)
    relay.store.dismiss(job.id)
    assert not survives(relay, job)


def test_a_loop_stays_while_its_exam_goes_on(make_relay, pacs, still, tmp_path):
    relay = make_relay(destinations=[destination(pacs)])
    early = relay.finish(delivered(relay, still), "analysed", exam_key="exam")
    relay.age(8 * DAY)
    relay.finish(delivered(relay, make_object(tmp_path / "late.dcm")), "analysed", exam_key="exam")
    assert survives(relay, early, days=0)
    assert not survives(relay, early)
