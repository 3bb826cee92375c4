"""TLS 1.2 or later with forward secrecy. Files are read at each use, so renewals apply at once."""

import ssl

from dicom_node.network.errors import describe
from dicom_node.settings import ClientTls, ServerTls

_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20"  # for TLS 1.2; all of TLS 1.3's are sound


class CertificateFileError(OSError):
    """One of our own certificates or keys cannot be used."""


def server_context(tls: ServerTls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if tls.ca else ssl.CERT_NONE
    return _configure(context, tls)


def client_context(tls: ClientTls) -> ssl.SSLContext:
    """Checks the peer's certificate, and that it was issued for the host that we called."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not tls.ca:
        context.load_default_certs()
    return _configure(context, tls)


def _configure(context: ssl.SSLContext, tls: ServerTls | ClientTls) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(_CIPHERS)
    try:
        if tls.ca:
            context.load_verify_locations(tls.ca)
    except OSError as error:
        raise CertificateFileError(f"{tls.ca} is not a certificate in PEM form") from error
    try:
        if tls.certificate:
            # Without a password, OpenSSL would ask for one at the terminal.
            password = tls.key_password.get_secret_value() if tls.key_password else ""
            context.load_cert_chain(tls.certificate, tls.key, password)
    except OSError as error:
        raise CertificateFileError(
            f"cannot use {tls.certificate} with {tls.key} ({describe(error)}): both must be in "
            "PEM form and belong together, and an encrypted key needs `key_password`"
        ) from error
    return context
