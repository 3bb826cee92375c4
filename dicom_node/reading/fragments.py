"""The items of encapsulated pixel data, found by walking them: offset tables are often wrong."""

import struct
from typing import IO

from dicom_node.reading.errors import UnreadableError
from dicom_node.reading.streams import Span, size_of

ITEM, SEQUENCE_END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
MAX_FRAGMENTS = 2**20


def find_fragments(file: IO[bytes], offset: int) -> list[Span]:
    """Every item after the offset table, up to the delimiter that shows that none is missing."""
    items: list[Span] = []
    size = size_of(file)
    while offset + 8 <= size:
        tag, length = struct.unpack("<4sL", Span(offset, 8).read(file))
        if tag == SEQUENCE_END:
            if len(items) < 2:
                raise UnreadableError("the pixel data is empty")
            return items[1:]
        if tag != ITEM:
            raise UnreadableError(f"the pixel data is damaged or truncated at byte {offset}")
        if len(items) > MAX_FRAGMENTS:
            raise UnreadableError(f"the pixel data is over the limit of {MAX_FRAGMENTS} fragments")
        items.append(Span(offset + 8, length))
        offset += 8 + length
    raise UnreadableError("the pixel data is truncated: the file ends before its last frame does")
