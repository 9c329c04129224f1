# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Hits and misses, of one class against the rest or of every class."""

from __future__ import annotations

from typing import Any

import cython
import msgspec

from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.state import NEGLIGIBLE, Count, State, StoredLabel, Weight

if not cython.compiled:
    from math import sqrt


class Tallied(State):
    """What formulas over all classes need."""

    def tallies(self) -> list[Tally]:
        """Each class that is present, against the rest."""
        raise NotImplementedError

    def shaken(self, pattern: int, step: float) -> Tallied:
        """A copy in which each count has moved by `step` standard deviations.

        The directions are row `pattern` of a Hadamard matrix, so over the rows the counts move
        independently: balanced repeated replication, which gives any formula's variance.
        """
        raise NotImplementedError


def shake(count: float, unit: float, cell: cython.long, pattern: cython.long, step: float) -> float:
    """`unit` is a typical weight. A hundredth of one keeps an empty cell from being certain."""
    count += unit / 100
    bits = cell & pattern
    while bits:
        step, bits = -step, bits & (bits - 1)
    return count + step * sqrt(count * unit)


class Tally(Tallied):
    """The four counts, and the squared weights of each true class.

    Multiclass samples all count as positive here, which is enough for accuracy.
    """

    def clear(self) -> None:
        self.n = 0
        self.tp = self.fp = self.fn = self.tn = 0.0
        self.positive_squares = self.negative_squares = 0.0

    def count_one(self, y: float, guess: float, w: float) -> None:
        # Products with 0 and 1 are exact, and quicker than branches that no processor can predict.
        positive, negative = w * y, w * (1 - y)
        self.tp += positive * guess
        self.fn += positive * (1 - guess)
        self.fp += negative * guess
        self.tn += negative * (1 - guess)
        self.positive_squares += positive * positive
        self.negative_squares += negative * negative

    def add(self, sample: Sample) -> None:
        self.n += 1
        self.count_one(sample.y, sample.guess, sample.w)

    def add_many(self, batch: Batch) -> None:
        self.n += batch.size
        for i in range(batch.size):
            self.count_one(batch.y[i], batch.guess[i], batch.w[i])

    def merge(self, other: Any) -> None:
        twin: Tally = other
        self.n += twin.n
        self.tp += twin.tp
        self.fp += twin.fp
        self.fn += twin.fn
        self.tn += twin.tn
        self.positive_squares += twin.positive_squares
        self.negative_squares += twin.negative_squares

    def scale(self, factor: float) -> None:
        self.tp *= factor
        self.fp *= factor
        self.fn *= factor
        self.tn *= factor
        self.positive_squares *= factor * factor
        self.negative_squares *= factor * factor

    def flipped(self) -> Tally:
        """The counts of the negative class against the positive."""
        twin: Tally = Tally()
        twin.tp, twin.fp, twin.fn, twin.tn = self.tn, self.fn, self.fp, self.tp
        return twin

    def tallies(self) -> list[Tally]:
        present = []
        if self.tn + self.fp + self.fn > 0:
            present.append(self.flipped())
        if self.tp + self.fp + self.fn > 0:
            present.append(self)
        return present

    def shaken(self, pattern: int, step: float) -> Tallied:
        twin: Tally = Tally()
        if self.tp + self.fn > 0:
            unit = self.positive_squares / (self.tp + self.fn)
            twin.tp = shake(self.tp, unit, 0, pattern, step)
            twin.fn = shake(self.fn, unit, 1, pattern, step)
        if self.fp + self.tn > 0:
            unit = self.negative_squares / (self.fp + self.tn)
            twin.fp = shake(self.fp, unit, 2, pattern, step)
            twin.tn = shake(self.tn, unit, 3, pattern, step)
        return twin

    def dump(self) -> Any:
        counts = [self.n, self.tp, self.fp, self.fn, self.tn]
        return [*counts, self.positive_squares, self.negative_squares]

    def load(self, data: Any) -> None:
        stored = msgspec.convert(data, _TALLY)
        self.n, self.tp, self.fp, self.fn, self.tn = stored[:5]
        self.positive_squares, self.negative_squares = stored[5:]


_TALLY = tuple[Count, Weight, Weight, Weight, Weight, Weight, Weight]


