"""A monitor as its readers see it. They copy under the stream's lock, and compute outside it."""

import math
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import streammetrics as sm

from .. import breakdown
from ..join import Counts
from .history import OVERALL, merged
from .keeper import Keeper
from .settings import Settings
from .status import Connection, Group, Notice, Period, State, View

_GROUPS_SECONDS = 0.05
_OLDEST_GROUP = 30
_PERIODS_REMEMBERED = 5000


class Monitor:
    """Implements `Watched`."""

    def __init__(self, settings: Settings, keeper: Keeper, broker: str) -> None:
        self.name, self.settings, self._keeper = settings.name, settings, keeper
        self.connection = Connection("connecting", time.time(), broker)
        self._groups: dict[str, Group] = {}
        self._members = settings.suite().members
        self._keys: set[str] = set()
        self._refreshing = threading.Lock()
        self._periods: dict[tuple[str, float, float, int], Period] = {}

    def report(self, state: State, detail: str = "") -> None:
        """Note how the connection stands."""
        before = self.connection
        since = before.since if state == before.state else time.time()
        self.connection = Connection(state, since, before.broker, detail)

    def view(self) -> View:
        with self._keeper.summary_lock:
            figures, now = self._keeper.figures, time.time()
            scores, health = figures.scores, figures.health
            return View(
                name=self.name,
                time=now,
                total=scores.total.copy(),
                window=scores.recent(now),
                messages=health.messages(figures.joined),
                rejections=health.rejections(),
                rate=health.rate(now),
                last_message=health.last_message,
                labelling=health.labelling(figures.joined) if self.settings.label_topic else None,
                connection=self.connection,
                notices=health.current_notices(now) + self._caveats(figures.joined),
                group_count=len(scores.changed),
                alerting=figures.alerting.view(),
            )

    def _caveats(self, joined: Counts) -> tuple[Notice, ...]:
        one_sided = joined.labelled and joined.waiting_predictions and not joined.defaulted
        if self.settings.default_label is None or not one_sided:
            return ()
        text = (
            f"No wait of {self.settings.wait} is over yet, so the figures rest only on the labels "
            "that were sent, and lack the default ones."
        )
        return (Notice(text, self.connection.since),)

    def group(self, name: str) -> sm.Suite | None:
        with self._keeper.lock:
            scores = self._keeper.figures.scores
            return scores.recent(time.time(), name) if name in scores.changed else None

    def groups(self, keys: Sequence[str] | None = None) -> list[Group]:
        with self._refreshing:
            # Readers want different keys, and would otherwise undo each other's work.
            self._keys.update(keys or ())
            wanted = set(self._members if keys is None else keys).intersection(self._members)
            figured = [key for key in self._members if key in wanted or key in self._keys]
            with self._keeper.summary_lock:
                changed, now = dict(self._keeper.figures.scores.changed), time.time()
            known = {n: g for n, g in self._groups.items() if g.values.keys() >= wanted}
            # A time window also changes when a pane leaves it.
            pane = self.settings.window_seconds / 60
            read = {name: known[name].time if name in known else -math.inf for name in changed}
            stale = [name for name in changed if read[name] <= max(changed[name], now - pane)]
            deadline = time.thread_time() + _GROUPS_SECONDS
            for name in sorted(stale, key=read.__getitem__):
                if time.thread_time() > deadline and read[name] > now - _OLDEST_GROUP:
                    break
                # By the stream's clock, since a batch is dated before it is stored and counted.
                moment = self._keeper.figures.health.clock
                if (suite := self.group(name)) is not None:
                    known[name] = Group(name, moment, *breakdown.scores(suite, figured))
            self._groups = known
            return [known[name] for name in changed if name in known]

    def extent(self) -> tuple[float, float] | None:
        with self._keeper.lock, suppress(sqlite3.Error):  # the stream reports a failing disk
            return self._keeper.figures.scores.history.extent()
        return None

    def history(
        self, group: str | None = None, *, since: float | None = None, step: float | None = None
    ) -> list[Period]:
        with suppress(sqlite3.Error):
            while (periods := self._history(group or OVERALL, since, step)) is None:
                pass
            return periods
        return []

    def _history(self, name: str, since: float | None, step: float | None) -> list[Period] | None:
        """None if a period moved meanwhile. Those before it are remembered for the next try."""
        with self._keeper.lock:
            history = self._keeper.figures.scores.history
            spans = history.spans(name, since, step)
        if len(self._periods) > _PERIODS_REMEMBERED + len(spans):
            self._periods = {}
        known, periods = self._periods, []
        for span in reversed(spans):  # the newest are the likeliest to move
            key = name, span.start, span.end, span.n
            if key not in known:
                with self._keeper.lock:
                    pieces = history.pieces(span)
                if pieces is None:
                    return None
                suite = merged(pieces)
                known[key] = Period(span.start, span.end, suite.get(), suite.interval())
            periods.append(known[key])
        return periods[::-1]
