"""Figures that a rule can judge. Like a metric, each has `n`, `get` and `interval`."""

import math
from typing import NamedTuple

from streammetrics.metrics.intervals import quantile, wilson


class Share(NamedTuple):
    """`hits` out of `n` records."""

    hits: float
    n: float

    def get(self) -> float:
        return self.hits / self.n if self.n else math.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        return wilson(self.get(), self.n, quantile(level))


class Distance(NamedTuple):
    """The drift of `n` values from a reference of `reference_n`."""

    value: float = math.nan
    n: float = 0
    reference_n: float = 0
    diversity: float | None = None
    """For categories, the sum over them of √(share × (1 − share))."""

    def get(self) -> float:
        return self.value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The bounds of `sm.Drift` for independent values, which err wide."""
        if math.isnan(self.value):
            return math.nan, math.nan
        spread = math.sqrt(1 / self.reference_n + 1 / self.n)
        if self.diversity is None:
            down = up = math.sqrt(math.log(4 / (1 - level)) / 2) * spread
        else:
            up = quantile(level) / 2 * spread
            down = up + self.diversity / math.sqrt(math.tau) * spread
        return max(self.value - down, 0.0), min(self.value + up, 1.0)
