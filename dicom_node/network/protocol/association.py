"""An association over a socket that we have opened, run on the caller's thread.

Opening the socket ourselves keeps the cause of a failure, which pynetdicom would only log, and
keeps one slow TLS handshake from holding up every other caller.
"""

import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, Protocol

import pynetdicom.association
from pydicom import Dataset, config
from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.dimse_primitives import C_STORE, DimseServiceType
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import A_ASSOCIATE, A_RELEASE, SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import AddressInformation

from dicom_node.network.errors import PeerError, describe
from dicom_node.network.protocol.link import MAX_PDU_SIZE, Link
from dicom_node.network.protocol.streaming import PDU_HEADER, Bytes, StreamingDimse
from dicom_node.network.tls import client_context
from dicom_node.settings import ClientTls
from sr_writer.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME

MAX_CONTEXTS = 128
_A_ASSOCIATE_RQ, _TLS_HANDSHAKE = 1, 22
_BROKEN = "it broke the DICOM protocol"

# Its handlers format every message for a log that we keep silent.
pynetdicom._config.LOG_HANDLER_LEVEL = "none"
# Checking each UID of a proposal several times over is half of what an association costs.
config.settings.reading_validation_mode = config.IGNORE


class _Provider(DULServiceProvider):
    """The state machine's thread. It waits on the socket where pynetdicom's would sleep."""

    assoc: "Association"

    def _is_transport_event(self) -> bool:
        if self.event_queue.empty():
            self.assoc.link.wait(milliseconds=1)  # then it looks for something to send
        return super()._is_transport_event()

    def run(self) -> None:
        """However it ends, whoever waits for a message hears at once."""
        self._run_loop_delay = 0
        try:
            self.run_reactor()
        except Exception:  # pynetdicom raises all kinds at a malformed PDU or message
            self.assoc.link.cut(_BROKEN)
        finally:
            self.to_user_queue.put(None)  # type: ignore[arg-type]
            self.assoc.dimse.msg_queue.put((None, None))


class Association(pynetdicom.association.Association):
    dimse: StreamingDimse

    def __init__(self, connection: socket.socket, address: str, mode: str, ae_title: str) -> None:
        super().__init__(pynetdicom.AE(ae_title), mode)
        self.dul = _Provider(self)
        self.dul.daemon = True
        self.link = Link(self, connection)
        self.set_socket(self.link)
        self.dimse = StreamingDimse(self, self.link)
        self.set_timeout(self.link.timeout)
        self.turn = threading.RLock()  # held from a peer's request until our answer is queued
        self.bind(evt.EVT_FSM_TRANSITION, self._wake_at_release)
        local, remote = self.acceptor, self.requestor
        if self.is_requestor:
            local, remote = remote, local
        local.ae_title = ae_title
        local.maximum_length = MAX_PDU_SIZE
        local.implementation_class_uid = UID(IMPLEMENTATION_CLASS_UID)
        local.implementation_version_name = IMPLEMENTATION_VERSION_NAME
        local.address_info = AddressInformation.from_tuple(connection.getsockname())
        remote.address_info = AddressInformation(address, 0)

    def set_timeout(self, seconds: float) -> None:
        self.link.timeout = self.acse_timeout = self.dimse_timeout = self.network_timeout = seconds

    def serve(self) -> None:
        """Answer the caller until the association ends."""
        # Waiting for the request here costs nothing; pynetdicom would poll for it.
        kind, length = PDU_HEADER.unpack(self.link.peek(PDU_HEADER.size))
        if kind == _TLS_HANDSHAKE:
            self.link.fail("it speaks TLS, and `tls` is not set here")
        if kind != _A_ASSOCIATE_RQ:
            self.link.fail("it does not speak DICOM")
        self.link.peek(PDU_HEADER.size + length)
        self.link.accept()
        try:
            self.run_reactor()
            if not (self.is_released or self.is_rejected):
                self.raise_fault()
        finally:
            self._end()

    def store(
        self, request: C_STORE, context_id: int, data_set: Iterable[Bytes], patience: float
    ) -> Dataset:
        """The response's status. It may come `patience` seconds later than the timeout allows."""
        self.dimse.send_store(request, context_id, data_set)
        self.dimse_timeout = self.link.timeout + patience
        _, response = self.dimse.get_msg(block=True)
        if not isinstance(response, C_STORE) or not response.is_valid_response:
            self.raise_fault()
        if response.MessageIDBeingRespondedTo != request.MessageID:
            self.link.fail("it answered another request than ours")
        return self._check_received_status(response)

    def raise_fault(self) -> NoReturn:
        """Say why the message that was due has not come."""
        if self.is_released or isinstance(self.dul.peek_next_pdu(), A_RELEASE):
            raise PeerError("it released the association")
        if not self.link.fault:
            self.abort()
        raise PeerError(self.link.fault)

    def _serve_request(self, msg: DimseServiceType, context_id: int) -> None:
        with self.turn:
            super()._serve_request(msg, context_id)

    def _wake_at_release(self, event: evt.Event) -> None:
        if event.fsm_event == "Evt12":  # the peer asks to release, so no response will come
            self.dimse.msg_queue.put((None, None))

    def _handle_no_response(self) -> None:
        """Left to `raise_fault`, as pynetdicom's own would abort a peer that is releasing."""

    def _abort_blocking(self, block: bool = True) -> None:
        """pynetdicom's own keeps no cause, and sleeps. It aborts at a timeout or a bad message."""
        self.is_aborted, self.is_established = True, False
        if self.dul.idle_timer_expired():
            self.link.give_up()
        else:
            self.link.cut(_BROKEN)

    def _end(self) -> None:
        self.link.cut("the association has ended")
        self.dul.kill_dul()
        if self.dul.is_alive():
            self.dul.join()


