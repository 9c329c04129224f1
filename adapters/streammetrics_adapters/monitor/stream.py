"""One monitor's loop: connect, receive, store, acknowledge, count; and again after a failure."""

import logging
import random
import sqlite3
import threading
import time
from collections import deque
from contextlib import closing

import msgspec

from ..mqtt.session import Overrun, Session
from ..mqtt.topics import disjoint
from .api import summary
from .figures import Connected, Received
from .keeper import Keeper
from .monitor import Monitor
from .settings import Settings

_TICK = 0.25
_FIRST_RETRY, _LAST_RETRY = 0.2, 10.0
_PUBLISH_SECONDS = 1.0
_UNSENT = 1000
_LULL, _LONGEST_BACKLOG = 1.0, 3600.0

log = logging.getLogger("streammetrics")


class Stream:
    """Opens the monitor's state. `run` then keeps it current until `stop` is set, and closes it."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._broker = settings.connect_to()
        self._filters = disjoint(settings.topic + settings.label_topic)
        self._unsent: deque[tuple[str, bytes]] = deque(maxlen=_UNSENT)
        self.keeper = Keeper(settings, lambda *message: self._unsent.append(message))
        self.monitor = Monitor(settings, self.keeper, str(self._broker))
        self.dialling = False
        """Whether it waits for the broker to answer, and so has nothing to finish."""
        self._retry = _FIRST_RETRY
        self._chores_due = self._results_due = 0.0
        self._published: object = None
        self._complaint = ""

    def run(self) -> None:
        """Raises `InputError` if the broker refuses for good."""
        with closing(self.keeper):
            try:
                while not self._stop.is_set():
                    self._attempt()
                if self.monitor.connection.state != "stalled":
                    self.keeper.save()
            except sqlite3.Error as error:
                self._stall(error)  # the journal has all that was acknowledged
            finally:
                self.monitor.report("stopped")

    def _attempt(self) -> None:
        try:
            if self.monitor.connection.state == "stalled":
                self.keeper.recover()
                self.monitor.report("connecting")
            try:
                session = self._connect()
                try:
                    self._listen(session)
                finally:
                    session.close()
                    alerts = [sent[:2] for sent in session.unconfirmed.values() if not sent.retain]
                    self._unsent.extendleft(reversed(alerts))
            except Overrun as error:
                log.info("%s: reconnecting to %s: %s", self._settings.name, self._broker, error)
            except OSError as error:
                reason = (error.strerror or str(error)).rstrip(".")
                reason = reason[:1].lower() + reason[1:]
                self.monitor.report("connecting", reason)
                self._complain(f"waiting for {self._broker}: {reason}")
                until = time.monotonic() + self._back_off()
                while time.monotonic() < until and not self._stop.wait(_TICK / 5):
                    self._tick(expire=False)
        except sqlite3.Error as error:
            self._stall(error)
            self._stop.wait(self._back_off())

    def _connect(self) -> Session:
        settings, store = self._settings, self.keeper.store
        # A subscription of an earlier run would otherwise stay in the session.
        earlier = set(msgspec.json.decode(store.noted("filters") or b"[]"))
        if not earlier.issuperset(self._filters):
            store.note("filters", msgspec.json.encode(earlier.union(self._filters)))
        self.dialling = True
        try:
            return Session(
                self._broker,
                self.keeper.client_id,
                self._filters,
                dropped=sorted(earlier.difference(self._filters)),
                version=settings.mqtt_version,
                status_topic=settings.status_topic,
            )
        finally:
            self.dialling = False

    def _listen(self, session: Session) -> None:
        keeper, name = self.keeper, f"{self._broker} {self.keeper.client_id}".encode()
        lost = not session.resumed and keeper.store.noted("session") == name
        keeper.record(connected := Connected(time.time(), session.resumed, lost))
        keeper.apply(connected)
        keeper.store.note("session", name)
        self._published = None
        grace = min(max(self._settings.wait_seconds, 10 * _LULL), _LONGEST_BACKLOG)
        heard, caught_up = connected.time, False
        while not self._stop.is_set():
            batch = session.receive(max(self._chores_due - time.monotonic(), 0))
            if batch:
                keeper.record(received := Received(time.time(), batch))
                session.acknowledge(batch)  # only now that it is on the disk
                keeper.apply(received)
                heard = received.time
            if session.granted and self.monitor.connection.state != "live":
                self._go_live(session)
            # A label that waited at the broker was not late, so nothing expires during a backlog.
            now = time.time()
            caught_up = caught_up or now - heard > _LULL or now - connected.time > grace
            if self._tick(expire=caught_up):
                self._send(session)
                if now - connected.time > _LAST_RETRY:
                    self._retry = _FIRST_RETRY
        self._results_due = 0.0
        self._send(session)

    def _go_live(self, session: Session) -> None:
        settings = self._settings
        self.monitor.report("live", f"MQTT {session.version}")
        self._complaint = ""
        topics = ", ".join(dict.fromkeys(settings.topic + settings.label_topic))
        log.info("%s: listening to %s on %s", settings.name, topics, self._broker)
        if any(code.value == 0 for code in session.granted):
            log.warning("%s: the broker grants only QoS 0, so messages can be lost", settings.name)

    def _tick(self, *, expire: bool) -> bool:
        """Do the chores if it is time, and say whether it was."""
        if time.monotonic() < self._chores_due:
            return False
        more = self.keeper.do_chores(expire=expire)
        self._chores_due = time.monotonic() + (_TICK / 10 if more else _TICK)
        return True

    def _send(self, session: Session) -> None:
        while self._unsent:
            session.publish(*self._unsent.popleft())
        topic, start = self._settings.results_topic, time.monotonic()
        if topic and start >= self._results_due:
            results = summary(view := self.monitor.view())
            if (news := (view.messages, view.window.n, results["state"])) != self._published:
                session.publish(topic, msgspec.json.encode(results), retain=True)
                self._published = news
            self._results_due = start + max(_PUBLISH_SECONDS, 30 * (time.monotonic() - start))

    def _stall(self, error: sqlite3.Error) -> None:
        detail = f"cannot write to {self._settings.folder}: {error}"
        self.monitor.report("stalled", detail)
        self._complain(f"{detail}; acknowledging nothing until that works, so the broker keeps it")

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            log.warning("%s: %s", self._settings.name, text)
        self._complaint = text

    def _back_off(self) -> float:
        """Chance keeps the monitors of a fleet from all returning at once."""
        seconds, self._retry = self._retry, min(2 * self._retry, _LAST_RETRY)
        return seconds * random.uniform(0.5, 1)
