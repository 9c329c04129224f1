"""One connection to a persistent session. The service sees a batch arrive, and acknowledges it."""

import select
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from paho.mqtt.client import ConnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from .broker import Broker
from .bursts import BurstClient

Version = Literal["5", "3.1.1"]

SESSION_SECONDS = 30 * 86400
MAX_RESENT = 60_000
"""The most messages that can come again although they were acknowledged."""

_KEEPALIVE_SECONDS = 30
_ANSWER_SECONDS = 10
# Mosquitto drops packets on their way out once 1,000 wait for a slow reader, so ask for no more.
_IN_FLIGHT = 1000
_BATCH_MESSAGES = _IN_FLIGHT // 2  # the broker sends one half while the other is stored
_BATCH_BYTES = 4 << 20
_PAUSES = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.016)
_TRICKLE_PAUSES = (0.002, 0.03, 0.03)  # the first is short, in case a burst has begun
_IDLE_SECONDS, _FEW = 0.002, 10


class Batch(msgspec.Struct, array_like=True):
    """Messages as the broker sent them, in columns."""

    flags: bytes = b""
    packet_ids: Sequence[int] = ()
    topics: Sequence[str] = ()
    payloads: Sequence[bytes] = ()

    def __len__(self) -> int:
        return len(self.flags)


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


class Overrun(ConnectionError):
    """The broker is too far behind with reading acknowledgements. Connect again at once.

    Mosquitto 2.0.11 sends a whole backlog, whatever the limit on messages in flight. Packet ids
    recur after 65,535, so after a crash more than that could not be told from new messages.
    """


