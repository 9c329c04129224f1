"""Who may reach the server: where it listens, and what a request must show."""

import base64
import contextlib
import hmac
import ipaddress
import os
import re
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import InputError, brief

TOKEN = "STREAMMETRICS_HTTP_TOKEN"
WRITE_TOKEN = "STREAMMETRICS_WRITE_TOKEN"
WRITTEN = ("predictions", "labels")
"""The ends of the only paths that take a POST."""

_HEADERS = [
    (
        b"content-security-policy",  # plotly writes its own styles, and heat maps as data: images
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        b"base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-cache"),
]
_READ_ONLY = JSONResponse({"error": f"this server is read-only; set {WRITE_TOKEN} for it"}, 403)
_NOT_FOR_WRITING = JSONResponse({"error": "this token only reads; give the write token"}, 403)
_NO_WRITE_TOKEN = JSONResponse(
    {"error": "give the write token, in the header 'Authorization: Bearer TOKEN'"},
    401,
    {"WWW-Authenticate": "Bearer"},
)
_NO_TOKEN = PlainTextResponse(
    "Give the token: as the password, with any user name, or as a bearer token.\n",
    401,
    {"WWW-Authenticate": 'Basic realm="streammetrics", charset="UTF-8"'},
)
_FOREIGN = PlainTextResponse(
    f"This server answers only to localhost. To reach it by another name, set {TOKEN}.\n", 400
)


class Tokens:
    """Each one that is not given comes from the environment. An empty one counts as none."""

    def __init__(self, read: str | None = None, write: str | None = None) -> None:
        self.read = (os.getenv(TOKEN, "") if read is None else read).strip()
        self.write = (os.getenv(WRITE_TOKEN, "") if write is None else write).strip()
        if self.read and self.read == self.write:
            raise InputError(f"{WRITE_TOKEN} must differ from {TOKEN}, or every reader could write")


def listen(address: str, token: str | None) -> socket.socket:
    """A socket on HOST:PORT, or on loopback for a bare PORT. Other hosts need a token."""
    host, port = host_and_port(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # Of localhost's two addresses, clients are surest to try the IPv4 one.
        family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (token or ipaddress.ip_address(where[0]).is_loopback):
            raise InputError(
                f"--http {address} is open to other machines, so it needs a token: "
                f"set {TOKEN} to a long random text"
            )
        listener = socket.create_server(where, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {address}: {cause}; choose another --http") from None
    # Or else each answer's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def host_and_port(address: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        if parts.port is not None and not parts.path:
            return parts.hostname or "127.0.0.1", parts.port
    raise InputError(f"--http {brief(address)} is not HOST:PORT, such as 127.0.0.1:8787")


def guarded(app: ASGIApp, tokens: Tokens, host: str | None) -> ASGIApp:
    """`app` for those who may reach it, with the security headers on every answer.

    A write needs the write token. A read needs the read token or, if there is none, has to call
    the server by `host` or a local name. A foreign name is how a web page elsewhere would read
    from loopback (DNS rebinding). With no `host`, that is left to the application around this one.
    """

    def refusal(scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        authorization = headers.get("authorization", "")
        shown = _secret(authorization)
        if scope.get("method") == "POST" and scope["path"].rpartition("/")[2] in WRITTEN:
            if not tokens.write:
                return _READ_ONLY
            # A browser would send a remembered password along with another site's form.
            if authorization.lower().startswith("bearer ") and _equal(shown, tokens.write):
                return None
            return (
                _NOT_FOR_WRITING if tokens.read and _equal(shown, tokens.read) else _NO_WRITE_TOKEN
            )
        if tokens.read:
            return None if _equal(shown, tokens.read) else _NO_TOKEN
        name = re.sub(r":\d*$", "", headers.get("host", "")).lower()
        return (
            None if host is None or name in ("localhost", "127.0.0.1", "[::1]", host) else _FOREIGN
        )

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_HEADERS]}
            await send(message)

        answer = refusal(scope) if scope["type"] == "http" else None
        await (answer or app)(scope, receive, send_with_headers)

    return checked


def _equal(shown: bytes, token: str) -> bool:
    return hmac.compare_digest(shown, token.encode())


def _secret(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""
