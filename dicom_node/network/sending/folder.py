"""Delivery to a folder, as <SOP Instance UID>.dcm. A file appears whole or not at all."""

import fcntl
import filecmp
import hashlib
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from dicom_node.network.errors import PeerError, describe
from dicom_node.network.sending.outcomes import Outcome, State
from dicom_node.network.sending.outgoing import Outgoing
from dicom_node.settings import FolderDestination


def deliver(destination: FolderDestination, files: Sequence[Outgoing]) -> Iterator[Outcome]:
    folder = destination.folder
    for file in files:
        try:
            _copy(file, folder)
        except OSError as error:
            raise PeerError(f"cannot write to {folder}: {describe(error)}") from error
        yield Outcome(file.path, State.STORED)


def _copy(file: Outgoing, folder: Path) -> None:
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    directory = os.open(folder, os.O_RDONLY)
    # A retry uses the same name, and so clears up after a delivery that was killed.
    partial = folder / f".{uuid.uuid5(uuid.NAMESPACE_URL, str(file.path))}.part"
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)  # lest two workers choose the same free name
        for target in _names(folder, file.identity.sop_instance):
            if not target.exists():
                _write(file.path, partial)
                partial.rename(target)
                break
            if filecmp.cmp(file.path, target, shallow=False):
                break
        os.fsync(directory)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    finally:
        os.close(directory)


def _names(folder: Path, uid: str) -> Iterator[Path]:
    """Other content under the same UID gets the next name, so nothing is overwritten."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)*", uid):
        uid = hashlib.sha256(uid.encode()).hexdigest()
    yield folder / f"{uid}.dcm"
    for number in itertools.count(2):
        yield folder / f"{uid}-{number}.dcm"


def _write(source: Path, target: Path) -> None:
    target.touch(mode=0o640)  # the node's umask makes this 600, unless the folder has a default ACL
    shutil.copyfile(source, target)
    with target.open("rb") as written:
        os.fsync(written.fileno())
