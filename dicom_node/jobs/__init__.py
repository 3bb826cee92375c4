"""What the node remembers: the files in its spool, and the database that tracks them."""

from dicom_node.jobs.records import (
    Counts,
    Delivery,
    DeliveryState,
    DestinationStatus,
    Job,
    JobState,
    StoreError,
)
from dicom_node.jobs.store import JobStore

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
