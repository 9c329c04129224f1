"""How far the predictions have moved from what they used to be. It needs no labels."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from streammetrics.lazy import np
from streammetrics.metrics.intervals import quantile
from streammetrics.metrics.labels import ConfusionMatrix
from streammetrics.metrics.ranking import KS
from streammetrics.monitoring.predictions import Span, negatives, over, stamp
from streammetrics.samples.settings import whole


class Drift:
    """The distance between recent predictions and a reference: 0 if alike, 1 if wholly apart.

    For numbers it is the Kolmogorov-Smirnov distance: the most by which the share below any
    threshold has changed. With `classes=True` it is the most by which a class's share has.

    >>> drift = Drift([0.1, 0.2, 0.3, 0.4], window=4)
    >>> drift.update_many([0.3, 0.4, 0.5, 0.6])
    >>> drift.get()
    0.5
    """

    def __init__(self, reference: Any, *, window: Span = 1000, classes: bool = False) -> None:
        """`reference` is a column of predictions, or how many of the first ones to take for it.

        `window` is a number of predictions or a length of time.
        """
        self.classes = classes
        self.reference: Any = ConfusionMatrix() if classes else KS()
        self.recent = over(self.reference.empty(), window)
        if not isinstance(reference, Integral):
            self.reference.update_many(*self._columns(reference))
            reference = self.reference.n
        self.size = whole(reference, "the size of the reference")

    def update(self, y_pred: Any, *, t: Any = None) -> None:
        y_true, y_pred = (top(y_pred),) * 2 if self.classes else (0, y_pred)
        if self.reference.n < self.size:
            self.reference.update(y_true, y_pred)
        else:
            self.recent.update(y_true, y_pred, **stamp(t))

    def update_many(self, y_pred: Any, *, t: Any = None) -> None:
        """Take all the predictions or, if one is bad, none."""
        y_true, y_pred = self._columns(y_pred)
        wanted = max(self.size - self.reference.n, 0)
        if wanted:
            self.recent.empty().update_many(y_true, y_pred, **stamp(t))  # a trial, for all or none
            self.reference.update_many(y_true[:wanted], y_pred[:wanted])
            y_true, y_pred, t = y_true[wanted:], y_pred[wanted:], t[wanted:] if np.ndim(t) else t
        self.recent.update_many(y_true, y_pred, **stamp(t))

    def _columns(self, y_pred: Any) -> tuple[Any, Any]:
        if not self.classes:
            return negatives(y_pred), y_pred
        labels = tops(y_pred)
        return labels, labels

    @property
    def n(self) -> int:
        """How many predictions are in the window."""
        return int(self.recent.n)

    def get(self) -> float:
        """NaN until the reference is complete, and while the window is empty."""
        return _distance(self.reference, self.recent.snapshot())

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """From Smirnov's bound, which errs wide."""
        quantile(level)
        recent = self.recent.snapshot()
        value = _distance(self.reference, recent)
        if math.isnan(value):
            return value, value
        half = math.sqrt(math.log(4 / (1 - level)) / 2 * (1 / self.size + 1 / recent.n))
        return max(value - half, 0.0), min(value + half, 1.0)

    def __repr__(self) -> str:
        return f"Drift: {self.get():.3g} (n={self.n:,})"


def top(y_pred: Any) -> Any:
    """The likeliest label of a mapping from label to probability; anything else as it is."""
    return max(y_pred, key=y_pred.__getitem__) if isinstance(y_pred, Mapping) and y_pred else y_pred


def tops(column: Any) -> list[Any]:
    labels = list(column)
    return labels if set(map(type, labels)) <= {str, int} else list(map(top, labels))


def _distance(first: Any, second: Any) -> float:
    if not (first.n and second.n):
        return math.nan
    if isinstance(first, KS):
        bins = first.score_bins(), second.score_bins()
        edges = np.concatenate([high for _, high, _, _ in bins])
        below = [
            np.append(0.0, weights.cumsum())[high.searchsorted(edges, "right")] / weights.sum()
            for _, high, _, weights in bins
        ]
        return float(np.abs(below[0] - below[1]).max())
    old, new = first.get(), second.get()
    return float(max(abs(old[c][c] / first.n - new[c][c] / second.n) for c in {*old, *new}))
