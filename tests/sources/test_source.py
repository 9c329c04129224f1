"""The MQTT source on real Mosquitto brokers that limit, refuse and interrupt it."""

import pytest
from paho.mqtt import subscribe

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.sources.mqtt import end_sessions, source
from streammetrics_adapters.sources.source import Kind, Stalled
from tests.brokers import wait_for

VERSIONS = ["5", "3.1.1"]
PUBLISHING = {"results_topic": "r", "status_topic": "r/status", "alert_topic": "alerts"}


def numbered(count):
    return [b"%d" % i for i in range(count)]


def retained(broker, topic):
    return subscribe.simple(topic, hostname="127.0.0.1", port=broker.port).payload


def test_the_narrower_filter_says_what_a_topic_holds(mosquitto, feed):
    feed.start(mosquitto.url, ["p/#", "both"], label_topics=["p/+/label", "both"])
    for topic in ("p/a", "p/a/label", "both"):
        mosquitto.publish(topic, [b"1"])
    assert feed.after(3).kinds == {
        "p/a": Kind.PREDICTION,
        "p/a/label": Kind.LABEL,
        "both": Kind.PREDICTION | Kind.LABEL,
    }


def test_topics_may_change_between_runs(mosquitto, feed):
    feed.start(mosquitto.url, ["old", "+/a"])
    feed.stop()
    mosquitto.publish("old", [b"queued"])
    inlet = feed.start(mosquitto.url, ["p/#", *(f"more/{i}" for i in range(20))])
    for topic in ("p/a", "more/19", "q/a"):
        mosquitto.publish(topic, [topic.encode()])
    assert feed.settled(mosquitto) == [b"p/a", b"more/19"]
    assert inlet.said("Messages on 'old' were left out")


def test_two_monitors_share_widened_subscriptions(mosquitto, start_feed):
    inlets = [start_feed().start(mosquitto.url, ["$share/g/p/+", "$share/g/+/a"]) for _ in "ab"]
    mosquitto.publish("p/a", numbered(100))
    wait_for(lambda: sum(len(inlet.messages) for inlet in inlets) >= 100)
    assert sorted(inlets[0].payloads + inlets[1].payloads) == sorted(numbered(100))
    assert all(inlet.messages for inlet in inlets)


def test_a_queue_subscription_brings_topics_with_or_without_its_prefix(mosquitto, relay, feed):
    inlet = feed.start(relay.url, ["$queue/p"])
    assert inlet.said("does not know the prefix $queue/")
    mosquitto.publish("$queue/p", [b"1"])
    feed.after(1)
    relay.answer(b"\x30\x05\x00\x01p\x002")
    assert feed.after(2).messages == [("$queue/p", b"1"), ("p", b"2")]
    assert not inlet.notices


@pytest.mark.parametrize("client_id", [None, "prescribed"])
def test_thousands_of_alerts_all_arrive_in_order(mosquitto, feed, client_id):
    with mosquitto.listening("alerts") as heard:
        feed.inlet.alerts = {str(i): payload for i, payload in enumerate(numbered(1500))}
        inlet = feed.start(mosquitto.url, ["#"], client_id=client_id, **PUBLISHING)
        wait_for(lambda: not inlet.alerts and len(heard) >= 1500)
    assert heard == numbered(1500)
    assert feed.settled(mosquitto) == []


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("limit", ["max_qos 0", "max_packet_size 1000", "retain_available false"])
def test_a_brokers_limits_cost_no_message_and_no_other_alert(start_mosquitto, feed, limit, version):
    broker = start_mosquitto(limit)
    qos = 0 if limit == "max_qos 0" else 1
    with broker.listening("alerts") as heard:
        feed.inlet.alerts = {"long": b"x" * 2000, "short": b"y"}
        inlet = feed.start(broker.url, version=version, **PUBLISHING)
        broker.publish("p/a", numbered(200), qos=qos)
        wait_for(lambda: b"y" in heard and "short" not in inlet.alerts and inlet.notices)
    assert feed.after(200).payloads == numbered(200)
    assert not inlet.faults


