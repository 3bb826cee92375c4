"""The pages about the node as a whole: what is stuck, and the list of jobs."""

import shutil
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.console.rendering import render
from dicom_node.jobs import DestinationStatus, JobState, JobStore
from dicom_node.settings import Settings

router = APIRouter()

_PAGE_SIZE = 50
_FEW = 10


def destination_statuses(store: JobStore, settings: Settings) -> list[DestinationStatus]:
    """Those in the settings, used or not, then removed ones that are still owed something."""
    used = {status.name: status for status in store.destinations()}
    current = [
        used.pop(each.name, DestinationStatus(each.name, 0, 0, 0, None, None, None))
        for each in settings.destinations
    ]
    return current + [status for status in used.values() if status.waiting or status.refused]


@router.get("/")
def overview(request: Request, retried: int | None = None) -> Response:
    store, file = request.app.state.store, request.app.state.settings
    return render(
        request,
        "overview.html",
        retried=retried,
        counts=store.counts(),
        free_bytes=shutil.disk_usage(store.spool.root).free,
        destinations=destination_statuses(store, file.current),
        failed=store.failed_deliveries(limit=_FEW),
        attention=store.jobs(attention=True, limit=_FEW),
        latest=store.jobs(limit=_FEW),
        workers=store.workers(),
    )


@router.get("/jobs")
def job_list(
    request: Request,
    state: JobState | None = None,
    attention: bool = False,
    page: Annotated[int, Query(ge=1, le=10**9)] = 1,
) -> Response:
    offset = (page - 1) * _PAGE_SIZE
    jobs = request.app.state.store.jobs(state, attention, limit=_PAGE_SIZE + 1, offset=offset)
    return render(
        request,
        "jobs.html",
        jobs=jobs[:_PAGE_SIZE],
        more=len(jobs) > _PAGE_SIZE,
        page=page,
        states=JobState,
        state=state,
        attention=attention,
    )


@router.post("/retry")
def retry_everything(request: Request) -> Response:
    return RedirectResponse(f"/?retried={request.app.state.store.retry()}", 303)
