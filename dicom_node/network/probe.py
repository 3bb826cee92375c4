"""Trying a destination without storing anything there."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pydicom import uid
from pynetdicom import build_context

from dicom_node.network import commitment
from dicom_node.network.errors import describe, describe_status
from dicom_node.network.protocol.association import associate
from dicom_node.network.receiving.admission import VERIFICATION
from dicom_node.network.sending import cstore, stow
from dicom_node.network.sending.outgoing import UNCOMPRESSED
from dicom_node.settings import (
    Destination,
    DicomDestination,
    FolderDestination,
    Kind,
    WebDestination,
)
from sr_writer.identity import RESULT_CLASSES

TIMEOUT = 5  # seconds, at most: someone is waiting at the terminal


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Remark:
    level: Level
    text: str


@dataclass(frozen=True)
class _Sample:
    name: str
    kind: Kind
    sop_class: uid.UID
    syntax: uid.UID  # its usual one


def _result(name: str, kind: Kind, syntax: uid.UID) -> _Sample:
    return _Sample(name.replace("_", " "), kind, uid.UID(RESULT_CLASSES[name]), syntax)


_JPEG = uid.JPEGBaseline8Bit
_SAMPLES = (
    _Sample("original loops", Kind.ORIGINAL, uid.UltrasoundMultiFrameImageStorage, _JPEG),
    _Sample("original stills", Kind.ORIGINAL, uid.UltrasoundImageStorage, _JPEG),
    _result("summary", Kind.SUMMARY, _JPEG),
    _result("overlay", Kind.OVERLAY, _JPEG),
    _result("exam_page", Kind.OVERLAY, _JPEG),
    _result("seg", Kind.SEG, uid.DeflatedExplicitVRLittleEndian),
    _result("report", Kind.REPORT, uid.ExplicitVRLittleEndian),
)


def probe(destination: Destination, ae_title: str) -> list[Remark]:
    if isinstance(destination, FolderDestination):
        return [try_folder(destination.folder)]
    timeout = min(destination.timeout_seconds, TIMEOUT)
    try:
        if isinstance(destination, WebDestination):
            return [_try_web(destination.model_copy(update={"timeout_seconds": timeout}))]
        return list(_try_dicom(destination, ae_title, timeout))
    except OSError as error:
        return [Remark(Level.FAILED, describe(error))]


def _try_dicom(destination: DicomDestination, ae_title: str, timeout: float) -> Iterator[Remark]:
    samples = [sample for sample in _SAMPLES if sample.kind in destination.send]
    proposals = dict.fromkeys(
        (sample.sop_class, syntax)
        for sample in samples
        for syntax in (sample.syntax, *UNCOMPRESSED)
    )
    contexts = [build_context(*proposal) for proposal in proposals]
    contexts += [build_context(VERIFICATION), commitment.context()]
    with associate(destination, contexts, ae_title=ae_title, timeout=timeout) as association:
        accepted = set(cstore.accepted(association))
        classes = {sop_class for sop_class, _ in accepted}
        if VERIFICATION not in classes:
            yield Remark(Level.WARNING, "it does not offer echo")
        elif (status := association.send_c_echo().get("Status")) is None:
            association.raise_fault()
        elif status:
            yield Remark(Level.FAILED, f"it answered the echo with {describe_status(status)}")
        else:
            yield Remark(Level.OK, "echo")
    for sample in samples:
        yield _acceptance(sample, accepted)
    if destination.storage_commitment and commitment.STORAGE_COMMITMENT in classes:
        yield Remark(Level.OK, "storage commitment")
    elif destination.storage_commitment:
        yield Remark(Level.FAILED, "it does not offer storage commitment: turn that setting off")


def _acceptance(sample: _Sample, accepted: set[cstore.Proposal]) -> Remark:
    subject = f"{sample.name} ({sample.sop_class.name})"
    if (sample.sop_class, sample.syntax) in accepted:
        return Remark(Level.OK, subject)
    if any((sample.sop_class, syntax) in accepted for syntax in UNCOMPRESSED):
        if sample.syntax in UNCOMPRESSED:
            return Remark(Level.OK, subject)
        return Remark(Level.WARNING, f"{subject} is accepted only uncompressed, which is larger")
    # The rest still arrives, but a refused original has no home.
    level = Level.FAILED if sample.kind is Kind.ORIGINAL else Level.WARNING
    fix = f"allow the class there, or leave `{sample.kind}` out of `send`"
    return Remark(level, f"{subject} is refused: {fix}")


def _try_web(destination: WebDestination) -> Remark:
    """An empty object passes the checks of address and credentials, and cannot be stored."""
    with closing(stow.connection_to(destination)) as connection:
        answer = stow.post(connection, destination, [], size=0)
    if answer.is_about_the_object:
        return Remark(Level.OK, "STOW-RS answers; it cannot be asked which classes it accepts")
    if answer.status == 500:
        return Remark(Level.WARNING, f"{answer} to an empty test object")
    fix = "the credentials" if answer.status in (401, 403) else "that `url` is the DICOMweb root"
    return Remark(Level.FAILED, f"{answer}: check {fix}")


def nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if os.path.lexists(each))


def try_folder(folder: Path) -> Remark:
    nearest = nearest_existing(folder)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):  # noqa: PTH112
        return Remark(Level.FAILED, f"{nearest} is not a folder that this user can write to")
    return Remark(Level.OK, f"{folder} {'is writable' if nearest == folder else 'will be created'}")
