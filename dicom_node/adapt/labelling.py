"""The labelling page. It loads no model, so it cannot show a model's answer."""

import hashlib
import math
import struct
import threading
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from dicom_node.adapt.sheet import Entry, answer, read_entries
from dicom_node.console.rendering import render
from dicom_node.console.web import create_app
from dicom_node.reading import UnreadableError, open_source
from dicom_node.reading.attributes import numbers
from dicom_node.reading.cine import encode_jpeg
from dicom_node.settings import Limits
from summarizer.training.sheets import SheetError

Column = Literal["quality", "severity", "a_lines", "b_lines", "not_lung"]

_HERE = Path(__file__).parent
_MOST_FRAMES, _LONGEST_SIDE, _JPEG_QUALITY = 1200, 1024, 90


def labelling_app(sheet: Path, token: str, limits: Limits) -> FastAPI:
    app = create_app(token, "lusnode adapt", templates=[_HERE / "templates"])
    app.mount("/assets", StaticFiles(directory=_HERE / "static"))
    saving = threading.Lock()

    def entries() -> dict[str, Entry]:
        """By a hash of the path: rows move when the sheet is sorted, and paths name patients."""
        return {
            hashlib.sha256(bytes(path)).hexdigest()[:16]: entry
            for path, entry in read_entries(sheet).items()
        }

    def find(key: str, among: dict[str, Entry]) -> Entry:
        if key not in among:
            raise HTTPException(404, "This loop is not in the sheet.")
        return among[key]

    @app.exception_handler(SheetError)
    @app.exception_handler(UnreadableError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 409)

    @app.get("/")
    def resume() -> Response:
        waiting = [key for key, entry in entries().items() if not entry.is_labelled]
        return RedirectResponse(f"/loops/{waiting[0]}" if waiting else "/end", 303)

    @app.get("/end")
    def end(request: Request) -> Response:
        return render(request, "end.html", loops=entries())

    @app.get("/loops/{key}")
    def loop_page(request: Request, key: str) -> Response:
        loops = entries()
        labels, position = find(key, loops).labels, list(loops).index(key)
        links = ["", *(f"/loops/{each}" for each in loops), "/end"]
        return render(
            request,
            "label.html",
            loops=loops,
            key=key,
            number=position + 1,
            previous=links[position],
            following=links[position + 2],
            given=vars(labels) | {"not_lung": labels.lung is False or None},
        )

    @app.get("/loops/{key}/frames")
    def frames(key: str) -> Response:
        return Response(_film(find(key, entries()).path, limits), media_type="application/x-frames")

    @app.patch("/loops/{key}", status_code=204)
    def save(key: str, answers: dict[Column, int | None]) -> None:
        cells = {str(name): "" if value is None else str(value) for name, value in answers.items()}
        with saving:
            answer(sheet, find(key, entries()).path, cells)

    return app


def _film(path: Path, limits: Limits) -> bytes:
    """For each frame: its time in milliseconds and its length, as two uint32, then a JPEG."""
    parts = []
    with open_source(path, limits) as source:
        indices = range(0, source.frame_count, math.ceil(source.frame_count / _MOST_FRAMES))
        aspect = numbers(source.header, "PixelAspectRatio")
        pixel_width = aspect[1] / aspect[0] if len(aspect) == 2 and min(aspect) > 0 else 1
        for index, rgb in zip(indices, source.rgb(indices), strict=True):
            size = np.array([rgb.shape[1] * pixel_width, rgb.shape[0]])
            width, height = np.ceil(size * min(1, _LONGEST_SIDE / size.max())).astype(int)
            shown = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
            jpeg = encode_jpeg(np.asarray(shown, np.uint8), _JPEG_QUALITY)
            parts += [struct.pack(">II", round(source.frame_times[index]), len(jpeg)), jpeg]
    return b"".join(parts)
