"""paho's client, changed to read and acknowledge messages a batch at a time.

paho makes three system calls to read a message and one to acknowledge it, and builds a lock and
two tables of MQTT 5 properties for each. It also hangs up on a property that it cannot parse,
which a persistent session would then deliver again for ever. So PUBLISH packets are parsed here,
and all others are handed to paho. This is the only file that uses paho's private methods.
"""

import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.exception import MalformedPacket

from ..decode.messages import MAX_BYTES

RETAIN = 0b0001
DUP = 0b1000

_QOS = 0b0110
_READ_SIZE = 1 << 16
# A message may be 256 MB long. Enough of it is kept to show that it is too long.
_LONGEST_PACKET = 2 * MAX_BYTES
_PUBACK = struct.Struct("!BBH")
_PINGREQ = bytes([paho.PINGREQ, 0])


@dataclass(slots=True)
class Deliveries:
    """Messages as the broker sent them, in columns. The packet id is 0 at QoS 0."""

    flags: bytearray = field(default_factory=bytearray)
    packet_ids: list[int] = field(default_factory=list)
    topics: list[bytes] = field(default_factory=list)
    payloads: list[bytes] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.flags)


class BatchingClient(paho.Client):
    """Gathers messages in `inbox`, and acknowledges none unless it is told to."""

    def __init__(self, client_id: str, *, version5: bool, clean: bool, **options: Any) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version5 else clean,
            protocol=paho.MQTTv5 if version5 else paho.MQTTv311,
            reconnect_on_failure=False,
            **options,
        )
        self.version5 = version5
        self.inbox = Deliveries()
        self.read_error: OSError | None = None
        self.unconfirmed = 0
        """How many of the latest acknowledgements the broker may not have read yet."""
        self._pings: deque[int] = deque()
        """For each unanswered ping, the number of acknowledgements that its answer confirms."""
        self._inbox_bytes = self._to_skip = 0
        self._partial = b""

    @property
    def awaits_ping(self) -> bool:
        return bool(self._pings)

    def read(self, max_messages: int, max_bytes: int) -> bool:
        """Read until the socket is drained, which returns True, or until the inbox is full."""
        while len(self.inbox) < max_messages and self._inbox_bytes < max_bytes:
            if self._sock is None:
                return True
            try:
                data = self._sock_recv(_READ_SIZE)
            except BlockingIOError:
                return True
            except OSError as error:
                self.read_error, data = error, b""
            self._last_bytes_received = paho.time_func()
            try:
                code = self._parse(data) if data else MQTTErrorCode.MQTT_ERR_CONN_LOST
            except (IndexError, MalformedPacket):
                code = MQTTErrorCode.MQTT_ERR_PROTOCOL
            self._loop_rc_handle(code)
        return False

    def take_inbox(self) -> Deliveries:
        inbox, self.inbox, self._inbox_bytes = self.inbox, Deliveries(), 0
        return inbox

    def acknowledge(self, packet_ids: Sequence[int]) -> None:
        """A ping follows, because a broker answers it only after reading all that came before."""
        if packets := [_PUBACK.pack(paho.PUBACK, 2, id) for id in packet_ids if id]:
            self.unconfirmed += len(packets)
            if not self._pings:
                self._pings.append(self.unconfirmed)
                packets.append(_PINGREQ)
            self._packet_queue(paho.PUBACK, b"".join(packets), 0, 1)

    def ping(self) -> None:
        self._send_pingreq()

    def _send_pingreq(self) -> MQTTErrorCode:
        self._pings.append(self.unconfirmed - sum(self._pings))
        return super()._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.unconfirmed -= self._pings.popleft() if self._pings else 0
        return super()._handle_pingresp()

    def _parse(self, received: bytes) -> MQTTErrorCode:
        """Handle each whole packet, and keep the start of the next."""
        skipped = min(self._to_skip, len(received))
        self._to_skip -= skipped
        data, inbox, version5 = self._partial + received[skipped:], self.inbox, self.version5
        add_flags, add_id = inbox.flags.append, inbox.packet_ids.append
        add_topic, add_payload = inbox.topics.append, inbox.payloads.append
        at, size, code = 0, len(data), MQTTErrorCode.MQTT_ERR_SUCCESS
        while at + 1 < size:
            first, length, start = data[at], data[at + 1], at + 2
            if length > 127:
                if at + 5 > size:
                    break
                length, start = _variable_integer(data, at + 1)
                if length > _LONGEST_PACKET and start + _LONGEST_PACKET <= size:
                    self._to_skip = max(start + length - size, 0)
                    length -= self._to_skip
            end = start + length
            if end > size:
                break
            at = end
            if first >> 4 != 3:  # not PUBLISH
                if code := self._hand_to_paho(first, data[start:end]):
                    break
                continue
            body = topic_end = start + 2 + (data[start] << 8 | data[start + 1])
            packet_id = 0
            if first & _QOS:
                packet_id = data[body] << 8 | data[body + 1]
                body += 2
            if version5:
                body = sum(_variable_integer(data, body)) if data[body] else body + 1
            add_flags(first)
            add_id(packet_id)
            add_topic(data[start + 2 : topic_end])
            add_payload(data[body:end])
        self._partial = data[at:]
        self._inbox_bytes += at
        return code

    def _hand_to_paho(self, first: int, body: bytes) -> MQTTErrorCode:
        packet = self._in_packet
        packet["command"], packet["packet"] = first, bytearray(body)
        packet["remaining_length"] = len(body)
        return self._packet_handle()


def _variable_integer(data: bytes, at: int) -> tuple[int, int]:
    """The value, and the position after it."""
    value = 0
    for shift in (0, 7, 14, 21):
        value |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return value, at
    raise MalformedPacket("a length has more than four bytes")
