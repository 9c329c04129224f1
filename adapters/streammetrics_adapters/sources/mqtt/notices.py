"""Telling the user what the broker said, and what it did."""

import math
import threading
import time
from collections import deque

from ...decode.messages import MAX_BYTES
from ...mqtt.connection import SESSION_SECONDS, BrokerConnection
from ..source import Inlet

DAY = 86400.0

_DROPS, _DROP_SECONDS = 3, 30.0


class Notices:
    """Passes on each notice when it changes, and withdraws it when its time is over."""

    def __init__(self, inlet: Inlet) -> None:
        self._inlet, self._lock = inlet, threading.RLock()
        self._shown: dict[str, tuple[str, float]] = {}
        self._drops: deque[float] = deque(maxlen=_DROPS)

    def show(
        self, kind: str, text: str | None, seconds: float = math.inf, *, fault: bool = False
    ) -> None:
        with self._lock:
            before, _ = self._shown.pop(kind, (None, 0))
            if text:
                self._shown[kind] = text, time.monotonic() + seconds
            if text != before:
                self._inlet.notice(kind, text, fault)

    def withdraw_expired(self) -> None:
        with self._lock:
            for kind in [k for k, (_, end) in self._shown.items() if end < time.monotonic()]:
                self.show(kind, None)

    def subscribed(self, connection: BrokerConnection, only_qos_0: bool) -> None:
        kept, size = connection.limits.SessionExpiryInterval, connection.limits.MaximumPacketSize
        short = (
            f"The broker keeps this monitor's session for only {_span(kept)}, not the "
            f"{_span(SESSION_SECONDS)} that it asked for. A longer stop loses messages."
        )
        small = f"The broker takes no message over {size:,} bytes."
        lossy = "The broker grants only QoS 0, so messages are lost while the monitor is away."
        self.show("session expiry", short if kept < SESSION_SECONDS else None)
        self.show("packet size", small if size < MAX_BYTES else None)
        self.show("qos", lossy if only_qos_0 else None)

    def dropped(self, connection: BrokerConnection, client_id: str) -> None:
        """The broker ended a connection. Many do not say so when another client takes its id."""
        self._drops.append(now := time.monotonic())
        if connection.farewell == "Session taken over":
            cause = f"Another client connected to the broker with this monitor's id, {client_id}."
        elif len(self._drops) == _DROPS and now - self._drops[0] < _DROP_SECONDS:
            cause = (
                "The broker keeps closing the connection. The usual cause is another client with "
                f"this monitor's id, {client_id}."
            )
        else:
            return
        advice = "The messages that go to it are missing here: give each its own --client-id."
        self.show("client id", f"{cause} {advice}", _DROP_SECONDS, fault=True)


def _span(seconds: int) -> str:
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    unit, size = next(pair for pair in units if seconds % pair[1] == 0)
    return f"{seconds // size} {unit}{'' if seconds == size else 's'}"
