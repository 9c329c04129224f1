"""The MQTT source on brokers that resend and refuse in other ways than Mosquitto."""

import threading
import time
import uuid
from collections import Counter

import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.sources.mqtt import end_sessions
from tests.brokers import wait_for
from tests.sources.relay import Relay
from tests.sources.test_source import PUBLISHING, numbered


@pytest.fixture
def topic():
    return uuid.uuid4().hex


def with_lost_acknowledgements(broker, feed, topic, payloads):
    """The inlet, after the connection was cut four times with acknowledgements on their way."""
    with Relay(broker.port) as relay:
        inlet = feed.start(broker.url.replace(str(broker.port), relay.url.split(":")[-1]), [topic])
        publisher = threading.Thread(target=broker.publish, args=[topic, payloads])
        publisher.start()
        for cut in range(1, 5):
            feed.after(cut * 200)
            relay.to_broker = lambda data: b""
            time.sleep(0.3)
            connections = relay.connections
            relay.cut()
            wait_for(lambda before=connections: relay.connections > before)
        publisher.join()
        feed.settled(broker, topic)
        time.sleep(5)  # NATS resends only once its ack_wait is over
        feed.stop()
    inlet.messages = [message for message in inlet.messages if not message[1].startswith(b"end")]
    return inlet


def test_messages_that_differ_are_stored_once(broker, feed, topic):
    inlet = with_lost_acknowledgements(broker, feed, topic, numbered(8000))
    assert Counter(inlet.payloads) == Counter(numbered(8000))
    assert inlet.redelivered
    assert not inlet.uncertain


def test_equal_messages_are_exact_or_shown_as_uncertain(broker, feed, topic):
    inlet = with_lost_acknowledgements(broker, feed, topic, [b"x"] * 8000)
    assert abs(len(inlet.messages) - 8000) <= inlet.uncertain
    assert inlet.said("could not be told from equal ones") == bool(inlet.uncertain)


def test_retained_messages_are_stored_once(broker, feed, topic):
    broker.publish(topic, [b"before"], retain=True)
    feed.start(broker.url, [topic])
    feed.after(1)
    broker.publish(topic, [b"during", b"during"], retain=True)
    feed.after(3)
    feed.stop()
    broker.publish(topic, [b"between"], retain=True)
    feed.start(broker.url, [topic])
    broker.publish(topic, [b"after"], retain=True)
    feed.after(5)
    expected = [b"before", b"during", b"during", b"between", b"after"]
    assert Counter(feed.settled(broker, topic)) == Counter(expected)


def test_alerts_arrive_and_a_session_can_be_ended(broker, feed, topic):
    with broker.listening("alerts") as heard:
        feed.inlet.alerts = {"1": b"firing"}
        inlet = feed.start(broker.url, [topic], **PUBLISHING)
        wait_for(lambda: heard == [b"firing"] and not inlet.alerts)
    feed.stop()
    end_sessions(feed.options, inlet.saved("client id").decode())
    assert feed.start(broker.url, [topic]).said("has lost this monitor's session")


def test_another_client_with_the_same_id_is_a_fault(broker, start_feed, topic):
    inlets = [start_feed().start(broker.url, [topic], client_id=topic) for _ in "ab"]
    wait_for(lambda: all(inlet.faults for inlet in inlets))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize("prescribed", [False, True])
def test_a_user_who_may_not_publish_misses_nothing(rabbitmq, feed, topic, prescribed, version):
    feed.inlet.alerts = {"1": b"firing"}
    url, client_id = (
        rabbitmq.url.replace("test:test", "reader:reader"),
        topic if prescribed else None,
    )
    inlet = feed.start(url, [topic], client_id=client_id, version=version, **PUBLISHING)
    rabbitmq.publish(topic, numbered(5000))
    assert Counter(feed.settled(rabbitmq, topic)) == Counter(numbered(5000))
    wait_for(lambda: inlet.said("does not let this monitor publish"))
    assert inlet.alerts
    assert not inlet.faults


def test_a_short_session_is_reported(rabbitmq, feed, topic):
    assert feed.start(rabbitmq.url, [topic]).said("for only 1 day, not the 30 days")


def test_shared_subscriptions_that_cannot_work_are_named(rabbitmq, nats, start_feed):
    with pytest.raises(InputError, match="has no shared subscriptions"):
        start_feed().start(rabbitmq.url, ["$share/g/p"])
    assert start_feed().start(nats.url, ["$share/g/p"]).said("does not know the prefix $share/g/")
