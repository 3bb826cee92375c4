"""Storage Commitment (push model): its two messages, and sending each."""

import queue
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context, build_role, evt
from pynetdicom.presentation import PresentationContext

from dicom_node.network.errors import PeerError, describe_status
from dicom_node.network.protocol.association import Association, associate
from dicom_node.settings import DicomDestination, Sender

STORAGE_COMMITMENT = UID("1.2.840.10008.1.20.1")
_WELL_KNOWN_INSTANCE = UID("1.2.840.10008.1.20.1.1")
REQUEST_ACTION = 1
_ALL_COMMITTED, _SOME_FAILED = 1, 2
_PROCESSING_FAILURE = 0x0110
_SECONDS_HELD_OPEN = 1  # for a PACS that reports on the association of the request
_REPORT_TIMEOUT = 30


@dataclass(frozen=True)
class Reference:
    sop_class_uid: str
    sop_instance_uid: str


@dataclass(frozen=True)
class CommitmentRequest:
    transaction_uid: str
    references: tuple[Reference, ...]
    calling_ae_title: str
    address: str
    sender: Sender | None = None  # its entry in the settings


@dataclass(frozen=True)
class CommitmentReport:
    transaction_uid: str
    committed: tuple[Reference, ...]
    failed: tuple[tuple[Reference, int], ...]  # each with its Failure Reason
    calling_ae_title: str = ""


def read_request(
    message: Dataset, calling: str, address: str, sender: Sender | None
) -> CommitmentRequest:
    references = tuple(map(_reference, message.get("ReferencedSOPSequence", ())))
    if not references:
        raise ValueError("it lists no objects")
    return CommitmentRequest(_uid(message, "TransactionUID"), references, calling, address, sender)


def read_report(message: Dataset, calling: str) -> CommitmentReport:
    failed = tuple(
        (_reference(item), item.get("FailureReason") or _PROCESSING_FAILURE)
        for item in message.get("FailedSOPSequence", ())
    )
    listed = map(_reference, message.get("ReferencedSOPSequence", ()))
    doubtful = {reference for reference, _ in failed}
    committed = tuple(reference for reference in listed if reference not in doubtful)
    return CommitmentReport(_uid(message, "TransactionUID"), committed, failed, calling)


def request_commitment(
    destination: DicomDestination,
    transaction_uid: str,
    references: Sequence[Reference],
    *,
    ae_title: str,
) -> CommitmentReport | None:
    """Ask a PACS to commit. Returns None if its report is to come on an association of its own."""
    reports: queue.Queue[CommitmentReport] = queue.Queue()

    def on_report(event: evt.Event) -> tuple[int, None]:
        report = read_report(event.event_information, destination.ae_title)
        if report.transaction_uid != transaction_uid:  # this way it is sent again, to the receiver
            return _PROCESSING_FAILURE, None
        reports.put(report)
        return 0, None

    message = Dataset()
    message.TransactionUID = transaction_uid
    message.ReferencedSOPSequence = [_item(reference) for reference in references]
    timeout = destination.timeout_seconds
    with associate(destination, [context()], ae_title=ae_title, timeout=timeout) as association:
        _raise_unless_offered(association)
        association.bind(evt.EVT_N_EVENT_REPORT, on_report)
        status, _ = association.send_n_action(
            message, REQUEST_ACTION, STORAGE_COMMITMENT, _WELL_KNOWN_INSTANCE
        )
        _raise_unless_taken(association, status)
        with suppress(queue.Empty):
            return reports.get(timeout=_SECONDS_HELD_OPEN)
    return None if reports.empty() else reports.get()


def report_commitment(sender: Sender, report: CommitmentReport, *, ae_title: str) -> None:
    """Call a scanner back with our answer to its request."""
    if sender.port is None:
        raise PeerError("give this sender the `port` where it awaits storage commitment reports")
    role = build_role(STORAGE_COMMITMENT, scp_role=True)
    with associate(
        sender, [context()], ae_title=ae_title, timeout=_REPORT_TIMEOUT, role=role
    ) as association:
        _raise_unless_offered(association)
        send_report(association, report)


def send_report(association: Association, report: CommitmentReport) -> None:
    message = Dataset()
    message.TransactionUID = report.transaction_uid
    if report.committed:
        message.ReferencedSOPSequence = [_item(reference) for reference in report.committed]
    if report.failed:
        message.FailedSOPSequence = [_item(*failure) for failure in report.failed]
    status, _ = association.send_n_event_report(
        message,
        _SOME_FAILED if report.failed else _ALL_COMMITTED,
        STORAGE_COMMITMENT,
        _WELL_KNOWN_INSTANCE,
    )
    _raise_unless_taken(association, status)


def context() -> PresentationContext:
    return build_context(STORAGE_COMMITMENT, [ImplicitVRLittleEndian, ExplicitVRLittleEndian])


def _raise_unless_offered(association: Association) -> None:
    if not association.accepted_contexts:
        raise PeerError("it does not offer storage commitment")


def _raise_unless_taken(association: Association, status: Dataset) -> None:
    if "Status" not in status:
        association.raise_fault()
    if status.Status != 0:
        raise PeerError(f"it answered with {describe_status(status.Status)}")


def _item(reference: Reference, failure_reason: int | None = None) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = reference.sop_class_uid
    item.ReferencedSOPInstanceUID = reference.sop_instance_uid
    if failure_reason is not None:
        item.FailureReason = failure_reason
    return item


def _reference(item: Dataset) -> Reference:
    return Reference(_uid(item, "ReferencedSOPClassUID"), _uid(item, "ReferencedSOPInstanceUID"))


def _uid(dataset: Dataset, keyword: str) -> str:
    uid = dataset.get(keyword)
    if not isinstance(uid, UID) or not 0 < len(uid) <= 64:
        raise ValueError(f"it has no valid {keyword}")
    return str(uid)
