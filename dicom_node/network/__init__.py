"""The node's dealings with scanners and archives: receiving, sending and storage commitment."""

from dicom_node.network.commitment import (
    CommitmentReport,
    CommitmentRequest,
    Reference,
    report_commitment,
    request_commitment,
)
from dicom_node.network.errors import PeerError
from dicom_node.network.receiving.admission import identify
from dicom_node.network.receiving.incoming import OutOfResources, Received
from dicom_node.network.receiving.receiver import Receiver
from dicom_node.network.sending import send
from dicom_node.network.sending.outcomes import Outcome, State

__all__ = [
    "CommitmentReport",
    "CommitmentRequest",
    "OutOfResources",
    "Outcome",
    "PeerError",
    "Received",
    "Receiver",
    "Reference",
    "State",
    "identify",
    "report_commitment",
    "request_commitment",
    "send",
]
