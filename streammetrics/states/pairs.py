"""The cells of a confusion matrix."""

from __future__ import annotations

from typing import Any

import msgspec

from streammetrics.samples.sample import Label, Sample
from streammetrics.states.state import NEGLIGIBLE, Count, State, StoredLabel, Weight


class Pairs(State):
    """`rows[true][predicted]` is a weight. Only the pairs that occurred are kept."""

    def clear(self) -> None:
        self.n = 0
        self.rows: dict[Label, dict[Label, float]] = {}

    def count_pair(self, label: Any, predicted: Any, w: float) -> None:
        row: dict[Label, float] | None = self.rows.get(label)
        if row is None:
            self.rows[label] = {predicted: w}
        else:
            before: float = row.get(predicted, 0.0)
            row[predicted] = before + w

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

    def footprint(self) -> int:
        return sum(map(len, self.rows.values()))

    def labels(self) -> set[Label]:
        return set(self.rows).union(*self.rows.values())

    def dump(self) -> Any:
        return self.n, self.cells()

    def load(self, data: Any) -> None:
        self.n, cells = msgspec.convert(data, _STORED)
        for label, predicted, w in cells:
            self.count_pair(label, predicted, w)


_STORED = tuple[Count, list[tuple[StoredLabel, StoredLabel, Weight]]]
