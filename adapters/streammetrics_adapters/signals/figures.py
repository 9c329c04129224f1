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

    def get(self) -> float:
        return self.value

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """From Smirnov's bound, which errs wide."""
        if math.isnan(self.value):
            return math.nan, math.nan
        half = math.sqrt(math.log(4 / (1 - level)) / 2 * (1 / self.reference_n + 1 / self.n))
        return max(self.value - half, 0.0), min(self.value + half, 1.0)
