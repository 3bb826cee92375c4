"""The listening socket, with a thread for each caller."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dicom_node.network.commitment import CommitmentReport, CommitmentRequest, send_report
from dicom_node.network.errors import describe
from dicom_node.network.protocol.association import Association
from dicom_node.network.receiving.incoming import Received
from dicom_node.network.receiving.session import Services, Session
from dicom_node.network.tls import server_context
from dicom_node.settings import Settings

logger = logging.getLogger(__name__)

_GREETING_SECONDS = 10  # for the first byte, the TLS handshake, and the association request
_SPARE_CONNECTIONS = 32  # what one address may have open beyond max_associations


class Receiver:
    """The Verification, Storage and Storage Commitment SCP.

    `settings` is called for each connection, so that edits to the senders apply at once.
    `on_object` must move the file away, and may raise OSError for "out of resources".
    """

    def __init__(
        self,
        settings: Callable[[], Settings],
        incoming_dir: Path,
        on_object: Callable[[Received], None],
        on_commitment_request: Callable[[CommitmentRequest], None],
        on_commitment_report: Callable[[CommitmentReport], None],
    ) -> None:
        self._settings = settings
        self._services = Services(
            incoming_dir, on_object, on_commitment_request, on_commitment_report
        )
        self._places = threading.Semaphore(settings().limits.max_associations)
        self._addresses: dict[threading.Thread, str] = {}
        self._sessions: dict[threading.Thread, Session] = {}
        self._stopping = threading.Event()
        self._acceptor = threading.Thread(target=self._accept, name="receiver", daemon=True)

    @property
    def port(self) -> int:
        return int(self._listener.getsockname()[1])

    def is_alive(self) -> bool:
        return self._acceptor.is_alive()

    def start(self) -> None:
        """Raises OSError if the port is taken or the certificate is unusable."""
        settings = self._settings()
        if settings.tls:
            server_context(settings.tls)
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        address = settings.host, settings.port
        self._listener = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
        self._services.incoming_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        for unacknowledged in self._services.incoming_dir.glob("*.part"):
            unacknowledged.unlink()
        self._acceptor.start()

    def stop(self, grace_seconds: float = 5) -> None:
        """Take no more callers, and give the present ones a while to finish."""
        self._stopping.set()
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + grace_seconds
        for thread in list(self._sessions):
            thread.join(deadline - time.monotonic())
        for thread, session in list(self._sessions.items()):
            session.association.link.cut("the node is stopping")
            thread.join(grace_seconds + 1)

    def report_on_open_association(self, report: CommitmentReport) -> bool:
        """Answer a scanner that has not hung up since its request. False if there is none."""
        for session in list(self._sessions.values()):
            if report.transaction_uid in session.transactions:
                # It may be hanging up just now.
                with session.association.turn, suppress(OSError, RuntimeError):
                    send_report(session.association, report)
                    return True
        return False

    def _accept(self) -> None:
        while not self._stopping.is_set():
            try:
                connection, (address, *_) = self._listener.accept()
                self._hand_over(connection, address)
            except (OSError, RuntimeError):  # out of files or threads, or told to stop
                if not self._stopping.wait(0.1):
                    logger.exception("Could not take a connection")

    def _hand_over(self, connection: socket.socket, address: str) -> None:
        self._addresses = {each: at for each, at in self._addresses.items() if each.is_alive()}
        allowed = self._settings().limits.max_associations + _SPARE_CONNECTIONS
        if list(self._addresses.values()).count(address) >= allowed:
            logger.warning("Dropped a connection from %s: it has %d open", address, allowed)
            connection.close()
            return
        thread = threading.Thread(target=self._serve, args=(connection, address), daemon=True)
        thread.start()
        self._addresses[thread] = address

    def _serve(self, connection: socket.socket, address: str) -> None:
        settings = self._settings()
        try:
            connection.settimeout(min(_GREETING_SECONDS, settings.limits.idle_seconds))
            if not connection.recv(1, socket.MSG_PEEK):
                return  # a monitor, checking that the port is open
            if settings.tls:
                connection = server_context(settings.tls).wrap_socket(connection, server_side=True)
            association = Association(connection, address, "acceptor", settings.ae_title)
            session = Session(association, address, settings, self._services, self._places)
            self._sessions[threading.current_thread()] = session
            if not self._stopping.is_set():
                session.run()
        except OSError as error:
            plain = isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER"
            cause = "it does not speak TLS" if plain else describe(error)
            logger.warning("Rejected a caller at %s: %s", address, cause)
        except Exception:
            logger.exception("Could not serve a caller at %s", address)
        finally:
            self._sessions.pop(threading.current_thread(), None)
            connection.close()
