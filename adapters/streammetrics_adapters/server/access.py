"""Who may reach the server: where it listens, and what a request must show."""

import base64
import contextlib
import hmac
import ipaddress
import re
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import InputError, brief

TOKEN = "STREAMMETRICS_HTTP_TOKEN"

_NO_TOKEN = PlainTextResponse(
    "Give the token: as the password, with any user name, or as a bearer token.\n",
    401,
    {"WWW-Authenticate": 'Basic realm="streammetrics", charset="UTF-8"'},
)
_FOREIGN = PlainTextResponse(
    f"This server answers only to localhost. To reach it by another name, set {TOKEN}.\n", 400
)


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


def guarded(app: ASGIApp, host: str, token: str | None) -> ASGIApp:
    """`app` for those who show the token or, with none, for those who call it by a local name.

    A foreign name is how a web page elsewhere would read from loopback (DNS rebinding).
    """
    local = {"localhost", "127.0.0.1", "[::1]", host}

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if token:
            shown = _secret(headers.get("authorization", ""))
            answer = app if hmac.compare_digest(shown, token.encode()) else _NO_TOKEN
        else:
            name = re.sub(r":\d*$", "", headers.get("host", "")).lower()
            answer = app if name in local else _FOREIGN
        await answer(scope, receive, send)

    return checked


def _secret(authorization: str) -> bytes:
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""
