"""The console as a part of the running node."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import DBAPIError

from dicom_node.console import job_pages, overview
from dicom_node.console.metrics import create_registry
from dicom_node.console.token import console_token, token_file
from dicom_node.console.web import create_app, serving
from dicom_node.jobs import JobStore
from dicom_node.network.tls import server_context
from dicom_node.settings import SettingsFile, is_loopback

log = logging.getLogger(__name__)


@contextmanager
def serving_console(
    store: JobStore, file: SettingsFile, healthy: Callable[[], bool]
) -> Iterator[str | None]:
    """Gives the console's address, or None if it is switched off or cannot listen."""
    with ExitStack() as stack:
        yield _start(stack, store, file, healthy) if file.current.console.enabled else None


def _start(
    stack: ExitStack, store: JobStore, file: SettingsFile, healthy: Callable[[], bool]
) -> str | None:
    console = file.current.console
    if not console.tls and not is_loopback(console.host):
        log.warning("The console listens beyond loopback in plain text: set `console.tls`")
    # A fault of the console's must not keep the scanners from sending.
    for port in (console.port, 0):
        try:
            tls = server_context(console.tls) if console.tls else None
            app = create_console(store, file, healthy)
            url = stack.enter_context(serving(app, console.host, port, tls))
        except OSError as error:
            where = f"port {port}" if port else "a free port"
            log.warning("The console cannot start on %s: %s", where, error.strerror or error)
        else:
            origin = "the settings" if console.token else token_file(file.current)
            log.info("The console is at %s, and its token is in %s", url, origin)
            return url
    return None


def create_console(store: JobStore, file: SettingsFile, healthy: Callable[[], bool]) -> FastAPI:
    # These two say nothing of any patient, and a monitor should not hold the key to what does.
    app = create_app(console_token(file.current), "lusnode", public=("/healthz", "/metrics"))
    app.state.store, app.state.settings = store, file
    app.include_router(overview.router)
    app.include_router(job_pages.router)
    registry = create_registry(store, file)

    @app.get("/healthz")
    def healthz() -> Response:
        try:
            store.workers()
        except DBAPIError:
            return PlainTextResponse("the database does not answer\n", 503)
        if not healthy():
            return PlainTextResponse("a part of the node has stopped\n", 503)
        return PlainTextResponse("ok\n")

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app
