"""Caches of the figures that are too slow to compute for every reader of a monitor."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence

import msgspec

import streammetrics as sm

from .. import breakdown
from ..budget import CpuBudget
from . import periods
from .settings import Settings
from .state import MonitorState
from .status import Group, Period
from .windows import Windows

_GROUPS_SECONDS = 0.05
_OLDEST_GROUP = 30
_PERIODS_REMEMBERED = 5000


class GroupCache:
    """Each call refreshes the oldest groups for a moment, and any that is half a minute old."""

    def __init__(self, settings: Settings) -> None:
        self._members = settings.suite().members
        self._lock = threading.Lock()
        self._groups: dict[str, tuple[Hashable, Group]] = {}
        self._keys: set[str] = set()

    def get(
        self,
        fields: Mapping[str, str | None],
        version: Hashable,
        read: Callable[[str], sm.Suite | None],
        now: float,
        keys: Sequence[str] | None,
        hurry: bool,
    ) -> list[Group]:
        """`fields` has the field of each group, and `read` gives a group's window.

        With `hurry`, groups stay old, or are left out, once the moment is over.
        """
        with self._lock:
            wanted = set(self._members if keys is None else keys).intersection(self._members)
            # Readers want different keys, and would otherwise undo each other's work.
            if keys is not None:
                self._keys |= wanted
            measured = [key for key in self._members if key in wanted or key in self._keys]
            known = self._groups = {
                name: entry
                for name, entry in self._groups.items()
                if name in fields and entry[1].values.keys() >= wanted
            }
            read_at = {name: known[name][1].time if name in known else -math.inf for name in fields}
            stale = [name for name in fields if name not in known or known[name][0] != version]
            deadline = time.thread_time() + _GROUPS_SECONDS
            for name in sorted(stale, key=read_at.__getitem__):
                can_wait = hurry or abs(now - read_at[name]) < _OLDEST_GROUP
                if can_wait and time.thread_time() > deadline:
                    break
                if (suite := read(name)) is not None:
                    values, intervals = breakdown.measure(suite, measured)
                    known[name] = version, Group(name, now, values, intervals, fields[name])
            return [known[name][1] for name in fields if name in known]


class ContestCache:
    """Comparing the models takes tens of milliseconds, so the result may be a moment old."""

    def __init__(self, settings: Settings) -> None:
        self._key = breakdown.headline(settings.suite())[0]
        self._budget = CpuBudget(0.03, burst=0.5)
        self._version: Hashable = None
        self._contests: tuple[breakdown.Contest, ...] = ()

    def get(self, windows: Windows, models: Sequence[str]) -> tuple[breakdown.Contest, ...]:
        if not windows.pairs:
            return ()
        if windows.version != self._version and not self._budget.wait():
            with self._budget.spending():
                self._contests = tuple(
                    breakdown.contest(models[0], challenger, pair, self._key)
                    for challenger, pair in windows.pairs.items()
                )
            self._version = windows.version
        return self._contests


class PeriodQuery:
    """One reading of the history. Make it under the monitor's lock, and `finish` it outside.

    `cache` holds the periods of earlier readings, by all that their figures depend on.
    """

    def __init__(
        self,
        cache: dict[Hashable, Period],
        state: MonitorState,
        spans: Sequence[periods.Span],
        name: str,
        model: str,
        keys: Sequence[str] | None,
    ) -> None:
        self._cache, self._archive, self._model, self._keys = cache, state.archive, model, keys
        self._correction = state.recent.correction
        self._mature = periods.mature_before(state.archive, state.recent.end)
        self._wanted: list[tuple[Hashable, periods.Span, Period | list[bytes]]] = []
        series = name, model, None if keys is None else tuple(keys)
        for span in spans:
            # Unfiled samples are only ever added, unless the past has changed.
            unfiled = sum(map(len, span.unfiled))
            news = unfiled and (unfiled, state.revisions, state.recent.correction_version)
            key = series, span.start, span.end, tuple(span.rows), news
            found = cache.get(key) or state.archive.history.encoded(span.rows)
            self._wanted.append((key, span, found))
        if len(cache) > _PERIODS_REMEMBERED + len(spans):
            cache.clear()

    def finish(self, seconds: float) -> list[Period]:
        """Compute the periods, newest first. Once `seconds` are over, the others get only "n"."""
        found, deadline = list[Period](), time.thread_time() + seconds
        for key, span, stored in reversed(self._wanted):
            if isinstance(stored, Period):
                period = stored
            elif found and time.thread_time() > deadline:
                n = sum(row.n for row in span.rows) + sum(map(len, span.unfiled))
                period = Period(span.start, span.end, {"n": n}, {})
            elif figures := periods.figures(
                self._archive, span, stored, self._model, self._correction
            ):
                period = self._cache[key] = periods.period(self._archive, span, figures, self._keys)
            else:
                continue
            found.append(msgspec.structs.replace(period, mature=period.end <= self._mature))
        return found[::-1]
