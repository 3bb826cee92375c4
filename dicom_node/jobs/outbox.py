"""What each destination is owed, object by object, and when to try again."""

import time
from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, exists, select

from dicom_node.jobs.database import insert
from dicom_node.jobs.records import ORIGINAL, OWED, Delivery, DeliveryState
from dicom_node.jobs.tables import deliveries, jobs, outages
from dicom_node.spool import Parcel

LONGEST_BACK_OFF_SECONDS = 30
REFUSED_BACK_OFF_SECONDS = 3600  # a refusal stands until somebody reconfigures the destination

original_is_held = exists().where(
    deliveries.c.job_id == jobs.c.id,
    deliveries.c.kind == ORIGINAL,
    deliveries.c.state == DeliveryState.DELIVERED,
)
something_is_owed = exists().where(deliveries.c.job_id == jobs.c.id, deliveries.c.state.in_(OWED))


def back_off(attempts: int) -> float:
    """Seconds to wait after so many failures in a row."""
    return min(0.5 * 2.0 ** min(attempts, 10), LONGEST_BACK_OFF_SECONDS)


def add(
    db: Connection, job_id: str, parcels: Iterable[tuple[Parcel, str]], *, again: bool = False
) -> None:
    """Owe each parcel to the destination named beside it, unless that has it or is owed it.

    With `again`, it goes to the back of the queue whatever became of it before.
    """
    for parcel, name in parcels:
        key = {"job_id": job_id, "path": parcel.path, "destination": name}
        before = deliveries.delete().filter_by(**key)
        db.execute(before if again else before.filter_by(state=DeliveryState.ABANDONED))
        row = vars(parcel) | key | {"updated_at": time.time()}
        db.execute(insert(db, deliveries).on_conflict_do_nothing(), row)


def find(
    db: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Delivery]:
    query = select(deliveries).where(*conditions).order_by(deliveries.c.id).limit(limit)
    return [Delivery.from_row(row) for row in db.execute(query)]


def update(db: Connection, *conditions: ColumnElement[bool], **values: object) -> int:
    change = deliveries.update().where(*conditions).values(updated_at=time.time(), **values)
    return db.execute(change).rowcount


def claim(
    db: Connection,
    destination: str,
    worker: str,
    states: Collection[DeliveryState],
    kinds: Collection[str],
    limit: int,
) -> list[Delivery]:
    """Take a destination's next deliveries, so that no other worker sends them."""
    outage = select(outages.c.next_try).where(outages.c.destination == destination)
    if (db.scalar(outage) or 0) > time.time():
        return []
    earlier = deliveries.alias()
    is_due = (
        deliveries.c.state.in_(states)
        & (deliveries.c.next_try <= time.time())
        & (deliveries.c.claimed_by.is_(None) | (deliveries.c.claimed_by == worker))
    )
    # A PACS that keeps the last version of an object must get the corrected one last.
    would_overtake = exists().where(
        earlier.c.sop_instance_uid == deliveries.c.sop_instance_uid,
        earlier.c.id < deliveries.c.id,
        # As an expression, it leads no query planner away from the index of UIDs.
        earlier.c.destination.concat("") == destination,
        earlier.c.state.concat("") == DeliveryState.WAITING,
    )
    mine = deliveries.c.destination == destination, deliveries.c.kind.in_(kinds)
    due = select(deliveries.c.id).where(*mine, is_due, ~would_overtake)
    # The least tried go first, so that objects which always fail cannot starve the rest.
    if not (
        ids := db.scalars(due.order_by(deliveries.c.attempts, deliveries.c.id).limit(limit)).all()
    ):
        return []
    take = deliveries.update().where(deliveries.c.id.in_(ids), is_due).values(claimed_by=worker)
    taken = map(Delivery.from_row, db.execute(take.returning(deliveries)))
    return sorted(taken, key=lambda delivery: delivery.id)


def release(db: Connection, worker: str, destination: str | None = None) -> None:
    claimed = deliveries.update().where(
        deliveries.c.state.in_(OWED), deliveries.c.claimed_by == worker
    )
    if destination is not None:
        claimed = claimed.where(deliveries.c.destination == destination)
    db.execute(claimed.values(claimed_by=None))


def settle(
    db: Connection, delivery: Delivery, state: DeliveryState, cause: str | None = None
) -> None:
    """Record how an attempt ended."""
    attempts = delivery.attempts + 1
    waits = {
        DeliveryState.WAITING: back_off(attempts),
        DeliveryState.REFUSED: REFUSED_BACK_OFF_SECONDS,
    }
    update(
        db,
        deliveries.c.id == delivery.id,
        deliveries.c.state == delivery.state,
        state=state,
        cause=cause,
        attempts=attempts,
        next_try=time.time() + waits.get(state, 0),
        claimed_by=None,
    )


def note_outage(db: Connection, destination: str, cause: str) -> float:
    """Leave a destination alone for a while, and say for how many seconds."""
    before = db.scalar(select(outages.c.attempts).where(outages.c.destination == destination))
    attempts = (before or 0) + 1
    wait = back_off(attempts)
    values = {"cause": cause, "attempts": attempts, "next_try": time.time() + wait}
    outage = insert(db, outages).values(destination=destination, **values)
    db.execute(outage.on_conflict_do_update(index_elements=["destination"], set_=values))
    return wait


def end_outage(db: Connection, destination: str) -> bool:
    return bool(db.execute(outages.delete().where(outages.c.destination == destination)).rowcount)


def try_now(db: Connection, *conditions: ColumnElement[bool]) -> int:
    """End the back-off of the deliveries that meet the conditions, and count them."""
    db.execute(outages.update().values(next_try=0))
    owed = deliveries.update().where(deliveries.c.state.in_(OWED), *conditions)
    refused = owed.where(deliveries.c.state == DeliveryState.REFUSED)
    db.execute(refused.values(state=DeliveryState.WAITING))
    return db.execute(owed.values(next_try=0)).rowcount


def abandon(db: Connection, *conditions: ColumnElement[bool]) -> int:
    return update(db, deliveries.c.state.in_(OWED), *conditions, state=DeliveryState.ABANDONED)


def hold(db: Connection, job_id: str, cause: str) -> None:
    """Put a job's deliveries off, as if they had been refused."""
    for delivery in find(db, deliveries.c.job_id == job_id):
        settle(db, delivery, DeliveryState.REFUSED, cause)
