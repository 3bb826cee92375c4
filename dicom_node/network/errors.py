"""What can go wrong with a peer, in words for the admin. None of them quotes a header."""

import ssl

from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS


class PeerError(ConnectionError):
    """The exchange broke off. It may work later."""


def describe(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"TLS: its certificate is not trusted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return "TLS: " + (error.reason or "the connection was cut").replace("_", " ").lower()
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return error.strerror or str(error)


def describe_status(status: int) -> str:
    """A peer's Error Comment is left out: it is free text, and may name the patient."""
    _, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, (None, None))
    return f"status {status:04X} ({meaning or 'not a standard one'})"
