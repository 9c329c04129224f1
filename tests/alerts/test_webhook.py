import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from streammetrics_adapters.alerts import channels, delivery, incidents
from tests.alerts.harness import Harness
from tests.brokers import wait_for


class Receiver(BaseHTTPRequestHandler):
    """Answers with the server's `statuses` in turn, and then 200. None is no answer."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.posts.append(body | {"login": self.headers["Authorization"]})
        if status is None:
            self.server.released.wait()
        else:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(incidents, "QUIET", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.statuses, server.posts, server.released = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def rig(server):
    url = f"http://ops:s%40cret@127.0.0.1:{server.server_port}/t0ken"
    rig = Harness("max_error > 5 per group", task="regression", window="1", by="site", webhook=url)
    yield rig
    rig.supervisor.close()


def fire_and_resolve(rig, group="a"):
    for error in (9, 0):
        rig.pairs([0], [error], group)
        assert rig.wait()


def states(server, count):
    wait_for(lambda: len(server.posts) >= count)
    return [post["state"] for post in server.posts]


def test_failures_are_tried_again_in_order_and_the_url_stays_secret(rig, server, caplog):
    server.statuses += [503, 429]
    fire_and_resolve(rig)
    assert states(server, 4) == ["firing", "firing", "firing", "resolved"]
    assert len({post["id"] for post in server.posts}) == 2
    assert server.posts[0]["login"] == "Basic b3BzOnNAY3JldA=="
    assert "status 503" in caplog.text
    assert "cret" not in caplog.text
    assert "t0ken" not in caplog.text


@pytest.mark.parametrize("status", [404, 302])
def test_a_refusal_is_logged_and_holds_up_no_later_event(rig, server, caplog, status):
    server.statuses.append(status)
    fire_and_resolve(rig)
    assert states(server, 2) == ["firing", "resolved"]
    assert f"status {status}; dropped" in caplog.text


def test_a_receiver_that_hangs_is_timed_out(rig, server, monkeypatch):
    monkeypatch.setattr(channels, "TIMEOUT", 0.3)
    server.statuses.append(None)
    fire_and_resolve(rig)
    wait_for(lambda: server.posts and server.posts[-1]["state"] == "resolved")
    assert states(server, 3)[:2] == ["firing", "firing"]


def test_the_stream_goes_on_meanwhile_and_what_waits_survives_a_restart(rig, server):
    server.statuses.append(None)
    fire_and_resolve(rig)
    assert states(server, 1) == ["firing"]
    rig.restart()
    assert states(server, 3) == ["firing", "firing", "resolved"]


def test_a_groups_name_cannot_mention_or_link_in_a_chat(rig, server):
    fire_and_resolve(rig, "<!channel> @all [x](y)")
    states(server, 1)
    assert server.posts[0]["group"] == "<!channel> @all [x](y)"
    assert server.posts[0]["text"].startswith("model: alert firing: max_error is 9")
    assert not set("<>@[]") & set(server.posts[0]["text"])
