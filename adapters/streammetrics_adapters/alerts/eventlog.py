"""The log of past alerts, which is also the queue of those that wait to be published."""

import logging
import threading
from collections.abc import Iterator, Sequence

import msgspec

from ..signals.storage import NamedValues, Versioned
from .view import Event

PAGE, PAGES = 250, 400
"""The log is a ring of pages, so adding an event rewrites little. It holds 100,000."""

log = logging.getLogger("streammetrics.alerts")


class _Page(Versioned):
    first: int
    events: list[Event]


class _Published(Versioned):
    count: int


class EventLog:
    """The log. Events are numbered from 0, and the caller stores those of the unfinished page."""

    def __init__(self, storage: NamedValues, count: int, unpaged: Sequence[Event]) -> None:
        self._storage = storage
        self._state = count, list(unpaged)

    @property
    def state(self) -> tuple[int, list[Event]]:
        """How many events there have been, and those that are in no page yet."""
        return self._state

    def extended(self, events: Sequence[Event]) -> tuple[int, list[Event]]:
        """Store the pages that `events` fill. Returns the state to store, and then `commit`."""
        count, unpaged = self._state[0] + len(events), [*self._state[1], *events]
        while len(unpaged) >= PAGE:
            first = count - len(unpaged)
            self._storage.put(_page_name(first), _Page(first, unpaged[:PAGE]))
            unpaged = unpaged[PAGE:]
        return count, unpaged

    def commit(self, state: tuple[int, list[Event]]) -> None:
        self._state = state

    def newest_first(self) -> Iterator[tuple[int, Event]]:
        """Each event with its number. Any thread may call this."""
        count, events = self._state
        first = count - len(events)
        for _ in range(PAGES + 1):
            yield from reversed(list(enumerate(events, first)))
            if (first := first - PAGE) < 0:
                return
            page = self._storage.get(_page_name(first), _Page)
            events = page.events if page and page.first == first else []


def _page_name(first: int) -> str:
    return f"alerts.log.{first // PAGE % PAGES}"


class EventOutbox:
    """Implements `Outbox`. After a crash, the last few events may be published again."""

    def __init__(self, storage: NamedValues, events: EventLog, wanted: bool) -> None:
        self._storage, self._wanted = storage, wanted
        self._lock = threading.Lock()
        self._waiting: dict[str, tuple[int, bytes]] = {}
        self._count = events.state[0]
        stored = storage.get("alerts.published", _Published)
        self._saved = stored.count if stored else None
        unpublished = []
        for number, event in events.newest_first() if wanted and stored else ():
            if stored and number < stored.count:
                break
            unpublished.append(event)
        self.add(unpublished[::-1], self._count)

    def add(self, events: Sequence[Event], count: int) -> None:
        """`count` is how many events the log has had, with these."""
        with self._lock:
            self._count = count
            for number, event in enumerate(events, count - len(events)):
                if self._wanted and not event.muted:
                    self._waiting[event.id] = number, msgspec.json.encode(event)
            if (surplus := len(self._waiting) - PAGE * PAGES) > 0:
                log.error("%d alerts were never published, since too many wait for it", surplus)
                self._waiting = dict(list(self._waiting.items())[surplus:])

    def waiting(self) -> list[tuple[str, bytes]]:
        with self._lock:
            return [(id, payload) for id, (_, payload) in self._waiting.items()]

    def done(self, ids: Sequence[str]) -> None:
        with self._lock:
            for id in ids:
                self._waiting.pop(id, None)

    def save(self) -> None:
        with self._lock:
            published = next(iter(self._waiting.values()), (self._count,))[0]
        if published != self._saved:
            self._storage.put("alerts.published", _Published(published))
            self._saved = published
