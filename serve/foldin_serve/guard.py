"""Who may ask. On loopback, any program on this machine; elsewhere, whoever has the token."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 1 << 20
_OPEN = "/healthz", "/readyz"
_POLICY = "frame-ancestors 'none'; default-src 'self'"
_ON_EVERY_REPLY = {
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _POLICY + " 'unsafe-inline' data:" * (scope["path"] == "/docs")
                MutableHeaders(scope=message).update(
                    _ON_EVERY_REPLY | {"Content-Security-Policy": policy}
                )
            await send(message)

        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, why = refusal
            challenge = {"WWW-Authenticate": 'Basic realm="foldin"'} if status == 401 else None
            app = JSONResponse({"detail": why}, status, challenge)
        await app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if scope["path"] in _OPEN:
            return None
        if self._token and not secrets.compare_digest(_presented(headers), self._token.encode()):
            return 401, "send the token as a bearer token, or as the password"
        # Another site can point a name of its own at 127.0.0.1.
        if not self._token and not is_loopback(_host_name(headers)):
            return 403, "without a token, only localhost and loopback addresses are answered"
        if scope["method"] in ("GET", "HEAD", "DELETE"):
            return None
        # A browser asks before it deletes or sends JSON for another site, and is never told yes.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return 415, "send Content-Type: application/json"
        if not headers.get("content-length", "").isdecimal():
            return 411, "send Content-Length"
        if int(headers["content-length"]) > LARGEST_BODY:
            return 413, f"a request may have {LARGEST_BODY:,} bytes"
        return None


def _host_name(headers: Headers) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{headers.get('host', '')}").hostname
    return None


def _presented(headers: Headers) -> bytes:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.encode("latin-1")
