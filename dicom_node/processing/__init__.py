"""From one file to one folder of results: the step that `serve` and `summarize` share."""

from dicom_node.processing.analysis import process, record_unreadable
from dicom_node.processing.record import LATENTS_FILE, RESULT_FILE

__all__ = ["LATENTS_FILE", "RESULT_FILE", "process", "record_unreadable"]
