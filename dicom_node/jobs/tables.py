"""The database's tables. They hold no patient names or IDs; DBOS keeps its own beside them."""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Enum,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from dicom_node.jobs.records import DeliveryState, JobState

# Raise it with any change to these tables or to the steps of the job workflow.
FORMAT_VERSION = 1

metadata = MetaData()


def _one_of(states: type[StrEnum]) -> Enum:
    return Enum(states, native_enum=False, length=16, values_callable=lambda s: list(map(str, s)))


store_format = Table(
    "store_format",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("spool_id", Text, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("is_exam", Boolean, nullable=False, default=False),
    Column("state", _one_of(JobState), nullable=False, default=JobState.QUEUED),
    Column("received_at", Double, nullable=False, index=True),
    Column("finished_at", Double),
    Column("sender", Text, nullable=False, default=""),
    Column("sop_class_uid", Text, nullable=False, default=""),
    Column("sop_instance_uid", Text, nullable=False, default="", index=True),
    Column("route", JSON(none_as_null=True)),
    Column("size", BigInteger, nullable=False, default=0),
    Column("exam_key", Text, index=True),
    Column("superseded", Boolean, nullable=False, default=False),
    Column("resends", Integer, nullable=False, default=0),  # in a row, each within a day
    Column("run", Integer, nullable=False, default=1),
    Column("published_run", Integer),
    Column("due_at", Double, index=True),  # empty once the run is in DBOS's queue
    Column("status", Text),
    Column("reason", Text),
    Column("verdict", Text),
    Column("abnormal", Double),
    Column("flag", Text),
    Column("needs_attention", Boolean, nullable=False, default=False),
    Index("jobs_by_state", "state", "received_at"),
    Index("jobs_by_status", "status"),
    Index("jobs_by_attention", "needs_attention", "received_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("job_id", ForeignKey(jobs.c.id), nullable=False),
    Column("kind", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("sop_class_uid", Text, nullable=False),
    Column("sop_instance_uid", Text, nullable=False, index=True),
    Column("destination", Text, nullable=False),
    Column("state", _one_of(DeliveryState), nullable=False, default=DeliveryState.WAITING),
    Column("attempts", Integer, nullable=False, default=0),
    Column("next_try", Double, nullable=False, default=0),
    Column("claimed_by", Text),
    Column("cause", Text),
    Column("updated_at", Double, nullable=False),
    UniqueConstraint("job_id", "path", "destination"),
    Index("deliveries_by_state", "state", "destination", "updated_at"),
    sqlite_autoincrement=True,  # the ID of a deleted row may still be in a courier's hands
)

outages = Table(
    "outages",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("cause", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("next_try", Double, nullable=False),
)

# Storage commitment that scanners have asked of us.
commitment_requests = Table(
    "commitment_requests",
    metadata,
    Column("sender", Text, primary_key=True),
    Column("transaction_uid", Text, primary_key=True),
    Column("address", Text, nullable=False),
    Column("instances", JSON, nullable=False),  # pairs of SOP class and instance UID
    Column("received_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("next_try", Double, nullable=False, default=0),
)

# Storage commitment that we have asked of destinations.
commitment_questions = Table(
    "commitment_questions",
    metadata,
    Column("transaction_uid", Text, primary_key=True),
    Column("destination", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_seen", Double),  # by its own clock; empty once it has said goodbye
)
