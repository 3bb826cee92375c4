"""HTML from templates, in which every value is escaped."""

from collections.abc import Sequence
from pathlib import Path

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dicom_node.wording import ago, moment, outcome
from sr_writer.wording import DISCLAIMER, NOT_ASSESSED_LINE, VERDICTS, percent


def environment(folders: Sequence[Path]) -> Environment:
    templates = Environment(
        loader=FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(ago=ago, moment=moment, outcome=outcome, percent=percent)
    templates.globals.update(
        DISCLAIMER=DISCLAIMER, NOT_ASSESSED=NOT_ASSESSED_LINE, VERDICTS=VERDICTS
    )
    return templates


def render(request: Request, name: str, status_code: int = 200, **context: object) -> HTMLResponse:
    page = request.app.state.templates.get_template(name).render(request=request, **context)
    return HTMLResponse(page, status_code)