class ClassTallies(Tallied):
    """A `Tally` for each class. True negatives would cost a step per class, so are derived."""

    def clear(self) -> None:
        self.n = 0
        self.classes: dict[Label, Tally] = {}

    def of(self, label: Any) -> Tally:
        tally = self.classes.get(label)
        if tally is None:
            tally = self.classes[label] = Tally()
        return tally

    def add(self, sample: Sample) -> None:
        true = self.of(sample.label)
        self.count_pair(true, true if sample.guess else self.of(sample.predicted), sample.w)

    def count_pair(self, true: Tally, predicted: Tally, w: float) -> None:
        right: float = true is predicted
        self.n += 1
        true.count_one(1.0, right, w)
        predicted.fp += w * (1 - right)

    def add_many(self, batch: Any) -> None:
        classes: ClassBatch = batch
        tallies: list[Any] = [None] * len(classes.labels)  # a label may be only a column's name
        for i in range(classes.size):
            true: cython.Py_ssize_t = classes.true[i]
            predicted: cython.Py_ssize_t = classes.predicted[i]
            if tallies[true] is None or tallies[predicted] is None:
                tallies[true] = self.of(classes.labels[true])
                tallies[predicted] = self.of(classes.labels[predicted])
            of_true = cython.cast(Tally, tallies[true])
            self.count_pair(of_true, cython.cast(Tally, tallies[predicted]), classes.w[i])

    def merge(self, other: Any) -> None:
        twin: ClassTallies = other
        self.n += twin.n
        for label, tally in twin.classes.items():
            self.of(label).merge(tally)

    def scale(self, factor: float) -> None:
        """A class that has faded to nothing goes, or it would stay in macro averages for ever."""
        weights = {label: t.tp + t.fp + t.fn for label, t in self.classes.items()}
        least = sum(weights.values()) * NEGLIGIBLE
        for label, weight in weights.items():
            if weight * factor > least * factor:
                self.classes[label].scale(factor)
            else:
                del self.classes[label]

    def tallies(self) -> list[Tally]:
        tally: Tally
        true = predicted = 0.0
        for tally in self.classes.values():
            true += tally.tp + tally.fn
            predicted += tally.tp + tally.fp
        for tally in self.classes.values():
            # The two ways differ only in rounding, and where there are none, one is exactly zero.
            by_truth = true - (tally.tp + tally.fn) - tally.fp
            by_prediction = predicted - (tally.tp + tally.fp) - tally.fn
            tally.tn = max(min(by_truth, by_prediction), 0.0)
        return list(self.classes.values())

    def shaken(self, pattern: int, step: float) -> Tallied:
        tally: Tally
        twin: ClassTallies = ClassTallies()
        weight = squares = missed = wrong = 0.0
        for tally in self.classes.values():
            weight += tally.tp + tally.fn
            squares += tally.positive_squares
        cell: cython.long = 0
        for label in sorted(self.classes, key=str):  # or the order of arrival would tell
            tally, moved = self.classes[label], twin.of(label)
            if tally.tp + tally.fn > 0:
                unit = tally.positive_squares / (tally.tp + tally.fn)
                moved.tp = shake(tally.tp, unit, cell, pattern, step)
                moved.fn = shake(tally.fn, unit, cell + 1, pattern, step)
            moved.fp = shake(tally.fp, squares / weight, cell + 2, pattern, step)
            missed += moved.fn
            wrong += moved.fp
            cell += 3
        if wrong > 0:
            for tally in twin.classes.values():  # each miss is some class's false positive
                tally.fp *= missed / wrong
        return twin

    def footprint(self) -> int:
        return 2 * len(self.classes)

    def labels(self) -> set[Label]:
        return set(self.classes)

    def dump(self) -> Any:
        rows = [(label, t.tp, t.fp, t.fn, t.positive_squares) for label, t in self.classes.items()]
        return self.n, rows

    def load(self, data: Any) -> None:
        self.n, rows = msgspec.convert(data, _CLASSES)
        for row in rows:
            tally = self.of(row[0])
            tally.tp, tally.fp, tally.fn, tally.positive_squares = row[1:]


_CLASSES = tuple[Count, list[tuple[StoredLabel, Weight, Weight, Weight, Weight]]]
