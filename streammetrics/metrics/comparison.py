"""Several models side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from streammetrics.lazy import Array, np
from streammetrics.metrics.curves import Curves
from streammetrics.metrics.intervals import quantile
from streammetrics.metrics.intervals.ranks import classes_of
from streammetrics.metrics.metric import Metric
from streammetrics.metrics.tables import Table, amount, figure, span
from streammetrics.states.histogram import Histogram

# ROC curves are compared at this many false positive rates.
STEPS = 1000


@dataclass(frozen=True, repr=False)
class Comparison:
    values: dict[str, dict[str, float]]
    """By model, then by metric."""
    intervals: dict[str, dict[str, tuple[float, float]]]
    leaders: list[tuple[float, float, str]]
    """From which false positive rate to which a model's ROC curve is on top beyond chance."""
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
    """Set metrics, suites or windows side by side, with intervals and who leads where on ROC.

    It cannot know which samples the models share, and takes them as separate. For two models on
    the same samples, `Paired` finds far smaller differences.
    """
    values, intervals, curves = {}, {}, {}
    for name, model in models.items():
        plain = model.snapshot()
        value, interval = plain.get(), plain.interval(level)
        if isinstance(value, float):
            value, interval = {"n": plain.n, plain._name(): value}, {plain._name(): interval}
        elif not (isinstance(interval, dict) and hasattr(plain, "members")):
            raise ValueError(f"{name!r} is a {plain._name()}, which is not one figure or a suite")
        values[name], intervals[name] = value, interval
        if isinstance(plain, Curves) and (histogram := _histogram(plain)) is not None:
            curves[name] = histogram
    return Comparison(values, intervals, _leaders(curves, level), level)


def _histogram(model: Curves) -> Histogram | None:
    try:
        histogram = model._of_scores(lambda state: state)
    except ValueError:  # it takes labels, or many classes
        return None
    return histogram if min(histogram.totals()) > 0 else None


class RocBand(NamedTuple):
    """A ROC curve's height in the middle of each step, and the margins below and above it."""

    height: Array
    down: Array
    up: Array


def _band(histogram: Histogram, z: float) -> RocBand:
    """At a threshold both rates are uncertain, and the curve turns one error into the other."""
    positive, negative = classes_of(histogram)
    tpr, fpr = (np.append(0.0, scores.shares[::-1].cumsum()) for scores in (positive, negative))
    rates = (np.arange(STEPS) + 0.5) / STEPS
    height = np.interp(rates, fpr, tpr).clip(0, 1)
    own = _wilson(height, positive.size, z) - height
    moved = np.interp(_wilson(rates, negative.size, z), fpr, tpr) - height
    return RocBand(height, *np.hypot(own, moved))


def _wilson(shares: Array, n: float, z: float) -> Array:
    """Two rows: the lower and the upper ends."""
    pull = z * z / n
    half = np.sqrt(pull * (shares * (1 - shares) + pull / 4))
    return np.asarray((shares + pull / 2 + np.array([-half, half])) / (1 + pull))


def _leaders(curves: Mapping[str, Histogram], level: float) -> list[tuple[float, float, str]]:
    if len(curves) < 2:
        return []
    # A whole curve gives chance about as many tries as 25 separate points, for each pair of models.
    pairs = math.comb(len(curves), 2)
    z = quantile(1 - (1 - level) / (25 * pairs))
    bands = {name: _band(histogram, z) for name, histogram in curves.items()}
    top = np.full(STEPS, -1)
    for model, band in enumerate(bands.values()):
        others = [other for other in bands.values() if other is not band]
        ahead = [band.height - other.height > np.hypot(band.down, other.up) for other in others]
        top[np.all(ahead, axis=0)] = model
    names = list(curves)
    runs = [
        (model, list(steps)) for model, steps in groupby(range(STEPS), top.tolist().__getitem__)
    ]
    return [(s[0] / STEPS, (s[-1] + 1) / STEPS, names[model]) for model, s in runs if model >= 0]
