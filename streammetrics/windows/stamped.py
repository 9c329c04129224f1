# cython: nonecheck=True
"""The per-sample path of windows and groups."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.errors import InvalidSample
from streammetrics.metrics.core import MetricCore
from streammetrics.metrics.metric import Metric, Value
from streammetrics.samples.feeding import Columns
from streammetrics.samples.stamps import Stamps
from streammetrics.windows.groups import Groups

if not cython.compiled:
    from time import time


class StampedCore(MetricCore):
    """The compiled part of `Stamped`."""

    if not cython.compiled:
        _stamps: Stamps

    def update(
        self, y_true: Any, y_pred: Any, w: Any = 1.0, *, t: Any = None, key: Any = None
    ) -> None:
        """Take one sample. `t` is seconds or a `datetime`, by default now; `key` is its group."""
        self._guard.acquire()
        try:
            sample = self._spare()
            self._stamps.read(sample, t, key)
            if self._accept(sample, y_true, y_pred, w):
                self._store.add(sample)
        finally:
            self._guard.release()

    def update_many(
        self, y_true: Any, y_pred: Any, w: Any = None, *, t: Any = None, key: Any = None
    ) -> None:
        """Take all samples or none. Each of `t` and `key` is a column, or one value for all."""
        self._feed(Columns(y_true, y_pred, w, t, key), False, self._stamps)

    def update_valid(
        self, y_true: Any, y_pred: Any, w: Any = None, *, t: Any = None, key: Any = None
    ) -> list[InvalidSample]:
        """Take the good samples of a batch. Returns an error, with its `index`, for each other."""
        return self._feed(Columns(y_true, y_pred, w, t, key), True, self._stamps)

    def _catch_up(self) -> None:
        self._look()

    def _look(self) -> None:
        if self._stamps.timed:
            self._store.advance(time(), True)


class GroupedCore(StampedCore):
    """The compiled part of `GroupBy`. `_views` has the metrics that it has handed out."""

    if not cython.compiled:
        _views: dict[Any, Any]
        metric: Any

    def __getitem__(self, key: Any) -> Any:
        """The group's own metric, which stays current until the group gives way to another."""
        groups = cython.cast(Groups, self._store).groups
        group = groups[key]
        if len(self._views) > 2 * len(groups):
            self._views.clear()
        view: MetricCore | None = self._views.get(key)
        if view is None or view._store is not group:
            view = self._views[key] = self.metric._over(group, whole=self)
        return view


class Stamped(StampedCore, Metric[Value]):
    """A metric whose samples may come with a time `t` and a `key`."""
