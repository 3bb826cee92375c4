"""What is worth telling an admin about settings that are valid, before the node runs on them."""

import shutil
import socket
from collections.abc import Iterator

from pydantic import ByteSize

from dicom_node.network.errors import describe
from dicom_node.network.probe import Level, Remark, nearest_existing, try_folder
from dicom_node.network.tls import client_context, server_context
from dicom_node.settings import Kind, Settings, WebDestination, is_loopback


def review(settings: Settings) -> Iterator[Remark]:
    yield from _data_folder(settings)
    if settings.model or settings.device.startswith("cuda"):  # only then, as it takes seconds
        yield _model(settings)
    yield from _certificates(settings)
    yield from _senders(settings)
    yield from _homeless_originals(settings)
    if settings.mode == "shadow":
        yield Remark(Level.WARNING, "shadow mode: results show only in the console")
    yield from _secrets_in_the_clear(settings)


def _secrets_in_the_clear(settings: Settings) -> Iterator[Remark]:
    console = settings.console
    if console.enabled and not console.tls and not is_loopback(console.host):
        yield Remark(Level.WARNING, "the console travels in the clear: set `console.tls`")
    for each in settings.destinations:
        if (
            isinstance(each, WebDestination)
            and (each.token or each.password)
            and each.url.scheme == "http"
            and not is_loopback(each.url.host or "")
        ):
            text = f"the credentials for {each.name} travel in the clear: use https"
            yield Remark(Level.WARNING, text)


def _data_folder(settings: Settings) -> Iterator[Remark]:
    yield (folder := try_folder(settings.data_dir))
    if folder.level is Level.FAILED:
        return
    free = ByteSize(shutil.disk_usage(nearest_existing(settings.data_dir)).free)
    if free < settings.limits.min_free_disk:
        text = f"only {free.human_readable(decimal=True)} is free there, so every object is refused"
        yield Remark(Level.FAILED, f"{text}: make room, or lower `limits.min_free_disk`")


def _model(settings: Settings) -> Remark:
    from summarizer.analyser import Analyser
    from summarizer.bundle import BundleError
    from summarizer.device import DeviceError

    try:
        return Remark(Level.OK, f"model {Analyser.load(settings.model, settings.device).identity}")
    except (BundleError, DeviceError) as error:
        return Remark(Level.FAILED, str(error))


def _certificates(settings: Settings) -> Iterator[Remark]:
    try:
        if settings.tls:
            server_context(settings.tls)
            whom = "must show a certificate" if settings.tls.ca else "need no certificate"
            yield Remark(Level.OK, f"TLS; callers {whom}")
        if settings.console.tls:
            server_context(settings.console.tls)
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
