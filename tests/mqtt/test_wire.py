from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.properties import VariableByteIntegers

from streammetrics_adapters.mqtt.wire import BatchingClient

MESSAGES = st.tuples(
    st.integers(0, 65535), st.binary(min_size=1, max_size=150), st.binary(max_size=300)
)


def publish(packet_id, topic, payload, properties):
    body = len(topic).to_bytes(2) + topic + (packet_id.to_bytes(2) if packet_id else b"")
    if properties is not None:
        body += VariableByteIntegers.encode(len(properties)) + properties
    body += payload
    return (b"\x32" if packet_id else b"\x30") + VariableByteIntegers.encode(len(body)) + body


@given(st.lists(MESSAGES, max_size=6), st.sampled_from([None, b"", b"x" * 200]), st.integers(1, 99))
def test_packets_are_read_however_they_are_cut(messages, properties, step):
    client = BatchingClient("id", version5=properties is not None, clean=False)
    data = b"\xd0\x00".join(publish(*message, properties) for message in messages)
    for start in range(0, len(data), step):
        assert not client._parse(data[start : start + step])
    inbox = client.take_inbox()
    assert list(zip(inbox.packet_ids, inbox.topics, inbox.payloads, strict=True)) == messages
