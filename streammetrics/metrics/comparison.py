"""Several models side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from streammetrics.lazy import np
from streammetrics.metrics.curves import Curves
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.tables import Table, amount, figure, span

# ROC curves are compared at this many false positive rates.
STEPS = 1000


@dataclass(frozen=True, repr=False)
class Comparison:
    values: dict[str, dict[str, float]]
    """By model, then by metric."""
    intervals: dict[str, dict[str, tuple[float, float]]]
    leaders: list[tuple[float, float, str]]
    """From which false positive rate to which each model's ROC curve is on top. Ties have none."""
    level: float = 0.95

    def _table(self) -> Table:
        keys = dict.fromkeys(key for values in self.values.values() for key in values)
        header = [
            cell for name in self.values for cell in (name, f"{self.level * 100:g}% interval")
        ]
        rows = [[key, *(c for name in self.values for c in self._cells(name, key))] for key in keys]
        ranges: dict[str, list[str]] = {}
        for low, high, name in self.leaders:
            ranges.setdefault(name, []).append(f"{low:g} to {high:g}")
        notes = [
            f"{name!r} has the top ROC curve at FPR {', '.join(r)}." for name, r in ranges.items()
        ]
        return Table([["metric", *header], *rows], notes=notes)

    def _cells(self, name: str, key: str) -> tuple[str, str]:
        value = self.values[name].get(key, math.nan)
        interval = self.intervals[name].get(key, (math.nan, math.nan))
        return amount(value) if key == "n" else figure(value), span(interval)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def compare(models: Mapping[str, Metric], level: float = 0.95) -> Comparison:
    """Set metrics, suites or windows side by side, with intervals and who leads where on ROC."""
    values, intervals, curves = {}, {}, {}
    for name, model in models.items():
        plain = model.snapshot()
        value, interval = plain.get(), plain.interval(level)
        if isinstance(value, float):
            value, interval = {"n": plain.n, plain._name(): value}, {plain._name(): interval}
        elif not isinstance(interval, dict):
            raise ValueError(f"{name!r} is a {plain._name()}, which is not one figure or a suite")
        values[name], intervals[name] = value, interval
        if isinstance(plain, Curves) and (recalls := _recalls(plain)) is not None:
            curves[name] = recalls
    return Comparison(values, intervals, _leaders(curves), level)


def _recalls(model: Curves) -> Any:
    """The ROC curve's height in the middle of each step, if there is a curve."""
    try:
        fpr, tpr, _ = model.roc_curve()
    except ValueError:  # it takes labels, or many classes
        return None
    return np.interp((np.arange(STEPS) + 0.5) / STEPS, fpr, tpr) if fpr[-1] == tpr[-1] else None


def _leaders(curves: Mapping[str, Any]) -> list[tuple[float, float, str]]:
    if len(curves) < 2:
        return []
    names, heights = list(curves), np.array(list(curves.values()))
    second, first = np.sort(heights, axis=0)[-2:]
    top = np.where(first - second > 1e-12, heights.argmax(axis=0), -1).tolist()
    runs = [(model, list(steps)) for model, steps in groupby(range(STEPS), top.__getitem__)]
    return [(s[0] / STEPS, (s[-1] + 1) / STEPS, names[model]) for model, s in runs if model >= 0]
