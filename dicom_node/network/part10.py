"""The start of a DICOM file, which is all that moving the file needs to understand."""

from dataclasses import dataclass
from pathlib import Path

from pydicom.uid import UID
from pynetdicom.dsutils import create_file_meta, encode_file_meta, split_dataset

from sr_writer.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME


@dataclass(frozen=True)
class Identity:
    sop_class: UID
    sop_instance: UID
    transfer_syntax: UID


def file_start(identity: Identity, source_ae_title: str | None = None) -> bytes:
    """The preamble and the file meta information."""
    meta = create_file_meta(
        sop_class_uid=identity.sop_class,
        sop_instance_uid=identity.sop_instance,
        transfer_syntax=identity.transfer_syntax,
        implementation_uid=UID(IMPLEMENTATION_CLASS_UID),
        implementation_version=IMPLEMENTATION_VERSION_NAME,
    )
    if source_ae_title:
        meta.SourceApplicationEntityTitle = source_ae_title
    return bytes(128) + b"DICM" + encode_file_meta(meta)


def read_file_start(path: Path) -> tuple[Identity, int]:
    """What the file holds, and where its data set starts."""
    meta, offset = split_dataset(path)
    uids = meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID
    if not all(isinstance(uid, UID) and 0 < len(uid) <= 64 and uid.isascii() for uid in uids):
        raise ValueError("the file meta information lacks a UID")
    return Identity(*uids), offset
