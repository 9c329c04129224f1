import base64
import csv
import json
import time
from urllib.parse import urlsplit

import pytest
from sklearn.metrics import f1_score, roc_auc_score

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.server.app import serve
from tests.brokers import wait_for
from tests.monitor.fed import Fed, ask, column, scored

NORTH, SOUTH = scored(300), scored(200, "south", noise=4, seed=1)
PATHS = ["/", "/page.js", "/page.json", "/ready", "/metrics", "/api/v1/monitors/fraud", "/absent"]


@pytest.fixture(scope="module")
def monitors():
    with Fed(name="fraud", by="site", time="t") as fraud, Fed(name="idle") as idle:
        yield [fraud.send([*NORTH, *SOUTH, b"not json"]), idle]


@pytest.fixture(scope="module")
def url(monitors):
    with serve(monitors, "0") as url:
        yield url


def api(url, path):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(ask(url, f"/api/v1/monitors{path}").text, parse_constant=refuse)


def test_a_monitors_figures_are_scikit_learns(url):
    answer, y, p = api(url, "/fraud"), column(NORTH + SOUTH, "y"), column(NORTH + SOUTH, "p")
    for scope in ("total", "window"):
        assert answer[scope]["n"] == 500
        assert answer[scope]["roc_auc"] == pytest.approx(roc_auc_score(y, p))
        assert answer[scope]["f1"] == pytest.approx(f1_score(y, [x >= 0.5 for x in p]))
    low, high = answer["intervals"]["f1"]
    assert low < answer["window"]["f1"] < high
    counts = {"received": 501, "rejected": 1, "duplicate": 0, "pending": 0, "expired": 0}
    assert answer["messages"] == counts
    assert "not json" in answer["stream"]["rejections"][0]["example"]


def test_what_is_undefined_is_null(url):
    fraud, idle = api(url, "")
    assert (fraud["state"], idle["state"]) == ("live", "waiting")
    assert idle["total"]["n"] == 0
    assert idle["window"]["f1"] is None


def test_groups_and_history_add_up(url):
    groups = {group["name"]: group["values"]["n"] for group in api(url, "/fraud/groups")}
    assert groups == {"north": 300, "south": 200}
    periods = api(url, "/fraud/history?group=south&step=5m")
    assert sum(period["values"]["n"] for period in periods) == 200
    assert {period["end"] - period["start"] for period in periods} == {300}
    assert api(url, f"/fraud/history?since={time.time() + 3600:.0f}") == []


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/fruad", 404, "did you mean 'fraud'?"),
        ("/fraud/history?step=soon", 400, "step='soon'"),
        ("/fraud/history?step=nan", 400, "step='nan'"),
        ("/fraud/history?since=then", 400, "since='then'"),
        ("/fraud/history?sinse=0", 400, "did you mean 'since'?"),
        ("/fraud/history?model=b", 404, "has no model 'b'"),
        ("/fraud/alerts?limit=0", 400, "limit='0'"),
        ("/fraud/samples?segment=x", 400, "names no segment"),
        ("/fraud/samples?group=nort", 404, "did you mean 'north'?"),
        ("/fraud/history?group=nort", 404, "did you mean 'north'?"),
    ],
)
def test_a_wrong_question_is_explained(url, path, status, words):
    answer = ask(url, f"/api/v1/monitors{path}")
    assert answer.status == status
    assert words in json.loads(answer.text)["error"]


def test_mistakes_are_downloaded_as_csv(url):
    answer = ask(url, "/api/v1/monitors/fraud/samples?wrong=true&group=south")
    assert answer.getheader("Content-Disposition").startswith("attachment")
    rows = list(csv.DictReader(answer.text.splitlines()))
    wrong = [record for record in SOUTH if (record["p"] >= 0.5) != record["y"]]
    assert sorted(float(row["p"]) for row in rows) == sorted(column(wrong, "p"))
    assert len(ask(url, "/api/v1/monitors/fraud/samples?limit=7").text.splitlines()) == 1 + 7
    assert ask(url, "/api/v1/monitors/idle/samples?wrong").status == 200


def test_past_alerts_are_listed():
    with Fed(alert="accuracy < 0.9") as monitor, serve([monitor], "0") as url:
        monitor.send([{"y": 0, "p": 0.9}] * 200)
        (event,) = wait_for(lambda: api(url, "/default/alerts"))
        assert (event["rule"], event["state"]) == ("accuracy < 0.9", "firing")
        assert api(url, f"/default/alerts?since={time.time() + 60:.0f}") == []


def test_ready_means_that_every_monitor_is_subscribed(url, monitors):
    monitors[1].report("connecting", "")
    answer = ask(url, "/ready")
    monitors[1].report("live", "")
    assert (answer.status, answer.text) == (503, "fraud: live\nidle: connecting\n")
    assert ask(url, "/ready").status == 200


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_it_is_read_only(url, method):
    assert [ask(url, path, method).status for path in PATHS[:-1]] == [405] * 6


def test_it_listens_on_loopback_and_answers_to_local_names_only(url):
    address = urlsplit(url)
    assert address.hostname == "127.0.0.1"
    for host in ("localhost", f"LocalHost:{address.port}", "[::1]:9000"):
        assert ask(url, "/ready", Host=host).status == 200
    for host in ("other.invalid", "localhost.other.invalid", "localhost:1@other.invalid", ""):
        assert {ask(url, path, Host=host).status for path in PATHS} == {400}


def test_the_page_may_load_nothing_from_elsewhere(url):
    assert "default-src 'self'" in ask(url).getheader("Content-Security-Policy")


@pytest.mark.parametrize("token", [None, "", " \n"])
def test_another_address_needs_a_token(token):
    with pytest.raises(InputError, match="STREAMMETRICS_HTTP_TOKEN"), serve([], "0.0.0.0:0", token):
        pass


def test_a_token_guards_every_path(monitors):
    def basic(secret):
        return f"Basic {base64.b64encode(f'anyone:{secret}'.encode()).decode()}"

    with serve(monitors, "0", "s3:cret") as url:
        assert {ask(url, path).status for path in PATHS} == {401}
        for wrong in ("Bearer s3", "Bearer é", "s3:cret", "Basic x", basic("s3")):
            assert ask(url, "/ready", Authorization=wrong).status == 401
        for right in ("Bearer s3:cret", basic("s3:cret")):
            assert ask(url, "/ready", Authorization=right, Host="proxy.invalid").status == 200


@pytest.mark.parametrize(
    "address", ["localhost", "localhost:http", "localhost:99999", "http://a:1"]
)
def test_a_wrong_address_is_explained(address):
    with pytest.raises(InputError, match="is not HOST:PORT"), serve([], address):
        pass


def test_a_port_that_is_taken_is_explained(url):
    with pytest.raises(InputError, match="choose another --http"), serve([], urlsplit(url).netloc):
        pass
