"""Every message that the broker kept is counted once, whatever fails."""

import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial

import msgspec
import pytest

from streammetrics_adapters.monitor.checkpointer import Checkpointer
from streammetrics_adapters.monitor.core import Core
from streammetrics_adapters.mqtt.connection import BrokerConnection
from tests.brokers import COMMAND, wait_for

FLAGS = ["--topic", "p/#", "--task", "binary", "--true", "y", "--pred", "s"]
VERSIONS = ["5", "3.1.1"]


def pairs(count):
    """Only four different payloads, so that nothing but the protocol tells messages apart."""
    return [{"y": i % 2, "s": 0.75 if i % 4 < 2 else 0.25} for i in range(count)]


def kill_while(publishing, monitor, kills):
    publisher, rng = threading.Thread(target=publishing), random.Random(0)
    publisher.start()

    def is_counting(since):
        return monitor.summary()["messages"]["received"] > since or not publisher.is_alive()

    for _ in range(kills):
        wait_for(partial(is_counting, monitor.summary()["messages"]["received"]))
        time.sleep(rng.uniform(0, 0.02))
        monitor.kill()
        monitor.start(ready=False)
    publisher.join()


def settled(monitor, broker):
    broker.publish("p/end", [b"the end"])
    wait_for(lambda: monitor.summary()["messages"]["rejected"])
    return monitor.summary()


@pytest.mark.parametrize("version", VERSIONS)
def test_kills_lose_and_repeat_nothing_without_ids(mosquitto, watch, version):
    monitor = watch(mosquitto.url, *FLAGS, "--mqtt-version", version).start()
    kill_while(lambda: mosquitto.publish("p/a", pairs(20_000)), monitor, kills=3)
    summary = settled(monitor, mosquitto)
    assert summary["messages"]["received"] == 20_001
    assert summary["total"]["n"] == summary["window"]["n"] == 20_000
    assert summary["total"]["accuracy"] == 0.5
    history = json.loads(monitor.get("/api/v1/monitors/default/history"))
    assert sum(period["values"]["n"] for period in history) == 20_000


def test_kills_lose_and_repeat_nothing_in_a_join(mosquitto, watch):
    def publish():
        for start in range(0, 10_000, 1000):
            mosquitto.publish("p/a", [{"id": start + i, "s": 0.9} for i in range(1000)])
            mosquitto.publish("l", [{"id": start + 500 + i, "y": i % 2} for i in range(1000)])

    monitor = watch(mosquitto.url, *FLAGS, "--id", "id", "--label-topic", "l").start()
    kill_while(publish, monitor, kills=3)
    summary = settled(monitor, mosquitto)
    assert (summary["total"]["n"], summary["total"]["accuracy"]) == (9500, 0.5)
    counts = {"received": 20_001, "rejected": 1, "duplicate": 0, "pending": 1000, "expired": 0}
    assert summary["messages"] == counts


def test_kills_keep_the_latest_of_corrected_labels(mosquitto, watch):
    def publish():
        for start in range(0, 6000, 1000):
            ids = range(start, start + 1000)
            mosquitto.publish("p/a", [{"id": i, "s": 0.9} for i in ids])
            for wrong in (1, 2, 4):  # a half of the labels change, and then a quarter
                labels = [
                    {"id": i, "y": int(i % wrong > 0)} for i in ids if i % wrong == wrong // 2
                ]
                mosquitto.publish("l", labels)

    monitor = watch(mosquitto.url, *FLAGS, "--id", "id", "--label-topic", "l").start()
    kill_while(publish, monitor, kills=3)
    assert settled(monitor, mosquitto)["messages"]["received"] == 6000 + 10_500 + 1
    assert_comes_to(monitor, 6000, 4500)


def history_and_total(monitor, key):
    """The number of samples and the sum of a key over them, by the history and by the total."""
    history = json.loads(monitor.get("/api/v1/monitors/default/history"))
    parts = [period["values"] for period in history], [monitor.summary()["total"]]
    return [
        (sum(v["n"] for v in part), round(sum(v["n"] * (v[key] or 0) for v in part)))
        for part in parts
    ]


