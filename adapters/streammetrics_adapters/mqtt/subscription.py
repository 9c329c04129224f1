"""Messages as async iterators, on aiomqtt."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from paho.mqtt.reasoncodes import ReasonCode

from ..decode import BadValue, Record, decode
from ..errors import InputError
from .broker import Access, Broker
from .topics import check_filter, covers, disjoint

if TYPE_CHECKING:
    import aiomqtt

MAX_QUEUED = 100_000
MAX_QUEUED_BYTES = 64 << 20


class _BoundedQueue(asyncio.Queue[Any]):
    """Once it has been full it takes nothing more, and ends in None, so that no gap is hidden."""

    _bytes, _overflowed = 0, False

    def put_nowait(self, message: Any) -> None:
        if not self._overflowed:
            self._bytes += len(message.payload)
            self._overflowed = self.qsize() >= MAX_QUEUED or self._bytes > MAX_QUEUED_BYTES
            super().put_nowait(None if self._overflowed else message)

    def get_nowait(self) -> Any:
        if message := super().get_nowait():
            self._bytes -= len(message.payload)
        return message


async def subscribe(url: str, *topics: str, **access: Any) -> AsyncGenerator[Record, None]:
    """Each message on `topics`, decoded, for `aconsume` and `atrack`.

    `access` takes `username`, `password_file`, `ca_file`, `cert_file` and `key_file`. A message
    that does not decode has the `BadValue` as its payload, for the consumer to raise or count.
    A broker that is absent or goes away raises `ConnectionError`: nothing is kept for a
    subscriber that is not connected, so going on would hide a gap. So does a reader that falls
    100,000 messages or 64 MiB behind, once it has read those.
    """
    async with aclosing(messages(url, *topics, **access)) as stream:
        async for topic, payload in stream:
            try:
                value = decode(payload)
            except BadValue as error:
                value = error
            yield Record(topic, value)


async def messages(
    url: str, *topics: str, **access: Any
) -> AsyncGenerator[tuple[str, bytes], None]:
    """As `subscribe`, but each message is its topic and its bytes."""
    import aiomqtt

    broker = Broker(url, Access(**access))
    if not topics:
        raise InputError("give a topic to subscribe to, such as 'models/+'")
    for topic in topics:
        check_filter(topic)
    filters = disjoint(topics)
    widened = not set(filters) <= set(topics)
    try:
        async with client(broker, queue_type=_BoundedQueue) as connection:
            codes = await connection.subscribe([(topic, 1) for topic in filters])
            for topic, code in zip(filters, codes, strict=True):
                assert isinstance(code, ReasonCode)
                broker.check_subscription(topic, code)
            async for message in connection.messages:
                if message is None:
                    raise ConnectionError(
                        f"messages from {broker} came faster than they were read, and the limit of "
                        f"{MAX_QUEUED:,} messages or {MAX_QUEUED_BYTES >> 20} MiB in waiting was "
                        "reached; read faster, or use `streammetrics watch`"
                    )
                topic = message.topic.value
                if not widened or any(covers(wanted, topic) for wanted in topics):
                    yield topic, bytes(message.payload)
    except aiomqtt.MqttError as error:
        if isinstance(answer := getattr(error, "rc", None), ReasonCode):
            broker.check_answer(answer)
        broker.check_failure(error.__context__)
        raise ConnectionError(f"no connection to {broker}: {error}") from None


def client(broker: Broker, identifier: str | None = None, **options: Any) -> "aiomqtt.Client":
    """An aiomqtt client for `broker`, to be entered with `async with`."""
    import aiomqtt

    return aiomqtt.Client(
        broker.host,
        broker.port,
        identifier=identifier,
        username=broker.username or None,
        password=broker.password,
        transport=broker.transport,
        websocket_path=broker.path,
        tls_context=broker.tls,
        **options,
    )
