"""Limiting connections in number and time, so that they cannot use up the monitor's files."""

import socket
import sys
import time
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 256
PATIENCE_SECONDS = 10.0
"""How long a client may take to send a request, or to read any more of an answer."""

_SLOWEST_UPLOAD = 10_000  # bytes a second
_ACCEPTED_AT_ONCE = 8


def connection_limit() -> int:
    """At most a quarter of the files that the process may open."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CONNECTIONS if files < 0 else min(MAX_CONNECTIONS, files // 4)


class LimitedProtocol(H11Protocol):
    """Closes a connection whose client is too slow, and the idlest one when there are too many."""

    _expires: float

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._unsent = 0
        self._renew()
        self._timer = self.loop.call_later(PATIENCE_SECONDS / 4, self._check)
        if len(self.connections) > connection_limit():
            peers = [each for each in self.connections if isinstance(each, LimitedProtocol)]
            idle = [each for each in peers if each._waits_for_client()]
            min(idle, key=lambda each: each._expires)._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.response_complete:
            earned = self._expires + len(data) / _SLOWEST_UPLOAD
            self._expires = min(earned, time.monotonic() + PATIENCE_SECONDS)

    def on_response_complete(self) -> None:
        self._renew()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._renew()
        super().resume_writing()

    def _waits_for_client(self) -> bool:
        answering = self.cycle and not self.cycle.more_body and not self.cycle.response_complete
        return not answering or bool(self.transport.get_write_buffer_size())

    def _renew(self) -> None:
        self._expires = time.monotonic() + PATIENCE_SECONDS

    def _check(self) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        if self._unsent < before or not self._waits_for_client():
            self._renew()
        if time.monotonic() > self._expires:
            self._abort()
        else:
            self._timer = self.loop.call_later(PATIENCE_SECONDS / 4, self._check)

    def _abort(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


class LimitedServer(uvicorn.Server):
    def __init__(self, app: Any) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=LimitedProtocol,
            backlog=_ACCEPTED_AT_ONCE,
            lifespan="off",
            ws="none",
            server_header=False,
            log_config=None,
            log_level="error",
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # asyncio accepts `backlog` connections before any is counted, so that number is small. But
        # it is also the length of the system's queue, which costs no files and should be long.
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)
