"""Attributes, given as dictionaries by keyword, to Explicit VR Little Endian.

pydicom encodes an object's top level. Sequences are encoded here: the report and the segmentation
have tens of thousands of nested elements, and pydicom takes about twenty times as long over them.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, encode_string
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import ItemTag, Tag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

Attributes = Mapping[str, Any]  # a sequence is a list of these, or already encoded

NUMBER_FORMATS = {"US": "H", "UL": "L", "SS": "h", "SL": "l", "FL": "f", "FD": "d"}
UNDEFINED_LENGTH = 0xFFFFFFFF


def encode(attributes: Attributes) -> bytes:
    encodings = convert_encodings(attributes.get("SpecificCharacterSet"))
    dataset = Dataset()
    for keyword, value in attributes.items():
        tag, vr = _entry(keyword)
        if isinstance(value, DataElement):
            dataset[tag] = value
        elif vr == "SQ":
            items = _value(vr, value, encodings)
            dataset[tag] = RawDataElement(Tag(tag), vr, len(items), items, 0, False, True)
        else:  # a scanner's invalid patient ID must stay as it is
            dataset[tag] = DataElement(tag, vr, value, validation_mode=config.IGNORE)
    dataset.set_original_encoding(False, True, dataset._character_set)  # keeps raw elements raw
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_dataset(buffer, dataset)
    return buffer.getvalue()


def encode_items(items: list[Attributes]) -> bytes:
    """A sequence of ASCII text, encoded once for use in many places."""
    return _value("SQ", items, ())


def element_head(tag: int, vr: str, length: int) -> bytes:
    layout = "<HH2s2xL" if vr in EXPLICIT_VR_LENGTH_32 else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, vr.encode(), length)


def item(content: bytes, tag: int = ItemTag) -> bytes:
    padding = bytes(len(content) % 2)
    length = len(content) + len(padding)
    return struct.pack("<HHL", tag >> 16, tag & 0xFFFF, length) + content + padding


@cache
def _entry(keyword: str) -> tuple[int, str]:
    return int(Tag(keyword)), dictionary_VR(keyword)


def _nested(attributes: Attributes, encodings: Sequence[str]) -> bytes:
    parts: list[bytes] = []
    for keyword in sorted(attributes, key=_entry):
        tag, vr = _entry(keyword)
        value = _value(vr, attributes[keyword], encodings)
        parts += element_head(tag, vr, len(value)), value
    return b"".join(parts)


def _value(vr: str, value: Any, encodings: Sequence[str]) -> bytes:
    if isinstance(value, bytes):
        return value
    values = value if isinstance(value, list) else [value]
    if vr == "SQ":
        return b"".join([item(_nested(attributes, encodings)) for attributes in values])
    if vr == "AT":
        return struct.pack("<HH", *divmod(Tag(value), 0x10000))
    if vr in NUMBER_FORMATS:
        return struct.pack(f"<{len(values)}{NUMBER_FORMATS[vr]}", *values)
    text = "\\".join(map(str, values))
    encoded = text.encode() if text.isascii() else encode_string(text, encodings)
    return encoded + (b"\0" if vr == "UI" else b" ") * (len(encoded) % 2)
