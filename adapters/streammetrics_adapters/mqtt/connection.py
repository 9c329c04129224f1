"""One connection to a broker: what it granted, and the exchange of packets with it."""

import select
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from paho.mqtt.client import ConnectFlags, DisconnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from .broker import Broker
from .wire import BatchingClient, Deliveries

Version = Literal["5", "3.1.1"]

SESSION_SECONDS = 30 * 86400
LARGEST_PACKET = 1 << 28

_KEEPALIVE_SECONDS = 30
_ANSWER_SECONDS = 10
_FILTERS_PER_PACKET = 8  # the limit of AWS IoT Core
# Mosquitto drops packets on their way out once 1,000 wait for a slow reader, so ask for no more.
_IN_FLIGHT = 1000
_BATCH_MESSAGES = _IN_FLIGHT // 2  # the broker sends one half while the other is stored
_BATCH_BYTES = 4 << 20
_PAUSES = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.016)
_TRICKLE_PAUSES = (0.002, 0.03, 0.03)  # the first is short, in case a burst has begun
_IDLE_SECONDS, _FEW = 0.002, 10
# A broker may refuse a last will for its QoS or for being retained, and need not say why.
_WILLS = ((1, True), (1, False), (0, True), None)


class BrokerLimits(NamedTuple):
    """What an MQTT 5 broker says when it accepts a connection. The names are the standard's."""

    SessionExpiryInterval: int = SESSION_SECONDS
    MaximumPacketSize: int = LARGEST_PACKET
    MaximumQoS: int = 1
    ReceiveMaximum: int = 65535
    RetainAvailable: bool = True
    SharedSubscriptionAvailable: bool = True


