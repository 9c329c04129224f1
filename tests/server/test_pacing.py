import asyncio
import time

import pytest
from starlette.requests import ClientDisconnect, Request

from streammetrics_adapters.server import pacing
from streammetrics_adapters.server.pacing import RateLimiter


def request(query="", *, gone=False):
    async def receive():
        return {"type": "http.disconnect" if gone else "http.request"}

    return Request({"type": "http", "path": "/", "query_string": query.encode()}, receive)


class Work:
    """An answer that costs 10 ms of CPU, and is new each time."""

    calls = 0

    def __call__(self):
        self.calls += 1
        until = time.thread_time() + 0.01
        while time.thread_time() < until:
            pass
        return b"%d" % self.calls


def test_a_reader_who_keeps_asking_gets_only_the_limiters_share():
    limiter, work = RateLimiter(share=0.2, burst=0), Work()

    async def read():
        return [await limiter.answer(request(), work) for _ in range(5)]

    start = time.monotonic()
    assert asyncio.run(read()) == [b"1", b"2", b"3", b"4", b"5"]
    assert time.monotonic() - start >= 4 * 0.01 / 0.2


def test_a_costly_answer_does_not_look_like_an_outage(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_PAUSE", 0.01)
    limiter, work = RateLimiter(share=1e-6, burst=0), Work()

    async def read():
        await limiter.answer(request(), work)
        return await asyncio.wait_for(limiter.answer(request(), work), 30)

    assert asyncio.run(read()) == b"2"


def test_equal_questions_that_wait_together_share_an_answer():
    limiter, work = RateLimiter(share=1), Work()

    async def read():
        asked = [request()] * 20 + [request("a=1")]
        return await asyncio.gather(*(limiter.answer(each, work) for each in asked))

    *equal, other = asyncio.run(read())
    assert len(set(equal)) <= 2
    assert other not in equal


def test_nothing_is_made_for_a_reader_who_has_gone():
    work = Work()
    with pytest.raises(ClientDisconnect):
        asyncio.run(RateLimiter(share=1).answer(request(gone=True), work))
    assert work.calls == 0
