"""A guarded web application and a thread to serve it, for the console and the labelling page."""

import socket
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from ssl import SSLContext

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from dicom_node.console.guard import Guard
from dicom_node.console.rendering import environment, render


def create_app(
    token: str, title: str, templates: Sequence[Path] = (), public: Collection[str] = ()
) -> FastAPI:
    """An application whose every path needs the token, except /static and those in `public`."""
    app = FastAPI(title=title, openapi_url=None)
    app.state.templates = environment(templates)
    app.middleware("http")(Guard(token, public))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(HTTPException)
    def explain(request: Request, error: HTTPException) -> Response:
        return render(request, "error.html", error.status_code, message=error.detail)

    return app


@contextmanager
def serving(app: FastAPI, host: str, port: int, tls: SSLContext | None = None) -> Iterator[str]:
    """Serve in the background and give the address. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        config.load()
        config.ssl = tls
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        address = f"[{host}]" if ":" in host else host
        url = f"{'https' if tls else 'http'}://{address}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
