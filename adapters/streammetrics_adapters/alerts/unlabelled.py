"""What predictions tell before their labels come: drift, and estimated quality."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

import streammetrics as sm
from streammetrics.monitoring import Drift, Estimate
from streammetrics.monitoring.estimate import HEADLINES

from .ledger import Group
from .options import AlertOptions
from .view import Point, defined

MAX_TRAIL = 400
# With fewer labels than this, an estimate says more about them than about the predictions.
MIN_LABELLED = 200
_MAX_WAITING = 16_384
_WORTH_A_BATCH = 16


class StoredPredictions(msgspec.Struct):
    window: str | None
    size: int
    drifts: list[tuple[Group, bytes, bytes]]
    estimate: bytes | None
    trail: list[Point]


class Unlabelled:
    """The recent predictions; also each group's, if a rule asks for their drift."""

    def __init__(self, options: AlertOptions) -> None:
        self._options = options
        self._size = int(options.reference or 1000)
        self._per_group = any(c.per and c.rule.key == "drift" for c in options.conditions())
        self._window = options.window_size or options.window
        scores = options.task == "binary" and options.predictions != "label"
        self._classes = options.task != "regression" and not scores
        self.drifts: dict[Group, Drift] = {}
        self._drift(None)
        self._estimate = Estimate(options.suite(), window=self._window) if scores else None
        self.trail: list[Point] = []
        self._waiting: tuple[list[Any], list[Group], list[float]] = [], [], []
        self._time = 0.0

    def add(
        self,
        now: float,
        pred: Sequence[Any],
        keys: Sequence[Group] | None,
        weights: Sequence[float] | None,
    ) -> None:
        """Small batches are gathered first, under the time of the earliest."""
        if now - self._time > 0.25 or len(self._waiting[0]) >= _MAX_WAITING:
            self.flush()
        if not self._waiting[0]:
            self._time = now
        self._waiting[0].extend(pred)
        if self._per_group:
            self._waiting[1].extend(keys or ())
        self._waiting[2].extend(weights or ())

    def flush(self) -> None:
        (pred, keys, weights), self._waiting = self._waiting, ([], [], [])
        if not pred:
            return
        column = pred if self._classes else np.array(pred, float)
        if self._estimate:
            self._feed(self._estimate, column, *([weights] if weights else []))
        self._feed(self._drift(None), column)
        by_group = defaultdict(list)
        for key, value in zip(keys, pred, strict=False):
            by_group[key].append(value)
        for group, values in by_group.items():
            self._feed(self._drift(group), values)

    def _feed(self, target: Drift | Estimate, *columns: Any) -> None:
        """What is refused here is refused by the metrics too, and counted there."""
        if len(columns[0]) >= _WORTH_A_BATCH:
            with suppress(sm.InvalidSample):
                return target.update_many(*columns, t=self._time)
        for row in zip(*columns, strict=True):
            with suppress(sm.InvalidSample):
                target.update(*row, t=self._time)
        return None

    def _drift(self, group: Group) -> Drift:
        if group not in self.drifts and len(self.drifts) > self._options.max_groups:
            group = sm.OTHER
        if group not in self.drifts:
            size = self._size
            self.drifts[group] = Drift(size, window=self._window, classes=self._classes)
        return self.drifts[group]

    def drift(self, group: Group, now: float) -> Drift:
        self.drifts[group].recent.advance(now)
        return self.drifts[group]

    def measure(self, now: float, labelled: sm.Metric) -> Point:
        """The figures now. The trail keeps some, ever further apart so that it stays short."""
        estimate = {}
        if self._estimate and (plain := labelled.snapshot()).n >= MIN_LABELLED:
            self._estimate.labelled = plain
            self._estimate.recent.advance(now)
            values = self._estimate.get()
            estimate = {key: defined(values[key]) for key in HEADLINES}
        point = Point(now, estimate, defined(self.drift(None, now).get()))
        if estimate or point.drift is not None:
            self.trail = [*self.trail, point]
        if len(self.trail) > MAX_TRAIL:
            self.trail = _thinned(self.trail)
        return point

    def dump(self) -> StoredPredictions:
        self.flush()
        drifts = [(g, d.reference.to_bytes(), d.recent.to_bytes()) for g, d in self.drifts.items()]
        estimate = self._estimate.recent.to_bytes() if self._estimate else None
        return StoredPredictions(self._options.window, self._size, drifts, estimate, self.trail)

    def load(self, stored: StoredPredictions) -> None:
        """A new size of reference starts a new reference; a new window starts empty."""
        same_window = stored.window == self._options.window
        self.trail = stored.trail
        if self._estimate and stored.estimate and same_window:
            self._estimate.recent = sm.from_bytes(stored.estimate)
        for group, reference, recent in stored.drifts:
            if stored.size == self._size and (group is None or self._per_group):
                self._drift(group).reference = sm.from_bytes(reference)
                if same_window:
                    self._drift(group).recent = sm.from_bytes(recent)


def _thinned(trail: Sequence[Point]) -> list[Point]:
    """Without the point whose loss leaves the smallest gap for its age."""
    end = trail[-1].time
    needless = min(
        range(1, len(trail) - 1),
        key=lambda i: (trail[i + 1].time - trail[i - 1].time) / (abs(end - trail[i].time) + 1),
    )
    return [*trail[:needless], *trail[needless + 1 :]]