class BrokerConnection:
    """Connects, to a persistent session unless `clean`. Only one thread may use it.

    Raises `OSError` if it is worth trying again later, and `InputError` if the broker refuses for
    good. The broker publishes `offline` on `will_topic` if the connection breaks.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        *,
        version: Version | None = None,
        will_topic: str | None = None,
        clean: bool = False,
    ) -> None:
        self.broker, self._client_id, self._clean = broker, client_id, clean
        self.limits = BrokerLimits()
        self.resumed = False
        """Whether the broker still had this client's session."""
        self.farewell: ReasonCode | None = None
        """Why the broker ended the connection, if it said."""
        self.published: dict[int, ReasonCode] = {}
        """The broker's answers to `publish`, by packet id. The caller removes what it has read."""
        self._granted: dict[int, list[ReasonCode]] = {}
        self._asked: dict[int, Sequence[str]] = {}
        self._last_size, self._drained, self._subscribe_by = 0, True, 0.0
        self.version: Version = version or "5"
        for will in _WILLS if will_topic else (None,):
            answer = self._connect(will_topic, will)
            if answer in (None, "Unsupported protocol version") and version is None:
                self.version = "3.1.1"  # some older brokers say no to 5, and some just hang up
                answer = self._connect(will_topic, will)
            if answer is not None and not answer.is_failure:
                return
            self.version = version or "5"
        if answer is not None:
            broker.check_answer(answer)
        raise ConnectionError(str(answer or "it did not answer as an MQTT broker").lower())

    @property
    def is_open(self) -> bool:
        return self._client.socket() is not None

    @property
    def unconfirmed(self) -> int:
        """How many of the latest acknowledgements the broker may not have read yet."""
        return self._client.unconfirmed

    @property
    def awaits_ping(self) -> bool:
        return self._client.awaits_ping

    @property
    def subscribed(self) -> bool:
        return self._asked.keys() <= self._granted.keys()

    def grants(self) -> Iterator[tuple[str, ReasonCode]]:
        """Each filter that the broker has answered for, with its QoS or the refusal."""
        for packet_id, codes in self._granted.items():
            yield from zip(self._asked.get(packet_id, ()), codes, strict=False)

    def subscribe(self, filters: Sequence[str], dropped: Sequence[str] = ()) -> None:
        client = self._client
        once = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        options: Any = once if client.version5 else 1
        for part in _parts(dropped):
            client.unsubscribe(part)
        for part in _parts(filters):
            self._asked[client.subscribe([(topic, options) for topic in part])[1] or 0] = part
        self._subscribe_by = time.monotonic() + _ANSWER_SECONDS

    def receive(self, timeout: float) -> Deliveries:
        """The next messages, or none after `timeout` seconds. Raises `ConnectionError`."""
        client, start = self._client, time.monotonic()
        self._exchange(timeout)
        while (
            self.is_open and not client.inbox and (left := start + timeout - time.monotonic()) > 0
        ):
            if client.unconfirmed and not client.awaits_ping:
                client.ping()
            self._exchange(left)
        self._gather(waited=time.monotonic() - start)
        for topic, code in self.grants():
            self.broker.check_subscription(topic, code)
        if client.inbox:
            self._last_size = len(client.inbox)
        elif not self.is_open:
            self.broker.check_failure(client.read_error)
            said = f"the broker closed the connection ({str(self.farewell).lower()})"
            raise ConnectionError("the connection was lost" if self.farewell is None else said)
        elif not self.subscribed and time.monotonic() > self._subscribe_by:
            raise ConnectionError("it did not answer the subscription")
        return client.take_inbox()

    def acknowledge(self, deliveries: Deliveries) -> None:
        """Let the broker forget these messages."""
        self._client.acknowledge(deliveries.packet_ids)

    def publish(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """The packet id. A ping follows at QoS 0, since there is no other sign of acceptance."""
        packet_id = self._client.publish(topic, payload, qos, retain).mid
        if not qos:
            self._client.ping()
        return packet_id

    def idle(self, timeout: float) -> None:
        """Exchange packets once. Messages are dropped, and so the broker sends them again."""
        self._client.take_inbox()
        self._exchange(timeout)

    def wait_until(self, done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.is_open and not done() and time.monotonic() < deadline:
            self.idle(0.05)

    def close(self) -> None:
        """Leave, once the broker has read the acknowledgements. A persistent session stays."""
        client = self._client
        if client.unconfirmed:
            client.ping()
        self.wait_until(lambda: not client.unconfirmed, 2)
        client.disconnect()
        if sock := client.socket():
            sock.close()

    def _exchange(self, timeout: float) -> None:
        """Wait until there is something to read, then do whatever the socket allows."""
        client = self._client
        if (sock := client.socket()) is None:
            return
        # TLS may hold bytes that the socket no longer shows.
        if self._drained and not client.inbox and not getattr(sock, "pending", int)():
            select.select([sock], [sock] if client.want_write() else [], [], timeout)
        self._read()
        if client.want_write():
            client.loop_write()
        client.loop_misc()

    def _gather(self, waited: float) -> None:
        """Let more messages come, since a commit costs as much as a hundred of them.

        But a broker stops at a limit of unacknowledged messages that it does not tell. It is not at
        that limit if it had nothing to send after a small batch. Otherwise the size of the last
        batch is the best guess at the limit.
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

    def _connect(self, will_topic: str | None, will: tuple[int, bool] | None) -> ReasonCode | None:
        """The broker's answer, or None if it gave none."""
        broker, answers = self.broker, []

        def on_connect(_: Any, __: Any, flags: ConnectFlags, code: ReasonCode, said: Any) -> None:
            self.resumed = flags.session_present
            names = [name for name in BrokerLimits._fields if hasattr(said, name)]
            self.limits = BrokerLimits(**{name: getattr(said, name) for name in names})
            answers.append(code)

        self._client = client = self._new_client()
        client.on_connect = on_connect
        if will_topic and will:
            client.will_set(will_topic, "offline", *will)
        options: dict[str, Any] = {}
        if client.version5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = 0 if self._clean else SESSION_SECONDS
            properties.ReceiveMaximum = _IN_FLIGHT
            options = {"clean_start": self._clean, "properties": properties}
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE_SECONDS, **options)
        except OSError as error:
            broker.check_failure(error)
            raise
        self._set_option("TCP_NODELAY")
        self._drained = True
        self.wait_until(lambda: bool(answers), _ANSWER_SECONDS)
        if not answers or answers[0].is_failure:
            client.disconnect()
            broker.check_failure(client.read_error)
        return answers[0] if answers else None

    def _new_client(self) -> BatchingClient:
        def on_disconnect(_: Any, __: Any, flags: DisconnectFlags, code: Any, ___: Any) -> None:
            self.farewell = code if flags.is_disconnect_packet_from_server else self.farewell

        broker, self.farewell = self.broker, None
        client = BatchingClient(
            self._client_id,
            version5=self.version == "5",
            clean=self._clean,
            transport=broker.transport,
        )
        client.on_disconnect = on_disconnect
        client.on_subscribe = lambda _, __, id, codes, ___: self._granted.update({id: codes})
        client.on_publish = lambda _, __, id, code, ___: self.published.update({id: code})
        client.ws_set_options(broker.path)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        return client

    def _read(self) -> None:
        self._drained = self._client.read(_BATCH_MESSAGES, _BATCH_BYTES)
        # A broker that uses Nagle's algorithm holds back the rest until TCP acknowledges.
        self._set_option("TCP_QUICKACK")

    def _set_option(self, name: str) -> None:
        sock = self._client.socket()
        if isinstance(sock, socket.socket) and hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), 1)


def _parts(filters: Sequence[str]) -> list[list[str]]:
    starts = range(0, len(filters), _FILTERS_PER_PACKET)
    return [list(filters[start : start + _FILTERS_PER_PACKET]) for start in starts]
