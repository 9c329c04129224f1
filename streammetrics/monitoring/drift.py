"""How far the predictions have moved from what they used to be. It needs no labels."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from streammetrics.lazy import Array, np
from streammetrics.metrics.intervals import Interval, quantile
from streammetrics.metrics.intervals.dependence import effect_of, regrouped, widened
from streammetrics.metrics.intervals.jackknife import Deviations
from streammetrics.metrics.labels import ConfusionMatrix
from streammetrics.metrics.ranking import KS
from streammetrics.monitoring.predictions import Span, negatives, over, stamp
from streammetrics.samples.settings import whole
from streammetrics.states.state import State


class Drift:
    """The distance between recent predictions and a reference: 0 if alike, 1 if wholly apart.

    For numbers it is the Kolmogorov-Smirnov distance: the most by which the share below any
    threshold has changed. With `classes=True` it is the total variation distance: the
    share of the predictions that would have to change class to match the reference.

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
        return float(self.recent._read(self._distance))

    def interval(self, level: float = 0.95) -> Interval:
        """It errs wide, and allows for predictions that come in runs."""
        z = quantile(level)
        found = self._deviations()
        factor = widened(z, effect_of(found, self._mean_rank()[1])) / z if found else 1.0
        return self._bounds(level, factor)

    def _bounds(self, level: float, factor: float = 1.0) -> Interval:
        """For independent predictions, with both margins multiplied by `factor`."""
        value, n = self.get(), self.n
        if math.isnan(value):
            return value, value
        spread = factor * math.sqrt(1 / self.size + 1 / n)
        if self.classes:
            # Noise alone moves every class's share, which adds to the distance.
            old, new = self.recent._read(self._shares)
            shares = (old * self.size + new * n) / (self.size + n)
            up = quantile(level) / 2 * spread
            down = up + float(np.sqrt(shares * (1 - shares) / math.tau).sum()) * spread
        else:
            down = up = math.sqrt(math.log(4 / (1 - level)) / 2) * spread  # Smirnov's bound
        return max(value - down, 0.0), min(value + up, 1.0)

    def _distance(self, recent: Any) -> float:
        if not (self.reference.n and recent.count()):
            return math.nan
        if self.classes:
            old, new = self._shares(recent)
            return min(float(np.abs(old - new).sum()) / 2, 1.0)
        bins = self.reference._state.bins(), recent.bins()
        edges = np.concatenate([rows[:, 1] for rows in bins])
        old, new = (_share_below(rows, edges) for rows in bins)
        return float(np.abs(old - new).max())

    def _shares(self, recent: Any) -> tuple[Array, Array]:
        """Each class's share of the reference, and of the recent predictions."""
        counts = _class_counts(self.reference._state), _class_counts(recent)
        labels = counts[0] | counts[1]
        old, new = (np.array([count.get(label, 0.0) for label in labels]) for count in counts)
        return old / old.sum(), new / new.sum()

    # A distance is never negative, so its noise is measured on a figure that moves both ways: the
    # mean rank of the recent predictions among those of the reference.

    def _rank_sums(self, states: Sequence[Any]) -> Array:
        """For each state, the number of its predictions and the sums of their ranks and squares."""
        if self.classes:
            old = _class_counts(self.reference._state)
            rank_of = {c: i / len(old) for i, c in enumerate(sorted(old, key=old.__getitem__), 1)}
            columns = [
                (np.array([rank_of.get(c, 0.0) for c in counts]), np.array(list(counts.values())))
                for counts in map(_class_counts, states)
            ]
        else:
            rows = self.reference._state.bins()
            columns = [(_share_below(rows, b[:, 1]), b[:, 3]) for b in (s.bins() for s in states)]
        return np.array([(w.sum(), w @ ranks, w @ ranks**2) for ranks, w in columns])

    def _mean_rank(self) -> tuple[float, float]:
        """The mean rank, and its variance if the predictions are independent."""
        if not (self.reference.n and self.n):
            return math.nan, math.nan
        n, ranks, squares = self.recent._read(lambda state: self._rank_sums([state]))[0].tolist()
        return ranks / n, (squares / n - (ranks / n) ** 2) / n

    def _deviations(self) -> Deviations | None:
        """What each block of the window adds to the mean rank."""

        def of_blocks(whole: State, states: Sequence[State]) -> Deviations | None:
            if not (blocks := regrouped(whole, [states])):
                return None
            sizes, ranks, _ = np.array([self._rank_sums(b).sum(axis=0) for b in blocks]).T
            without = (ranks.sum() - ranks) / (sizes.sum() - sizes)
            return Deviations(without.tolist(), sizes.tolist())

        windowed = self.reference.n and hasattr(self.recent, "_with_blocks")
        return self.recent._with_blocks(of_blocks) if windowed else None

    def __repr__(self) -> str:
        return f"Drift: {self.get():.3g} (n={self.n:,})"


def top(y_pred: Any) -> Any:
    """The likeliest label of a mapping from label to probability; anything else as it is."""
    return max(y_pred, key=y_pred.__getitem__) if isinstance(y_pred, Mapping) and y_pred else y_pred


def tops(column: Any) -> list[Any]:
    labels = list(column)
    return labels if set(map(type, labels)) <= {str, int} else list(map(top, labels))


def _class_counts(pairs: Any) -> dict[Any, float]:
    return {label: weight for label, _, weight in pairs.cells()}


def _share_below(bins: Array, scores: Array) -> Array:
    """The share of a histogram's predictions that are at most each of the scores."""
    running = np.append(0.0, bins[:, 3].cumsum())
    return np.asarray(running[bins[:, 1].searchsorted(scores, "right")] / running[-1])
