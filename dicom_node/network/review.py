"""What is worth telling an admin about settings that are valid, before the node runs on them."""

import socket
from collections.abc import Iterator

from dicom_node.network.errors import describe
from dicom_node.network.probe import Level, Remark, try_folder
from dicom_node.network.tls import client_context, server_context
from dicom_node.settings import Kind, Settings, WebDestination, is_loopback


def review(settings: Settings) -> Iterator[Remark]:
    yield try_folder(settings.data_dir)
    yield from _certificates(settings)
    yield from _senders(settings)
    yield from _homeless_originals(settings)
    if settings.mode == "shadow":
        yield Remark(Level.WARNING, "shadow mode: results show only in the console")
    for destination in settings.destinations:
        if not isinstance(destination, WebDestination) or destination.url.scheme == "https":
            continue
        if (destination.token or destination.password) and not is_loopback(
            destination.url.host or ""
        ):
            text = f"the credentials for {destination.name} travel in the clear: use https"
            yield Remark(Level.WARNING, text)


def _certificates(settings: Settings) -> Iterator[Remark]:
    try:
        if settings.tls:
            server_context(settings.tls)
            whom = "must show a certificate" if settings.tls.ca else "need no certificate"
            yield Remark(Level.OK, f"TLS; callers {whom}")
        for sender in settings.senders:
            if sender.tls:
                client_context(sender.tls)
    except OSError as error:
        yield Remark(Level.FAILED, describe(error))


def _senders(settings: Settings) -> Iterator[Remark]:
    if not settings.senders:
        yield Remark(Level.OK, "no `senders`: any program on this machine may send, and no other")
    for sender in settings.senders:
        host = sender.host.partition("/")[0]
        try:
            socket.getaddrinfo(host, None)
        except OSError as error:
            yield Remark(Level.FAILED, f"sender {sender.ae_title}: {host}: {describe(error)}")
        if is_loopback(settings.host) and not is_loopback(host):
            text = f"{sender.ae_title} cannot reach {settings.host}: set `host` to 0.0.0.0"
            yield Remark(Level.WARNING, text)


def _homeless_originals(settings: Settings) -> Iterator[Remark]:
    for sender in settings.senders or (None,):
        if any(Kind.ORIGINAL in destination.send for destination in settings.route(sender)):
            continue
        whose = f"originals from {sender.ae_title}" if sender else "originals"
        fate = (
            "they are deleted, because `discard_originals` is set"
            if settings.discard_originals
            else "they stay on this disk for good and are never confirmed to the scanner. "
            "Add `original` to a destination's `send`, or set `discard_originals`"
        )
        yield Remark(Level.WARNING, f"no destination takes the {whose}: {fate}")
