"""An object in an uncompressed syntax, for a destination that refuses the one that it has.

The attributes go through pydicom. The pixel data is streamed past it, a frame or a chunk at a time.
"""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from pydicom import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.fileutil import read_undefined_length_value
from pydicom.filewriter import write_dataset
from pydicom.tag import BaseTag, SequenceDelimiterTag, Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from dicom_node.network.protocol.streaming import CHUNK_SIZE, Bytes
from dicom_node.network.sending.outgoing import ConversionError, Outgoing
from dicom_node.reading import UnreadableError, open_uncompressed
from dicom_node.reading.attributes import stated_frame_count
from dicom_node.reading.dicom_file import PIXEL_DATA, UNDEFINED_LENGTH

MAX_ATTRIBUTE_BYTES = 2**27  # of everything but the pixel data, since it is held in memory
_WORD_SIZES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}


@dataclass(frozen=True)
class _Pixels:
    offset: int
    length: int
    vr: str


def convert(file: Outgoing, target: UID) -> Iterator[Bytes]:
    source = file.identity.transfer_syntax
    try:
        if source != DeflatedExplicitVRLittleEndian:
            with file.path.open("rb") as stream:
                stream.seek(file.offset)
                yield from _recode(file, stream, source, target)
        elif target == ExplicitVRLittleEndian:
            yield from _inflate(file.chunks(file.offset))
        else:
            with TemporaryFile(dir=file.path.parent) as plain:
                plain.writelines(_inflate(file.chunks(file.offset)))
                plain.seek(0)
                yield from _recode(file, plain, ExplicitVRLittleEndian, target)
    except Exception as error:  # pydicom raises all kinds, and its messages quote values
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the object's
            raise
        cause = error if isinstance(error, UnreadableError) else "its data set is damaged"
        raise ConversionError(
            f"it refuses {source.name}, and the object cannot be converted: {cause}"
        ) from error


def _inflate(chunks: Iterable[Bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for chunk in chunks:
        while not inflater.eof and (plain := inflater.decompress(chunk, CHUNK_SIZE)):
            yield plain
            chunk = inflater.unconsumed_tail
    if not inflater.eof:
        raise UnreadableError("the deflated data set is truncated")


def _recode(file: Outgoing, stream: BinaryIO, source: UID, target: UID) -> Iterator[Bytes]:
    if not source.is_transfer_syntax:
        raise UnreadableError("the syntax is unknown")
    attributes, pixels = _read_attributes(stream, source)
    if not source.is_little_endian:
        for element in attributes.iterall():
            if element.VR in _WORD_SIZES and element.value:
                element.value = _swap(element.value, element.VR)
    if pixels is None:
        yield _encode(attributes, target)
    elif pixels.length != UNDEFINED_LENGTH:
        content = _read_pixels(stream, pixels, swap=not source.is_little_endian)
        yield from _around(attributes, content, pixels.length, target)
    else:
        with open_uncompressed(file.path) as stored:
            _describe_decoded(attributes, stored.description)
            bits = attributes.SamplesPerPixel * attributes.BitsAllocated
            length = stated_frame_count(attributes) * attributes.Rows * attributes.Columns
            yield from _around(attributes, stored.frames, length * bits // 8, target)


def _read_attributes(stream: BinaryIO, syntax: UID) -> tuple[Dataset, _Pixels | None]:
    """All of them, before the pixel data and after it, and where the pixel data lies."""
    start = stream.tell()
    end = stream.seek(0, io.SEEK_END)
    stream.seek(start)
    found: list[_Pixels] = []
    skipped = 0

    def at_pixel_data(tag: BaseTag, vr: str | None, length: int) -> bool:
        stop = stream.tell() + (0 if length == UNDEFINED_LENGTH else length)
        if stop > end or tag == 0:
            raise UnreadableError("the data set is truncated")
        if tag == PIXEL_DATA:
            found.append(_Pixels(stream.tell(), length, vr or "OW"))
        elif stop - skipped > MAX_ATTRIBUTE_BYTES:
            raise UnreadableError(f"its attributes take more than {MAX_ATTRIBUTE_BYTES} bytes")
        return bool(tag == PIXEL_DATA)

    attributes = Dataset()
    while end - stream.tell() >= 8:  # pydicom also stops at a stray delimiter, as scanners write
        encoding = syntax.is_implicit_VR, syntax.is_little_endian
        attributes.update(read_dataset(stream, *encoding, stop_when=at_pixel_data))
        if found and stream.tell() < found[-1].offset:
            _skip(stream, found[-1])
            skipped = stream.tell() - found[-1].offset
    return attributes, found[0] if found else None


def _skip(stream: BinaryIO, pixels: _Pixels) -> None:
    stream.seek(pixels.offset)
    if pixels.length == UNDEFINED_LENGTH:
        read_undefined_length_value(stream, True, SequenceDelimiterTag, defer_size=0)
    else:
        stream.seek(pixels.length, io.SEEK_CUR)


def _read_pixels(stream: BinaryIO, pixels: _Pixels, swap: bool) -> Iterator[bytes]:
    stream.seek(pixels.offset)
    for start in range(0, pixels.length, CHUNK_SIZE):
        chunk = stream.read(min(CHUNK_SIZE, pixels.length - start))
        yield _swap(chunk, pixels.vr) if swap else chunk


def _swap(words: bytes, vr: str) -> bytes:
    return np.frombuffer(words, f"u{_WORD_SIZES.get(vr, 1)}").byteswap().tobytes()


def _describe_decoded(attributes: Dataset, description: Dataset) -> None:
    for element in description:
        # The scanner's own record of lossy compression and its palette are kept as they are.
        if element.tag < Tag("SmallestImagePixelValue") or element.tag not in attributes:
            attributes.add(element)
    del attributes[Tag("ExtendedOffsetTable") : Tag("FloatPixelData")]
    icons = attributes.get("IconImageSequence") or []
    if any(PIXEL_DATA in icon and icon[PIXEL_DATA].is_undefined_length for icon in icons):
        del attributes.IconImageSequence  # compressed too, and no longer allowed to be


def _around(
    attributes: Dataset, pixels: Iterable[bytes], length: int, syntax: UID
) -> Iterator[Bytes]:
    """The attributes, with the pixel data in its place among them."""
    padded = length + length % 2
    if padded >= UNDEFINED_LENGTH:
        raise UnreadableError("uncompressed, it would pass DICOM's limit of 4 GB")
    vr = b"OW\0\0" if attributes.get("BitsAllocated", 16) > 8 else b"OB\0\0"
    tag = struct.pack("<HH", PIXEL_DATA.group, PIXEL_DATA.element)
    after = _encode(attributes, syntax, slice(PIXEL_DATA, None))
    yield _encode(attributes, syntax, slice(PIXEL_DATA))
    yield tag + (b"" if syntax.is_implicit_VR else vr) + struct.pack("<L", padded)
    sent = 0
    for chunk in pixels:
        sent += len(chunk)
        yield chunk
    if sent != length:
        raise UnreadableError("its frames are not of the size that its header states")
    yield bytes(padded - length) + after


def _encode(attributes: Dataset, syntax: UID, tags: slice = slice(None)) -> bytes:
    part = Dataset({element.tag: element for element in attributes})[tags]
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = syntax.is_implicit_VR, True
    write_dataset(buffer, part, attributes.get("SpecificCharacterSet") or "iso8859")
    return buffer.getvalue()
