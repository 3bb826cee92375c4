"""Recognising what the node has seen before, when the bytes differ: toolkits re-encode headers.

This is seldom needed, so the reader and its codecs are loaded only then.
"""

import hashlib
from enum import Enum, auto
from pathlib import Path

from pydicom import Dataset

from sr_writer.dicom.inherited import exam_key
from sr_writer.identity import is_own


class Likeness(Enum):
    SAME = auto()
    SAME_EXAM = auto()  # of the same patient and study
    DIFFERENT = auto()


def is_a_result(path: Path) -> bool:
    """Even under a new UID."""
    from dicom_node.reading import UnreadableError, read_header

    try:
        return is_own(read_header(path))
    except UnreadableError:
        return False


def compare(first: Path, second: Path) -> Likeness:
    from dicom_node.reading import UnreadableError

    try:
        (header, pixels), (other_header, other_pixels) = _content(first), _content(second)
    except (UnreadableError, FileNotFoundError):
        return Likeness.DIFFERENT
    if pixels and pixels == other_pixels and _values(header) == _values(other_header):
        return Likeness.SAME
    return Likeness.SAME_EXAM if exam_key(header) == exam_key(other_header) else Likeness.DIFFERENT


def _content(path: Path) -> tuple[Dataset, bytes | None]:
    """The header, and a hash of the pixel data and of all that follows it."""
    from dicom_node.reading.dicom_file import open_dicom

    with open_dicom(path) as dicom:
        if dicom.pixel_data is None:
            return dicom.header, None
        file = dicom.pixel_file()
        file.seek(dicom.pixel_data.offset)
        digest = hashlib.sha256()
        while chunk := file.read(2**20):
            digest.update(chunk)
        return dicom.header, digest.digest()


def _values(dataset: Dataset) -> dict[int, object]:
    return {
        element.tag: list(map(_values, element.value)) if element.VR == "SQ" else element.value
        for element in dataset
        if element.tag.element != 0  # group lengths describe the encoding
    }
