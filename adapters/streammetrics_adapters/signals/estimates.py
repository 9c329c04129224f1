"""A monitor's estimates of its quality, from the predictions alone."""

from collections.abc import Collection, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import streammetrics as sm
from streammetrics.metrics.intervals import quantile, wilson
from streammetrics.monitoring import Estimate
from streammetrics.monitoring.rules import ESTIMATED, SHARES

from ..budget import CpuBudget
from ..options import Options

# With fewer labels than this, an estimate says more about them than about the predictions.
MIN_LABELLED = 200
_SHARE_OF_A_CORE = 0.02


class EstimatedFigure(NamedTuple):
    """One key of an estimate with its 95% interval, in the form that a rule can judge."""

    key: str
    value: float
    low: float
    high: float
    n: int

    def get(self) -> float:
        return self.value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Scaled to another level: for a share, through the sample size that Wilson's implies."""
        value, low, usual, z = self.value, self.low, quantile(0.95), quantile(level)
        if SHARES.get(self.key) == 0 and 0 < low < value < 1:
            return wilson(value, usual**2 * low * (1 - low) / (value - low) ** 2, z)
        return value + (low - value) * z / usual, value + (self.high - value) * z / usual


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
        self._budget = CpuBudget(_SHARE_OF_A_CORE, burst=1.0)
        self._latest: dict[str, EstimatedFigure] = {}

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

    def figures(
        self, estimate: Estimate | None
    ) -> Generator[None, None, dict[str, EstimatedFigure]]:
        """By the key of a rule, such as `estimated_recall`. They may be those of the last call.

        With many classes the intervals take too long for one step, so a thread works them out.
        """
        if estimate is None or self.labelled is None or not estimate.n:
            self._latest = {}
        elif not (self._latest and self._budget.wait()):
            estimate.labelled = self.labelled.snapshot()
            worker = ThreadPoolExecutor(1, "estimate")
            result = worker.submit(self._measure, estimate)
            worker.shutdown(wait=False)
            while not wait([result], 0.005).done:
                yield
            self._latest = result.result()
        return self._latest

    def _measure(self, estimate: Estimate) -> dict[str, EstimatedFigure]:
        with self._budget.spending():
            values, intervals = estimate.get(), estimate.interval()
        return {
            ESTIMATED + key: EstimatedFigure(key, values[key], *intervals[key], estimate.n)
            for key in self.keys
        }
