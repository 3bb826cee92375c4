"""DICOM and video files as loops whose frames are decoded on demand."""

from dicom_node.reading.cine import write_cine
from dicom_node.reading.dicom_file import content_digest, is_dicom, read_header
from dicom_node.reading.errors import UnreadableError
from dicom_node.reading.source import open_source, open_uncompressed

__all__ = [
    "UnreadableError",
    "content_digest",
    "is_dicom",
    "open_source",
    "open_uncompressed",
    "read_header",
    "write_cine",
]
