"""DICOM files that are written a frame at a time and appear whole or not at all."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydicom.dataset import FileMetaDataset
from pydicom.filebase import DicomFileLike
from pydicom.filewriter import write_file_meta_info
from pydicom.tag import SequenceDelimiterTag, Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from sr_writer.dicom.encoding import UNDEFINED_LENGTH, Attributes, element_head, encode, item
from sr_writer.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME

_PIXEL_DATA = Tag("PixelData")


class DeflatedPixels:
    """Pixel data that is held only in deflated form."""

    def __init__(self) -> None:
        self._deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
        self._chunks: list[bytes] = []
        self._length = 0

    def add(self, pixels: bytes) -> None:
        self._chunks.append(self._deflater.compress(pixels))
        self._length += len(pixels)

    def after(self, header: bytes) -> list[bytes]:
        """One deflate stream of the header, which is known only now, and then the pixels."""
        self.add(bytes(self._length % 2))
        deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        start = deflater.compress(header + element_head(_PIXEL_DATA, "OB", self._length))
        return [start, deflater.flush(zlib.Z_FULL_FLUSH), *self._chunks, self._deflater.flush()]


def write_document(path: Path, attributes: Attributes) -> None:
    with _new_file(path, attributes, ExplicitVRLittleEndian) as file:
        file.write(encode(attributes))


def write_deflated(path: Path, attributes: Attributes, pixels: DeflatedPixels) -> None:
    with _new_file(path, attributes, DeflatedExplicitVRLittleEndian) as file:
        file.writelines(pixels.after(encode(attributes)))
        file.write(bytes(file.tell() % 2))


def write_image(path: Path, attributes: Attributes, syntax: UID, frames: Iterable[bytes]) -> None:
    with _new_file(path, attributes, syntax) as file:
        file.write(encode(attributes))
        if syntax.is_encapsulated:
            _write_encapsulated(file, frames, attributes.get("NumberOfFrames", 1))
        else:
            _write_native(file, frames)


def _write_native(file: BinaryIO, frames: Iterable[bytes]) -> None:
    start = file.tell()
    file.write(element_head(_PIXEL_DATA, "OW", 0))
    length = sum(map(file.write, frames))
    length += file.write(bytes(length % 2))
    file.seek(start)
    file.write(element_head(_PIXEL_DATA, "OW", length))


def _write_encapsulated(file: BinaryIO, frames: Iterable[bytes], count: int) -> None:
    offset_table = struct.Struct(f"<{count}L")
    file.write(element_head(_PIXEL_DATA, "OB", UNDEFINED_LENGTH))
    start = file.tell()
    file.write(item(bytes(offset_table.size)))
    offsets = [0]
    for frame in frames:
        offsets.append(offsets[-1] + file.write(item(frame)))
    file.write(item(b"", SequenceDelimiterTag))
    file.seek(start)
    file.write(item(offset_table.pack(*offsets[:-1])))


@contextmanager
def _new_file(path: Path, attributes: Attributes, syntax: UID) -> Iterator[BinaryIO]:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID = attributes["SOPClassUID"]
    meta.MediaStorageSOPInstanceUID = attributes["SOPInstanceUID"]
    meta.TransferSyntaxUID = syntax
    meta.ImplementationClassUID = UID(IMPLEMENTATION_CLASS_UID)
    meta.ImplementationVersionName = IMPLEMENTATION_VERSION_NAME
    partial = path.with_name(f".{path.stem}.partial")
    try:
        with partial.open("wb") as file:
            file.write(bytes(128) + b"DICM")
            write_file_meta_info(DicomFileLike(file), meta)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
