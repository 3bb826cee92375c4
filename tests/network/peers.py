"""Settings that point at the test peers, and peers that misbehave on request."""

import socket
import threading
from contextlib import contextmanager, suppress

from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, StoragePresentationContexts, evt

from dicom_node.network import send
from dicom_node.settings import DicomDestination


def pacs(port, **settings):
    settings = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", **settings}
    return DicomDestination(port=port, **settings)


def deliver(destination, *paths):
    return send(destination, paths, ae_title="LUSNODE")


def states(outcomes):
    return [outcome.state for outcome in outcomes]


@contextmanager
def faulty_line(port, *, after, stall=False):
    """A relay to `port` for one connection, which is cut or stalls once `after` bytes have gone."""

    def pump(source, target, limit):
        with suppress(OSError):
            while limit > 0 and (data := source.recv(min(limit, 2**16))):
                target.sendall(data)
                limit -= len(data)
            if not stall:
                target.shutdown(socket.SHUT_RDWR)
                source.close()

    def relay():
        ends.extend([listener.accept()[0], socket.create_connection(("127.0.0.1", port))])
        threading.Thread(target=pump, args=(*ends[::-1], 2**40), daemon=True).start()
        pump(*ends, after)

    ends = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield listener.getsockname()[1]
    for end in ends:
        end.close()


@contextmanager
def scripted_pacs(on_store=None, *, contexts=StoragePresentationContexts, handlers=()):
    """A PACS whose answers the test decides."""
    entity = AE("PACS")
    for context in contexts:
        roles = {"scu_role": context.scu_role, "scp_role": context.scp_role}
        entity.add_supported_context(context.abstract_syntax, ALL_TRANSFER_SYNTAXES, **roles)
    handlers = [*handlers, *([(evt.EVT_C_STORE, on_store)] if on_store else [])]
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
