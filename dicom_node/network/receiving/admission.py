"""Who may call the node, and for which services."""

import socket
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from pydicom.uid import UID
from pynetdicom import build_context
from pynetdicom.presentation import PresentationContext

from dicom_node.network import commitment
from dicom_node.settings import DicomDestination, Sender, Settings

VERIFICATION = UID("1.2.840.10008.1.1")


@dataclass(frozen=True)
class Caller:
    ae_title: str
    address: str
    sender: Sender | None  # its entry in the settings, if there is a list
    may_store: bool
    may_report: bool  # on storage commitment, as a destination that we ask for it

    def __str__(self) -> str:
        return f"{self.ae_title} at {self.address}"


def identify(settings: Settings, ae_title: str, address: str) -> Caller:
    entries = [
        sender
        for sender in settings.senders
        if sender.ae_title == ae_title and _covers(sender.host, address)
    ]
    sender = min(entries, key=lambda entry: _breadth(entry.host), default=None)
    if sender and "/" in sender.host:  # a network cannot be called back
        sender = sender.model_copy(update={"host": address})
    may_store = bool(entries) if settings.senders else ip_address(address).is_loopback
    may_report = any(
        isinstance(destination, DicomDestination)
        and destination.storage_commitment
        and destination.ae_title == ae_title
        and _covers(destination.host, address)
        for destination in settings.destinations
    )
    return Caller(ae_title, address, sender, may_store, may_report)


def _covers(host: str, address: str) -> bool:
    """Whether an address, a network or a name in the settings stands for this address."""
    try:
        return ip_address(address) in ip_network(host)
    except ValueError:
        pass
    try:
        return any(found[4][0] == address for found in socket.getaddrinfo(host, None))
    except OSError:
        return False


def _breadth(host: str) -> int:
    return ip_network(host).num_addresses if "/" in host else 1


def agree(proposed: list[PresentationContext], storage: bool) -> list[PresentationContext]:
    """What we support of a proposal, which is narrowed in place to one syntax a context.

    A storage context gets the caller's first standard syntax, so that it need not convert what it
    holds. pynetdicom alone would apply one order of preference to all of a class's contexts.
    """
    supported: dict[UID, list[UID]] = {}
    for context in proposed:
        sop_class, offered = context.abstract_syntax, context.transfer_syntax
        if sop_class and offered and (sop_class == VERIFICATION or (storage and stores(sop_class))):
            offered[:] = [min(offered, key=lambda syntax: syntax.is_private)]
            supported.setdefault(sop_class, []).append(offered[0])
    return [build_context(sop_class, [*syntaxes]) for sop_class, syntaxes in supported.items()]


def stores(sop_class: UID) -> bool:
    """Private classes and those newer than our dictionary are taken to be for storage."""
    if sop_class.name == sop_class:
        return True
    return "Storage" in sop_class.name and "Storage Commitment" not in sop_class.name


def commitment_context() -> PresentationContext:
    """Scanners call as its user, and a PACS that reports calls as its provider."""
    context = commitment.context()
    context.scu_role = context.scp_role = True
    return context
