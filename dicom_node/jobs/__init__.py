"""The job store: the database that tracks the files in the spool and their deliveries."""

from dicom_node.jobs.records import (
    Counts,
    Delivery,
    DeliveryState,
    DestinationStatus,
    Job,
    JobState,
)
from dicom_node.jobs.store import JobStore
from dicom_node.spool import StoreError

__all__ = [
    "Counts",
    "Delivery",
    "DeliveryState",
    "DestinationStatus",
    "Job",
    "JobState",
    "JobStore",
    "StoreError",
]
