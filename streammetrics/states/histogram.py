# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Scores by true class, in bounded room. Every curve, and the area under it, comes from here."""

from __future__ import annotations

from typing import Any

import cython
import msgspec

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.state import NEGLIGIBLE, Count, State, StoredLabel, Weight
from streammetrics.states.trie import Trie

# At 64 bytes a node, a full trie and the spare room from its last growth fit in 512 KiB.
CAPACITY = 7900


class Histogram(State):
    """Exact up to about `CAPACITY / 2` distinct scores; past that the bins follow the mass."""

    def __init__(self) -> None:
        self.capacity = CAPACITY
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.trie = Trie()
        self.positive_squares = self.negative_squares = 0.0
        self.cached: Any = None

    def add(self, sample: Sample) -> None:
        self.add_score(sample.p, sample.y, sample.w)

    def add_score(self, score: float, y: float, w: float) -> None:
        self.add_below(1, score, y, w)

    def add_below(self, node: cython.int, score: float, y: float, w: float) -> None:
        self.n += 1
        if w > 0:
            self.positive_squares += w * w * y
            self.negative_squares += w * w * (1 - y)
            self.trie.put_score(node, score, y, w)
            self.settle()

    def add_many(self, batch: Batch) -> None:
        scores: cython.double[16]
        nodes: cython.int[16]
        if not cython.compiled:
            scores, nodes = [0.0] * 16, [0] * 16
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            trie, count = self.trie, min(16, batch.size - start)
            for j in range(count):
                scores[j] = batch.p[start + j]
            trie.approach(scores, nodes, count)
            for j in range(count):
                node = nodes[j] if self.trie is trie else 1  # a fold numbers the nodes anew
                self.add_below(node, scores[j], batch.y[start + j], batch.w[start + j])
            start += count

    def settle(self) -> None:
        self.cached = None
        if self.trie.used > self.capacity:
            self.trie = self.trie.folded(self.capacity)

    def merge(self, other: Any) -> None:
        twin: Histogram = other
        self.n += twin.n
        self.positive_squares += twin.positive_squares
        self.negative_squares += twin.negative_squares
        if self.trie.used == 2:
            self.trie = twin.trie.copy()
        else:
            self.trie.join(twin.trie)
        self.settle()

    def scale(self, factor: float) -> None:
        self.positive_squares *= factor * factor
        self.negative_squares *= factor * factor
        self.trie.scale(factor)
        self.settle()

    def totals(self) -> tuple[float, float]:
        """All the positive and all the negative weight."""
        return self.trie.totals()

    def bins(self) -> Any:
        """Rows of (low, high, positive, negative), apart and ascending. Do not change them."""
        if self.cached is None:
            self.cached = self.trie.bins()
        return self.cached

    def footprint(self) -> int:
        return self.trie.used

    def dump(self) -> Any:
        columns = zip(self.trie.columns(), _DTYPES, strict=True)
        packed = [column.astype(dtype).tobytes() for column, dtype in columns]
        return self.n, self.positive_squares, self.negative_squares, *packed

    def load(self, data: Any) -> None:
        stored = msgspec.convert(data, _HISTOGRAM)
        self.n, self.positive_squares, self.negative_squares = stored[:3]
        keys, bits, weights = map(np.frombuffer, stored[3:], _DTYPES)
        if not ((weights >= 0) & (weights <= 1e150)).all():
            raise ValueError("a weight is impossible")
        self.trie.fill(keys, bits, weights.reshape(-1, 2))
        self.settle()


_DTYPES = ("<u8", "i1", "<f8")
_HISTOGRAM = tuple[Count, Weight, Weight, bytes, bytes, bytes]


class ClassHistograms(State):
    """A `Histogram` for each class against the rest.

    A class that a prediction leaves out has score zero. Such negatives are added only when read,
    so that a top-5 prediction costs five steps and not one for every class. Samples with a bare
    label for a prediction weigh `unscored`.
    """

    def clear(self) -> None:
        self.n = 0
        self.weight = self.squares = self.unscored = 0.0
        self.classes: dict[Label, Histogram] = {}

    def of(self, label: Any) -> Histogram:
        found = self.classes.get(label)
        if found is None:
            found = self.classes[label] = Histogram()
        histogram: Histogram = found
        if len(self.classes) > 32:  # many classes share the room of 32
            histogram.capacity = max(32 * CAPACITY // len(self.classes), 500)
        return histogram

    def add(self, sample: Sample) -> None:
        self.n += 1
        self.weight += sample.w
        self.squares += sample.w * sample.w
        if sample.scores is None:
            self.unscored += sample.w
        else:
            for label, score in sample.scores.items():
                self.of(label).add_score(score, 1.0 if label == sample.label else 0.0, sample.w)
            if sample.label not in sample.scores:
                self.of(sample.label).add_score(0.0, 1.0, sample.w)

    def add_many(self, batch: Batch) -> None:
        """A class at a time, so that its trie stays in the processor's cache."""
        classes: Any = batch
        if not isinstance(batch, ClassBatch) or classes.matrix is None:
            State.add_many(self, batch)
            return
        true, w, scores = np.asarray(classes.true), np.asarray(batch.w), classes.matrix.values
        self.n += batch.size
        self.weight += w.sum().item()
        self.squares += (w * w).sum().item()
        for code, label in enumerate(classes.labels):
            own = true == code
            if code < scores.shape[1]:
                self.of(label).add_many(Batch(batch.size, own, scores[:, code], w))
            else:
                self.of(label).add_many(Batch(len(w[own]), 1.0, 0.0, w[own]))

    def complete(self) -> dict[Label, Histogram]:
        """Each class's histogram with all its negatives; none if any prediction had no scores."""
        if self.unscored > self.weight * NEGLIGIBLE:
            return {}
        whole = dict(self.classes)
        histogram: Histogram
        for label, histogram in self.classes.items():
            missing = self.weight - sum(histogram.trie.totals())
            if histogram.n < self.n and missing > 0:
                histogram = whole[label] = histogram.copy()
                histogram.add_score(0.0, 0.0, missing)
                histogram.negative_squares = max(self.squares - histogram.positive_squares, 0.0)
        return whole

    def merge(self, other: Any) -> None:
        twin: ClassHistograms = other
        self.n += twin.n
        self.weight += twin.weight
        self.squares += twin.squares
        self.unscored += twin.unscored
        for label, histogram in twin.classes.items():
            self.of(label).merge(histogram)

    def scale(self, factor: float) -> None:
        self.weight *= factor
        self.squares *= factor * factor
        self.unscored *= factor
        for label, histogram in list(self.classes.items()):
            histogram.scale(factor)
            if sum(histogram.trie.totals()) <= self.weight * NEGLIGIBLE:
                del self.classes[label]

    def footprint(self) -> int:
        nodes = sum([histogram.footprint() for histogram in self.classes.values()])
        return max(nodes // max(len(self.classes), 1), len(self.classes))

    def labels(self) -> set[Label]:
        return set(self.classes)

    def dump(self) -> Any:
        rows = [(label, histogram.dump()) for label, histogram in self.classes.items()]
        return self.n, self.weight, self.squares, self.unscored, rows

    def load(self, data: Any) -> None:
        self.n, self.weight, self.squares, self.unscored, rows = msgspec.convert(data, _CLASSES)
        for label, stored in rows:
            self.classes[label] = Histogram()
            self.classes[label].load(stored)


_CLASSES = tuple[Count, Weight, Weight, Weight, list[tuple[StoredLabel, Any]]]
