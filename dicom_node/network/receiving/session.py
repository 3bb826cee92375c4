"""One caller's association: whether it is accepted, and the answer to each of its requests."""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.dimse_primitives import C_STORE

from dicom_node.network import commitment
from dicom_node.network.commitment import CommitmentReport, CommitmentRequest
from dicom_node.network.errors import PeerError, describe
from dicom_node.network.part10 import Identity
from dicom_node.network.protocol.association import Association
from dicom_node.network.protocol.streaming import Bytes
from dicom_node.network.receiving import admission
from dicom_node.network.receiving.incoming import OutOfResources, Received, receive
from dicom_node.settings import Settings

logger = logging.getLogger(__name__)

Message = TypeVar("Message")

_SUCCESS = 0x0000
_PROCESSING_FAILURE = 0x0110
_INVALID_ARGUMENT = 0x0115
_NO_SUCH_ACTION = 0x0123
_NOT_AUTHORIZED = 0x0124
_OUT_OF_RESOURCES = 0xA700

# An A-ASSOCIATE-RJ's result, source and reason
_UNKNOWN_CALLING_TITLE = 1, 1, 3
_UNKNOWN_CALLED_TITLE = 1, 1, 7
_LOCAL_LIMIT_EXCEEDED = 2, 3, 2

_SECONDS_FOR_A_PLACE = 1  # an association that was just released may still hold its place


@dataclass(frozen=True)
class Services:
    """What the node does with what arrives. Returning means success, so each must be durable."""

    incoming_dir: Path
    on_object: Callable[[Received], None]
    on_commitment_request: Callable[[CommitmentRequest], None]
    on_commitment_report: Callable[[CommitmentReport], None]


class Session:
    def __init__(
        self,
        association: Association,
        address: str,
        settings: Settings,
        services: Services,
        places: threading.Semaphore,
    ) -> None:
        self.association = association
        self.transactions: set[str] = set()  # the storage commitments asked for here
        self.caller = admission.Caller("a caller", address, None, False, False)
        self._settings = settings
        self._services = services
        self._places = places
        self._has_place = False

    def run(self) -> None:
        self.association.bind(evt.EVT_REQUESTED, self._on_request)
        self.association.bind(evt.EVT_ESTABLISHED, self._log_refused_contexts)
        self.association.bind(evt.EVT_N_ACTION, self._on_action)
        self.association.bind(evt.EVT_N_EVENT_REPORT, self._on_report)
        self.association.dimse.on_store = self._on_store
        try:
            self.association.serve()
        except PeerError as error:
            logger.warning("Lost the connection with %s: %s", self.caller, error)
        finally:
            if self._has_place:
                self._places.release()

    def _on_request(self, event: evt.Event) -> None:
        request, settings = self.association.requestor.primitive, self._settings
        assert request is not None
        caller = admission.identify(settings, request.calling_ae_title, self.caller.address)
        self.caller = caller
        if not (caller.may_store or caller.may_report):
            self._reject(_UNKNOWN_CALLING_TITLE, "unknown sender; list it under `senders`")
        elif request.called_ae_title != settings.ae_title:
            cause = f"it called {request.called_ae_title}, and this node is {settings.ae_title}"
            self._reject(_UNKNOWN_CALLED_TITLE, cause)
        elif not self._places.acquire(timeout=_SECONDS_FOR_A_PLACE):
            self._reject(_LOCAL_LIMIT_EXCEEDED, "too many at once (max_associations)")
        else:
            self._has_place = True
            self.association.set_timeout(settings.limits.idle_seconds)
            proposed = request.presentation_context_definition_list
            contexts = admission.agree(proposed, storage=caller.may_store)
            contexts.append(admission.commitment_context())
            self.association.acceptor.supported_contexts = contexts

    def _reject(self, reason: tuple[int, int, int], cause: str) -> None:
        logger.warning("Rejected %s: %s", self.caller, cause)
        self.association.acse.send_reject(*reason)
        self.association.kill()

    def _log_refused_contexts(self, event: evt.Event) -> None:
        for context in self.association.rejected_contexts:
            logger.warning("Refused %r to %s: %s", context, self.caller, context.status)

    def _on_store(
        self, request: C_STORE, syntax: str, data_set: Iterator[Bytes]
    ) -> tuple[int, str | None]:
        if not self.caller.may_store:
            logger.warning("Refused an object from %s: it is not under `senders`", self.caller)
            return _NOT_AUTHORIZED, None
        sop_class, sop_instance = request.AffectedSOPClassUID, request.AffectedSOPInstanceUID
        identity = Identity(UID(sop_class or ""), UID(sop_instance or ""), UID(syntax))
        folder, limits = self._services.incoming_dir, self._settings.limits
        try:
            with receive(identity, data_set, self.caller, folder, limits) as received:
                self._services.on_object(received)
        except PeerError as error:
            self.association.link.fault = f"{error} midway through an object, which was discarded"
            raise
        except OSError as error:
            logger.error("Out of resources for an object from %s: %s", self.caller, describe(error))
            return _OUT_OF_RESOURCES, str(error)[:64] if isinstance(error, OutOfResources) else None
        except Exception:
            logger.exception("Could not keep an object from %s", self.caller)
            return _PROCESSING_FAILURE, None
        return _SUCCESS, None

    def _on_action(self, event: evt.Event) -> tuple[int, None]:
        if event.action_type != commitment.REQUEST_ACTION:
            return _NO_SUCH_ACTION, None

        def read() -> CommitmentRequest:
            title, address, sender = self.caller.ae_title, self.caller.address, self.caller.sender
            request = commitment.read_request(event.action_information, title, address, sender)
            self.transactions.add(request.transaction_uid)
            return request

        handle = self._services.on_commitment_request if self.caller.may_store else None
        return self._pass_on(read, handle), None

    def _on_report(self, event: evt.Event) -> tuple[int, None]:
        def read() -> CommitmentReport:
            return commitment.read_report(event.event_information, self.caller.ae_title)

        handle = self._services.on_commitment_report if self.caller.may_report else None
        return self._pass_on(read, handle), None

    def _pass_on(
        self, read: Callable[[], Message], handle: Callable[[Message], None] | None
    ) -> int:
        if handle is None:
            logger.warning(
                "Refused a storage commitment message from %s: not its role", self.caller
            )
            return _NOT_AUTHORIZED
        try:
            message = read()
        except Exception:  # pydicom raises all kinds at a damaged data set
            logger.warning("Refused a malformed storage commitment message from %s", self.caller)
            return _INVALID_ARGUMENT
        try:
            handle(message)
        except Exception:
            logger.exception("Could not keep a storage commitment message from %s", self.caller)
            return _PROCESSING_FAILURE
        return _SUCCESS
