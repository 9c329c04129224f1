"""Every message that the broker kept is counted once, whatever fails."""

import json
import random
import resource
import shutil
import sqlite3
import threading
import time
from functools import partial

import pytest

from streammetrics_adapters.mqtt import session
from streammetrics_adapters.mqtt.session import Session
from streammetrics_adapters.records.store import Store
from streammetrics_adapters.sources.mqtt import repeats
from tests.brokers import wait_for
from tests.monitor.offline import Offline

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


def test_a_batch_is_on_the_disk_before_it_is_acknowledged(mosquitto, live, tmp_path, monkeypatch):
    acknowledge, promised = Session.acknowledge, [0]

    def copy_the_files_first(session, batch):
        promised.append(promised[-1] + len(batch))
        shutil.copytree(tmp_path / "default", tmp_path / f"after {promised[-1]}" / "default")
        acknowledge(session, batch)

    monkeypatch.setattr(Session, "acknowledge", copy_the_files_first)
    live.start(mosquitto.url)
    for received in (10, 20):
        mosquitto.publish("p/a", pairs(10))
        live.after(received)
    live.stop()
    assert promised[-1] == 20
    for count in promised[1:]:
        survivor = Offline(tmp_path / f"after {count}")
        survivor.crash()
        assert survivor.view().total.n == count


@pytest.mark.parametrize("written", [False, True])
def test_a_failed_write_is_made_good(mosquitto, live, monkeypatch, written):
    append = Store.append

    def fail_once(store, data):
        monkeypatch.undo()
        if written:  # as when only the sync fails
            append(store, data)
        raise sqlite3.OperationalError("disk I/O error")

    live.start(mosquitto.url)
    monkeypatch.setattr(Store, "append", fail_once)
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


def test_a_broker_that_falls_behind_with_acknowledgements_is_left_in_time(
    mosquitto, relay, live, monkeypatch, caplog
):
    for module in (session, repeats):
        monkeypatch.setattr(module, "MAX_RESENT", 700)
    monkeypatch.setattr(session, "_BATCH_MESSAGES", 100)
    caplog.set_level("INFO", "streammetrics")
    live.start(relay.url)
    mosquitto.publish("p/a", pairs(500))
    live.after(500)
    relay.to_broker = lambda data: b""
    mosquitto.publish("p/a", pairs(900))
    wait_for(lambda: "taken in parts" in caplog.text)
    relay.cut()
    assert live.settled(mosquitto).total.n == 1400
