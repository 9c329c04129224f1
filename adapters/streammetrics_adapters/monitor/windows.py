"""The accumulators of a monitor's window: overall, for each group and for each model."""

import itertools
import math
from typing import Any

import numpy as np

import streammetrics as sm

from ..coverage import Correction
from ..records.frame import GROUP, TIME, Frame, concatenate, factorize
from .scoring import Scorer

PANE = 1 / 60
"""A window of time reaches back by at most this share of its length more."""
VERSIONS = itertools.count()
"""A source of numbers that never repeat, by which a cache can tell that something has changed."""


class Windows:
    """All windows end at `end`. All but `labelled` are weighted by the `correction`, if any."""

    def __init__(self, scorer: Scorer, end: float, correction: Correction | None) -> None:
        self._scorer, self.end, self.correction = scorer, end, correction
        settings = scorer.settings
        self.labelled = self._window(scorer.empty())
        self.overall = self.labelled if correction is None else self.labelled.empty()
        fields = [None, *settings.by] if len(settings.by) > 1 else [None] * len(settings.by)
        self.groups: dict[str | None, Any] = {
            field: sm.GroupBy(self.labelled.empty(), max_groups=settings.max_groups)
            for field in fields
        }
        """The groups under None and, with several `--by`, each field's own values under it."""
        self.pairs: dict[str, Any] = {}
        """For each challenger, the champion and it on the samples that both have."""
        self.newest = -math.inf
        self._changes = next(VERSIONS)
        self.advance(end)

    @property
    def start(self) -> float:
        """The oldest time that a window of time holds: the start of its oldest pane."""
        pane = self._scorer.settings.window_seconds * PANE
        return (self.end // pane - 1 / PANE) * pane if math.isfinite(self.end + pane) else -math.inf

    @property
    def as_of(self) -> float | None:
        """The end, or None until any labels are mature."""
        return self.end if math.isfinite(self.end) else None

    @property
    def version(self) -> tuple[int, float]:
        """It changes whenever the figures may have, and no other windows ever have the same."""
        return self._changes, self.start

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.groups.get(None, ()))

    def add(self, samples: Frame) -> None:
        """Take the champion's samples."""
        if not len(samples):
            return
        scorer, times = self._scorer, self._times(samples)
        true, pred, weights = scorer.arguments(samples, None, self.correction)
        self.overall.update_valid(true, pred, weights, **times)
        if self.labelled is not self.overall:
            self.labelled.update_valid(*scorer.arguments(samples), **times)
        for field, names in scorer.groupings(samples):
            self.groups[field].update_valid(true, pred, weights, key=names, **times)
        self.newest, self._changes = max(self.newest, samples[TIME].max()), next(VERSIONS)

    def add_pairs(self, challenger: str, samples: Frame) -> None:
        if not len(samples):
            return
        if challenger not in self.pairs:
            self.pairs[challenger] = self._window(sm.Paired(self._scorer.empty()))
            self.advance(self.end)
        true, first, weights = self._scorer.arguments(samples, None, self.correction)
        second = self._scorer.arguments(samples, challenger)[1]
        self.pairs[challenger].update_valid(true, (first, second), weights, **self._times(samples))
        self._changes = next(VERSIONS)

    def add_all(self, samples: Frame) -> None:
        """Take samples that are new to all the accumulators."""
        if self._scorer.settings.window_size:
            samples = samples.take(samples[TIME].argsort(kind="stable"))
        self.add(samples)
        for name in self._scorer.challengers:
            self.add_pairs(name, samples.take(self._scorer.is_sample(samples, name)))

    def advance(self, end: float) -> None:
        self.end = max(self.end, end)
        if math.isfinite(self.end):
            for window in (
                self.labelled,
                self.overall,
                *self.groups.values(),
                *self.pairs.values(),
            ):
                window.advance(self.end)

    def group(self, name: str) -> Any:
        """One group's window, or None."""
        return next((groups[name] for groups in self.groups.values() if name in groups), None)

    def shown(self, window: Any) -> sm.Suite:
        """A copy of one of the weighted windows, without the values that cannot be known."""
        suite: sm.Suite = window.snapshot()
        return suite if self.correction is None else self.correction.blank(suite)

    def _window(self, metric: sm.Metric) -> Any:
        settings = self._scorer.settings
        if settings.window_size:
            return sm.Rolling(metric, size=settings.window_size)
        # The monitor has checked the times against its own clock.
        return sm.Sliding(metric, period=settings.window, max_skew=math.inf)

    def _times(self, samples: Frame) -> dict[str, Any]:
        return {} if self._scorer.settings.window_size else {"t": samples[TIME]}


def newest_of_each_group(parts: list[Frame], size: int) -> Frame:
    """The samples that windows of `size` could hold, oldest first."""
    samples = concatenate(parts)
    samples = samples.take(samples[TIME].argsort(kind="stable"))
    if GROUP not in samples:
        return samples.take(slice(-size, None))
    codes = factorize(samples[GROUP])[1]
    order = codes.argsort(kind="stable")
    ends = np.bincount(codes).cumsum()[codes[order]]
    return samples.take(np.sort(order[ends - np.arange(len(order)) <= size]))
