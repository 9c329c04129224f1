"""`POST …/predictions` and `…/labels`."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ..errors import InputError, brief
from ..monitor.settings import Settings
from ..sources.http import MAX_BODY_BYTES, BodyTooLarge, Upload, receive
from ..sources.source import Kind, Stalled

_DECODED_AT_ONCE = 2  # one is decoded while the other waits for the disk


class Writer:
    """`named` gives the monitor that a request is for, which must be an `Inlet` too."""

    def __init__(self, named: Callable[[Request], Any]) -> None:
        self._named, self._turns = named, asyncio.Semaphore(_DECODED_AT_ONCE)

    async def post(self, request: Request) -> Response:
        monitor, what = self._named(request), request.scope["path"].rpartition("/")[2]
        settings, kind = monitor.settings, Kind.LABEL if what == "labels" else Kind.PREDICTION
        if kind is Kind.LABEL and not settings.apart:
            raise HTTPException(
                409, f"{monitor.name} takes each truth with its prediction; labels need --id"
            )
        for key in request.query_params.keys() - {"topic"}:
            raise HTTPException(400, f"unknown parameter {brief(key)}; there is only 'topic'")
        if request.headers.get("content-encoding", "identity") != "identity":
            raise HTTPException(415, "send the body uncompressed")
        try:
            upload = Upload(
                await _body(request),
                request.headers.get("content-type", ""),
                kind,
                request.query_params.get("topic", what),
                *_columns(settings, kind),
            )
            async with self._turns:
                answer = await asyncio.to_thread(receive, upload, monitor)
        except InputError as error:
            raise HTTPException(413 if type(error) is BodyTooLarge else 400, str(error)) from None
        except Stalled as error:
            raise HTTPException(503, f"nothing was stored: {error}", {"Retry-After": "5"}) from None
        return Response(msgspec.json.encode(answer), media_type="application/json")


async def _body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise BodyTooLarge
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise BodyTooLarge
    return bytes(body)


def _columns(settings: Settings, kind: Kind) -> tuple[list[str], list[str]]:
    """The columns that a table must have, and those that are read if it has them."""
    if kind is Kind.LABEL:
        return [settings.true, *(settings.label_id or settings.id)], []
    required = [settings.pred[0], *settings.id, *([] if settings.apart else [settings.true])]
    others = [settings.true, settings.weight, settings.time, settings.model, *settings.pred]
    others += [*settings.by, *settings.feature]
    return list(dict.fromkeys(required)), list(dict.fromkeys(filter(None, others)))
