import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import Dataset
from pynetdicom import AE, evt
from pynetdicom.sop_class import StorageCommitmentPushModel as PushModel
from pynetdicom.sop_class import StorageCommitmentPushModelInstance as Instance

from dicom_node.network import (
    CommitmentReport,
    PeerError,
    Reference,
    State,
    commitment,
    report_commitment,
    request_commitment,
)
from dicom_node.settings import Sender
from tests.network.peers import deliver, pacs, scripted_pacs, states
from tests.support import make_object, wait_until

STILL = "1.2.840.10008.5.1.4.1.1.6.1"
HELD, ABSENT = Reference(STILL, "2.25.1"), Reference(STILL, "2.25.2")
NO_SUCH_OBJECT = 0x0112
REPORT = CommitmentReport("2.25.9", (HELD,), ((ABSENT, NO_SUCH_OBJECT),))


def introduce(orthanc, node):
    orthanc.put("/modalities/node", {"AET": "LUSNODE", "Host": "127.0.0.1", "Port": node.port})


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.0/24"])
def test_a_scanner_asks_and_is_called_back(start_node, orthanc, host):
    node = start_node(senders=[{"ae_title": "PACS", "host": host, "port": orthanc.dicom_port}])
    introduce(orthanc, node)
    listed = [[each.sop_class_uid, each.sop_instance_uid] for each in (HELD, ABSENT)]
    asked = orthanc.post("/modalities/node/storage-commitment", {"DicomInstances": listed})
    [request] = node.requests
    assert (request.transaction_uid, request.references) == (asked["ID"], (HELD, ABSENT))

    report = CommitmentReport(request.transaction_uid, REPORT.committed, REPORT.failed)
    report_commitment(request.sender, report, ae_title="LUSNODE")
    heard = orthanc.get(asked["Path"])
    assert [each["SOPInstanceUID"] for each in heard["Success"]] == [HELD.sop_instance_uid]
    assert [each["FailureReason"] for each in heard["Failures"]] == [NO_SUCH_OBJECT]


def test_a_pacs_is_asked_and_calls_back(start_node, orthanc, tmp_path):
    destination = pacs(orthanc.dicom_port, storage_commitment=True)
    node = start_node(senders=[{"ae_title": "US", "host": "127.0.0.1"}], destinations=[destination])
    introduce(orthanc, node)
    deliver(destination, make_object(tmp_path / "held.dcm", SOPInstanceUID=HELD.sop_instance_uid))
    assert request_commitment(destination, "2.25.9", [HELD, ABSENT], ae_title="LUSNODE") is None
    [report] = wait_until(lambda: node.reports)
    assert report == CommitmentReport("2.25.9", REPORT.committed, REPORT.failed, "PACS")


def test_a_pacs_may_report_on_the_association_of_the_request():
    answers = []

    def report(association):
        commitment.send_report(association, REPORT)
        answers.append("taken")

    def on_sent(event):
        if event.pdu.pdu_type == 4 and not reporters:
            reporters.append(threading.Thread(target=report, args=(event.assoc,)))
            reporters[0].start()

    reporters = []
    handlers = [(evt.EVT_N_ACTION, lambda _: (0, None)), (evt.EVT_PDU_SENT, on_sent)]
    with scripted_pacs(contexts=[commitment.context()], handlers=handlers) as port:
        heard = request_commitment(pacs(port), "2.25.9", [HELD, ABSENT], ae_title="LUSNODE")
        wait_until(lambda: answers)
    assert (heard.committed, heard.failed) == (REPORT.committed, REPORT.failed)


def ask(node, message, reports=None):
    def on_report(event):
        reports.append(commitment.read_report(event.event_information, ""))
        return 0, None

    handlers = [(evt.EVT_N_EVENT_REPORT, on_report)]
    association = AE("US").associate(
        "127.0.0.1", node.port, [commitment.context()], "LUSNODE", evt_handlers=handlers
    )
    return association, association.send_n_action(message, 1, PushModel, Instance)[0].Status


def request_message(*references):
    message = Dataset()
    message.TransactionUID = REPORT.transaction_uid
    message.ReferencedSOPSequence = [Dataset() for _ in references]
    for item, reference in zip(message.ReferencedSOPSequence, references, strict=True):
        item.ReferencedSOPClassUID = reference.sop_class_uid
        item.ReferencedSOPInstanceUID = reference.sop_instance_uid
    return message


def test_a_scanner_that_waits_is_answered_on_its_own_association(start_node):
    node, reports = start_node(), []
    association, status = ask(node, request_message(HELD, ABSENT), reports)
    assert status == 0
    assert node.receiver.report_on_open_association(REPORT)
    assert reports == [REPORT]
    association.release()
    assert not node.receiver.report_on_open_association(REPORT)


def test_a_scanner_may_hang_up_while_it_is_being_answered(start_node, caplog):
    node = start_node()
    for _ in range(10):
        association, _ = ask(node, request_message(HELD), [])
        association._serve_request = lambda *_: None  # it no longer listens for a report
        with ThreadPoolExecutor() as pool:
            taken = pool.submit(node.receiver.report_on_open_association, REPORT)
            association.release()
        assert association.is_released
        assert not taken.result()
    assert "Lost" not in caplog.text


@pytest.mark.parametrize("references", [[], [Reference(STILL, "")]])
def test_a_malformed_request_is_refused(start_node, references):
    node = start_node()
    association, status = ask(node, request_message(*references))
    association.release()
    assert status == 0x0115
    assert not node.requests


def test_only_a_destination_may_report_and_it_may_not_store(start_node, tmp_path):
    node = start_node(
        senders=[{"ae_title": "US", "host": "127.0.0.1"}],
        destinations=[pacs(104, ae_title="LUSNODE", storage_commitment=True)],
    )
    at_the_node = Sender(ae_title="LUSNODE", host="127.0.0.1", port=node.port)
    with pytest.raises(PeerError, match="0124"):
        report_commitment(at_the_node, REPORT, ae_title="US")
    assert not node.reports
    report_commitment(at_the_node, REPORT, ae_title="LUSNODE")
    assert len(node.reports) == 1
    outcomes = deliver(pacs(node.port, ae_title="LUSNODE"), make_object(tmp_path / "a.dcm"))
    assert states(outcomes) == [State.REFUSED]
    assert not node.objects


def test_a_pacs_without_the_service_is_named_as_such(storescp):
    with pytest.raises(PeerError, match="does not offer storage commitment"):
        request_commitment(pacs(storescp().port), "2.25.9", [HELD], ae_title="LUSNODE")
