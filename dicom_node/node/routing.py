"""Which destination is owed which object."""

from collections.abc import Iterable

from sqlalchemy import Connection, exists

from dicom_node.jobs import Job, JobState, JobStore, lifecycle, outbox
from dicom_node.jobs.records import ORIGINAL, DeliveryState
from dicom_node.jobs.tables import deliveries, jobs, outages
from dicom_node.settings import Destination, Kind, Settings
from dicom_node.spool import Parcel, Spool

Route = list[str] | None  # names of destinations; None stands for all

_COMES_WITH = {"exam_report": Kind.REPORT, "exam_page": Kind.OVERLAY}


def asked_for(destination: Destination) -> set[str]:
    extras = {kind for kind, companion in _COMES_WITH.items() if companion in destination.send}
    return {*map(str, destination.send), *extras}


def sent_now(settings: Settings, destination: Destination) -> set[str]:
    kinds = asked_for(destination)
    return kinds & {ORIGINAL} if settings.mode == "shadow" else kinds


def common_route(routes: Iterable[Iterable[str] | None]) -> Route:
    """The destinations that all the routes allow."""
    limits = [set(route) for route in routes if route is not None]
    return sorted(set.intersection(*limits)) if limits else None


def route_of(settings: Settings, ae_title: str) -> Route:
    """The route of a sender that is known only by its AE title, as after a restart."""
    routes = [sender.destinations for sender in settings.senders if sender.ae_title == ae_title]
    return [] if settings.senders and not routes else common_route(routes)


def route_now(settings: Settings, job: Job) -> Route:
    """The route that a job came with, unless a destination on it has gone since."""
    names = {destination.name for destination in settings.destinations}
    return job.route if names.issuperset(job.route or ()) else route_of(settings, job.sender)


def owed(settings: Settings, parcels: Iterable[Parcel], route: Route) -> list[tuple[Parcel, str]]:
    return [
        (parcel, destination.name)
        for parcel in parcels
        for destination in settings.destinations
        if (route is None or destination.name in route)
        and parcel.kind in sent_now(settings, destination)
    ]


def plan(
    db: Connection, settings: Settings, job: Job, parcels: Iterable[Parcel], route: Route
) -> None:
    outbox.add(db, job.id, owed(settings, parcels, route))


def original_of(spool: Spool, job: Job) -> Parcel:
    path = spool.relative(spool.original(job))
    return Parcel(ORIGINAL, path, job.sop_class_uid, job.sop_instance_uid)


def reconcile(store: JobStore, settings: Settings) -> None:
    """Bring what is owed into line with the settings, and give all of it a fresh try."""
    names = [destination.name for destination in settings.destinations]
    with store.engine.begin() as db:
        db.execute(outages.delete().where(outages.c.destination.not_in(names)))
        for destination in settings.destinations:
            unwanted = deliveries.c.kind.not_in(asked_for(destination))
            outbox.abandon(db, deliveries.c.destination == destination.name, unwanted)
        outbox.update(
            db,
            deliveries.c.state == DeliveryState.WAITING,
            deliveries.c.destination.not_in(names),
            cause="this destination is no longer in the settings",
        )
        outbox.try_now(db, deliveries.c.destination.in_(names))
        _plan_stranded_originals(db, store.spool, settings)


def _plan_stranded_originals(db: Connection, spool: Spool, settings: Settings) -> None:
    """Route anew what nobody holds or is owed, as when a destination was added or renamed."""
    takers = [each.name for each in settings.destinations if Kind.ORIGINAL in each.send]
    if not takers:
        return
    has_a_taker = exists().where(
        deliveries.c.job_id == jobs.c.id,
        deliveries.c.kind == ORIGINAL,
        deliveries.c.destination.in_(takers),
        deliveries.c.state != DeliveryState.ABANDONED,
    )
    in_spool = (jobs.c.state != JobState.EXPIRED) & ~jobs.c.is_exam
    for job in lifecycle.find(db, in_spool, ~has_a_taker, ~outbox.original_is_held):
        plan(db, settings, job, [original_of(spool, job)], route_of(settings, job.sender))
