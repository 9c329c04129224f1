"""The connection that a monitor publishes on.

Some brokers answer a publish that they refuse by closing the connection. So the publisher has a
connection and a thread of its own, unless the broker allows the monitor only one client id.
"""

import threading
import time

from ...errors import InputError
from ...mqtt.connection import BrokerConnection
from .backoff import Backoff
from .options import MqttOptions
from .publisher import Publisher

_POLL_SECONDS = 0.1
_CLASH_SECONDS, _CLASHES = 1.0, 2


def publisher_id(client_id: str) -> str:
    """It is no longer than the made-up id, whose 23 characters every broker must accept."""
    return f"{client_id[:-1]}p"


class Publishing:
    """All methods are for the subscriber's thread, which passes its own connection."""

    def __init__(self, options: MqttOptions, client_id: str, publisher: Publisher) -> None:
        self._options, self._client_id, self._publisher = options, client_id, publisher
        self.shared = options.client_id is not None
        """Whether the subscriber's connection is used. Once set, the thread publishes no more."""
        self._subscription: BrokerConnection | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt publisher", daemon=True)
        self._dialling = False
        self._dialled_at, self._clashes = -_CLASH_SECONDS, 0
        # On a shared connection, refusals get ever rarer turns, so that the stream goes on.
        self._backoff, self._pause, self._resume_at = Backoff(0.25, 600), 0.0, 0.0
        publisher.announce(b"online")

    @property
    def will_topic(self) -> str | None:
        """For the subscriber's connection."""
        return self._options.status_topic if self.shared else None

    def subscribed(self, connection: BrokerConnection, qos: int) -> None:
        self._publisher.qos, self._subscription = qos, connection
        self._resume_at = time.monotonic() + self._pause
        if not self.shared and self._thread.ident is None:
            self._thread.start()

    def step(self, connection: BrokerConnection) -> None:
        if self.shared and self._subscription and time.monotonic() >= self._resume_at:
            self._publisher.step(connection)

    @property
    def needs_steps(self) -> bool:
        return self.shared and self._publisher.busy

    def unsubscribed(self, connection: BrokerConnection) -> bool:
        """The subscriber's connection has ended. Returns whether publishing may be the cause."""
        self._subscription = None
        if self.shared:
            if not (refused := self._publisher.disconnected(connection)):
                self._backoff.reset()
            self._pause = self._backoff.pause() if refused else 0.0
            return refused
        # A broker that takes the user name for the client id lets one connection end the other.
        clash = time.monotonic() - self._dialled_at < _CLASH_SECONDS
        self._clashes = self._clashes + 1 if clash else 0
        if self._clashes >= _CLASHES:
            self._stop.set()
        return clash

    def finish(self, connection: BrokerConnection | None) -> None:
        if self.shared and connection:
            self._publisher.finish(connection)
        self._stop.set()
        while self._thread.is_alive() and not self._dialling:
            self._thread.join(0.05)

    def _run(self) -> None:
        backoff = Backoff(0.2, 10)
        while not self._stop.wait(_POLL_SECONDS):
            if (subscription := self._subscription) and self._publisher.has_work():
                try:
                    self._publish_on(self._connect(subscription))
                    backoff.reset()
                except InputError:
                    break
                except OSError:
                    pass
                self._stop.wait(backoff.pause())
        self._publisher.announce(b"online")
        self.shared = True

    def _connect(self, subscription: BrokerConnection) -> BrokerConnection:
        # A clean start would wipe the subscriber's session, if the broker took both for one client.
        self._dialling, self._dialled_at = True, time.monotonic()
        try:
            return BrokerConnection(
                self._options.broker,
                publisher_id(self._client_id),
                version=subscription.version,
                will_topic=self._options.status_topic,
            )
        finally:
            self._dialling = False

    def _publish_on(self, connection: BrokerConnection) -> None:
        if self._stop.is_set():  # nobody waited for this, so the monitor may be closed by now
            connection.close()
            return
        try:
            while connection.is_open and not self._stop.is_set():
                self._publisher.step(connection)
                connection.idle(_POLL_SECONDS)
            if connection.is_open:
                self._publisher.finish(connection)
        finally:
            self._publisher.disconnected(connection)
            connection.close()
