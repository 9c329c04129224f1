"""A monitor's estimates of its quality, from the predictions alone."""

import math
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
_SIMILAR_SIZE = 0.2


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

    def still_fits(self, value: float) -> bool:
        """Whether a new value is so near that its interval would be about as wide."""
        return abs(value - self.value) <= (self.high - self.low) / 8

    def moved_to(self, value: float, n: int) -> "EstimatedFigure":
        low = max(self.low + value - self.value, SHARES.get(self.key, 0.0))
        high = min(self.high + value - self.value, 1.0 if self.key in SHARES else math.inf)
        return EstimatedFigure(self.key, value, low, high, n)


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
        self._resampled: list[EstimatedFigure] = []
        """The figures whose intervals were last worked out."""
        self._resampled_sizes = 0, 0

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
        """Intervals cost far more than values, so they are reused while they fit."""
        with self._budget.spending():
            values, n, sizes = estimate.get(), estimate.n, (estimate.labelled.n, estimate.n)
            similar = all(
                math.isclose(now, before, rel_tol=_SIMILAR_SIZE)
                for now, before in zip(sizes, self._resampled_sizes, strict=True)
            )
            if not (similar and all(f.still_fits(values[f.key]) for f in self._resampled)):
                ends, self._resampled_sizes = estimate.interval(), sizes
                self._resampled = [EstimatedFigure(k, values[k], *ends[k], n) for k in self.keys]
        return {ESTIMATED + f.key: f.moved_to(values[f.key], n) for f in self._resampled}
