"""What the job store answers with."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import Row

ORIGINAL = "original"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    SET_ASIDE = "set_aside"
    EXPIRED = "expired"  # its files are deleted


class DeliveryState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"  # stored, but the destination has not yet committed to keeping it
    DELIVERED = "delivered"
    REFUSED = "refused"
    ABANDONED = "abandoned"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
UNSENT = (DeliveryState.WAITING, DeliveryState.REFUSED)
OWED = (*UNSENT, DeliveryState.SENT)


@dataclass(frozen=True)
class Record:
    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        return cls(**{field.name: getattr(row, field.name) for field in fields(cls)})


@dataclass(frozen=True)
class Job(Record):
    """A received object, or an exam's report. Times are seconds since the epoch."""

    id: str
    is_exam: bool
    state: JobState
    received_at: float
    finished_at: float | None
    sender: str
    sop_class_uid: str
    sop_instance_uid: str
    route: list[str] | None  # the destinations that its sender is limited to, if it is
    size: int
    exam_key: str | None
    superseded: bool  # other content has come under its UID since
    resends: int
    run: int  # counts the times that the job was queued
    published_run: int | None  # the run whose results stand
    status: str | None
    reason: str | None
    verdict: str | None
    abnormal: float | None
    flag: str | None
    needs_attention: bool


@dataclass(frozen=True)
class Delivery(Record):
    """One object's way to one destination."""

    id: int
    job_id: str
    kind: str
    path: str  # relative to the data folder
    sop_class_uid: str
    sop_instance_uid: str
    destination: str
    state: DeliveryState
    attempts: int
    cause: str | None
    updated_at: float


@dataclass(frozen=True)
class Counts:
    jobs: dict[JobState, int]
    statuses: dict[str, int]
    attention: int


@dataclass(frozen=True)
class DestinationStatus:
    name: str
    waiting: int
    refused: int
    delivered: int
    oldest_waiting: float | None
    cause: str | None  # set while it cannot be reached
    last_delivery: float | None
