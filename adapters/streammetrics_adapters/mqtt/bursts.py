"""paho's client, paying once per burst for what it otherwise pays once per message.

As it comes, paho makes three system calls to read a message and one to acknowledge it, and builds
a lock and two tables of MQTT 5 properties for each. It also hangs up on a property that it cannot
parse, which a persistent session would then deliver again for ever. This is the only file that
reaches below paho's public interface.
"""

import io
import struct
from collections.abc import Sequence
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

from ..decode.messages import MAX_BYTES

Delivery = tuple[int, int, str, bytes]
"""The flags, packet id (0 at QoS 0), topic and payload of one message."""

RETAINED = 0b0001
RESENT = 0b1000

_QOS = 0b0110
_READ_SIZE = 1 << 16
_LONGEST_PACKET = 2 * MAX_BYTES
_SUCCESS = MQTTErrorCode.MQTT_ERR_SUCCESS
_PUBACK = struct.Struct("!BBH")


class BurstClient(paho.Client):
    """Gathers messages in `inbox`, and acknowledges none unless told to."""

    def __init__(self, client_id: str, *, version5: bool, **options: Any) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version5 else False,
            protocol=paho.MQTTv5 if version5 else paho.MQTTv311,
            reconnect_on_failure=False,
            **options,
        )
        self.version5 = version5
        self.inbox: list[Delivery] = []
        self.inbox_bytes = 0
        self.read_error: OSError | None = None
        self.unheard = 0
        """How many acknowledgements the broker may not have read yet."""
        self._pinged: list[int] = []
        self._unread = io.BytesIO()

    def read_burst(self, max_messages: int, max_bytes: int) -> bool:
        """Read until the socket is drained, which returns True, or the inbox is full."""
        inbox, read_packet = self.inbox, self._packet_read
        while len(inbox) < max_messages and self.inbox_bytes < max_bytes:
            if code := read_packet():
                if code != MQTTErrorCode.MQTT_ERR_AGAIN:
                    self._loop_rc_handle(code)
                    return True
                return self._unread.tell() == len(self._unread.getvalue())
        return False

    def take_inbox(self) -> list[Delivery]:
        inbox, self.inbox, self.inbox_bytes = self.inbox, [], 0
        return inbox

    def acknowledge(self, packet_ids: Sequence[int]) -> None:
        if packets := [_PUBACK.pack(paho.PUBACK, 2, id) for id in packet_ids if id]:
            self._packet_queue(paho.PUBACK, b"".join(packets), 0, 1)
            self.unheard += len(packets)

    def ask_if_heard(self) -> None:
        """A broker answers a ping after it has read all that came before."""
        if not self._pinged:
            self._send_pingreq()

    def _send_pingreq(self) -> MQTTErrorCode:
        self._pinged.append(self.unheard - sum(self._pinged))
        return super()._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.unheard -= self._pinged.pop(0) if self._pinged else 0
        return super()._handle_pingresp()

    def _sock_recv(self, bufsize: int) -> bytes:
        return self._unread.read(bufsize) or self._refill(bufsize)

    def _refill(self, bufsize: int) -> bytes:
        # A message may be 256 MB long. Enough of it is kept to show that it is too long.
        del self._in_packet["packet"][_LONGEST_PACKET:]
        try:
            data = super()._sock_recv(_READ_SIZE)
        except OSError as error:
            if not isinstance(error, BlockingIOError):
                self.read_error = error
            raise
        self._unread = io.BytesIO(data)
        return self._unread.read(bufsize)

    def _handle_publish(self) -> MQTTErrorCode:
        flags, packet = self._in_packet["command"], self._in_packet["packet"]
        try:
            at = 2 + (packet[0] << 8 | packet[1])
            topic = packet[2:at].decode(errors="replace")
            packet_id = 0
            if flags & _QOS:
                packet_id = packet[at] << 8 | packet[at + 1]
                at += 2
            if self.version5:
                at += _properties_size(packet, at) if packet[at] else 1
        except IndexError:
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        self.inbox.append((flags, packet_id, topic, bytes(packet[at : at + MAX_BYTES + 1])))
        self.inbox_bytes += len(packet)
        return _SUCCESS


def _properties_size(packet: bytearray, at: int) -> int:
    size: int = sum(VariableByteIntegers.decode(packet[at : at + 4]))  # type: ignore[no-untyped-call]
    return size
