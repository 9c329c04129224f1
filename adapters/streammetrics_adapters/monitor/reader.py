"""Reading a monitor from any thread. Readers copy under its lock, and compute outside it."""

import math
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress

import streammetrics as sm

from ..alerts import AlertingView, Supervisor
from ..records import database
from ..records.frame import TIME, Frame, concatenate
from . import counts, periods
from .caches import ContestCache, GroupCache, PeriodQuery
from .clock import Clock
from .disk_guard import DiskGuard
from .history import OVERALL
from .scoring import Scorer
from .selection import RecordFilter
from .settings import Settings
from .state import MonitorState
from .status import Connection, Group, Notice, Period, View

_CHALLENGER_SAMPLES = 500_000


class MonitorReader:
    """Implements `Watched`, where its methods are documented. The running monitor extends it."""

    state: MonitorState
    clock: Clock

    def __init__(self, settings: Settings) -> None:
        self.name, self.settings = settings.name, settings
        self.supervisor: Supervisor | None = None
        self.records = _Records(self)
        self._lock, self._clock_lock = threading.RLock(), threading.Lock()
        self._notices: dict[str, Notice] = {}
        self._disk = DiskGuard(settings)
        self._disk_bytes = 0
        self._groups, self._contests = GroupCache(settings), ContestCache(settings)
        self._periods: dict[Hashable, Period] = {}

    @property
    def connection(self) -> Connection:
        raise NotImplementedError

    @property
    def scorer(self) -> Scorer:
        return self.state.archive.scorer

    def _catch_up(self) -> None:
        """Count all that has been stored."""
        raise NotImplementedError

    def _now(self) -> float:
        with self._clock_lock:
            return self.clock.now()

    @contextmanager
    def _reading(self) -> Iterator[MonitorState]:
        with self._lock:
            with self._disk.suppressing():
                self._catch_up()
            yield self.state

    def view(self) -> View:
        with self._reading() as state:
            now, health = self._now(), state.health
            if not state.archive.apart and not self.clock.stepped_back:
                state.recent.advance(now)
            windows, models = state.recent.windows, tuple(state.meta.models)
            with suppress(sqlite3.Error):
                self._disk_bytes = database.used_bytes(state.db)
            return View(
                name=self.name,
                time=now,
                total=state.filer.total.copy(),
                window=windows.labelled.snapshot(),
                messages=counts.messages(state),
                rejections=health.rejections(),
                rate=health.rate(now),
                last_message=health.last_message,
                labelling=counts.labelling(state),
                connection=self.connection,
                notices=self._all_notices(now),
                group_count=windows.size,
                alerting=self.supervisor.view() if self.supervisor else AlertingView(),
                as_of=windows.as_of,
                corrected=windows.shown(windows.overall) if windows.correction else None,
                rebuilding=state.progress(),
                storage=counts.storage(state, self._disk_bytes),
                contests=self._contests.get(windows, models),
                models=models if len(models) > 1 else (),
            )

    def _all_notices(self, now: float) -> tuple[Notice, ...]:
        """Those of the sources and those of the state, with the faults first."""
        state = self.state
        notices = [*self._notices.values(), *state.health.current_notices(now)]
        if self.connection.state == "live":
            started = max(state.started, self.connection.since)
            notices += state.health.faults(now, started)
            if self.settings.model and state.meta.models:
                notices += state.health.absent_champion(now, started, next(iter(state.meta.models)))
        notices += counts.standing_notices(state, self._disk_bytes)
        return tuple(sorted(notices, key=lambda notice: not notice.fault))

    def group(self, name: str, *, total: bool = False) -> sm.Suite | None:
        if total:
            return self._total(name, "")
        with self._reading() as state:
            windows = state.recent.windows
            if (window := windows.group(name)) is None:
                return None
            return windows.shown(window)

    def model(self, name: str, *, group: str | None = None, total: bool = False) -> sm.Suite | None:
        with self._reading() as state:
            scorer, windows = state.archive.scorer, state.recent.windows
        if name not in scorer.challengers or (total and group):
            return None
        if total:
            return self._total(OVERALL, name)
        until, size = math.nextafter(windows.end, math.inf), self.settings.window_size
        since = -math.inf if size else windows.start
        samples = self.samples(
            group=group, since=since, until=until, limit=size or _CHALLENGER_SAMPLES
        )
        if not len(samples):
            return self.settings.suite()
        suite = scorer.suite(
            samples.take(scorer.is_sample(samples, name)), name, windows.correction
        )
        return suite if windows.correction is None else windows.correction.blank(suite)

    def groups(self, keys: Sequence[str] | None = None, hurry: bool = False) -> list[Group]:
        with self._reading() as state:
            windows, now = state.recent.windows, self._now()
            fields = {name: field for field, groups in windows.groups.items() for name in groups}
            version = windows.version
        return self._groups.get(fields, version, self.group, now, keys, hurry)

    def samples(
        self,
        *,
        group: str | None = None,
        since: float | None = None,
        until: float | None = None,
        wrong: bool = False,
        limit: int = 100_000,
        reach: float = 5e6,
    ) -> Frame:
        """The search goes from the newest record back, through at most about `reach` of them."""
        selection = RecordFilter(
            since=_or(since, -math.inf), until=_or(until, math.inf), group=group, wrong=wrong
        )
        parts, found, scorer = [], 0, self.state.archive.scorer
        for records in self.records.scan(selection.since, selection.until, newest_first=True):
            parts.append(records.take(selection.rows(scorer, records) & scorer.is_sample(records)))
            found, reach = found + len(parts[-1]), reach - len(records)
            if found >= limit or reach <= 0:
                break
        samples = concatenate(parts[::-1])
        return samples.take(samples[TIME].argsort(kind="stable")[-limit:])

    def extent(self) -> tuple[float, float] | None:
        with self._reading() as state, self._disk.suppressing():
            return periods.extent(state.archive, self._now())
        return None

    def history(
        self,
        group: str | None = None,
        *,
        since: float | None = None,
        until: float | None = None,
        step: float | str | None = None,
        keys: Sequence[str] | None = None,
        model: str | None = None,
        seconds: float = math.inf,
    ) -> list[Period]:
        name, query = group or OVERALL, None
        since, until = _or(since, -math.inf), _or(until, math.inf)
        with self._reading() as state, self._disk.suppressing():
            challenger = model if model and model in state.archive.scorer.challengers else ""
            spans = periods.spans(
                state.archive,
                self._now(),
                name,
                challenger,
                since=since,
                until=until,
                step=step,
                groups=state.recent.windows.size,
            )
            query = PeriodQuery(self._periods, state, spans, name, challenger, keys)
        return query.finish(seconds) if query else []

    def _total(self, name: str, model: str) -> sm.Suite | None:
        """The labelled pairs of all time, merged from the history of a group or a challenger."""
        whole, encoded = periods.Span(0, 0), None
        with self._reading() as state, self._disk.suppressing():
            for span in periods.spans(state.archive, self._now(), name, model):
                whole.rows += span.rows
                whole.unfiled += span.unfiled
            encoded = state.archive.history.encoded(whole.rows)
        if encoded is None:  # the disk has failed
            return None
        figures = periods.figures(state.archive, whole, encoded, model, None)
        return figures.labelled if figures else None


class _Records:
    """Implements `Records`. It holds the monitor's lock only while it reads one chunk."""

    def __init__(self, reader: MonitorReader) -> None:
        self._reader = reader

    def scan(
        self, since: float = -math.inf, until: float = math.inf, newest_first: bool = False
    ) -> Iterator[Frame]:
        reader, last = self._reader, math.nextafter(until, -math.inf)
        with reader._lock:
            chunks = reader.state.store.overlapping(since, until)
        for chunk in sorted(chunks, key=lambda c: -c.last if newest_first else c.first):
            records = Frame({})
            with reader._lock, reader._disk.suppressing():
                archive = reader.state.archive
                records = archive.read([chunk], since, last, None)
            if len(records):
                yield archive.scorer.view(records)

    def extent(self) -> tuple[float, float] | None:
        with self._reader._lock:
            chunks = self._reader.state.store.overlapping(-1e300, 1e300)
        return (min(c.first for c in chunks), max(c.last for c in chunks)) if chunks else None


def _or(value: float | None, default: float) -> float:
    return default if value is None else value
