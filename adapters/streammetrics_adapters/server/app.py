"""The HTTP server: the page, the JSON API, `/ready` and `/metrics`."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import Any

import msgspec
from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from .. import report
from ..errors import brief, nearest
from ..monitor import api
from ..monitor.status import Watched
from ..prometheus import MonitorCollector
from ..report.dashboard import Dashboard
from . import access, queries
from .pacing import RateLimiter
from .writing import Writer


@contextlib.contextmanager
def serve(
    monitors: Sequence[Watched],
    address: str,
    token: str | None = None,
    write_token: str | None = None,
) -> Iterator[str]:
    """Serve from a thread, and give the page's URL. Port 0 takes any free one."""
    from .connections import LimitedServer

    tokens = access.Tokens(token, write_token)
    with access.listen(address, tokens.read) as listener:
        host = access.host_and_port(address)[0]
        host = f"[{host}]" if ":" in host else host
        server = LimitedServer(access.guarded(_routed(monitors), tokens, host))
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        url = f"http://{host}:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def application(
    monitors: Sequence[Watched], token: str | None = None, write_token: str | None = None
) -> ASGIApp:
    """All that `serve` serves, to be mounted under any prefix of another application."""
    return access.guarded(_routed(monitors), access.Tokens(token, write_token), host=None)


def _routed(monitors: Sequence[Watched]) -> Starlette:
    collector = MonitorCollector(monitors)
    # Apart, so that a quick question never queues behind a slow one.
    page, bulk, quick = RateLimiter(0.05, 1.0), RateLimiter(0.03), RateLimiter(0.1, 0.25)
    downloads = RateLimiter(0.05, 1.0)

    def named(request: Request) -> Watched:
        name, by_name = request.path_params["name"], {each.name: each for each in monitors}
        if name not in by_name:
            raise HTTPException(404, f"there is no monitor {brief(name)}; {nearest(name, by_name)}")
        return by_name[name]

    async def ready(request: Request) -> Response:
        states = {monitor.name: monitor.connection.state for monitor in monitors}
        lines = "".join(f"{name}: {state}\n" for name, state in states.items())
        return PlainTextResponse(lines, 200 if set(states.values()) == {"live"} else 503)

    async def metrics(request: Request) -> Response:
        body = await bulk.answer(request, lambda: generate_latest(collector))
        return Response(body, media_type="text/plain; version=0.0.4")

    async def samples(request: Request) -> Response:
        monitor = named(request)
        body = await downloads.answer(
            request, lambda: queries.samples(monitor, request.query_params)
        )
        saved_as = {"Content-Disposition": f'attachment; filename="{monitor.name}-samples.csv"'}
        return Response(body, headers=saved_as, media_type="text/csv")

    static = StaticFiles(packages=[("streammetrics_adapters.report", "static")], html=True)
    files = [f"/{file.name}" for file in (resources.files(report) / "static").iterdir()]
    listing, one, post = "/api/v1/monitors", "/api/v1/monitors/{name}", Writer(named).post
    return Starlette(
        routes=[
            *(Route(path, static, methods=["GET"]) for path in ("/", *files)),
            Route("/plotly.min.js", StaticFiles(packages=[("plotly", "package_data")])),
            _json("/page.json", page, lambda r: Dashboard(monitors, r.query_params).page()),
            Route("/ready", ready),
            Route("/metrics", metrics),
            _json(listing, quick, lambda r: [api.summary(m.view()) for m in monitors]),
            _json(one, quick, lambda r: api.summary(named(r).view())),
            _json(f"{one}/groups", bulk, lambda r: named(r).groups()),
            _json(f"{one}/history", bulk, lambda r: queries.history(named(r), r.query_params)),
            _json(f"{one}/alerts", quick, lambda r: queries.alerts(named(r), r.query_params)),
            Route(f"{one}/samples", samples),
            *(Route(f"{one}/{end}", post, methods=["POST"]) for end in access.WRITTEN),
        ],
        exception_handlers={HTTPException: _refusal, ClientDisconnect: lambda *_: Response()},
    )


def _json(path: str, limiter: RateLimiter, make: Callable[[Request], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = await limiter.answer(request, lambda: msgspec.json.encode(make(request)))
        return Response(body, media_type="application/json")

    return Route(path, endpoint)


async def _refusal(request: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
