"""The connection under an association: large reads, deadlines, and a record of what broke it."""

import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import NoReturn

from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from dicom_node.network.errors import PeerError, describe

MAX_PDU_SIZE = 2**18
_BUFFER_SIZE = 4 * MAX_PDU_SIZE  # lenient to peers that overshoot the size that we announce


class Link(AssociationSocket):
    """Wraps a connected socket. Its timeout is how long the peer may stall."""

    def __init__(self, association: Association, connection: socket.socket) -> None:
        self._connection = connection
        super().__init__(association, address=AddressInformation("127.0.0.1", 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.timeout = connection.gettimeout() or 0.0
        self.fault: str | None = None
        self.stalled = False
        # Held for a whole data set, which also keeps pynetdicom's threads from polling meanwhile.
        self.in_use = threading.RLock()
        self._buffer = memoryview(bytearray(_BUFFER_SIZE))
        self._start = self._end = 0

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        return self._connection

    def connect(self, primitive: T_CONNECT) -> None:
        self._is_connected = True
        primitive.result = "Evt2"  # transport connection confirmed
        self.provider_queue.put(primitive)
        self._ready.set()

    def accept(self) -> None:
        self._is_connected = True
        self.event_queue.put("Evt5")  # transport connection indicated

    @property
    def ready(self) -> bool:
        with self.in_use:
            if self._is_connected and self._start == self._end and not self.fault:
                # Only a read can tell data from TLS's own messages, which also wake `select`.
                with suppress(PeerError):
                    self._read_more(timeout=0)
            return self._is_connected and bool(self.fault or self._start < self._end)

    def wait(self, milliseconds: int) -> None:
        """Until there may be something to read."""
        if not self.ready:
            waiter = select.poll()
            waiter.register(self._connection, select.POLLIN)
            waiter.poll(milliseconds)

    def peek(self, size: int) -> memoryview:
        """The next bytes, valid until the next read. They must all come within the timeout."""
        if self.fault:
            raise PeerError(self.fault)
        if self._end - self._start < size:
            if size > _BUFFER_SIZE:
                self.fail(f"it sent a PDU of {size} bytes, and the limit is {MAX_PDU_SIZE}")
            deadline = time.monotonic() + self.timeout
            while self._end - self._start < size:
                self._read_more(timeout=max(deadline - time.monotonic(), 1e-6))
        return self._buffer[self._start : self._start + size]

    def read(self, size: int) -> memoryview:
        data = self.peek(size)
        self._start += size
        return data

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        with self.in_use:
            try:
                self._connection.settimeout(self.timeout)
                while rest:
                    rest = rest[self._connection.send(rest) :]
            except OSError as error:
                self._read_more(timeout=0)  # a TLS alert may be waiting, which says more
                self._fail_with(error)

    def recv(self, nr_bytes: int) -> bytearray:
        with self.in_use:
            return bytearray(self.read(nr_bytes))

    def send(self, bytestream: bytes) -> None:
        with suppress(PeerError):  # the state machine meets the fault at its next read
            self.write(bytestream)

    def cut(self, cause: str) -> None:
        """End the connection from any thread. The first cause is the one that is kept."""
        self.fault = self.fault or cause
        with suppress(OSError):
            # SSLSocket's own shutdown would let a write in another thread go on in the clear.
            socket.socket.shutdown(self._connection, socket.SHUT_RDWR)

    def give_up(self) -> None:
        self.stalled = True
        self.cut(f"it stalled for {self.timeout:g} s")

    def fail(self, cause: str) -> NoReturn:
        self.cut(cause)
        raise PeerError(self.fault)

    def _fail_with(self, error: OSError) -> NoReturn:
        if isinstance(error, TimeoutError):
            self.give_up()
        self.fail(describe(error))

    def _shutdown_socket(self) -> None:
        self.cut("it aborted the association")  # whoever opened the socket closes it

    def _read_more(self, timeout: float) -> None:
        unread = self._end - self._start
        if self._start:
            self._buffer[:unread] = self._buffer[self._start : self._end]
            self._start, self._end = 0, unread
        try:
            if hasattr(socket, "TCP_QUICKACK"):
                # DCMTK and Orthanc write a PDU in two parts, and hold back the second until the
                # first is acknowledged: by default, 40 ms later.
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            self._connection.settimeout(timeout)
            count = self._connection.recv_into(self._buffer[unread:])
        except (BlockingIOError, ssl.SSLWantReadError):
            return
        except OSError as error:
            self._fail_with(error)
        if not count:
            self.fail("it closed the connection")
        self._end += count
