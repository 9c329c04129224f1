"""A monitor's subscription: connect, receive, store, acknowledge, and again after a failure."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import msgspec

from ...errors import InputError, brief
from ...mqtt.connection import BrokerConnection
from ...mqtt.topics import sharing
from ...mqtt.wire import Deliveries
from ..source import Inlet, MessageBatch, Stalled, State
from .backoff import Backoff
from .deduplicator import MAX_IN_DOUBT, Deduplicator
from .notices import DAY, Notices
from .options import MqttOptions
from .publisher import Publisher
from .publishing import Publishing, publisher_id
from .routing import Router

CLIENT_ID, SESSION = "client id", "session"
"""The stored values: the id that was made up, and the address and the id of the last session."""

_TICK, _QUICK_TICK = 0.2, 0.02
_STABLE_SECONDS = 10.0
_LULL, _LONGEST_BACKLOG = 1.0, 3600.0
_LATEST_RESEND = 900.0

log = logging.getLogger("streammetrics")


class _Stopped(Exception):
    """The source was stopped while it waited for the disk."""


class MqttSource:
    """Feeds `inlet` each message once. Raises `InputError` for options that cannot work."""

    def __init__(self, options: MqttOptions, inlet: Inlet) -> None:
        self._options, self._inlet = options, inlet
        self._router, self._notices = Router(options), Notices(inlet)
        made_up = inlet.saved(CLIENT_ID) or f"streammetrics{secrets.token_hex(5)}".encode()
        inlet.save(CLIENT_ID, made_up)
        self._client_id = options.client_id or made_up.decode()
        self._deduplicator = Deduplicator(inlet.checkpoints(), inlet.saved("repeats 0.1"))
        self._publishing = Publishing(
            options, self._client_id, Publisher(options, inlet, self._notices)
        )
        self._backoff, self._stop = Backoff(0.2, _STABLE_SECONDS), threading.Event()
        self._reported: tuple[State, str, bool] | None = None
        self._uncertain, self._heard = 0, False
        self.dialling = False
        """Whether it waits for the broker to answer, and so has nothing to finish."""
        self._report("connecting")

    def run(self, stop: threading.Event) -> None:
        """Returns once `stop` is set. Raises `InputError` if the broker refuses for good."""
        self._stop = stop
        try:
            with suppress(_Stopped):
                while not stop.is_set():
                    try:
                        self._attempt()
                    except OSError as error:
                        reason = (error.strerror or str(error)).rstrip(".")
                        self._report("connecting", reason[:1].lower() + reason[1:])
                        stop.wait(self._backoff.pause())
                        self._notices.withdraw_expired()
        except InputError as error:
            self._report("refused", str(error))
            raise
        finally:
            self._publishing.finish(None)

    def _attempt(self) -> None:
        options = self._options
        self.dialling = True
        try:
            connection = BrokerConnection(
                options.broker,
                self._client_id,
                version=options.version,
                will_topic=self._publishing.will_topic,
            )
        finally:
            self.dialling = False
        dropped = False
        try:
            if not self._stop.is_set():
                self._subscribe(connection)
                self._listen(connection)
        except ConnectionError:
            dropped = not connection.is_open
            raise
        finally:
            connection.close()
            if self._publishing.unsubscribed(connection):
                self._backoff.reset()
            elif dropped:
                self._notices.dropped(connection, self._client_id)

    def _subscribe(self, connection: BrokerConnection) -> None:
        inlet, broker, filters = self._inlet, self._options.broker, self._router.filters
        shared = [text for text in filters if text.startswith("$share/")]
        if shared and not connection.limits.SharedSubscriptionAvailable:
            raise InputError(
                f"{broker} has no shared subscriptions, so {brief(shared[0])} would bring nothing; "
                f"leave out {brief(sharing(shared[0]))}"
            )
        session = f"{broker} {self._client_id}".encode()
        if not connection.resumed and inlet.saved(SESSION) == session:
            text = "The broker has lost this monitor's session, with any messages that it held."
            self._notices.show("session lost", text, DAY)
        # A subscription of an earlier run would otherwise stay in the session.
        earlier = set(msgspec.json.decode(inlet.saved("filters") or b"[]"))
        self._save("filters", msgspec.json.encode(sorted(earlier.union(filters))))
        self._deduplicator.connected(connection.resumed)
        self._store(MessageBatch([], [], {}))
        self._save(SESSION, session)
        connection.subscribe(filters, dropped=sorted(earlier.difference(filters)))

    def _listen(self, connection: BrokerConnection) -> None:
        """Returns when stopped, or when the connection should be made again at once."""
        deduplicator = self._deduplicator
        connected = heard = time.monotonic()
        grace = min(max(self._options.wait_seconds, 10 * _LULL), _LONGEST_BACKLOG)
        live, backlog_ends = False, connected + grace
        # Mosquitto 2.0.11 sends a whole backlog, whatever the limit on messages in flight.
        while not self._stop.is_set() and connection.unconfirmed < MAX_IN_DOUBT:
            hurried = not live or deduplicator.unconfirmed or self._publishing.needs_steps
            deliveries = connection.receive(_QUICK_TICK if hurried else _TICK)
            if deliveries:
                deduplicator.confirm(connection.unconfirmed)
                if self._store(self._batch(deliveries)):
                    backlog_ends = time.monotonic() + grace
                connection.acknowledge(deliveries)  # only now that they are on the disk
                heard = time.monotonic()
            else:
                self._store_confirmation(connection)
            if not live and connection.subscribed:
                live = True
                self._went_live(connection)
            # A label that waited at the broker was not late, so no wait ends during a backlog.
            now = time.monotonic()
            if now - heard > _LULL:
                backlog_ends = now
            if live:
                self._report("live", f"MQTT {connection.version}", backlog=now < backlog_ends)
            if now - connected > _STABLE_SECONDS:
                self._backoff.reset()
            if now - connected > _LATEST_RESEND:
                deduplicator.forget_earlier_connections()
            self._publishing.step(connection)
            self._notices.withdraw_expired()
        if self._stop.is_set():
            self._publishing.finish(connection)
        else:
            log.info("%s: reconnecting, to take the broker's backlog in parts", self._options.name)
        connection.close()
        self._store_confirmation(connection)

    def _went_live(self, connection: BrokerConnection) -> None:
        options, filters = self._options, self._router.filters
        self._save("filters", msgspec.json.encode(sorted(filters)))
        qos = min([1, *(code.value for _, code in connection.grants())])
        self._notices.subscribed(connection, only_qos_0=not qos)
        self._publishing.subscribed(connection, qos)
        prefixes = set(map(sharing, filters)) - {""}
        if prefixes and not self._heard and (connection.version != "5" or "$queue/" in prefixes):
            self._notices.show(
                "shared",
                f"Nothing has come yet. A broker that does not know the prefix {min(prefixes)} "
                "accepts the subscription, and sends nothing.",
            )
        topics = ", ".join(dict.fromkeys([*options.topics, *options.label_topics]))
        log.info("%s: listening to %s on %s", options.name, topics, options.broker)

    def _batch(self, deliveries: Deliveries) -> MessageBatch:
        """The messages that are wanted and new."""
        if not self._heard:
            self._heard = True
            self._notices.show("shared", None)
        resent, uncertain = self._deduplicator.screen(deliveries)
        routes = {raw: self._router.route(raw) for raw in set(deliveries.topics)}
        kinds = {topic: kind for topic, kind in routes.values() if kind}
        topics, payloads = [routes[raw][0] for raw in deliveries.topics], deliveries.payloads
        redelivered = sum(topics[i] in kinds for i in resent)
        if resent or len(kinds) < len(routes):
            kept = [i for i, topic in enumerate(topics) if topic in kinds and i not in resent]
            topics, payloads = [topics[i] for i in kept], [payloads[i] for i in kept]
            if strays := [topic for topic, kind in routes.values() if kind is None]:
                text = f"Messages on {brief(min(strays))} were left out: no --topic matches them."
                self._notices.show("strays", text, DAY)
        if uncertain:
            self._uncertain += uncertain
            self._notices.show(
                "uncertain",
                f"After a broken connection, {self._uncertain:,} messages could not be told from "
                "equal ones that were sent again, so the counts may be off by up to that many. "
                "A time or an id in each message prevents this.",
                DAY,
            )
        return MessageBatch(topics, payloads, kinds, redelivered=redelivered, uncertain=uncertain)

    def _store_confirmation(self, connection: BrokerConnection) -> None:
        """What the broker has confirmed will not be in doubt after a crash."""
        if self._deduplicator.unconfirmed > connection.unconfirmed:
            self._deduplicator.confirm(connection.unconfirmed)
            self._store(MessageBatch([], [], {}))

    def _store(self, batch: MessageBatch) -> bool:
        """Returns whether that had to wait for the disk."""
        batch.checkpoint, batch.supersedes = self._deduplicator.checkpoint()

        def submit_again() -> None:
            # A write may have reached the disk although it failed.
            if self._inlet.checkpoints()[-1:] != [batch.checkpoint]:
                self._inlet.submit(batch)

        try:
            self._inlet.submit(batch)
        except Stalled:
            self._retry(submit_again)
            return True
        return False

    def _save(self, name: str, data: bytes) -> None:
        if self._inlet.saved(name) != data:
            self._retry(partial(self._inlet.save, name, data))

    def _retry(self, write: Callable[[], None]) -> None:
        """Nothing is read or acknowledged meanwhile, so the broker keeps it."""
        backoff = Backoff(0.1, 5)
        while True:
            try:
                return write()
            except Stalled as error:
                self._report("stalled", str(error))
            if self._stop.wait(backoff.pause()):
                raise _Stopped

    def _report(self, state: State, detail: str = "", backlog: bool = False) -> None:
        if (state, detail, backlog) == self._reported:
            return
        self._reported = state, detail, backlog
        name, broker = self._options.name, self._options.broker
        self._inlet.report(state, str(broker), detail, backlog)
        if state == "connecting" and detail:
            log.warning("%s: waiting for %s: %s", name, broker, detail)
        elif state == "stalled":
            log.warning("%s: %s; acknowledging nothing, so the broker keeps it", name, detail)


def end_sessions(options: MqttOptions, client_id: str) -> None:
    """Have the broker forget a monitor, and what it retains of it. Raises `OSError`."""
    connect = partial(BrokerConnection, options.broker, version=options.version, clean=True)
    with closing(connect(client_id)) as connection:
        for topic in filter(None, (options.results_topic, options.status_topic)):
            connection.publish(topic, b"", qos=0, retain=True)
        connection.wait_until(lambda: not connection.awaits_ping, 2)
    if not options.client_id:
        with suppress(InputError):  # the broker never let the publisher in either
            connect(publisher_id(client_id)).close()
