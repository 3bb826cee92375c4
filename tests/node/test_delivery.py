"""Delivery is tracked for each object and destination, and nothing is given up on."""

import socket

import pytest
from pydicom.uid import ComprehensiveSRStorage

from dicom_node.jobs import outbox
from dicom_node.jobs.records import UNSENT
from tests.network.peers import scripted_pacs
from tests.node.harness import destination, uid_of
from tests.support import data_set_bytes, make_object, wait_until

ULTRASOUND_ONLY = """
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
[[PresentationContexts]]
[Ultrasound]
PresentationContext1 = UltrasoundImageStorage\\Plain
[[Profiles]]
[Default]
PresentationContexts = Ultrasound
"""


def test_the_back_off_doubles_up_to_30_seconds():
    assert [outbox.back_off(n) for n in (1, 2, 3, 5, 6, 10**6)] == [1, 2, 4, 16, 30, 30]


def test_a_pacs_that_was_down_gets_everything_and_delays_no_other(
    make_relay, database, storescp, still, tmp_path
):
    pacs = storescp()
    pacs.stop()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        stalled = destination(pacs, "stalled", port=mute.getsockname()[1], timeout_seconds=600)
        folder = {"name": "folder", "folder": str(tmp_path)}
        relay = make_relay(destinations=[stalled, destination(pacs), folder], **database)
        job = relay.receive(still)
        wait_until(lambda: relay.states(job)["folder"] == "delivered")
        status = wait_until(lambda: [each for each in relay.store.destinations() if each.cause])
        assert [(each.name, each.waiting) for each in status] == [("pacs", 1)]

        pacs.start()
        wait_until(lambda: relay.states(job)["pacs"] == "delivered")
        assert relay.states(job)["stalled"] == "waiting"
    assert list(map(data_set_bytes, pacs.files())) == [data_set_bytes(still)]
    assert [each.cause for each in relay.store.destinations() if each.name == "pacs"] == [None]


def test_out_of_resources_is_not_delivered(make_relay, storescp, still):
    pacs = storescp()
    pacs.folder.rmdir()  # so storescp answers A700
    relay = make_relay(destinations=[destination(pacs)])
    job = relay.receive(still)
    [failed] = wait_until(relay.store.failed_deliveries)
    assert (failed.state, "A700" in failed.cause) == ("waiting", True)

    pacs.folder.mkdir()
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})
    assert relay.store.failed_deliveries() == []


def test_a_refused_class_holds_up_nothing_and_can_be_retried(make_relay, storescp, still, tmp_path):
    (tmp_path / "profile.cfg").write_text(ULTRASOUND_ONLY)
    choosy = storescp("-xf", tmp_path / "profile.cfg", "Default")
    relay = make_relay(destinations=[destination(choosy)])
    report = relay.receive(make_object(tmp_path / "sr.dcm", SOPClassUID=ComprehensiveSRStorage))
    image = relay.receive(still)
    wait_until(lambda: relay.states(image) == {"pacs": "delivered"})
    assert relay.states(report) == {"pacs": "refused"}

    choosy.stop()
    storescp(port=choosy.port)
    assert relay.store.retry() == 1
    wait_until(lambda: relay.states(report) == {"pacs": "delivered"})


def test_a_renamed_destination_gets_the_originals_that_nobody_holds(make_relay, storescp, still):
    old, new = storescp(), storescp()
    old.stop()
    relay = make_relay(destinations=[destination(old, "old")])
    job = relay.receive(still)
    relay.edit(destinations=[destination(new, "new")])

    wait_until(lambda: relay.states(job) == {"old": "waiting", "new": "delivered"})
    assert list(map(uid_of, new.files())) == [job.sop_instance_uid]
    assert "no longer in the settings" in relay.store.failed_deliveries()[0].cause
    assert relay.store.abandon("old") == 1
    assert relay.store.failed_deliveries() == []


def test_objects_that_are_always_put_off_starve_no_other(make_relay, dcmtk, still, tmp_path):
    def on_store(event):
        return 0x0110 if event.request.AffectedSOPClassUID == ComprehensiveSRStorage else 0

    unwelcome = [
        make_object(tmp_path / f"{n}.dcm", SOPClassUID=ComprehensiveSRStorage) for n in range(30)
    ]
    with scripted_pacs(on_store) as port:
        pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": port}
        relay = make_relay(destinations=[pacs])
        dcmtk.store(relay.site.port, *unwelcome)
        relay.store.retry()  # so that they are all due at once
        job = relay.receive(still)
        wait_until(lambda: relay.states(job) == {"pacs": "delivered"})


def test_an_original_is_owed_again_once_it_is_asked_for_again(make_relay, storescp, still):
    pacs = storescp()
    pacs.stop()
    relay = make_relay(destinations=[destination(pacs)])
    job = relay.receive(still)
    relay.edit(destinations=[destination(pacs, send=["report"])])
    assert relay.states(job) == {"pacs": "abandoned"}
    pacs.start()
    relay.edit(destinations=[destination(pacs)])
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})


@pytest.fixture
def two_versions(make_relay, database, storescp, tmp_path):
    """Deliveries of two versions of one object, which no courier will touch."""
    pacs = storescp()
    relay = make_relay(destinations=[destination(pacs)], **database)
    relay.couriers.stop()
    for patient in "AB":
        relay.receive(make_object(tmp_path / "a.dcm", SOPInstanceUID="1.2.3", PatientID=patient))
    return relay.store


def claim(store, worker):
    with store.engine.begin() as db:
        return outbox.claim(db, "pacs", worker, UNSENT, ["original"], limit=10)


def test_a_delivery_has_one_owner_and_no_correction_overtakes_it(two_versions):
    newer, older = two_versions.jobs()
    [first] = claim(two_versions, "one")
    assert first.job_id == older.id
    assert claim(two_versions, "other") == []

    with two_versions.engine.begin() as db:
        outbox.release(db, "one")
    assert claim(two_versions, "other") == [first]
    with two_versions.engine.begin() as db:
        outbox.settle(db, first, "delivered")
    assert [each.job_id for each in claim(two_versions, "one")] == [newer.id]
