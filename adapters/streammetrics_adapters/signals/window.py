"""The window of predictions. It ends now, since it waits for no labels."""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

import streammetrics as sm

from ..options import Options
from ..records.frame import TIME, Array, Records
from .jobs import Job
from .reading import find_latest, in_steps
from .summary import Summary

_PANES = 60
_SHORTEST_PANE = 0.25
# A window of samples takes those of a sender whose clock is a little ahead.
_SKEW = 300.0


class TimeRange(NamedTuple):
    """The records from `since` up to `until`, but for the first `skipped` of the time `since`."""

    since: float
    until: float
    skipped: int = 0


class _Pane(NamedTuple):
    summary: Summary
    reference_sizes: list[int]


class PredictionWindow:
    """Reads the window from the records. Of a window of time, it rereads only changed panes."""

    def __init__(self, options: Options, records: Records) -> None:
        self._records, self.size = records, options.window_size
        self.seconds = 0.0 if self.size else sm.seconds(options.window or "1h")
        self._width = max(self.seconds / _PANES, _SHORTEST_PANE)
        self._panes: dict[int, _Pane] = {}
        self._changed: set[int] = set()
        self._latest: dict[int, TimeRange] = {}
        self.version = 0
        """It grows whenever the records change."""

    def arrived(self, times: Array) -> None:
        self._latest, self.version = {}, self.version + 1
        if not self.size:
            self._changed.update(map(int, np.unique(times // self._width).tolist()))

    def records_changed(self) -> None:
        self._panes, self._latest, self.version = {}, {}, self.version + 1

    def locate(self, now: float, groups: int = 1) -> Generator[None, None, TimeRange]:
        """The window's range of time. A window of samples holds its size for each of `groups`."""
        if not self.size:
            first, last = (now - self.seconds) // self._width, now // self._width
            return TimeRange(first * self._width, (last + 1) * self._width)
        latest = self._latest
        if groups not in latest or latest[groups].since > now + _SKEW:
            since, skipped = yield from find_latest(self._records, self.size * groups, now + _SKEW)
            latest[groups] = TimeRange(since, now + _SKEW, skipped)
        return latest[groups]

    def read(self, stretch: TimeRange, summary: Summary) -> Job:
        left = stretch.skipped
        for frame in in_steps(self._records.scan(stretch.since, stretch.until)):
            skipped = min(left, int(frame[TIME].searchsorted(stretch.since, "right")))
            if skipped:
                summary.skip(frame.take(slice(skipped)))
                frame, left = frame.take(slice(skipped, None)), left - skipped
            yield from summary.read([frame])

    def summarise(
        self, stretch: TimeRange, empty: Callable[[], Summary]
    ) -> Generator[None, None, Summary]:
        whole = empty()
        if self.size:
            yield from self.read(stretch, whole)
            return whole
        changed, self._changed = self._changed, set()
        wanted = range(round(stretch.since / self._width), round(stretch.until / self._width))
        panes = self._panes = {i: p for i, p in self._panes.items() if i in wanted}
        for index in changed:
            panes.pop(index, None)
        oldest, newest = self._records.extent() or (math.inf, -math.inf)
        for index in wanted:
            since, until = index * self._width, (index + 1) * self._width
            if until <= oldest or since > newest:
                continue
            if index not in panes or not _is_current(panes[index], whole, since):
                pane = _Pane(empty(), [baseline.n for baseline in whole.baselines.values()])
                yield from self.read(TimeRange(since, until), pane.summary)
                pane.summary.pack()
                panes[index] = pane
            whole.merge(panes[index].summary)
            yield
        return whole


def _is_current(pane: _Pane, whole: Summary, since: float) -> bool:
    """A pane leaves out the reference's own records, so it is read again if that grew into it."""
    if pane.summary.estimate is None and whole.estimate is not None:
        return False
    pairs = zip(whole.baselines.items(), pane.reference_sizes, strict=True)
    return all(
        pane.summary.baselines[column] is baseline
        and (baseline.n == n or (n > 0 and baseline.last < since))
        for (column, baseline), n in pairs
    )
