"""A model that forecasts several quantiles of a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import streammetrics as sm
from streammetrics.lazy import Array, np

from ..decode import Values
from ..decode.quantiles import QuantileValues
from ..decode.samples import objects
from .task import Output, Panel, Task


@dataclass(frozen=True, kw_only=True)
class QuantilesTask(Task):
    name = "quantiles"
    suite_type = sm.Quantiles
    loss_name = "pinball"

    quantiles: Sequence[float] = ()

    @property
    def headline(self) -> tuple[str, ...]:
        return ("pinball", "coverage", "width")

    @property
    def timelines(self) -> tuple[str, ...]:
        return ("pinball", "coverage")

    def suite(self) -> sm.Suite:
        return sm.Quantiles(self.quantiles)

    def values(self, **writing: Any) -> Values:
        return QuantileValues(levels=self.quantiles, **writing)

    def values_in_code(self, metric: sm.Metric) -> Values:
        return self.values(in_code=True)

    @property
    def output(self) -> Output:
        return "numbers"

    @property
    def panels(self) -> tuple[Panel, ...]:
        return ("quantiles",)

    def decisions(self, pred: Any) -> Array:
        """The forecast of the quantile that is nearest to the median."""
        return _forecasts(pred, min(self.quantiles, key=lambda level: abs(level - 0.5)))

    @property
    def form(self) -> object:
        return tuple(self.quantiles)

    def converted(self, pred: Array, earlier: Self) -> Array:
        """A level that was not forecast is NaN, so that the sample cannot be scored."""
        levels = list(map(str, self.quantiles))
        return objects([{level: row.get(level, np.nan) for level in levels} for row in pred])

    def loss(self, true: Any, pred: Any) -> Array:
        levels = np.array(self.quantiles)[:, None]
        forecasts = np.stack([_forecasts(pred, level) for level in self.quantiles])
        errors = np.asarray(true, np.float64) - forecasts
        losses: Array = np.maximum(levels * errors, (levels - 1) * errors).mean(axis=0)
        return losses


def _forecasts(pred: Any, level: float) -> Array:
    key = str(level)
    return np.fromiter((row.get(key, np.nan) for row in pred), np.float64, len(pred))
