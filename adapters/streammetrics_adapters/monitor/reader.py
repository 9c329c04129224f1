"""A monitor as its readers see it. They copy under the monitor's lock, and compute outside it."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import msgspec

import streammetrics as sm

from .. import breakdown
from ..alerts import AlertingView, Supervisor
from ..budget import CpuBudget
from ..records import database
from ..records.chunks import Status
from ..records.frame import TIME, Frame, concatenate
from . import periods
from .clock import Clock
from .history import OVERALL
from .scoring import Scorer
from .selection import RecordFilter
from .settings import Settings
from .state import MonitorState
from .status import Connection, Group, Labelling, Messages, Notice, Period, Storage, View

_GROUPS_SECONDS = 0.05
_OLDEST_GROUP = 30
_PERIODS_REMEMBERED = 5000
_CHALLENGER_SAMPLES = 500_000


class MonitorReader:
    """Implements `Watched`. The running monitor extends it."""

    state: MonitorState
    clock: Clock

    def __init__(self, settings: Settings) -> None:
        self.name, self.settings = settings.name, settings
        self.supervisor: Supervisor | None = None
        self.records = _Records(self)
        self._lock, self._clock_lock = threading.RLock(), threading.Lock()
        self._notices: dict[str, Notice] = {}
        self._members = settings.suite().members
        self._refreshing = threading.Lock()
        self._groups: dict[str, tuple[object, Group]] = {}
        self._keys: set[str] = set()
        self._periods: dict[object, Period] = {}
        self._disk_bytes = 0
        self._contests: tuple[object, tuple[breakdown.Contest, ...]] = None, ()
        self._comparing = CpuBudget(0.03, burst=0.5)

    @property
    def connection(self) -> Connection:
        raise NotImplementedError

    @property
    def scorer(self) -> Scorer:
        return self.state.archive.scorer

    def _catch_up(self) -> None:
        raise NotImplementedError

    def _guarded(self) -> AbstractContextManager[None]:
        """Ends the block quietly if the disk fails, which the monitor reports by itself."""
        raise NotImplementedError

    def _now(self) -> float:
        with self._clock_lock:
            return self.clock.now()

    @contextmanager
    def _reading(self) -> Iterator[MonitorState]:
        with self._lock:
            with self._guarded():
                self._catch_up()
            yield self.state

    def view(self) -> View:
        with self._reading() as state:
            now, health = self._now(), state.health
            if not state.archive.apart and not self.clock.stepped_back:
                state.recent.advance(now)
            windows, models = state.recent.windows, tuple(state.meta.models)
            counts = (state.store.counts + state.meta.retired).tolist()
            with suppress(sqlite3.Error):
                self._disk_bytes = database.used_bytes(state.db)
            return View(
                name=self.name,
                time=now,
                total=state.filer.total.copy(),
                window=windows.labelled.snapshot(),
                messages=Messages(
                    health.received,
                    health.rejected,
                    health.duplicate,
                    counts[Status.WAITING] + counts[Status.EARLY],
                    counts[Status.EXPIRED] + counts[Status.UNMATCHED],
                    health.conflicting,
                    health.redelivered,
                    health.uncertain,
                    health.wrong_clock,
                ),
                rejections=health.rejections(),
                rate=health.rate(now),
                last_message=health.last_message,
                labelling=self._labelling(counts) if state.archive.apart else None,
                connection=self.connection,
                notices=self._all_notices(now, counts),
                group_count=len(windows.groups.get(None, ())),
                alerting=self.supervisor.view() if self.supervisor else AlertingView(),
                as_of=windows.end if math.isfinite(windows.end) else None,
                corrected=windows.shown(windows.overall) if windows.correction else None,
                rebuilding=state.progress(),
                storage=self._storage(),
                contests=self._current_contests(),
                models=models if len(models) > 1 else (),
            )

    def _current_contests(self) -> tuple[breakdown.Contest, ...]:
        """Their intervals take tens of milliseconds, so they may be a moment old."""
        windows = self.state.recent.windows
        stamp = id(windows), windows.version, windows.start
        if stamp != self._contests[0] and windows.pairs and not self._comparing.wait():
            with self._comparing.spending():
                champion = next(iter(self.state.meta.models))
                key = breakdown.headline(self.settings.suite())[0]
                found = [breakdown.contest(champion, *p, key) for p in windows.pairs.items()]
            self._contests = stamp, tuple(found)
        return self._contests[1] if windows.pairs else ()

    def _labelling(self, counts: list[int]) -> Labelling:
        predictions, delays = sum(counts[: Status.EARLY]), self.state.health.delays
        labelled = counts[Status.LABELLED] + counts[Status.REFUSED]
        return Labelling(
            predictions,
            labelled,
            counts[Status.DEFAULTED],
            counts[Status.WAITING],
            counts[Status.EARLY],
            labelled / predictions if predictions else math.nan,
            delays.quantile(0.5),
            delays.quantile(0.95),
        )

    def _storage(self) -> Storage:
        store, meta = self.state.store, self.state.meta
        records = int(store.counts[: Status.EARLY].sum())
        return Storage(records, self._disk_bytes, self.state.archive.oldest_time(), meta.removed)

    def _all_notices(self, now: float, counts: list[int]) -> tuple[Notice, ...]:
        state, settings = self.state, self.settings
        notices = [*self._notices.values(), *state.health.current_notices(now)]
        if self.connection.state == "live":
            notices += state.health.faults(now, max(state.started, self.connection.since))
        one_sided = (
            counts[Status.LABELLED] and counts[Status.WAITING] and not counts[Status.DEFAULTED]
        )
        if settings.default_label is not None and one_sided:
            text = (
                f"No wait of {settings.wait} is over yet. Until then the window is empty, and the "
                "total rests only on the labels that were sent."
            )
            notices.append(Notice(text, state.started))
        unlabelled = counts[Status.WAITING] and counts[Status.WAITING] == sum(counts)
        if unlabelled and settings.topic and not settings.always_apart:
            text = (
                f"The predictions have no {settings.true!r}, so they wait for labels by POST or by "
                "import. If they should have their labels, check --true."
            )
            notices.append(Notice(text, state.started))
        if self._disk_bytes > 1.2 * settings.max_disk_bytes and not state.retention.can_free():
            text = (
                f"History and waiting halves alone take more than --max-disk {settings.max_disk}."
            )
            notices.append(Notice(text, state.started))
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
        with self._refreshing:
            # Readers want different keys, and would otherwise undo each other's work.
            self._keys.update(keys or ())
            wanted = set(self._members if keys is None else keys).intersection(self._members)
            figured = [key for key in self._members if key in wanted or key in self._keys]
            with self._reading() as state:
                windows, now = state.recent.windows, self._now()
                fields = {
                    name: field for field, groups in windows.groups.items() for name in groups
                }
                stamp = id(windows), windows.version, windows.start
            known = {
                n: k
                for n, k in self._groups.items()
                if n in fields and k[1].values.keys() >= wanted
            }
            read = {name: known[name][1].time if name in known else -math.inf for name in fields}
            stale = [name for name in fields if name not in known or known[name][0] != stamp]
            deadline = time.thread_time() + _GROUPS_SECONDS
            for name in sorted(stale, key=read.__getitem__):
                can_wait = hurry or abs(now - read[name]) < _OLDEST_GROUP
                if can_wait and time.thread_time() > deadline:
                    break
                if (suite := self.group(name)) is not None:
                    known[name] = (
                        stamp,
                        Group(name, now, *breakdown.measure(suite, figured), fields[name]),
                    )
            self._groups = known
            return [known[name][1] for name in fields if name in known]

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
        with self._reading() as state, self._guarded():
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
        name, known = group or OVERALL, self._periods
        wanted: list[tuple[object, periods.Span, Period | list[bytes]]] = []
        with self._reading() as state, self._guarded():
            archive, recent = state.archive, state.recent
            mature = periods.mature_before(archive, recent.end)
            if model not in archive.scorer.challengers:
                model = ""
            bounds: dict[str, Any] = {"since": _or(since, -math.inf), "until": _or(until, math.inf)}
            for span in periods.spans(
                archive,
                self._now(),
                name,
                model or "",
                step=step,
                groups=recent.windows.size,
                **bounds,
            ):
                # Unfiled samples are only ever added, unless the past has changed.
                unfiled = sum(map(len, span.unfiled))
                news = unfiled and (unfiled, id(state), state.revisions, id(recent.correction))
                key: object = (
                    name,
                    model,
                    span.start,
                    span.end,
                    tuple(span.rows),
                    news,
                    keys and tuple(keys),
                )
                wanted.append((key, span, known.get(key) or archive.history.encoded(span.rows)))
        if len(known) > _PERIODS_REMEMBERED + len(wanted):
            known = self._periods = {}
        found, deadline = list[Period](), time.thread_time() + seconds
        for key, span, period in reversed(wanted):
            if not isinstance(period, Period) and found and time.thread_time() > deadline:
                n = sum(row.n for row in span.rows) + sum(map(len, span.unfiled))
                period = Period(span.start, span.end, {"n": n}, {})
            if not isinstance(period, Period):
                if not (
                    figures := periods.figures(
                        archive, span, period, model or "", recent.correction
                    )
                ):
                    continue
                period = known[key] = periods.period(archive, span, figures, keys)
            found.append(
                period if period.end <= mature else msgspec.structs.replace(period, mature=False)
            )
        return found[::-1]

    def _total(self, name: str, model: str) -> sm.Suite | None:
        whole, encoded = periods.Span(0, 0), []
        with self._reading() as state, self._guarded():
            for span in periods.spans(state.archive, self._now(), name, model):
                whole.rows += span.rows
                whole.unfiled += span.unfiled
            encoded = state.archive.history.encoded(whole.rows)
        figures = (
            periods.figures(state.archive, whole, encoded, model, None)
            if len(encoded) == len(whole.rows)
            else None
        )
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
            with reader._lock, reader._guarded():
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
