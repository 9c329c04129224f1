"""Publishing a monitor's status, results and alerts, whatever the broker makes of them."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from ...budget import CpuBudget
from ...errors import brief
from ...mqtt.connection import BrokerConnection
from ..source import Inlet, Stalled
from .backoff import Backoff
from .notices import DAY, Notices
from .options import MqttOptions

_RESULTS_SECONDS, _RESULTS_SHARE = 1.0, 0.03
_IN_FLIGHT = 20
_HEADER_BYTES = 10
# One broken connection may be chance. This many in a row, each after one publish, are a refusal.
_STRIKES = 2
_HANG_UP_SECONDS = 1.0  # some brokers answer a publish that they refuse, and then hang up


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    alert_id: str | None = None
    """None for the status and the results, which are retained."""


@dataclass
class _TopicState:
    backoff: Backoff = field(default_factory=lambda: Backoff(0.5, 60))
    retry_at: float = 0.0
    strikes: int = 0
    retain: bool = True


class Publisher:
    """An alert stays in the outbox until the broker has accepted it. One thread at a time calls."""

    def __init__(self, options: MqttOptions, inlet: Inlet, notices: Notices) -> None:
        self._options, self._inlet, self._notices = options, inlet, notices
        self.qos = 1
        """Set it to 0 for a broker that grants no more."""
        topics = options.status_topic, options.results_topic, options.alert_topic
        self._topics = {topic: _TopicState() for topic in topics if topic}
        self._in_flight: dict[int, Outgoing] = {}
        self._retained: dict[str, bytes] = {}
        """The payloads that the broker has yet to accept, by topic."""
        self._finished: set[str] = set()
        """Alerts that the outbox has yet to be told of."""
        self._alert_strikes: Counter[str] = Counter()
        self._one_at_a_time, self._refused_at = False, -_HANG_UP_SECONDS
        self._budget, self._results_due = CpuBudget(_RESULTS_SHARE), 0.0
        self._last_results: object = None

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def has_work(self) -> bool:
        """Whether it is worth connecting."""
        self._refresh_results()
        return bool(self._due())

    def announce(self, status: bytes) -> None:
        """Publish `online` or `offline`, and the results again."""
        if topic := self._options.status_topic:
            self._retained[topic] = status
        self._last_results = None

    def step(self, connection: BrokerConnection) -> None:
        """Read the broker's answers, and send what is due. This does not wait."""
        self._read_answers(connection)
        if self._in_flight or not connection.is_open:
            return
        self._refresh_results()
        limits = connection.limits
        if not (due := self._due()):
            self._one_at_a_time = any(state.strikes for state in self._topics.values())
        room = 1 if self._one_at_a_time else min(_IN_FLIGHT, limits.ReceiveMaximum)
        for message in due[:room]:
            size = _HEADER_BYTES + len(message.topic.encode()) + len(message.payload)
            if size > limits.MaximumPacketSize:
                self._too_large(message, limits.MaximumPacketSize)
                continue
            retain = message.alert_id is None
            if retain and not (limits.RetainAvailable and self._topics[message.topic].retain):
                retain = False
                text = "The broker retains nothing, so only current subscribers get the results."
                self._notices.show("retain", text)
            qos = min(self.qos, limits.MaximumQoS)
            self._in_flight[connection.publish(*message[:2], qos, retain)] = message

    def finish(self, connection: BrokerConnection) -> None:
        """Send the last results, the alerts and `offline`, waiting a short while for the broker."""
        self._results_due, self._budget = 0.0, CpuBudget(_RESULTS_SHARE)
        self.announce(b"offline")
        for state in self._topics.values():
            if state.strikes < _STRIKES:  # a pause after one broken connection need not be sat out
                state.retry_at = 0.0

        def is_done() -> bool:
            self.step(connection)
            return not self._in_flight

        connection.wait_until(is_done, 2)

    def disconnected(self, connection: BrokerConnection) -> bool:
        """Returns whether a publish may be the cause, since some brokers refuse one that way."""
        self._read_answers(connection)
        unanswered, self._in_flight = list(self._in_flight.values()), {}
        if len(unanswered) == 1:
            message, state = unanswered[0], self._topics[unanswered[0].topic]
            guess = "it closes the connection" if state.strikes + 1 >= _STRIKES else None
            self._refused(message, str(connection.farewell or "").lower() or guess)
            if message.alert_id:
                self._alert_strikes[message.alert_id] += 1
            elif state.strikes % _STRIKES == 0 and connection.version != "5":
                state.retain = not state.retain  # MQTT 3.1.1 cannot say that this is the trouble
        self._one_at_a_time |= bool(unanswered)
        self.announce(b"online")
        return bool(unanswered) or time.monotonic() - self._refused_at < _HANG_UP_SECONDS

    def _due(self) -> list[Outgoing]:
        now, topic = time.monotonic(), self._options.alert_topic
        due = [Outgoing(*pair) for pair in self._retained.items()]
        due = [message for message in due if self._topics[message.topic].retry_at <= now]
        if topic and self._topics[topic].retry_at <= now:
            alerts = [
                pair for pair in self._inlet.outbox.waiting() if pair[0] not in self._finished
            ]
            if self._alert_strikes:  # one that the broker will not take must not hold up the rest
                alerts.sort(key=lambda pair: self._alert_strikes[pair[0]] // _STRIKES)
            due += [Outgoing(topic, payload, id) for id, payload in alerts[:_IN_FLIGHT]]
        return sorted(due, key=lambda message: self._topics[message.topic].strikes)

    def _refresh_results(self) -> None:
        topic, now = self._options.results_topic, time.monotonic()
        if not topic or now < self._results_due or self._budget.wait():
            return
        self._results_due = now + _RESULTS_SECONDS
        with self._budget.spending():
            results = self._inlet.status()
            news = results["messages"], results["window"]["n"], results["state"]
            if news != self._last_results:
                self._retained[topic], self._last_results = msgspec.json.encode(results), news

    def _read_answers(self, connection: BrokerConnection) -> None:
        if not min(self.qos, connection.limits.MaximumQoS) and connection.awaits_ping:
            return  # at QoS 0, paho answers for the broker as soon as it has written
        while connection.published:
            packet_id, code = connection.published.popitem()
            if (message := self._in_flight.pop(packet_id, None)) is None:
                continue
            if code.is_failure:
                self._refused(message, str(code).lower())
            else:
                self._accepted(message)
        if self._finished and not self._in_flight:
            with suppress(Stalled):
                self._inlet.outbox.done(list(self._finished))
                self._finished.clear()

    def _accepted(self, message: Outgoing) -> None:
        state = self._topics[message.topic]
        state.backoff.reset()
        state.strikes = 0
        self._notices.show(f"publish {message.topic}", None)
        self._forget(message)

    def _refused(self, message: Outgoing, reason: str | None) -> None:
        state, now = self._topics[message.topic], time.monotonic()
        self._refused_at = now
        state.strikes += 1
        if state.retry_at <= now:
            state.retry_at = now + state.backoff.pause()
        if reason:
            kept = " The alerts are kept until it does." if message.alert_id else ""
            self._notices.show(
                f"publish {message.topic}",
                f"The broker does not let this monitor publish on {brief(message.topic)} "
                f"({reason}).{kept}",
            )

    def _too_large(self, message: Outgoing, limit: int) -> None:
        what = "An alert was" if message.alert_id else "The results were"
        self._notices.show(
            f"too large {message.topic}",
            f"{what} not published on {brief(message.topic)}, because the broker takes no message "
            f"over {limit:,} bytes. The page and the API have everything.",
            DAY,
        )
        self._forget(message)

    def _forget(self, message: Outgoing) -> None:
        if message.alert_id:
            self._finished.add(message.alert_id)
            self._alert_strikes.pop(message.alert_id, None)
        elif self._retained.get(message.topic) == message.payload:
            del self._retained[message.topic]
