"""Keep every page behind a token, and refuse changes that another site asks for."""

import secrets
import time
from collections.abc import Awaitable, Callable, Collection
from urllib.parse import parse_qs, quote

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from dicom_node.console.rendering import render

_SESSION_SECONDS = 12 * 3600
_MAX_SIGN_IN_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # pages show patients
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Awaitable[Response]]


class Guard:
    """Middleware that admits a bearer token, or a browser that has signed in with the token."""

    def __init__(self, token: str, public: Collection[str]) -> None:
        self._token = token.encode()
        self._public = public
        self._sessions: dict[str, float] = {}  # when each ends
        # Browsers share cookies between the ports of a host, so each server needs its own name.
        self._cookie = f"lusnode-{secrets.token_hex(4)}"

    async def __call__(self, request: Request, call_next: Handler) -> Response:
        response = await self._respond(request, call_next)
        response.headers.update(_HEADERS)
        return response

    async def _respond(self, request: Request, call_next: Handler) -> Response:
        path = request.scope["path"]
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if path in self._public or path.startswith("/static/"):
            return await call_next(request)
        if scheme.lower() == "bearer" and self._is_token(bearer):
            return await call_next(request)
        changes = request.method not in ("GET", "HEAD")
        if changes and not _is_from_our_page(request):
            return PlainTextResponse("This request came from another site.", 403)
        if changes and path == "/sign-in":
            return await self._sign_in(request)
        session = request.cookies.get(self._cookie, "")
        if self._sessions.get(session, 0) < time.time():
            return _sign_in_page(request, "/" if changes else path)
        if changes and path == "/sign-out":
            del self._sessions[session]
            return RedirectResponse("/", 303)
        return await call_next(request)

    async def _sign_in(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_SIGN_IN_BYTES:
                return PlainTextResponse("That is too long to be the token.", 413)
        form = parse_qs(body.decode("latin-1"))
        target = "/" + form.get("next", [""])[0].lstrip("/")  # `//host` would leave this site
        if not self._is_token(form.get("token", [""])[0]):
            return _sign_in_page(request, target, wrong=True)
        now, session = time.time(), secrets.token_urlsafe()
        self._sessions = {each: end for each, end in self._sessions.items() if end > now}
        self._sessions[session] = now + _SESSION_SECONDS
        response = RedirectResponse(quote(target), 303)
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, session, httponly=True, samesite="strict", secure=secure)
        return response

    def _is_token(self, candidate: str) -> bool:
        return secrets.compare_digest(candidate.strip().encode(), self._token)


def _is_from_our_page(request: Request) -> bool:
    """SameSite cookies alone would trust every other port of this host."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", "").partition("://")[2] == request.headers.get("Host")


def _sign_in_page(request: Request, target: str, wrong: bool = False) -> Response:
    response = render(request, "sign_in.html", status_code=401, target=target, wrong=wrong)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
