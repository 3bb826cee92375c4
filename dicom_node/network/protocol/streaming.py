"""C-STORE data sets as streams of chunks.

pynetdicom takes each PDU through its state machine, and queues a whole outgoing object in
memory. A data set's PDUs change no state, so here they go straight to and from the link.
"""

import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider, _QueueItem
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.pdu_primitives import P_DATA

from dicom_node.network.protocol.link import MAX_PDU_SIZE, Link

CHUNK_SIZE = 2**20
MAX_MESSAGE_SIZE = 16 * 2**20  # of anything but a C-STORE's data set

PDU_HEADER = struct.Struct(">BxL")  # type, length
_PDV_HEADER = struct.Struct(">LBB")  # length, presentation context, flags
_P_DATA, _A_ABORT = 4, 7
_IS_COMMAND, _IS_LAST = 1, 2

Bytes = bytes | bytearray | memoryview
_Fragment = tuple[int, int, Bytes]  # presentation context, flags, content

# Given a request, its transfer syntax and its data set, returns the status and a comment.
StoreHandler = Callable[[C_STORE, str, Iterator[Bytes]], tuple[int, str | None]]


class StreamingDimse(DIMSEServiceProvider):
    def __init__(self, association: Association, link: Link) -> None:
        super().__init__(association)
        self.on_store: StoreHandler | None = None
        self._link = link
        self._fragments: deque[_Fragment] = deque()
        self._message_size = 0

    def send_store(self, request: C_STORE, context_id: int, data_set: Iterable[Bytes]) -> None:
        message = C_STORE_RQ()
        message.primitive_to_message(request)
        message.command_set.CommandDataSetType = 1  # present
        pdu_size = min(self.maximum_pdu_size or MAX_PDU_SIZE, MAX_PDU_SIZE)
        size = (pdu_size - _PDV_HEADER.size) // 2 * 2  # DCMTK refuses odd fragments
        header = _fragment_header(context_id, 0, size)
        with self._link.in_use:
            for primitive in message.encode_msg(context_id, pdu_size):
                self._link.write(P_DATA_TF(primitive).encode())
            rest: Bytes = b""
            for chunk in data_set:
                data = memoryview(b"".join((rest, chunk)))
                starts = range(0, len(data) - size, size)  # keeps some back for the last PDU
                parts = (part for at in starts for part in (header, data[at : at + size]))
                self._link.write(b"".join(parts))
                rest = data[len(starts) * size :]
            self._link.write(_fragment_header(context_id, _IS_LAST, len(rest)) + rest)

    def get_msg(self, block: bool = False) -> _QueueItem:
        with self._link.in_use:  # the association's thread rests here while an object comes in
            pass
        return super().get_msg(block)

    def receive_primitive(self, primitive: P_DATA) -> None:
        values = primitive.presentation_data_value_list
        self._fragments.extend((context_id, value[0], value[1:]) for context_id, value in values)
        while self._fragments:
            context_id, flags, content = self._fragments.popleft()
            self._message_size = len(content) + (self._message_size if self.message else 0)
            if self._message_size > MAX_MESSAGE_SIZE:
                self._link.fail(f"it sent a message of more than {MAX_MESSAGE_SIZE} bytes")
            single = P_DATA()
            single.presentation_data_value_list.append((context_id, bytes([flags]) + content))
            super().receive_primitive(single)
            if isinstance(self.message, C_STORE_RQ):  # its command is whole; the data set follows
                request, self.message = self.message.message_to_primitive(), None
                assert isinstance(request, C_STORE)
                self._serve_store(request, context_id)

    def _serve_store(self, request: C_STORE, context_id: int) -> None:
        context = self.assoc._accepted_cx.get(context_id)
        if not (self.on_store and context and request.is_valid_request):
            self._link.fail("it sent a C-STORE request that is incomplete or was not agreed")
        response = C_STORE()
        response.MessageIDBeingRespondedTo = request.MessageID
        response.AffectedSOPClassUID = request.AffectedSOPClassUID
        response.AffectedSOPInstanceUID = request.AffectedSOPInstanceUID
        with self._link.in_use:
            data_set = self._read_data_set(context_id)
            status = self.on_store(request, context.transfer_syntax[0], data_set)
            deque(data_set, maxlen=0)  # a sender listens only once it has sent everything
            response.Status, response.ErrorComment = status  # type: ignore[assignment]
            self.send_msg(response, context_id)
            self.dul._idle_timer.restart()

    def _read_data_set(self, context_id: int) -> Iterator[Bytes]:
        chunk = bytearray()
        flags = 0
        while not flags & _IS_LAST:
            while not self._fragments:
                self._read_pdu()
            sent_on, flags, content = self._fragments.popleft()
            if sent_on != context_id or flags & _IS_COMMAND:
                self._link.fail("it began another message within a data set")
            chunk += content
            if len(chunk) >= CHUNK_SIZE or flags & _IS_LAST:
                yield chunk
                chunk = bytearray()

    def _read_pdu(self) -> None:
        kind, length = PDU_HEADER.unpack(self._link.read(PDU_HEADER.size))
        if kind != _P_DATA:
            self._link.fail("it aborted" if kind == _A_ABORT else "it broke off a data set")
        items = self._link.read(length)
        while items:
            length, context_id, flags = _PDV_HEADER.unpack_from(items)
            end = 4 + length
            if not _PDV_HEADER.size <= end <= len(items):
                self._link.fail("it sent a fragment of the wrong length")
            self._fragments.append((context_id, flags, items[_PDV_HEADER.size : end]))
            items = items[end:]


def _fragment_header(context_id: int, flags: int, size: int) -> bytes:
    """The start of a PDU that holds one fragment."""
    pdu = PDU_HEADER.pack(_P_DATA, _PDV_HEADER.size + size)
    return pdu + _PDV_HEADER.pack(2 + size, context_id, flags)