@pytest.mark.parametrize("client_id", [None, "prescribed"])
def test_a_denied_alert_is_reported_and_kept_until_it_is_allowed(
    start_mosquitto, feed, tmp_path, client_id
):
    (acl := tmp_path / "acl").write_text("topic readwrite p/#\ntopic read alerts\n")
    broker = start_mosquitto(f"acl_file {acl}")
    feed.inlet.alerts = {"1": b"firing"}
    inlet = feed.start(broker.url, client_id=client_id, **PUBLISHING)
    wait_for(lambda: inlet.said("publish on 'alerts' (not authorized). The alerts are kept"))
    assert inlet.alerts
    broker.publish("p/a", numbered(100))
    assert feed.settled(broker) == numbered(100)
    assert not inlet.faults
    with broker.listening("alerts") as heard:
        acl.write_text("topic readwrite #\n")
        broker.reload()
        wait_for(lambda: heard and not inlet.alerts and not inlet.said("'alerts'"))


def test_a_broker_that_allows_one_connection_a_user_gets_one(start_mosquitto, feed):
    broker = start_mosquitto("use_username_as_clientid true")
    inlet = feed.start(broker.url.replace("//", "//monitor@"), **PUBLISHING)
    broker.username = "test"
    broker.publish("p/a", numbered(100))
    wait_for(lambda: feed.source._publishing.shared and inlet.state == "live")
    inlet.alerts = {"1": b"firing"}
    wait_for(lambda: not inlet.alerts)
    assert feed.settled(broker) == numbered(100)
    assert not inlet.faults


@pytest.mark.parametrize("version", VERSIONS)
def test_another_client_with_the_same_id_is_a_fault(mosquitto, start_feed, version):
    inlets = [start_feed().start(mosquitto.url, client_id="same", version=version) for _ in "ab"]
    wait_for(lambda: all(inlet.faults and inlet.said("id, same.") for inlet in inlets))


def test_the_brokers_keep_alive_is_honoured(mosquitto, relay, feed):
    sent = []
    relay.to_client = lambda data: b"\x20\x06\x00\x00\x03\x13\x00\x01" if data[0] == 0x20 else data
    relay.to_broker = lambda data: sent.append(data) or data
    feed.start(relay.url)
    wait_for(lambda: b"\xc0\x00" in sent, timeout=15)


@pytest.mark.parametrize("written", [False, True])
def test_nothing_is_acknowledged_while_the_monitor_cannot_store(mosquitto, relay, feed, written):
    inlet, sent = feed.start(relay.url), []
    submit = inlet.submit

    def fail(batch):
        if written and not sent:  # as when only the sync fails
            sent.append(b"")
            submit(batch)
        raise Stalled("the disk is full")

    inlet.submit = fail
    if not written:
        relay.to_broker = lambda data: sent.append(data) or data
    mosquitto.publish("p/a", [b"x"] * 100)
    wait_for(lambda: inlet.state == "stalled")
    assert not any(sent)
    inlet.submit = submit
    assert feed.settled(mosquitto) == [b"x"] * 100
    wait_for(lambda: inlet.state == "live")


def test_a_backlog_is_reported_until_the_broker_has_no_more(mosquitto, feed):
    inlet = feed.start(mosquitto.url)
    assert inlet.backlog
    wait_for(lambda: not inlet.backlog)


def test_a_broker_that_falls_behind_with_acknowledgements_is_left_in_time(
    mosquitto, relay, feed, monkeypatch, caplog
):
    monkeypatch.setattr(source, "MAX_IN_DOUBT", 600)
    caplog.set_level("INFO", "streammetrics")
    feed.start(relay.url)
    relay.to_broker = lambda data: b""
    mosquitto.publish("p/a", [b"x"] * 900)
    wait_for(lambda: "backlog in parts" in caplog.text)
    relay.cut()
    assert feed.settled(mosquitto) == [b"x"] * 900


def test_reconnecting_on_purpose_is_no_fault(mosquitto, feed, monkeypatch):
    monkeypatch.setattr(source, "MAX_IN_DOUBT", 1)
    inlet = feed.start(mosquitto.url)
    for count in range(1, 6):
        mosquitto.publish("p/a", [b"x"])
        feed.after(count)
    assert feed.settled(mosquitto) == [b"x"] * 5
    assert not inlet.notices


def test_ending_the_sessions_leaves_nothing_at_the_broker(mosquitto, feed):
    inlet = feed.start(mosquitto.url, **PUBLISHING)
    assert retained(mosquitto, "r/status") == b"online"
    feed.stop()
    end_sessions(feed.options, inlet.saved("client id").decode())
    mosquitto.stop()
    stored = (mosquitto.folder / "mosquitto.db").read_bytes()
    assert b"streammetrics" not in stored
    assert b"r/status" not in stored


def test_a_refusal_is_reported(locked_mosquitto, feed):
    with pytest.raises(InputError, match="refused a client with no user name"):
        feed.start(locked_mosquitto.url)
    assert feed.inlet.state == "refused"
