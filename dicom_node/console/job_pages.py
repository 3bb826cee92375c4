"""One job's page, with what its player loads, its downloads and its buttons.

The decoders are imported on first use, so a node that nobody looks at does not hold them in memory.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse

from dicom_node.console.rendering import render
from dicom_node.jobs import Job, JobStore, StoreError

router = APIRouter(prefix="/jobs/{job_id}")

_HEADER_FIELDS = {
    "Patient": "PatientName",
    "Patient ID": "PatientID",
    "Study date": "StudyDate",
    "Accession": "AccessionNumber",
    "Study": "StudyDescription",
    "Series": "SeriesDescription",
    "Scanner": "ManufacturerModelName",
}


def _store(request: Request) -> JobStore:
    store: JobStore = request.app.state.store
    return store


Store = Annotated[JobStore, Depends(_store)]


def _job(job_id: str, store: Store) -> Job:
    if (job := store.job(job_id)) is None:
        raise HTTPException(404, "There is no such job.")
    return job


KnownJob = Annotated[Job, Depends(_job)]


def _files(job: KnownJob, store: Store) -> dict[str, Path]:
    """A job's files by name. A name from a request is only ever looked up here."""
    paths = {"original.dcm": store.spool.original(job)}
    paths |= {path.name: path for path in sorted(store.spool.results(job).glob("*.*"))}
    return {name: path for name, path in paths.items() if path.is_file()}


Files = Annotated[dict[str, Path], Depends(_files)]


@router.get("")
def job_page(
    request: Request, job: KnownJob, store: Store, files: Files, retried: int | None = None
) -> Response:
    from dicom_node.console import pictures

    result = json.loads(files["result.json"].read_bytes()) if "result.json" in files else {}
    analysed = result.get("status") == "analysed"
    return render(
        request,
        "job.html",
        job=job,
        retried=retried,
        header=_header_text(files.get("original.dcm") or files.get("exam_report.dcm")),
        result=result,
        playback=pictures.playback(store.spool.results(job), result) if analysed else None,
        sizes={name: path.stat().st_size for name, path in files.items()},
        deliveries=store.deliveries(job.id),
    )


def _header_text(path: Path | None) -> dict[str, str]:
    from dicom_node.reading import UnreadableError, read_header

    if path is None:
        return {}
    try:
        header = read_header(path)
    except UnreadableError:
        return {}
    texts = {label: str(header.get(keyword) or "") for label, keyword in _HEADER_FIELDS.items()}
    return {label: text[:200] for label, text in texts.items() if text}


@contextmanager
def _or_not_found() -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise HTTPException(404, "This job has no such file or frame.") from None


@router.get("/files/{name}")
def download(job: KnownJob, files: Files, name: str) -> Response:
    with _or_not_found():
        return FileResponse(files[name], filename=f"{job.id}-{name}")


@router.get("/frames/{position}.jpg")
def summary_frame(files: Files, position: int) -> Response:
    from dicom_node.console import pictures

    with _or_not_found():
        return Response(pictures.frame(files["summary.dcm"], position), media_type="image/jpeg")


@router.get("/exam.jpg")
def exam_page(files: Files) -> Response:
    from dicom_node.console import pictures

    with _or_not_found():
        return Response(pictures.frame(files["exam_page.dcm"], 0), media_type="image/jpeg")


@router.get("/collage.jpg")
def collage(files: Files) -> Response:
    from dicom_node.console import pictures

    with _or_not_found():
        result = json.loads(files["result.json"].read_bytes())
        return Response(pictures.collage(files["overlay.dcm"], result), media_type="image/jpeg")


@router.get("/outlines.json")
def outlines(files: Files) -> Response:
    from dicom_node.console import pictures

    with _or_not_found():
        return JSONResponse(pictures.outlines(files["seg.dcm"]))


@router.post("/{action}")
def act(job: KnownJob, store: Store, action: Literal["retry", "reanalyse", "dismiss"]) -> Response:
    try:
        retried = getattr(store, action)(job.id)
    except StoreError as error:
        raise HTTPException(409, str(error)) from None
    query = f"?retried={retried}" if action == "retry" else ""
    return RedirectResponse(f"/jobs/{job.id}{query}", 303)