class Peer(Protocol):
    @property
    def ae_title(self) -> str: ...
    @property
    def host(self) -> str: ...
    @property
    def port(self) -> int | None: ...
    @property
    def tls(self) -> ClientTls | None: ...


@contextmanager
def associate(
    peer: Peer,
    contexts: Sequence[PresentationContext],
    *,
    ae_title: str,
    timeout: float,
    role: SCP_SCU_RoleSelectionNegotiation | None = None,
) -> Iterator[Association]:
    """Call a peer, or raise PeerError. It may have accepted none of the contexts."""
    connection, address = _connect(peer, timeout)
    with connection:
        association = Association(connection, address, "requestor", ae_title)
        association.acceptor.ae_title = peer.ae_title
        for index, context in enumerate(contexts):
            context.context_id = 2 * index + 1
        association.requestor.requested_contexts = list(contexts)
        if role:
            association.requestor.add_negotiation_item(role)
        association._is_paused = True  # no reactor thread runs, so none can take our responses
        try:
            association.request()
            _raise_unless_accepted(association)
            yield association
            if association.is_established and not association.link.fault:
                with association.turn:
                    association.acse.send_release()
                association.dul.receive_pdu(wait=True, timeout=timeout)
        finally:
            association._end()


def _connect(peer: Peer, timeout: float) -> tuple[socket.socket, str]:
    try:
        tls = peer.tls and client_context(peer.tls)
        connection = socket.create_connection((peer.host, peer.port), timeout)
        address = connection.getpeername()[0]
        if tls:
            connection = tls.wrap_socket(connection, server_hostname=peer.host)
        return connection, address
    except OSError as error:
        raise PeerError(f"cannot connect to {peer.host}:{peer.port}: {describe(error)}") from error


def _raise_unless_accepted(association: Association) -> None:
    answer = association.acceptor.primitive
    if not isinstance(answer, A_ASSOCIATE):
        association.raise_fault()
    if answer.result != 0:
        raise PeerError(f"it rejected the association: {answer.reason_str}")