def assert_comes_to(monitor, samples, right):
    with suppress(AssertionError):  # the past is computed again a moment later
        wait_for(lambda: history_and_total(monitor, "accuracy") == [(samples, right)] * 2, 60)
    assert history_and_total(monitor, "accuracy") == [(samples, right)] * 2


@pytest.fixture
def old_log(tmp_path):
    """200,000 rows over 20 days. A half are right at a threshold of 0.5, and all at 0.2."""
    path, start = tmp_path / "log.csv", int(time.time()) - 21 * 86_400
    rows = (f"{i},{start + 8 * i},g{i % 50},1,{0.75 if i % 2 else 0.25}" for i in range(200_000))
    path.write_text("\n".join(["id,t,g,y,s", *rows]) + "\n")
    return path


def start_import(monitor, log):
    command = [*COMMAND, "import", "default", log]
    return subprocess.Popen(command, env=os.environ | monitor.env, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("victims", ["monitor", "import", "monitor import"])
def test_an_import_that_is_killed_and_repeated_counts_each_row_once(watch, old_log, victims):
    monitor = watch(*FLAGS[2:], "--time", "t").start()
    with start_import(monitor, old_log) as importing:
        wait_for(lambda: monitor.summary()["total"]["n"])
        if "import" in victims:
            importing.kill()
        if "monitor" in victims:
            monitor.kill()
    if victims == "monitor":  # the command goes on by itself
        assert importing.returncode == 0
    else:
        assert start_import(monitor, old_log).wait() == 0
    assert_comes_to(monitor.start() if "monitor" in victims else monitor, 200_000, 100_000)


KILLED_IN_A_REBUILD = """
import os, signal, sys
from streammetrics_adapters.monitor import core, maintenance, settings
from streammetrics_adapters.options import build

maintenance._STEP_SECONDS = 0
options = {"task": "binary", "true": "y", "pred": "s", "time": "t", "window": "30d"}
options |= {"by": "g", "threshold": 0.2}
monitor = core.Core(build(settings.Settings, options), alerts=False)
for step in range(int(sys.argv[1]) + 20):
    if step == int(sys.argv[1]):
        monitor.checkpoint()
    monitor.step()
assert monitor.view().rebuilding is not None
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_kills_during_a_rebuild_lose_and_repeat_nothing(watch, old_log):
    flags = [*FLAGS[2:], "--time", "t", "--window", "30d", "--by", "g"]
    monitor = watch(*flags).start()
    assert start_import(monitor, old_log).wait() == 0
    monitor.kill()
    for steps_before_a_checkpoint in ("0", "30", "500"):
        command = [sys.executable, "-c", KILLED_IN_A_REBUILD, steps_before_a_checkpoint]
        assert subprocess.call(command, env=os.environ | monitor.env) == -signal.SIGKILL
    changed = watch(*flags, "--threshold", "0.2").start()
    assert_comes_to(changed, 200_000, 200_000)
    window = wait_for(lambda: (s := changed.summary())["rebuilding"] is None and s["window"])
    assert (window["n"], window["accuracy"], changed.summary()["groups"]) == (200_000, 1, 50)


def test_what_http_confirmed_outlasts_a_kill(watch):
    monitor = watch(*FLAGS[2:], "--id", "id", env={"STREAMMETRICS_WRITE_TOKEN": "token"}).start()
    posts = {"predictions": {"s": 0.9}, "labels": {"y": 1}}
    for path, half in posts.items():
        records = [{"id": i} | half for i in range(1000)]
        assert monitor.post(path, json.dumps(records), "token") == {
            "accepted": 1000,
            "rejected": [],
        }
        monitor.kill()
        monitor.start()
    assert monitor.summary()["total"]["n"] == 1000


def test_a_batch_is_on_the_disk_before_it_is_acknowledged(mosquitto, live, tmp_path, monkeypatch):
    acknowledge, promised = BrokerConnection.acknowledge, [0]

    def copy_the_files_first(connection, deliveries):
        promised.append(promised[-1] + len(deliveries))
        with live.monitor.working():
            shutil.copytree(tmp_path / "default", tmp_path / f"after {promised[-1]}" / "default")
        acknowledge(connection, deliveries)

    monkeypatch.setattr(BrokerConnection, "acknowledge", copy_the_files_first)
    settings = live.start(mosquitto.url).settings
    for received in (10, 20):
        mosquitto.publish("p/a", pairs(10))
        wait_for(lambda count=received: promised[-1] == count)
    live.stop()
    for count in promised[1:]:
        copied = msgspec.structs.replace(settings, state=str(tmp_path / f"after {count}"))
        with closing(Core(copied)) as survivor:
            assert survivor.view().total.n == count


@pytest.mark.parametrize("written", [False, True])
def test_a_failed_write_is_made_good(mosquitto, live, monkeypatch, written):
    record = Checkpointer.record

    def fail_once(*arguments):
        monkeypatch.undo()
        if written:  # as when only the sync fails
            record(*arguments)
        raise sqlite3.OperationalError("disk I/O error")

    live.start(mosquitto.url)
    monkeypatch.setattr(Checkpointer, "record", fail_once)
    mosquitto.publish("p/a", pairs(100))
    assert live.settled(mosquitto).total.n == 100


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_stalls_the_monitor_until_there_is_room(mosquitto, watch):
    monitor = watch(mosquitto.url, *FLAGS).start()
    mosquitto.publish("p/a", pairs(100))
    monitor.after(100)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(monitor.process.pid, resource.RLIMIT_FSIZE, (4000, unlimited))
    mosquitto.publish("p/a", pairs(900))
    wait_for(lambda: monitor.summary()["stream"]["connection"] == "stalled")
    assert monitor.summary()["total"]["n"] == 100
    assert monitor.get("/ready") is None
    wait_for(lambda: "acknowledging nothing" in monitor.errors.read_text())
    resource.prlimit(monitor.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert settled(monitor, mosquitto)["total"]["n"] == 1000


@pytest.mark.parametrize("version", VERSIONS)
def test_messages_whose_acknowledgements_were_lost_count_once(mosquitto, relay, live, version):
    live.start(relay.url, mqtt_version=version)
    relay.to_broker = lambda data: b""
    mosquitto.publish("p/a", pairs(12))
    live.after(12)
    relay.to_client = lambda data: b""
    mosquitto.publish("p/a", pairs(4))
    relay.cut()
    view = live.settled(mosquitto)
    assert (view.total.n, view.messages.redelivered) == (16, 12)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_broker_restart_loses_and_repeats_nothing(mosquitto, relay, live, version):
    monitor = live.start(relay.url, mqtt_version=version)
    relay.to_broker = lambda data: b""
    mosquitto.publish("p/a", pairs(12))
    live.after(12)
    mosquitto.stop()
    wait_for(lambda: monitor.connection.state == "connecting")
    relay.cut()
    mosquitto.start().publish("p/a", pairs(100))
    view = live.settled(mosquitto)
    assert (view.total.n, view.notices) == (112, ())


def test_a_lost_session_is_reported(mosquitto, live, caplog):
    monitor = live.start(mosquitto.url)
    assert not monitor.view().notices
    mosquitto.stop()
    (mosquitto.folder / "mosquitto.db").unlink()
    mosquitto.start()
    (notice,) = wait_for(lambda: monitor.view().notices)
    assert "lost this monitor's session" in notice.text
    assert notice.text in caplog.text


def test_a_label_that_waited_at_the_broker_is_not_late(mosquitto, live):
    options = {"id": "id", "label_topic": "l", "default_label": "0", "mqtt_version": "3.1.1"}
    live.start(mosquitto.url, wait="1s", **options)
    mosquitto.publish("p/a", [{"id": i, "s": 0.9} for i in range(201)])
    deadline = live.after(201).time + 1
    live.stop()
    mosquitto.publish("l", [{"id": i, "y": 1} for i in range(200)])
    wait_for(lambda: time.time() > deadline)
    monitor = live.start(mosquitto.url, wait="1s", **options)
    wait_for(lambda: monitor.view().total.n == 201)
    labelling = monitor.view().labelling
    assert (labelling.labelled, labelling.defaulted) == (200, 1)
