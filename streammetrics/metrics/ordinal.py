"""Cohen's kappa for ordered classes, in which a miss counts by how far it is."""

import math
from typing import Any, Literal

from streammetrics.lazy import np
from streammetrics.metrics import intervals
from streammetrics.samples.sample import Label
from streammetrics.states.means import Mean
from streammetrics.states.pairs import Pairs
from streammetrics.states.state import Bundle
from streammetrics.states.terms import Term

Weights = Literal["linear", "quadratic"]


class WeightedKappa:
    """As in scikit-learn, a distance is in places: in `order`, or else among the labels seen."""

    def __init__(self, weights: Weights, order: tuple[Label, ...] | None) -> None:
        self.power, self.order = 1 if weights == "linear" else 2, order

    def state(self) -> Bundle:
        """The mean is there for its sums of weights, which give the effective sample size."""
        return Bundle(Pairs(exact=True), Mean(Term.SIZE))

    def estimate(self, pairs: Pairs) -> tuple[float, float]:
        """Kappa, and the variance that one sample gives it by the delta method."""
        cells: list[Any] = [cell for cell in pairs.cells() if cell[2] > 0]
        labels = self.order or sorted({label for cell in cells for label in cell[:2]})
        place = {label: i for i, label in enumerate(labels)}
        true, predicted = (np.array([place[cell[i]] for cell in cells], int) for i in (0, 1))
        shares = np.array([cell[2] for cell in cells]) / sum(cell[2] for cell in cells)
        rows, columns = (np.bincount(places, shares, len(labels)) for places in (true, predicted))
        distances = np.abs(np.subtract.outer(*[np.arange(len(labels))] * 2)) ** self.power
        by_row, by_column, own = distances @ columns, rows @ distances, distances[true, predicted]
        observed, expected = shares @ own, rows @ by_row
        if not expected > 0:
            return math.nan, math.nan
        influence = (by_row[true] + by_column[predicted] - expected) * observed / expected - own
        return float(1 - observed / expected), float(shares @ (influence / expected) ** 2)

    def value(self, pairs: Pairs, sizes: Mean) -> float:
        return self.estimate(pairs)[0] if sizes.weight > 0 else math.nan

    def bounds(self, formula: Any, z: float, pairs: Pairs, sizes: Mean) -> intervals.Interval:
        """Wilson's interval, at the sample size at which a proportion would vary as much."""
        kappa, variance = self.estimate(pairs) if sizes.weight > 0 else intervals.UNDEFINED
        if math.isnan(kappa):
            return intervals.UNDEFINED
        share, n = max((1 + kappa) / 2, 0.0), intervals.effective(sizes.weight, sizes.squares)
        factor = 4 * share * (1 - share) / variance if variance > 1e-12 and share > 0 else 1.0
        low, high = intervals.wilson(share, n * factor, z)
        return min(2 * low - 1, kappa), max(2 * high - 1, kappa)