class Session:
    """Connects and asks to subscribe. Raises `OSError` if it is worth trying again later, and
    `InputError` if the broker refuses for good.

    `status_topic` is kept at `online`, and turns to `offline` however the connection ends.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        filters: Sequence[str],
        *,
        dropped: Sequence[str] = (),
        version: Version | None = None,
        status_topic: str | None = None,
    ) -> None:
        self.broker = broker
        self.filters = filters
        self.status_topic = status_topic
        self.resumed = False
        """Whether the broker still had this client's session."""
        self.granted: list[ReasonCode] = []
        """The QoS of each subscription; empty until the broker has answered."""
        self.unconfirmed: dict[int, Outgoing] = {}
        """By packet id, what was published and the broker has yet to acknowledge."""
        self._last_size = 0
        self.version: Version = version or "5"
        answer = self._connect(client_id)
        if version is None and (answer is None or answer == "Unsupported protocol version"):
            self.version = "3.1.1"  # some older brokers say no to 5, and some just hang up
            answer = self._connect(client_id)
        if answer is None or answer.is_failure:
            raise ConnectionError(str(answer or "it did not answer as an MQTT broker").lower())
        if dropped:
            self._client.unsubscribe(list(dropped))
        self._subscribe()

    def receive(self, timeout: float) -> Batch:
        """The next messages, or none after `timeout` seconds. Raises `ConnectionError`."""
        client = self._client
        if client.unheard > MAX_RESENT - _BATCH_MESSAGES:
            raise Overrun("it sends its whole backlog at once, so that is taken in parts")
        start = time.monotonic()
        self._exchange(timeout)
        self._gather(waited=time.monotonic() - start)
        if client.socket() is None and not client.inbox:
            self.broker.check_failure(client.read_error)
            raise ConnectionError("the connection was lost")
        for topic, code in zip(self.filters, self.granted, strict=False):
            self.broker.check_subscription(topic, code)
        if not self.granted and time.monotonic() > self._subscribe_by and not client.inbox:
            raise ConnectionError("it did not answer the subscription")
        if not (inbox := client.take_inbox()):
            return Batch()
        flags, packet_ids, topics, payloads = zip(*inbox, strict=True)
        self._last_size = len(inbox)
        return Batch(bytes(flags), packet_ids, topics, payloads)

    def acknowledge(self, batch: Batch) -> None:
        """Let the broker forget `batch`."""
        self._client.acknowledge(batch.packet_ids)
        if self._client.unheard > MAX_RESENT // 10:
            self._client.ask_if_heard()

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        sent = self._client.publish(topic, payload, qos=1, retain=retain)
        self.unconfirmed[sent.mid] = Outgoing(topic, payload, retain)

    def close(self) -> None:
        """Leave, and keep the session. What has arrived since the last batch will come again."""
        client = self._client
        if self.status_topic:
            self.publish(self.status_topic, b"offline", retain=True)

        def is_settled() -> bool:
            if client.unheard:
                client.ask_if_heard()
            return not (self.unconfirmed or client.unheard)

        self._exchange_until(is_settled, seconds=2, keep=False)
        client.disconnect()
        if sock := client.socket():
            sock.close()

    def _gather(self, waited: float) -> None:
        """Let more messages come, since a commit costs as much as a hundred of them.

        But a broker stops at a limit of unacknowledged messages that it does not tell. It is not at
        that limit if it had nothing to send after a small batch; or else the last batch hints.
        """
        inbox = self._client.inbox
        trickle = waited > _IDLE_SECONDS and self._last_size < _FEW
        for pause in _TRICKLE_PAUSES if trickle else _PAUSES:
            size = len(inbox)
            if not size or not self._drained:
                break
            time.sleep(pause)
            self._read()
            if len(inbox) >= _FEW if trickle else size == len(inbox) >= self._last_size:
                break

    def _connect(self, client_id: str) -> ReasonCode | None:
        """The broker's answer, or None if it gave none."""
        broker, answers = self.broker, []

        def on_connect(_: Any, __: Any, flags: ConnectFlags, code: ReasonCode, ___: Any) -> None:
            self.resumed = flags.session_present
            answers.append(code)

        client = BurstClient(client_id, version5=self.version == "5", transport=broker.transport)
        self._client, self._drained = client, True
        client.on_connect = on_connect
        client.max_queued_messages_set(_IN_FLIGHT)
        client.ws_set_options(broker.path)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if self.status_topic:
            client.will_set(self.status_topic, "offline", qos=1, retain=True)
        options: dict[str, Any] = {}
        if client.version5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION_SECONDS
            properties.ReceiveMaximum = _IN_FLIGHT
            options = {"clean_start": False, "properties": properties}
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE_SECONDS, **options)
        except OSError as error:
            broker.check_failure(error)
            raise
        self._set_option("TCP_NODELAY")
        self._exchange_until(lambda: bool(answers), _ANSWER_SECONDS)
        if not answers or answers[0].is_failure:
            client.disconnect()
            broker.check_failure(client.read_error)
        if answers:
            broker.check_answer(answers[0])
        return answers[0] if answers else None

    def _subscribe(self) -> None:
        client = self._client
        client.on_publish = self._confirmed
        client.on_subscribe = lambda _, __, ___, codes, ____: self.granted.extend(codes)
        if client.version5:
            once = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
            client.subscribe([(topic, once) for topic in self.filters])
        else:
            client.subscribe([(topic, 1) for topic in self.filters])
        self._subscribe_by = time.monotonic() + _ANSWER_SECONDS
        if self.status_topic:
            self.publish(self.status_topic, b"online", retain=True)

    def _confirmed(self, client: Any, userdata: Any, packet_id: int, *answer: Any) -> None:
        self.unconfirmed.pop(packet_id, None)

    def _exchange_until(self, done: Callable[[], bool], seconds: float, keep: bool = True) -> None:
        deadline = time.monotonic() + seconds
        while self._client.socket() and not done() and time.monotonic() < deadline:
            if not keep:
                self._client.take_inbox()
            self._exchange(0.1)

    def _exchange(self, timeout: float) -> None:
        """Wait until there is something to read, then do whatever the socket allows."""
        client = self._client
        if (sock := client.socket()) is None:
            return
        # TLS may hold bytes that the socket no longer shows.
        if self._drained and not client.inbox and not getattr(sock, "pending", int)():
            select.select([sock], [sock] if client.want_write() else [], [], timeout)
        self._read()
        client.loop_write()
        client.loop_misc()

    def _read(self) -> None:
        self._drained = self._client.read_burst(_BATCH_MESSAGES, _BATCH_BYTES)
        # A broker that uses Nagle's algorithm holds back the rest until TCP acknowledges.
        self._set_option("TCP_QUICKACK")

    def _set_option(self, name: str) -> None:
        sock = self._client.socket()
        if isinstance(sock, socket.socket) and hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), 1)
