"""Who wrote an object: our names and UIDs, and how to recognise them. Quick to import."""

import hashlib
import uuid
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydicom import Dataset

PRODUCT = "lusnode"
RESULT_MODEL_NAME = "lusnode lung analysis"
IMPLEMENTATION_VERSION_NAME = "LUSNODE"

RESULT_CLASSES = {
    "summary": "1.2.840.10008.5.1.4.1.1.3.1",  # Ultrasound Multi-frame Image
    "overlay": "1.2.840.10008.5.1.4.1.1.3.1",
    "seg": "1.2.840.10008.5.1.4.1.1.66.4",  # Segmentation
    "report": "1.2.840.10008.5.1.4.1.1.88.34",  # Comprehensive 3D SR
    "exam_report": "1.2.840.10008.5.1.4.1.1.88.34",
    "exam_page": "1.2.840.10008.5.1.4.1.1.7",  # Secondary Capture Image
}

_UUID_ROOT = "2.25."
_MARK = b"lusn"


def derived_uid(*parts: str) -> str:
    """The UID that belongs to these parts: a hash, as a UUID that ends in our mark."""
    digest = bytearray(hashlib.sha256(repr(parts).encode()).digest()[:12])
    digest[6] = digest[6] & 0x0F | 0x80  # version 8: a UUID laid out by its maker
    digest[8] = digest[8] & 0x3F | 0x80
    return f"{_UUID_ROOT}{uuid.UUID(bytes=bytes(digest) + _MARK).int}"


IMPLEMENTATION_CLASS_UID = derived_uid("implementation")


def is_own_uid(uid: str) -> bool:
    number = uid.removeprefix(_UUID_ROOT)
    if number == uid or not number.isdecimal() or len(uid) > 64:
        return False
    value = uuid.UUID(int=int(number) % 2**128)
    return value.version == 8 and value.bytes.endswith(_MARK)


def is_own(header: "Dataset") -> bool:
    """Whether this is one of our results, even after a PACS has given it a new UID."""
    return (
        is_own_uid(str(header.get("SOPInstanceUID")))
        or header.get("ManufacturerModelName") == RESULT_MODEL_NAME
    )
