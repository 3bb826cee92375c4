"""A data set, written to a private file as it arrives."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from blake3 import blake3

from dicom_node.network.part10 import Identity, file_start
from dicom_node.network.protocol.streaming import Bytes
from dicom_node.network.receiving.admission import Caller
from dicom_node.settings import Limits, Sender


class OutOfResources(OSError):  # noqa: N818 (the standard's name for the status)
    """There is no room for the object. The message goes to the sender and to the log."""


@dataclass(frozen=True)
class Received:
    """A whole object, on disk: our file meta information, then the data set as it came."""

    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    transfer_syntax_uid: str
    calling_ae_title: str
    address: str
    size: int
    digest: str  # BLAKE3 of the transfer syntax and the data set, whoever sent them
    sender: Sender | None  # the caller's entry in the settings


@contextmanager
def receive(
    identity: Identity, data_set: Iterable[Bytes], caller: Caller, folder: Path, limits: Limits
) -> Iterator[Received]:
    """Whatever happens, the file is gone afterwards unless it was moved away."""
    descriptor, name = tempfile.mkstemp(suffix=".part", dir=folder)
    path = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(file_start(identity, source_ae_title=caller.ae_title))
            digest = _write(_within(limits, folder, data_set), file, identity.transfer_syntax)
            size = file.tell()
        yield Received(
            path,
            str(identity.sop_class),
            str(identity.sop_instance),
            str(identity.transfer_syntax),
            caller.ae_title,
            caller.address,
            size,
            digest,
            caller.sender,
        )
    finally:
        path.unlink(missing_ok=True)


def _within(limits: Limits, folder: Path, data_set: Iterable[Bytes]) -> Iterator[Bytes]:
    size = 0
    for chunk in data_set:
        size += len(chunk)
        if size > limits.max_object_size:
            raise OutOfResources(f"larger than max_object_size ({limits.max_object_size} bytes)")
        if shutil.disk_usage(folder).free - len(chunk) < limits.min_free_disk:
            raise OutOfResources("the disk is nearly full (min_free_disk)")
        yield chunk


def _write(data_set: Iterable[Bytes], file: BinaryIO, transfer_syntax: str) -> str:
    digest = blake3(transfer_syntax.encode())  # SHA-256 would take as long as the transfer
    for chunk in data_set:
        digest.update(chunk)
        file.write(chunk)
    file.flush()
    os.fsync(file.fileno())
    return digest.hexdigest()
