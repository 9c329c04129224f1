import json
import logging
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from apprise.plugins import discord, google_chat, pagerduty

from streammetrics_adapters.alerts import channels, delivery, incidents
from streammetrics_adapters.errors import InputError
from tests.alerts.harness import Harness
from tests.brokers import wait_for

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it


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


def fleet(server, **options):
    channel = options or {"webhook": f"http://127.0.0.1:{server.server_port}/"}
    rig = Harness("accuracy < 0.9", by="machine", window="200", **channel)
    rig.supervisor.page_url = "https://quality.example/"
    rig.subject = {"mistakes": lambda group: [f"{group}-1", "<@U1>"]}
    return rig


def test_one_failure_on_fifty_machines_is_one_message_and_its_end_is_another(server, monkeypatch):
    monkeypatch.setattr(incidents, "QUIET", 2)
    rig = fleet(server)
    for accuracy in (0.4, 1):
        for machine in range(50):
            rig.accuracy(0 if (machine, accuracy) == (1, 0.4) else accuracy, f"m{machine}")
            if machine % 10 == 9:
                rig.wait(1 if machine < 20 else 20)
            if machine == 25:
                rig.restart()
    wait_for(lambda: server.posts and server.posts[-1]["state"] == "resolved")
    rig.supervisor.close()
    firing, resolved = {post["id"]: post for post in server.posts}.values()
    assert len(rig.published) == 102
    assert (firing["group"], firing["worst_groups"][0]) == (None, {"group": "m1", "value": 0})
    assert firing["link"] == "https://quality.example/?monitor=model&metric=accuracy"
    assert (firing["incident"], firing["examples"][0]) == (resolved["incident"], "None-1")
    assert resolved["link"] == firing["link"]
    assert (resolved["group"], resolved["group_count"]) == (None, 50)


def test_a_later_failure_is_told_while_another_machine_still_fires(server):
    rig = Harness(
        "accuracy < 0.9 per group",
        by="machine",
        window="200",
        webhook=f"http://127.0.0.1:{server.server_port}/",
    )
    for machine, accuracy, seconds in [("a", 0.3, 1), ("b", 0.3, 1), ("c", 0.1, 40), ("b", 1, 1)]:
        rig.accuracy(accuracy, machine)
        rig.wait(seconds)
    rig.accuracy(1, "c")
    rig.wait()
    states(server, 3)
    rig.supervisor.close()
    told = [(post["state"], post["group"], post["group_count"]) for post in server.posts]
    assert told == [("firing", "a", 1), ("firing", "c", 2), ("resolved", "c", 2)]


def test_apprise_gets_plain_text_and_its_failures_are_tried_again_in_secret(server, caplog):
    caplog.set_level(logging.INFO)
    server.statuses.append(500)
    rig = fleet(server, notify=f"json://127.0.0.1:{server.server_port}/t0ken")
    rig.accuracy(0.3, "@everyone [x](http://y)")
    rig.wait()
    wait_for(lambda: len(server.posts) == 2)
    rig.supervisor.close()
    *lines, link = server.posts[1]["message"].splitlines()
    assert (server.posts[1]["title"], server.posts[1]["type"]) == (
        "model: accuracy below 0.9",
        "failure",
    )
    assert [line.split(":")[0] for line in lines] == ["Firing", "Worst groups", "Example ids"]
    assert not re.search(r"[<>@\[\]]|://", "".join(lines))
    assert link == "https://quality.example/?monitor=model&metric=accuracy"
    assert "number 1 (JSON): it was not delivered" in caplog.text
    assert "t0ken" not in caplog.text


@pytest.mark.parametrize(
    ("service", "url", "field"),
    [
        (discord.NotifyDiscord, f"discord://{'1' * 24}/{'t' * 64}", "content"),
        (google_chat.NotifyGoogleChat, "gchat://workspace/key/token", "text"),
    ],
)
def test_a_chat_gets_its_own_format_and_no_mention(server, monkeypatch, service, url, field):
    monkeypatch.setattr(service, "notify_url", f"http://127.0.0.1:{server.server_port}")
    rig = fleet(server, notify=url)
    rig.accuracy(0.3, "@everyone <users/all>")
    rig.wait()
    wait_for(lambda: server.posts)
    rig.supervisor.close()
    assert "accuracy is 0." in server.posts[0][field]
    assert not re.search("@|<users", json.dumps(server.posts))


def test_the_end_of_an_incident_closes_its_page_at_pagerduty(server, monkeypatch):
    mock = f"http://127.0.0.1:{server.server_port}/"
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, mock)
    rig = fleet(server, notify="pagerduty://integration@key")
    for accuracy in (0.3, 1):
        rig.accuracy(accuracy, "a")
        rig.wait()
    wait_for(lambda: len(server.posts) == 2)
    rig.supervisor.close()
    assert [post["event_action"] for post in server.posts] == ["trigger", "resolve"]
    assert server.posts[0]["dedup_key"] == server.posts[1]["dedup_key"]


def test_a_url_that_apprise_does_not_know_is_refused_without_being_quoted():
    with pytest.raises(InputError, match="number 1 is not a URL that Apprise knows") as refusal:
        Harness(notify="nothing://s3cret")
    assert "s3cret" not in str(refusal.value)
