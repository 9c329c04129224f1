# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A histogram of scores for each class against the rest."""

from __future__ import annotations

from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.histogram import CAPACITY, Histogram
from streammetrics.states.layouts import convert
from streammetrics.states.state import NEGLIGIBLE, Count, State, StoredLabel, Weight

# How many scores of small batches may wait to be added together.
MAX_WAITING = 4_000_000


class ClassHistograms(State):
    """A `Histogram` for each class against the rest, of the `scored` samples: those with scores.

    A class that a prediction leaves out has the score `absent`. Such negatives are added only when
    read, so that a top-5 prediction costs five steps and not one for every class.

    A histogram takes thousands of scores at once far quicker than a few, so small batches are kept
    `waiting`, as their matrices of scores, truths and weights. `columns` names their classes.
    """

    def __init__(self, absent: float = 0.0) -> None:
        self.absent = absent
        self.clear()

    def clear(self) -> None:
        self.n = self.scored = 0
        self.weight = self.squares = 0.0
        self.classes: dict[Label, Histogram] = {}
        self.capacity, self.waiting_rows = CAPACITY, 0
        self.waiting: list[Any] = []
        self.columns: list[Label] = []

    def empty(self) -> Self:
        return type(self)(self.absent)

    def of(self, label: Any) -> Histogram:
        found = self.classes.get(label)
        if found is None:
            found = self.classes[label] = Histogram()
            # Many classes share the room of 32.
            self.capacity = min(max(32 * CAPACITY // len(self.classes), 400), CAPACITY)
        histogram: Histogram = found
        histogram.capacity = self.capacity
        return histogram

    def add(self, sample: Sample) -> None:
        self.n += 1
        if sample.scores is not None:
            self.scored += 1
            self.weight += sample.w
            self.squares += sample.w * sample.w
            for label, score in sample.scores.items():
                self.of(label).add_score(score, 1.0 if label == sample.label else 0.0, sample.w)
            if sample.label not in sample.scores:
                self.of(sample.label).add_score(self.absent, 1.0, sample.w)

    def add_many(self, batch: Batch) -> None:
        if not isinstance(batch, ClassBatch):
            State.add_many(self, batch)
            return
        classes: ClassBatch = batch
        self.n += batch.size
        if classes.matrix is None:
            return
        self.scored += batch.size
        width: cython.Py_ssize_t = classes.matrix.values.shape[1]
        for i in range(batch.size):
            self.weight += batch.w[i]
            self.squares += batch.w[i] * batch.w[i]
            if classes.true[i] >= width:
                self.of(classes.labels[classes.true[i]]).add_score(self.absent, 1.0, batch.w[i])
        if classes.labels[:width] != self.columns:
            self.caught_up()
            self.columns = classes.labels[:width]
        self.waiting_rows += batch.size
        full = self.waiting_rows >= min(4096, MAX_WAITING // width)
        # The caller may change its arrays afterwards.
        keep: Any = np.asarray if full else np.array
        self.waiting.append((keep(classes.matrix.values), keep(classes.true), keep(batch.w)))
        if full:
            self.caught_up()

    def caught_up(self) -> dict[Label, Histogram]:
        """The histograms, once the waiting rows have gone in, a class at a time."""
        if self.waiting:
            parts = zip(*self.waiting, strict=True)
            scores, true, w = [np.concatenate(part) if part[1:] else part[0] for part in parts]
            self.waiting, self.waiting_rows = [], 0
            # One batch serves for all classes, with its two columns filled anew for each.
            batch: Batch = Batch(len(true), 0.0, 0.0, 1.0 if (w == 1).all() else w)
            codes: cython.const[cython.Py_ssize_t][:] = true  # type: ignore[valid-type]
            own: cython.double[::1] = np.empty(batch.size)
            batch.y = own
            code: cython.Py_ssize_t
            for code in range(len(self.columns)):
                if code % 32 == 0:  # in blocks, so that each cache line is read once
                    block: cython.double[:, ::1] = np.array(
                        scores[:, code : code + 32].T, np.float64, order="C"
                    )
                for i in range(batch.size):
                    own[i] = 1.0 if codes[i] == code else 0.0
                batch.p = block[code % 32]
                self.of(self.columns[code]).add_many(batch)
        return self.classes

    def complete(self) -> dict[Label, Histogram]:
        """Each class's histogram with all its negatives."""
        whole = dict(self.caught_up())
        histogram: Histogram
        for label, histogram in self.classes.items():
            missing = self.weight - (histogram.positives + histogram.negatives)
            if histogram.n < self.scored and missing > 0:
                histogram.ordered()
                histogram = whole[label] = histogram.copy()
                histogram.add_score(self.absent, 0.0, missing)
                histogram.negative_squares = max(self.squares - histogram.positive_squares, 0.0)
        return whole

    def merge(self, other: Any) -> None:
        twin: ClassHistograms = other
        self.n += twin.n
        self.scored += twin.scored
        self.weight += twin.weight
        self.squares += twin.squares
        for label, histogram in twin.caught_up().items():
            self.of(label).merge(histogram)

    def scale(self, factor: float) -> None:
        self.weight *= factor
        self.squares *= factor * factor
        for histogram in self.caught_up().values():
            histogram.scale(factor)
        self.forget(max(self.weight * NEGLIGIBLE, 5e-324))

    def forget(self, weight: float) -> None:
        """A class that is still given scores but is no longer true only leaves the averages."""
        histogram: Histogram
        for label, histogram in list(self.caught_up().items()):
            if histogram.positives + histogram.negatives < weight:
                del self.classes[label]
            elif 0 < histogram.positives < weight:
                histogram.positives = histogram.positive_squares = 0.0
                histogram.ranges.scale(0.0, 1.0)
                histogram.release()

    def children(self) -> list[State]:
        return list(self.caught_up().values())

    def nbytes(self) -> int:
        waiting = sum([300 + scores.nbytes + 16 * len(scores) for scores, _, _ in self.waiting])
        return 200 + waiting + sum([50 + each.nbytes() for each in self.classes.values()])

    def bin_count(self) -> int:
        waiting = self.waiting_rows * len(self.columns) // 4  # a score takes a quarter of a bin
        return waiting + sum([each.bin_count() for each in self.classes.values()])

    def compact(self, cache: Any) -> None:
        for histogram in self.classes.values():
            histogram.compact(cache)

    def footprint(self) -> int:
        return max(self.bin_count() // max(len(self.classes), 1), len(self.classes))

    def labels(self) -> set[Label]:
        return set(self.classes).union(self.columns if self.waiting else ())

    def dump(self) -> Any:
        rows = [(label, each.dump()) for label, each in self.caught_up().items()]
        return self.n, self.scored, self.weight, self.squares, rows, None

    def load(self, data: Any) -> None:
        if len(data) == 6:
            self.n, self.scored, self.weight, self.squares, rows, _ = convert(data, _CLASSES)
        else:  # Format 1 has the weight of all samples, and then that of those without scores.
            self.n, weight, squares, unscored, rows = convert(data, _CLASSES_1)
            share = max(1 - unscored / weight, 0.0) if weight else 1.0
            self.scored = round(self.n * share)
            self.weight, self.squares = weight * share, squares * share
        for label, stored in rows:
            if label in self.classes:
                raise ValueError("a class is there twice")
            self.of(label).load(stored)


_Rows = list[tuple[StoredLabel, Any]]
_CLASSES = tuple[Count, Count, Weight, Weight, _Rows, None]
_CLASSES_1 = tuple[Count, Weight, Weight, Weight, _Rows]
