"""Storage commitment, with one Orthanc as the scanner and another as the PACS."""

import pytest
from pydicom.uid import UltrasoundImageStorage, UltrasoundMultiFrameImageStorage, generate_uid

from dicom_node.network import Reference, request_commitment
from dicom_node.node import confirmation
from dicom_node.settings import DicomDestination
from tests.node.harness import SCANNER, destination, uid_of
from tests.support import free_port, wait_until


def orthanc_that_knows(start_orthanc, port, **configuration):
    return start_orthanc(DicomModalities={"node": ["LUSNODE", "127.0.0.1", port]}, **configuration)


def decision(relay, path, sop_class_uid=UltrasoundImageStorage):
    with relay.store.engine.connect() as db:
        return confirmation.decide(db, relay.file.current, Reference(sop_class_uid, uid_of(path)))


def test_the_scanner_is_told_once_the_pacs_has_committed(
    make_relay, database, start_orthanc, still
):
    port = free_port()
    scanner = orthanc_that_knows(start_orthanc, port, DicomAet="US_ED1")
    pacs = orthanc_that_knows(start_orthanc, port)
    pacs.stop()
    relay = make_relay(
        port=port,
        senders=[SCANNER | {"port": scanner.dicom_port}],
        destinations=[destination(pacs, storage_commitment=True)],
        **database,
    )
    job = relay.receive(still)
    instances = [[UltrasoundImageStorage, uid] for uid in (uid_of(still), "1.2.3")]
    asked = scanner.post("/modalities/node/storage-commitment", {"DicomInstances": instances})
    assert decision(relay, still) is None

    pacs.start()
    wait_until(lambda: scanner.get(asked["Path"])["Status"] != "Pending")
    answer = scanner.get(asked["Path"])
    assert [each["SOPInstanceUID"] for each in answer["Success"]] == [uid_of(still)]
    assert [(each["SOPInstanceUID"], each["FailureReason"]) for each in answer["Failures"]] == [
        ("1.2.3", confirmation.NO_SUCH_INSTANCE)
    ]
    assert relay.states(job) == {"pacs": "delivered"}
    assert len(pacs.instances()) == 1


def test_what_the_pacs_took_but_does_not_hold_is_sent_again(
    make_relay, start_orthanc, still, tmp_path
):
    port, script = free_port(), tmp_path / "lose.lua"
    script.write_text("n = 0 function ReceivedInstanceFilter() n = n + 1 return n > 1 end")
    pacs = orthanc_that_knows(start_orthanc, port, LuaScripts=[str(script)])
    relay = make_relay(port=port, destinations=[destination(pacs, storage_commitment=True)])
    job = relay.receive(still)

    [failed] = wait_until(relay.store.failed_deliveries)
    assert "commitment failed" in failed.cause
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})
    assert len(pacs.instances()) == 1


def test_stored_is_not_enough_where_commitment_is_configured(make_relay, storescp, still):
    pacs = storescp()
    relay = make_relay(destinations=[destination(pacs, storage_commitment=True)])
    job = relay.receive(still)
    [failed] = wait_until(relay.store.failed_deliveries)
    assert (failed.state, decision(relay, still)) == ("sent", None)

    relay.edit(destinations=[destination(pacs)])
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})
    assert decision(relay, still) == confirmation.COMMITTED
    wrong_class = decision(relay, still, UltrasoundMultiFrameImageStorage)
    assert wrong_class == confirmation.CLASS_INSTANCE_CONFLICT


@pytest.mark.parametrize(
    ("discard", "while_queued", "when_done"),
    [
        (False, confirmation.PROCESSING_FAILURE, confirmation.PROCESSING_FAILURE),
        (True, None, confirmation.COMMITTED),
    ],
)
def test_an_original_that_nobody_takes_is_confirmed_only_if_the_admin_says(
    make_relay, still, discard, while_queued, when_done
):
    relay = make_relay(discard_originals=discard)
    job = relay.receive(still)
    assert decision(relay, still) == while_queued
    relay.finish(job)
    assert decision(relay, still) == when_done


def test_a_scanner_without_a_port_is_answered_on_its_own_association(make_relay, storescp, still):
    relay = make_relay(destinations=[destination(storescp())])
    relay.receive(still)
    node = DicomDestination(name="node", ae_title="LUSNODE", host="127.0.0.1", port=relay.site.port)
    asked = (Reference(UltrasoundImageStorage, uid_of(still)),)

    report = wait_until(lambda: request_commitment(node, generate_uid(), asked, ae_title="US_ED1"))
    assert (report.committed, report.failed) == (asked, ())
