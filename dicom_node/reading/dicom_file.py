"""A DICOM file's header, and where its pixel data lies. The pixel data itself stays on disk."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from blake3 import blake3
from pydicom import Dataset, FileMetaDataset, config
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_preamble
from pydicom.tag import BaseTag, Tag
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from dicom_node.reading.errors import DEFAULT_LIMITS, UnreadableError, check_limits, reading
from dicom_node.reading.streams import Inflated, Span, size_of
from dicom_node.settings import Limits

# Scanners break the value rules all the time, and pydicom's warnings quote the patient's values.
config.settings.reading_validation_mode = config.IGNORE

UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_DATA = Tag("PixelData")
LONGEST_VALUE = 2**22  # vendors put raw echo data in the header, and nothing here needs it
IDENTITY = frozenset(map(Tag, ["PatientID", "PatientName", "StudyInstanceUID", "SOPInstanceUID"]))


@dataclass(frozen=True)
class DicomFile:
    header: Dataset
    syntax: UID
    pixel_data: Span | None  # of UNDEFINED_LENGTH if encapsulated
    swap_words: bool  # the pixel data is big-endian 16-bit words, even if of 8-bit samples
    _stream: IO[bytes]
    _file: IO[bytes]

    def pixel_file(self) -> IO[bytes]:
        """The file that `pixel_data` points into. A deflated data set is inflated now."""
        with reading("the deflated data set"):
            self._stream.seek(0, os.SEEK_END)
        return self._file


def is_dicom(path: Path) -> bool:
    """It has the DICM prefix, or starts with group 2 or 8 as a bare data set does."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableError("it is not a regular file")
        with path.open("rb") as file:
            start = file.read(132)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise UnreadableError(f"the file cannot be opened: {error.strerror}") from error
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0")


def content_digest(path: Path) -> str:
    """BLAKE3 hash of a video, or of a transfer syntax and data set.

    The rest of the file meta is left out, since it differs from one transfer to the next.
    """
    with path.open("rb") as file:
        syntax = _read_file_meta(file).get("TransferSyntaxUID", "") if is_dicom(path) else ""
        digest = blake3(str(syntax).encode())
        while chunk := file.read(2**20):
            digest.update(chunk)
        return digest.hexdigest()


@contextmanager
def open_dicom(path: Path, limits: Limits = DEFAULT_LIMITS) -> Iterator[DicomFile]:
    with ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(path.open("rb"))
        file: IO[bytes] = stream
        check_limits(limits, size=size_of(file))
        meta = _read_file_meta(stream)
        syntax = UID(str(meta.get("TransferSyntaxUID") or ""))
        if syntax == DeflatedExplicitVRLittleEndian:
            file = stack.enter_context(TemporaryFile())
            stream = io.BufferedReader(Inflated(stream, file, limits))
        big_endian = syntax == ExplicitVRBigEndian
        with reading("the DICOM header"):
            header, pixel_data, vr = _read_header(stream, syntax, big_endian)
        if not header:
            raise UnreadableError("the file is truncated: it ends before its data set")
        if not syntax:
            implicit = header.original_encoding[0]
            syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            meta.add_new("TransferSyntaxUID", "UI", syntax)
        header.file_meta = meta
        yield DicomFile(header, syntax, pixel_data, big_endian and vr == "OW", stream, file)


def read_header(path: Path, limits: Limits = DEFAULT_LIMITS) -> Dataset:
    """A DICOM file's attributes up to its pixel data, which is neither read nor inflated."""
    if not is_dicom(path):
        raise UnreadableError("not a DICOM file")
    with open_dicom(path, limits) as dicom:
        return dicom.header


def _read_file_meta(file: BinaryIO) -> FileMetaDataset:
    """Leaves the file at the start of the data set."""
    with reading("the DICOM file meta information"):
        read_preamble(file, force=True)
        meta = read_dataset(
            file, False, True, stop_when=lambda tag, *_: tag.group != 2, defer_size=LONGEST_VALUE
        )
        _drop_unparsable(meta)
        return FileMetaDataset(meta)


def _read_header(
    stream: BinaryIO, syntax: UID, big_endian: bool
) -> tuple[Dataset, Span | None, str | None]:
    """The attributes before the pixel data, then the pixel data's place and VR."""
    pixel_data: Span | None = None
    pixel_vr: str | None = None

    def at_pixel_data(tag: BaseTag, vr: str | None, length: int) -> bool:
        nonlocal pixel_data, pixel_vr
        if tag == 0 and length == 0:  # pydicom would walk through gigabytes of zeros
            raise UnreadableError("the DICOM header is damaged: it runs into zeros")
        if tag == PIXEL_DATA:
            pixel_data, pixel_vr = Span(stream.tell(), length), vr
        return pixel_data is not None

    implicit = syntax in (ImplicitVRLittleEndian, "")
    header = Dataset()
    # pydicom stops early at a stray item delimiter, which some scanners write.
    for _ in range(16):
        part = read_dataset(
            stream,
            implicit,
            not big_endian,
            stop_when=at_pixel_data,
            defer_size=LONGEST_VALUE,
            parent_encoding=header.original_character_set or "iso8859",
        )
        _drop_unparsable(part)
        if header:
            header.update(part)
        else:
            header = part
        if pixel_data or not part:
            break
    return header, pixel_data, pixel_vr


def _drop_unparsable(dataset: Dataset) -> None:
    """Parse every value now, so that none can raise later in the hands of a writer."""
    for tag in list(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        if isinstance(raw, RawDataElement) and raw.value is None and raw.length:
            del dataset[tag]
            continue
        try:
            element = dataset[tag]
        except Exception as error:  # pydicom has no common type for them
            if tag in IDENTITY:
                raise UnreadableError(f"the DICOM header is damaged at {tag}") from error
            del dataset[tag]
            continue
        if tag in IDENTITY:  # as bytes again: they may defy the character set, and must be copied
            dataset[tag] = raw
        elif element.VR == "SQ":
            for item in element.value:
                _drop_unparsable(item)
