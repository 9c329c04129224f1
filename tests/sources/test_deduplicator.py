"""Crashes at random moments, on models of each way in which brokers resend."""

import itertools
import random
from collections import Counter, deque
from zlib import crc32

import msgspec
import pytest

from streammetrics_adapters.mqtt.wire import DUP, RETAIN, Deliveries
from streammetrics_adapters.sources.mqtt.deduplicator import Deduplicator

BROKERS = [
    "standard",
    "from 1",
    "lowest id",
    "resends late",
    "lowest id, resends late",
    "no flag",
    "no flag, new id",
]


class Store:
    """What a source does with its deduplicator."""

    def __init__(self, from_0_1=None):
        self.checkpoints, self.kept, self.uncertain, self._old = [], [], 0, from_0_1

    def restart(self, resumed=True):
        self.deduplicator = Deduplicator(self.checkpoints, self._old)
        self.deduplicator.connected(resumed)
        self.save()
        return self

    def take(self, messages):
        """Each is its flags, packet id, topic and payload. Returns those that are kept."""
        flags, *columns = map(list, zip(*messages, strict=True))
        resent, uncertain = self.deduplicator.screen(Deliveries(bytearray(flags), *columns))
        kept = [message[2:] for i, message in enumerate(messages) if i not in resent]
        self.kept += kept
        self.uncertain += uncertain
        self.save()
        return kept

    def save(self):
        checkpoint, whole = self.deduplicator.checkpoint()
        self.checkpoints = [*([] if whole else self.checkpoints), checkpoint]


class ModelBroker:
    def __init__(self, style, messages):
        self.style, self.queue, self.in_flight = style, deque(messages), {}
        self.resend, self.last_id, self.delay = deque(), 0, 0

    def reconnect(self):
        if self.style in ("from 1", "no flag, new id"):
            waiting = [*self.in_flight.values(), *(message for _, message in self.resend)]
            self.resend, self.in_flight = deque((None, message) for message in waiting), {}
            self.last_id = 0 if self.style == "from 1" else self.last_id
        else:
            self.resend = deque(self.in_flight.items())
        self.delay = 300 if "resends late" in self.style else 0

    def send(self):
        self.delay -= 1
        flags, packet_id = 0, None
        if self.resend and (self.delay < 0 or not self.queue):
            packet_id, message = self.resend.popleft()
            flags = 0 if "no flag" in self.style else DUP
        else:
            message = self.queue.popleft()
        if packet_id is None:
            start = 0 if "lowest id" in self.style else self.last_id
            ids = (i % 65535 + 1 for i in itertools.count(start))
            packet_id = self.last_id = next(i for i in ids if i not in self.in_flight)
        self.in_flight[packet_id] = message
        return flags, packet_id, *message


def run(style, messages, seed):
    rng, store, broker = random.Random(seed), Store(), ModelBroker(style, messages)
    store.restart(resumed=False)
    while broker.queue or broker.resend:
        batch = []
        while len(batch) < rng.randint(10, 60) and (broker.queue or broker.resend):
            batch.append(broker.send())
        crash = rng.choice(["before storing", "after storing", "amid acknowledging", *[None] * 12])
        if crash == "before storing" and store.kept:
            heard = 0
        else:
            store.take(batch)
            heard = {"after storing": 0, "amid acknowledging": len(batch) // 2}.get(crash)
        for message in batch[:heard]:
            del broker.in_flight[message[1]]
        if crash:
            if crash == "before storing" or seed % 2:
                store.restart()
            else:  # only the connection breaks
                store.deduplicator.connected(resumed=True)
            broker.reconnect()
        elif rng.random() < 0.7:
            store.deduplicator.confirm(0)
    return store


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("style", BROKERS)
def test_messages_that_differ_in_topic_or_payload_are_kept_once(style, seed):
    messages = [(b"p/%d" % (i % 50), b"%d" % (i // 50)) for i in range(4000)]
    assert Counter(run(style, messages, seed).kept) == Counter(messages)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("values", [1, 4, 3000])
@pytest.mark.parametrize("style", BROKERS)
def test_equal_messages_are_exact_where_ids_are_kept_and_else_shown_as_doubt(style, values, seed):
    rng = random.Random(seed)
    messages = [(b"p", b"%d" % rng.randrange(values)) for _ in range(4000)]
    store = run(style, messages, seed)
    if style in ("standard", "resends late"):
        assert Counter(store.kept) == Counter(messages)
    else:
        assert abs(len(store.kept) - len(messages)) <= store.uncertain


def equal(ids, flags=0, payload=b"x"):
    return [(flags, (i - 1) % 65535 + 1, b"p", payload) for i in ids]


def test_equal_messages_are_told_apart_after_packet_ids_have_wrapped():
    store = Store().restart()
    store.take(equal(range(1, 40_001)))
    store.restart().take(equal(range(40_001, 70_001), DUP))
    kept = store.restart().take(equal(range(69_001, 70_011), DUP))
    assert (len(store.kept), len(kept), store.uncertain) == (70_010, 10, 0)


def test_a_confirmed_message_may_be_published_again_after_a_crash():
    store = Store().restart()
    store.take(equal([1]))
    store.deduplicator.confirm(0)
    store.save()
    assert store.restart().take(equal([2]))
    assert not store.uncertain


def test_a_message_equal_to_a_confirmed_one_counts_though_its_first_delivery_was_lost():
    store = Store().restart(resumed=False)
    store.take([(0, 1, b"p", b"same")])
    store.deduplicator.confirm(0)
    store.deduplicator.connected(resumed=True)
    assert store.take([(DUP, 2, b"p", b"same")]) == [(b"p", b"same")]


def test_nothing_is_resent_in_a_new_session():
    store = Store().restart()
    store.take(equal([1]))
    assert store.restart(resumed=False).take(equal([1], DUP))


def test_a_resend_within_one_connection_is_left_out():
    store = Store().restart()
    assert len(store.take([*equal([1, 2]), *equal([1], DUP)])) == 2
    assert not store.take(equal([2], DUP))


def test_what_release_0_1_stored_is_known():
    marks = [i << 32 | crc32(b"x") for i in (7, 8)]
    store = Store(msgspec.msgpack.encode([marks, {"r": crc32(b"kept")}])).restart()
    assert len(store.take(equal([7, 8, 9], DUP))) == 1
    retained = [(RETAIN, 1, b"r", b"kept"), (RETAIN, 2, b"s", b"kept")]
    assert store.restart(resumed=False).take(retained) == [(b"s", b"kept")]


def test_the_stored_state_stays_small():
    store = Store().restart()
    for start in range(0, 100_000, 500):
        store.deduplicator.confirm(0)
        store.take([(0, i % 65535 + 1, b"p", b"%d" % i) for i in range(start, start + 500)])
        assert sum(map(len, store.checkpoints)) < 700_000
