"""Delivery by DICOMweb STOW-RS.

The body is streamed from the file. dicomweb-client takes only parsed data sets, which it holds in
memory and encodes anew, so it could not forward an original as it came.
"""

import base64
import http.client
import json
import ssl
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from dicom_node.network.errors import PeerError, describe
from dicom_node.network.part10 import file_start
from dicom_node.network.protocol.streaming import CHUNK_SIZE, Bytes
from dicom_node.network.sending.outcomes import Outcome, State, from_status
from dicom_node.network.sending.outgoing import ConversionError, Outgoing
from dicom_node.network.tls import client_context
from dicom_node.settings import ClientTls, WebDestination

_SYNTAX_NOT_SUPPORTED = 0xC122
_ABOUT_THE_OBJECT = {400, 409, 413, 415, 422}


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes

    def __str__(self) -> str:
        meaning = http.client.responses.get(self.status, "not a standard one")
        return f"it answered with HTTP {self.status} ({meaning})"

    @property
    def is_about_the_object(self) -> bool:
        """Rather than about our address or credentials, or the server's health."""
        return self.status in {200, 202, 204, *_ABOUT_THE_OBJECT}


def deliver(destination: WebDestination, files: Sequence[Outgoing]) -> Iterator[Outcome]:
    with closing(connection_to(destination)) as connection:
        for file in files:
            try:
                yield _store(connection, destination, file)
            except ConversionError as error:
                yield Outcome(file.path, State.REFUSED, str(error))
                connection.close()
            except _BrokenOffError as error:
                yield Outcome(file.path, State.LATER, str(error))
                if isinstance(error.__cause__, TimeoutError):
                    raise
                connection.close()


class _BrokenOffError(PeerError):
    """The server was reached, but the exchange did not finish."""


def connection_to(destination: WebDestination) -> http.client.HTTPConnection:
    """It follows no redirect and uses no proxy, so objects go only where the settings say."""
    url, timeout = destination.url, destination.timeout_seconds
    host = (url.host or "").strip("[]")
    if url.scheme == "http":
        return http.client.HTTPConnection(host, url.port, timeout)
    context = client_context(destination.tls or ClientTls())
    return http.client.HTTPSConnection(host, url.port, timeout=timeout, context=context)


def post(
    connection: http.client.HTTPConnection,
    destination: WebDestination,
    content: Iterable[Bytes],
    size: int | None,
    patience: float = 0,
) -> Answer:
    """One object in one request, in chunked encoding if its size is not known beforehand."""
    boundary = uuid.uuid4().hex
    head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    tail = f"\r\n--{boundary}--\r\n".encode()
    headers = {
        "Accept": "application/dicom+json",
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        **_authorization(destination),
    }
    if size is not None:
        headers["Content-Length"] = str(len(head) + size + len(tail))
    url = destination.url
    target = (url.path or "").rstrip("/") + "/studies" + (f"?{url.query}" if url.query else "")
    try:
        if connection.sock is None:
            connection.connect()
    except OSError as error:
        raise PeerError(f"cannot connect to {url.host}:{url.port}: {describe(error)}") from error
    try:
        connection.sock.settimeout(destination.timeout_seconds + patience)
        # A server that refuses us may answer and hang up before it has heard everything.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.request("POST", target, chain([head], content, [tail]), headers)
        response = connection.getresponse()
        answer = Answer(response.status, response.read(CHUNK_SIZE))
    except OSError as error:
        raise _BrokenOffError(describe(error)) from error
    except http.client.HTTPException as error:
        raise _BrokenOffError("its answer is not HTTP") from error
    if answer.status != 200 or not response.isclosed():
        connection.close()
    return answer


def _authorization(destination: WebDestination) -> dict[str, str]:
    if destination.token:
        token = destination.token.get_secret_value()
        if not (token.isascii() and token.isprintable()):
            raise PeerError("the `token` must be one line of ASCII")
        return {"Authorization": f"Bearer {token}"}
    if destination.password:
        pair = f"{destination.username}:{destination.password.get_secret_value()}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}


def _store(
    connection: http.client.HTTPConnection, destination: WebDestination, file: Outgoing
) -> Outcome:
    answer = post(connection, destination, file.chunks(), file.size, file.patience)
    syntax_refused = answer.status == 415 or _status(answer) == _SYNTAX_NOT_SUPPORTED
    if not syntax_refused or file.identity.transfer_syntax == ExplicitVRLittleEndian:
        return _outcome(file, answer)
    start = file_start(replace(file.identity, transfer_syntax=ExplicitVRLittleEndian))
    content = chain([start], file.data_set(ExplicitVRLittleEndian))
    outcome = _outcome(file, post(connection, destination, content, None, file.patience))
    return replace(outcome, cause=outcome.cause or f"sent as {ExplicitVRLittleEndian.name}")


def _outcome(file: Outgoing, answer: Answer) -> Outcome:
    status = _status(answer)
    if status or (status == 0 and answer.status in (200, 202)):
        return from_status(file.path, status)
    if answer.status in _ABOUT_THE_OBJECT:
        return Outcome(file.path, State.REFUSED, str(answer))
    if answer.status == 500:  # one object can cause it, and must not hold up the others
        return Outcome(file.path, State.LATER, str(answer))
    if answer.is_about_the_object:  # as a proxy's log-in page would
        return Outcome(file.path, State.LATER, f"{answer}, but did not list the object as stored")
    raise PeerError(str(answer))


def _status(answer: Answer) -> int | None:
    """The object's DICOM status, if the body gives one."""
    try:
        content = json.loads(answer.body)
        receipt = Dataset.from_json(content[0] if isinstance(content, list) else content)
        if failures := receipt.get("FailedSOPSequence") or receipt.get("OtherFailuresSequence"):
            return int(failures[0].get("FailureReason") or 0xC000)
        return int(receipt.ReferencedSOPSequence[0].get("WarningReason") or 0)
    except (ValueError, TypeError, LookupError, AttributeError):
        return None
