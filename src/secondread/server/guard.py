"""Who may ask, and how much they may send."""

import base64
import contextlib
import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ALWAYS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


@dataclass
class Guard:
    app: ASGIApp
    token: str
    limit: int
    """Of a request, in bytes."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.limit:  # it gave no length, or a false one
                raise self._too_large()
            return message

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ALWAYS)
            await send(message)

        if refusal := self._refusal(Headers(scope=scope)):
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, stamped
            )
        else:
            await self.app(scope, counted, stamped)

    def _refusal(self, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "")
        try:
            name, origin = urlsplit(f"//{host}").hostname or "", urlsplit(headers.get("origin", f"//{host}")).netloc
        except ValueError:
            return HTTPException(400, "The Host or Origin header is malformed.")
        # A name other than our own means a site that has pointed its DNS at this machine.
        elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (
            origin != host
            or (elsewhere and headers.get("sec-fetch-mode") != "navigate")
            or not (self.token or is_loopback(name))
        ):
            return HTTPException(403, "Requests from other sites are refused.")
        if self.token and not secrets.compare_digest(
            _credential(headers.get("authorization", "")), self.token.encode()
        ):
            challenge = {"WWW-Authenticate": 'Basic realm="SecondRead", charset="UTF-8"'}
            return HTTPException(401, "Give the token, as a bearer token or as the password.", challenge)
        return self._too_large() if int(headers.get("content-length", 0)) > self.limit else None

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"The upload is over the limit of {self.limit >> 20:,} MiB (--max-upload).")


def _credential(authorization: str) -> bytes:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "basic":
        return given.encode("latin-1")
    with contextlib.suppress(ValueError):
        return base64.b64decode(given).partition(b":")[2]
    return b""
