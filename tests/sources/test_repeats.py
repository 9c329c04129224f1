from streammetrics_adapters.mqtt.bursts import RESENT
from streammetrics_adapters.mqtt.session import Batch
from streammetrics_adapters.sources.mqtt.repeats import Repeats


def fresh(repeats, ids, payloads, flags=0):
    batch = Batch(bytes([flags]) * len(ids), ids, ["p"] * len(ids), payloads)
    return list(repeats.fresh(batch)[1])


def reconnected(repeats, resumed=True):
    restored = Repeats(repeats.dump())
    restored.connected(resumed)
    return restored


def test_equal_messages_are_told_apart_after_packet_ids_have_wrapped():
    repeats, ids = Repeats(), [i % 65535 + 1 for i in range(70_010)]
    fresh(repeats, ids[:70_000], [b"x"] * 70_000)
    assert len(fresh(reconnected(repeats), ids[20_000:], [b"x"] * 50_010, RESENT)) == 10


def test_only_the_latest_use_of_a_packet_id_can_be_repeated():
    repeats = Repeats()
    fresh(repeats, [1, 1], [b"on", b"off"])
    assert fresh(reconnected(repeats), [1], [b"off"], RESENT) == []
    assert fresh(reconnected(repeats), [1], [b"on"], RESENT) == [b"on"]


def test_a_message_is_new_unless_it_is_resent_in_the_same_session():
    repeats = Repeats()
    fresh(repeats, [1], [b"x"])
    assert fresh(reconnected(repeats), [1], [b"x"]) == [b"x"]
    assert fresh(reconnected(reconnected(repeats, resumed=False)), [1], [b"x"], RESENT) == [b"x"]
