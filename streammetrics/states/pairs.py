"""The cells of a confusion matrix."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, Self

import cython

from streammetrics.samples.sample import Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import NEGLIGIBLE, OTHER, Count, State, StoredLabel, Weight

# A matrix of up to 64 classes is never folded.
FEWEST_CELLS = 4096
# Most cells of a large matrix hold one sample, and can share one float.
_ONE: Any = 1.0


class Pairs(State):
    """`rows[true][predicted]` is a weight. Only the pairs that occurred are kept.

    Unless `exact`, `shrink` may pool the rarest mistakes of each row as predictions of `OTHER`.
    """

    def __init__(self, exact: bool = False) -> None:
        self.exact = exact
        self.clear()

    def empty(self) -> Self:
        return type(self)(self.exact)

    def clear(self) -> None:
        self.n = 0
        self.rows: dict[Label, dict[Label, float]] = {}

    def count_pair(self, label: Any, predicted: Any, w: float) -> None:
        row: dict[Label, float] | None = self.rows.get(label)
        if row is None:
            row = self.rows[label] = {}
        before = row.get(predicted)
        if before is not None:
            w += cython.cast(cython.double, before)
        row[predicted] = _ONE if w == 1 else w

    def add(self, sample: Sample) -> None:
        self.n += 1
        self.count_pair(sample.label, sample.predicted, sample.w)

    def add_many(self, batch: Any) -> None:
        self.add_range(batch.without_scores(), 0, batch.size)

    def cells(self) -> list[tuple[Label, Label, float]]:
        return [(true, p, w) for true, row in self.rows.items() for p, w in row.items()]

    def merge(self, other: Any) -> None:
        twin: Pairs = other
        self.n += twin.n
        for label, predicted, w in twin.cells():
            self.count_pair(label, predicted, w)

    def scale(self, factor: float) -> None:
        cells, self.rows = self.cells(), {}
        least = sum([w for _, _, w in cells]) * NEGLIGIBLE
        for label, predicted, w in cells:
            if w * factor > least * factor:
                self.count_pair(label, predicted, w * factor)

    def forget(self, weight: float) -> None:
        cells, totals = self.cells(), dict.fromkeys(self.labels(), 0.0)
        for label, predicted, w in cells:
            totals[label] += w
            totals[predicted] += 0.0 if label == predicted else w
        if min(totals.values(), default=weight) < weight:
            self.rows = {}
            for label, predicted, w in cells:
                if min(totals[label], totals[predicted]) >= weight:
                    self.count_pair(label, predicted, w)

    def nbytes(self) -> int:
        return 150 + 200 * len(self.rows) + 55 * self.footprint()

    def bin_count(self) -> int:
        return 0 if self.exact else self.footprint()

    def shrink(self, bins: int) -> None:
        """The diagonal and the sum of each row stay exact."""
        mistakes = max(bins, FEWEST_CELLS) - 2 * len(self.rows)
        if self.bin_count() > max(bins, FEWEST_CELLS, 2 * len(self.rows)):
            cells, self.rows = sorted(self.cells(), key=itemgetter(2), reverse=True), {}
            for label, predicted, w in cells:
                if label != predicted and predicted != OTHER:
                    mistakes -= 1
                kept = mistakes >= 0 or label == predicted
                self.count_pair(label, predicted if kept else OTHER, w)

    def footprint(self) -> int:
        return sum(map(len, self.rows.values()))

    def labels(self) -> set[Label]:
        return set(self.rows).union(*self.rows.values())

    def dump(self) -> Any:
        return self.n, self.cells()

    def load(self, data: Any) -> None:
        self.n, cells = convert(data, _STORED)
        for label, predicted, w in cells:
            self.count_pair(label, predicted, w)


_STORED = tuple[Count, list[tuple[StoredLabel, StoredLabel, Weight]]]
