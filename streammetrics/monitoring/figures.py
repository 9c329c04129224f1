"""The one number that a rule watches, in the same form whatever its source."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from streammetrics.metrics.intervals import Dependence, Interval, of_metric, quantile
from streammetrics.metrics.intervals.dependence import members_of, standard_error
from streammetrics.metrics.intervals.jackknife import Deviations
from streammetrics.metrics.metric import Metric
from streammetrics.monitoring.drift import Drift
from streammetrics.monitoring.estimate import Estimate
from streammetrics.states.state import State
from streammetrics.windows.wrapper import Wrapper

_ONE_SIGMA = 0.6826894921370859


class WatchedFigure:
    """A key of a suite or, for the key "", a metric's only value.

    Its interval is for independent samples. A window's own interval would not do: a real fall
    makes the window's blocks differ, and so would hide itself.
    """

    def __init__(self, source: Any, key: str) -> None:
        self.source, self.key = source, key

    @property
    def n(self) -> int:
        return int(self.source.n)

    def get(self) -> float:
        if not self.key:
            return float(self.source.get())
        return float(self.source._read(members_of(self.source)[self.key].value))

    def interval(self, level: float) -> Interval:
        ends: Interval = Metric._interval(self.source, level, self.key or None)
        return ends

    def widened(self, level: float, factor: float) -> Interval:
        """The interval if the variance is `factor` times as large."""
        if isinstance(self.source, Metric):  # a larger quantile also makes more of the skew
            z = quantile(level) * math.sqrt(factor)
            ends: Interval = self.source._read(partial(of_metric, self.source, None, self.key, z))
            return ends
        value, (low, high) = self.get(), self.interval(level)
        return value - (value - low) * math.sqrt(factor), value + (high - value) * math.sqrt(factor)

    def signal(self) -> tuple[float, float]:
        """The value whose noise is learned, and its variance if the samples are independent."""
        error = standard_error(self.interval(_ONE_SIGMA))
        return self.get(), error * error

    def deviations(self) -> Deviations | None:
        """What each block of the window adds to the signal."""

        def of_blocks(whole: State, states: Sequence[State]) -> Deviations | None:
            dependence = Dependence.of(whole, [states])
            return dependence.deviations(self.source, self.key) if dependence else None

        return self.source._with_blocks(of_blocks) if isinstance(self.source, Wrapper) else None


class _DriftFigure(WatchedFigure):
    source: Drift

    def interval(self, level: float) -> Interval:
        return self.source._bounds(level)

    def signal(self) -> tuple[float, float]:
        return self.source._mean_rank()

    def deviations(self) -> Deviations | None:
        return self.source._deviations()


class _EstimatedFigure(WatchedFigure):
    def interval(self, level: float) -> Interval:
        ends: Interval = self.source[self.key].interval(level)
        return ends


def figure_of(source: Any, key: str) -> WatchedFigure:
    if isinstance(source, Estimate):
        return _EstimatedFigure(source, key)
    if isinstance(source, Drift):
        return _DriftFigure(source, "")
    return WatchedFigure(source, key if members_of(source) else "")
