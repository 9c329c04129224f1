"""Readers share the interpreter with the stream, so each kind of them gets a share of its time."""

import asyncio
import time
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request

LONGEST_PAUSE = 5
"""Prometheus and the page give up after ten seconds, and would then report an outage."""


class Lane:
    """Makes answers one at a time, in a thread, using at most `share` of a core on average.

    Time that was not used is saved, up to `burst` seconds of work, so that only a reader who
    keeps asking has to wait. Equal requests that wait together get one answer.
    """

    def __init__(self, share: float, burst: float = 0.1) -> None:
        self._share, self._burst = share, burst
        self._turn = asyncio.Lock()
        self._paid_until = self._begun = float("-inf")
        self._question, self._answer = "", b""

    async def answer(self, request: Request, make: Callable[[], bytes]) -> bytes:
        question, asked = f"{request.scope['path']}?{request.query_params}", time.monotonic()
        async with self._turn:
            if question != self._question or asked >= self._begun:
                await asyncio.sleep(self._paid_until - time.monotonic())
                if await request.is_disconnected():
                    raise ClientDisconnect
                begun = time.monotonic()
                self._answer = await asyncio.to_thread(self._charged, make)
                self._question, self._begun = question, begun
            return self._answer

    def _charged(self, make: Callable[[], bytes]) -> bytes:
        earliest, start = time.monotonic() - self._burst / self._share, time.thread_time()
        try:
            return make()
        finally:
            due = max(self._paid_until, earliest) + (time.thread_time() - start) / self._share
            self._paid_until = min(due, time.monotonic() + LONGEST_PAUSE)
