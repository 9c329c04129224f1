"""A monitor's estimates of its quality, from the predictions alone."""

import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import streammetrics as sm
from streammetrics.monitoring import Estimate

from ..options import Options

ESTIMATED = "estimated_"
# With fewer labels than this, an estimate says more about them than about the predictions.
MIN_LABELLED = 200


class EstimatedFigure(NamedTuple):
    """One key of an estimate that no longer changes, in the form that a rule can judge."""

    value: float
    n: int
    intervals: Callable[[float], dict[str, tuple[float, float]]]
    key: str

    def get(self) -> float:
        return self.value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return self.intervals(level)[self.key]


class Estimator:
    """Makes the estimates that gather predictions, and reads them against the labelled pairs."""

    def __init__(self, options: Options, watched: Collection[str] = ()) -> None:
        """`watched` are the keys of rules, which are estimated besides the task's headline."""
        try:
            self._blank: Estimate | None = Estimate(options.suite())
        except TypeError:  # the task has no scores to estimate from
            self._blank = None
        self.members = self._blank.members if self._blank else ()
        ruled = (key.removeprefix(ESTIMATED) for key in watched if key.startswith(ESTIMATED))
        wanted = dict.fromkeys([*options.description().headline, *ruled])
        self.keys = [key for key in wanted if key in self.members]
        self.labelled: sm.Metric[Any] | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self.keys) and self.labelled is not None and self.labelled.n >= MIN_LABELLED

    def empty(self) -> Estimate | None:
        if self._blank is None or not self.is_ready:
            return None
        # This is far quicker than building the estimate's suites again.
        estimate = object.__new__(Estimate)
        vars(estimate).update(vars(self._blank))
        estimate.recent = self._blank.recent.empty()
        return estimate

    def figures(self, estimate: Estimate | None) -> dict[str, EstimatedFigure]:
        """By the key of a rule, such as `estimated_recall`."""
        if estimate is None or self.labelled is None or not estimate.n:
            return {}
        estimate.labelled = self.labelled.snapshot()
        values, intervals = estimate.get(), functools.cache(estimate.interval)
        return {
            ESTIMATED + key: EstimatedFigure(values[key], estimate.n, intervals, key)
            for key in self.keys
        }
