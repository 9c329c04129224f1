"""Clients that hold connections open, against a server of the test's own."""

import select
import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from streammetrics_adapters.server import connections
from streammetrics_adapters.server.app import serve
from tests.brokers import wait_for
from tests.monitor.fed import ask


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)


def is_closed(client):
    with suppress(ConnectionError):
        return bool(select.select([client], [], [], 0)[0]) and not client.recv(1 << 20)
    return True


def test_idle_connections_make_room_for_a_reader(monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    with serve([], "0") as url, ExitStack() as stack:
        idle = [stack.enter_context(connect(url)) for _ in range(100)]
        assert ask(url, "/api/v1/monitors").status == 200
        wait_for(lambda: sum(map(is_closed, idle)) >= 80, timeout=5)
        assert not is_closed(idle[-1])


@pytest.mark.parametrize("start", [b"", b"GET / HTTP/1.1\r\nX: "])
def test_a_request_that_never_ends_is_cut_off(monkeypatch, start):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.2)

    def drip():
        with suppress(ConnectionError):
            client.send(b"x" if start else b"")
        return is_closed(client)

    with serve([], "0") as url, connect(url) as client:
        client.sendall(start)
        wait_for(drip, timeout=10)


def test_an_answer_that_is_never_read_is_cut_off(monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.2)
    aborted, abort = [], connections.LimitedProtocol._abort
    monkeypatch.setattr(connections.LimitedProtocol, "_abort", lambda it: aborted.append(abort(it)))
    with serve([], "0") as url, connect(url) as client:
        client.sendall(b"GET /plotly.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5)
        wait_for(lambda: aborted, timeout=10)
