"""Records over HTTP, to real monitors that are mounted in another application."""

import asyncio
import json
from contextlib import ExitStack, closing

import httpx
import pytest
from fastapi import FastAPI

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.monitor.core import Core
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.options import build
from streammetrics_adapters.server.app import application
from streammetrics_adapters.sources import http
from streammetrics_adapters.sources.source import Stalled

API = "/ml/quality/api/v1/monitors/default"
WRITER = {"Authorization": "Bearer write"}
RECORDS = [{"y": 1, "s": 0.9}, {"y": 0, "s": 0.25}, {"y": 0, "s": 0.75}]
LINES = "".join(f"{json.dumps(record)}\r\n" for record in RECORDS)


class Client:
    def __init__(self, app, core):
        self.core, self._transport = core, httpx.ASGITransport(app)

    def get(self, path, **more):
        return asyncio.run(self._ask("GET", path, **more))

    def post(self, path, **more):
        return asyncio.run(self._ask("POST", path, **more))

    async def _ask(self, *request, **more):
        async with httpx.AsyncClient(transport=self._transport, base_url="http://app") as client:
            return await client.request(*request, follow_redirects=True, **more)


@pytest.fixture
def mounted(tmp_path):
    """Make a client for a new monitor."""
    with ExitStack() as stack:

        def mount(token="", write_token="write", **options):
            given = {"task": "binary", "true": "y", "pred": "s", "state": str(tmp_path)} | options
            core = stack.enter_context(closing(Core(build(Settings, given))))
            app = FastAPI()
            app.mount("/ml/quality", application([core], token, write_token))
            return Client(app, core)

        yield mount


def post(client, body, content_type="", path="predictions", headers=WRITER):
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    return client.post(
        f"{API}/{path}", content=content, headers=headers | {"Content-Type": content_type}
    )


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (RECORDS, "application/json"),
        (json.dumps(RECORDS, indent=2), "application/x-www-form-urlencoded"),
        (LINES, "application/x-ndjson"),
        (LINES, "application/json"),
        (f"\ufeff{LINES}\n", ""),
        ("y,s\n1,0.9\n0,0.25\n0,0.75", "text/csv"),
        ("\ufeffNote;Y;S\r\na;1;0,9\r\nb;0;0,25\r\nc;0;0,75\r\n", ""),
        ("y\ts\n1\t0.9\n0\t0.25\n0\t0.75\n".encode("utf-16"), "text/csv; charset=utf-16"),
    ],
)
def test_each_format_gives_the_same_figures(mounted, body, content_type):
    client = mounted()
    assert post(client, body, content_type).json() == {"accepted": 3, "rejected": []}
    total = client.get(API).json()["total"]
    assert (total["n"], total["precision"], total["recall"]) == (3, 0.5, 1)


def test_labels_join_their_predictions_and_can_be_corrected(mounted):
    client = mounted(id="tx.id", by="@topic.1")
    predictions = [{"tx": {"id": i}, "s": 0.9} for i in range(4)]
    assert post(client, predictions, path="predictions?topic=p/north").json()["accepted"] == 4
    post(client, "tx.id,y\n0,1\n1,1\n2,0\n3,0\n", path="labels")
    post(client, {"tx": {"id": 3}, "y": 1}, path="labels")
    client.core.settle()
    assert client.get(API).json()["total"]["accuracy"] == 0.75
    assert [group["name"] for group in client.get(f"{API}/groups").json()] == ["north"]


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ([RECORDS[0], {"y": 1, "s": 7}, 5], [None, None]),
        ('{"y": 1, "s": 0.9}\n\n{"y": 1, "s": 7}\n{"y": \n', [3, 4]),
        ("y,s\n1,0.9\n1,7\n1,0.5,0.5\n", [3, 4]),
    ],
)
def test_what_is_rejected_is_listed_and_counted(mounted, body, lines):
    client = mounted()
    answer = post(client, body).json()
    assert answer["accepted"] == 1
    assert [(r["index"], r["line"]) for r in answer["rejected"]] == [(1, lines[0]), (2, lines[1])]
    assert "'s' is not a probability" in answer["rejected"][0]["reason"]
    assert "BadValue" not in answer["rejected"][1]["reason"]
    assert client.get(API).json()["messages"]["rejected"] == 2


@pytest.mark.parametrize(
    ("body", "content_type", "words"),
    [
        (" ", "", "the body is empty"),
        ('[\n{"y": 1, "s": 0.9},\n{"y": 1, "s": 0.9}\n', "", "is not valid JSON"),
        ("[" * 100_000, "", "nested over 64 levels"),
        ("y,s\n1,0.9\n", "application/json", "send CSV as text/csv"),
        ("y,score\n1,0.9\n", "text/csv", "there is no column 's'"),
        ("y,s\n1,0.9\n", "text/csv; charset=zip", "charset 'zip' is unknown"),
    ],
    ids=range(6),
)
def test_a_body_that_cannot_be_read_stores_nothing(mounted, body, content_type, words):
    client = mounted()
    answer = post(client, body, content_type)
    assert answer.status_code == 400
    assert words in answer.json()["error"]
    assert client.get(API).json()["messages"]["received"] == 0


def test_a_body_past_the_limits_gets_413(mounted, monkeypatch):
    async def in_chunks():
        yield large

    client, large = mounted(), b" " * (http.MAX_BODY_BYTES + 1)
    assert post(client, large).status_code == 413
    streamed = client.post(f"{API}/predictions", content=in_chunks(), headers=WRITER)
    assert streamed.status_code == 413
    monkeypatch.setattr(http, "MAX_RECORDS", 2)
    for body in (RECORDS, [RECORDS], LINES, "y,s\n" + "1,1\n" * 3):
        assert post(client, body).status_code == 413
    assert client.get(API).json()["messages"]["received"] == 0


def test_only_the_write_token_writes(mounted):
    client = mounted(token="read")
    shown = {"": 401, "Bearer wrong": 401, "Bearer read": 403, "Basic dXNlcjp3cml0ZQ==": 401}
    for header, status in shown.items():
        assert post(client, RECORDS, headers={"Authorization": header}).status_code == status
    assert client.get(API, headers=WRITER).status_code == 401
    assert client.core.view().total.n == 0
    assert post(client, RECORDS).status_code == 200
    with pytest.raises(InputError, match="must differ"):
        application([], "same", "same")


def test_without_a_write_token_it_is_read_only(mounted):
    client = mounted(write_token=" ")
    assert post(client, RECORDS, headers={"Authorization": "Bearer "}).status_code == 403
    assert client.core.view().total.n == 0


def test_labels_alone_need_an_id(mounted):
    answer = post(mounted(), [{"y": 1}], path="labels")
    assert answer.status_code == 409
    assert "labels need --id" in answer.json()["error"]


def test_a_monitor_that_cannot_store_says_to_try_again(mounted, monkeypatch):
    def fail(batch):
        raise Stalled("the disk is full")

    client = mounted()
    monkeypatch.setattr(client.core, "submit", fail)
    answer = post(client, RECORDS)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")


def test_the_page_works_under_a_prefix(mounted):
    client = mounted()
    page = client.get("/ml/quality?monitor=default")
    assert str(page.url).endswith("/ml/quality/?monitor=default")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    for path in ("page.js", "page.css", "page.json", "plotly.min.js", "metrics", "ready"):
        assert client.get(f"/ml/quality/{path}").status_code == 200
