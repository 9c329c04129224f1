"""Readers share the interpreter with the stream, so each kind of them gets a share of its time."""

import asyncio
import time
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request

from ..budget import CpuBudget

LONGEST_PAUSE = 5
"""Prometheus and the page give up after ten seconds, and would then report an outage."""


class RateLimiter:
    """Makes answers one at a time, in a thread, within a `CpuBudget` of `share` and `burst`.

    Equal requests that wait together get one answer.
    """

    def __init__(self, share: float, burst: float = 0.1) -> None:
        self._budget = CpuBudget(share, burst, LONGEST_PAUSE)
        self._turn = asyncio.Lock()
        self._begun = float("-inf")
        self._question, self._answer = "", b""

    async def answer(self, request: Request, make: Callable[[], bytes]) -> bytes:
        question, asked = f"{request.scope['path']}?{request.query_params}", time.monotonic()
        async with self._turn:
            if question != self._question or asked >= self._begun:
                await asyncio.sleep(self._budget.wait())
                if await request.is_disconnected():
                    raise ClientDisconnect
                begun = time.monotonic()
                self._answer = await asyncio.to_thread(self._charged, make)
                self._question, self._begun = question, begun
            return self._answer

    def _charged(self, make: Callable[[], bytes]) -> bytes:
        with self._budget.spending():
            return make()
