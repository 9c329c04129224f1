"""`streammetrics watch` through `kill -9`, on RabbitMQ and NATS."""

import time
import uuid

from tests.brokers import wait_for
from tests.sources.test_durability import FLAGS, kill_while, pairs

COUNT = 20_000


def through_kills(broker, watch, payloads):
    """The summary, once the broker has sent all that it ever will."""
    topic = uuid.uuid4().hex
    monitor = watch(broker.url, "--topic", topic, *FLAGS[2:]).start()

    def publish():
        for start in range(0, COUNT, 1000):
            broker.publish(topic, payloads[start : start + 1000])
            time.sleep(0.5)

    kill_while(publish, monitor, kills=6)
    broker.publish(topic, [b"the end"])
    wait_for(lambda: monitor.summary()["messages"]["rejected"], timeout=120)
    time.sleep(5)  # NATS resends only once its ack_wait is over
    return monitor.summary()


def test_messages_that_differ_are_counted_once(broker, watch):
    payloads = [pair | {"t": i} for i, pair in enumerate(pairs(COUNT))]
    summary = through_kills(broker, watch, payloads)
    assert (summary["total"]["n"], summary["total"]["accuracy"]) == (COUNT, 0.5)
    assert summary["stream"]["uncertain"] == 0


def test_equal_messages_are_counted_within_the_doubt_that_is_shown(broker, watch):
    summary = through_kills(broker, watch, pairs(COUNT))
    assert abs(summary["total"]["n"] - COUNT) <= summary["stream"]["uncertain"]
