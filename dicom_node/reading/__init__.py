"""DICOM and video files as loops whose frames are decoded on demand."""

from dicom_node.reading.cine import write_cine
from dicom_node.reading.errors import UnreadableError
from dicom_node.reading.source import open_source

__all__ = ["UnreadableError", "open_source", "write_cine"]
