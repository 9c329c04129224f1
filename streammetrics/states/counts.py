# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Hits and misses, of one class against the rest or of every class."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, ClassBatch, Label, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import NEGLIGIBLE, Count, State, StoredLabel, Weight

if not cython.compiled:
    from math import sqrt


class Tallied(State):
    """What formulas over all classes need."""

    def tallies(self) -> list[Tally]:
        """Each class that is present, against the rest."""
        raise NotImplementedError


class Tally(Tallied):
    """The four counts, and the sum of the squared weights in each.

    Multiclass samples all count as positive here, which is enough for accuracy.
    """

    def clear(self) -> None:
        self.n = 0
        self.tp = self.fp = self.fn = self.tn = 0.0
        self.tp_squares = self.fp_squares = self.fn_squares = self.tn_squares = 0.0

    def count_one(self, y: float, guess: float, w: float) -> None:
        # Products with 0 and 1 are exact, and quicker than branches that no processor can predict.
        positive = w * y
        negative = w - positive
        tp, fp = positive * guess, negative * guess
        fn, tn = positive - tp, negative - fp
        self.tp += tp
        self.fp += fp
        self.fn += fn
        self.tn += tn
        self.tp_squares += tp * w
        self.fp_squares += fp * w
        self.fn_squares += fn * w
        self.tn_squares += tn * w

    def add(self, sample: Sample) -> None:
        self.n += 1
        self.count_one(sample.y, sample.guess, sample.w)

    def add_many(self, batch: Batch) -> None:
        self.n += batch.size
        if not batch.unweighted:
            for i in range(batch.size):
                self.count_one(batch.y[i], batch.guess[i], batch.w[i])
            return
        positives: cython.longlong = 0
        flagged: cython.longlong = 0
        tp: cython.longlong = 0
        for i in range(batch.size):
            positive: cython.longlong = cython.cast(cython.longlong, batch.y[i])
            positives += positive
            flagged += batch.guess[i]
            tp += positive & batch.guess[i]
        fp, fn, tn = flagged - tp, positives - tp, batch.size - positives - flagged + tp
        self.add_counts(tp, fp, fn, tn)
        self.add_squares(tp, fp, fn, tn)

    def add_counts(self, tp: float, fp: float, fn: float, tn: float) -> None:
        self.tp += tp
        self.fp += fp
        self.fn += fn
        self.tn += tn

    def add_squares(self, tp: float, fp: float, fn: float, tn: float) -> None:
        self.tp_squares += tp
        self.fp_squares += fp
        self.fn_squares += fn
        self.tn_squares += tn

    def merge(self, other: Any) -> None:
        twin: Tally = other
        self.n += twin.n
        self.add_counts(twin.tp, twin.fp, twin.fn, twin.tn)
        self.add_squares(twin.tp_squares, twin.fp_squares, twin.fn_squares, twin.tn_squares)

    def scale(self, factor: float) -> None:
        self.tp *= factor
        self.fp *= factor
        self.fn *= factor
        self.tn *= factor
        self.tp_squares *= factor * factor
        self.fp_squares *= factor * factor
        self.fn_squares *= factor * factor
        self.tn_squares *= factor * factor

    def plus(self, tp: float, fp: float, fn: float, tn: float) -> Tally:
        """A copy of the counts with these added, for a formula to be tried on."""
        twin: Tally = blank()
        twin.tp, twin.fp, twin.fn, twin.tn = self.tp + tp, self.fp + fp, self.fn + fn, self.tn + tn
        return twin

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

    def dump(self) -> Any:
        """If every weight is 1, the squares equal the counts and are left out."""
        counts = [self.tp, self.fp, self.fn, self.tn]
        squares = [self.tp_squares, self.fp_squares, self.fn_squares, self.tn_squares]
        return [self.n, *counts, *([] if squares == counts else squares)]

    def load(self, data: Any) -> None:
        stored = convert(data, _LIST)
        (self.n,), sums = convert((stored[:1], stored[1:]), _TALLY)
        self.tp, self.fp, self.fn, self.tn = sums[:4]
        squares = sums[4:] or sums
        if len(squares) == 2:  # version 1 kept them for each true class
            positive = _unit(squares[0], self.tp + self.fn)
            negative = _unit(squares[1], self.fp + self.tn)
            units = positive, negative, positive, negative
            squares = [count * unit for count, unit in zip(sums, units, strict=False)]
        self.tp_squares, self.fp_squares, self.fn_squares, self.tn_squares = squares


_LIST = list[Any]
_TALLY = tuple[tuple[Count], list[Weight]]
_CLASSES = tuple[Count, list[list[Any]]]
_ROWS = list[tuple[tuple[StoredLabel], list[Weight]]]


def blank() -> Tally:
    """An empty tally. Compiled, its memory starts as zeros, which saves the call of `__init__`."""
    return Tally.__new__(Tally) if cython.compiled else Tally()


def _unit(squares: float, weight: float) -> float:
    """The typical weight of some samples."""
    return squares / weight if weight > 0 else 0.0


def shake(count: float, squares: float, bits: cython.long, step: float) -> float:
    """Move a count by `step` standard deviations, down if an odd number of `bits` are set."""
    while bits:
        step, bits = -step, bits & (bits - 1)
    return count + step * sqrt(squares)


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
        hit = w * right
        miss = w - hit
        self.n += 1
        true.tp += hit
        true.tp_squares += hit * w
        true.fn += miss
        true.fn_squares += miss * w
        predicted.fp += miss
        predicted.fp_squares += miss * w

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

    def forget(self, weight: float) -> None:
        """Drop the classes that weigh less than `weight`, or they would stay in macro averages."""
        self.classes = {c: t for c, t in self.classes.items() if t.tp + t.fp + t.fn >= weight}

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

    def unit(self) -> float:
        """The typical weight of a sample."""
        tally: Tally
        weight = squares = 0.0
        for tally in self.classes.values():
            weight += tally.tp + tally.fn
            squares += tally.tp_squares + tally.fn_squares
        return _unit(squares, weight)

    def plus(self, true: Label, predicted: Label, w: float) -> ClassTallies:
        """A copy with one more sample, for a formula to be tried on."""
        twin: ClassTallies = self.copy()
        twin.count_pair(twin.of(true), twin.of(predicted), w)
        return twin

    def shaken(self, patterns: cython.long, step: float) -> list[ClassTallies]:
        """Copies in each of which every count has moved by `step` standard deviations.

        The directions are the rows of a Hadamard matrix, so over the copies the counts move
        independently: balanced repeated replication, which gives any formula's variance. If there
        are more counts than `patterns`, a power of two, those that share a column get random signs.
        """
        t: Tally
        moved: Tally
        pattern: cython.long
        cell: cython.long
        labels = sorted(self.classes, key=str)  # or the order of arrival would tell
        tallies = [self.classes[label] for label in labels]
        signs: cython.double[:] = np.random.default_rng(0).choice([-step, step], 3 * len(labels))
        copies = []
        for pattern in range(patterns):
            twin: ClassTallies = ClassTallies()
            missed = wrong = 0.0
            for cell in range(0, 3 * len(labels), 3):
                t, moved = tallies[cell // 3], blank()
                moved.tp = shake(t.tp, t.tp_squares, cell & pattern, signs[cell])
                moved.fn = shake(t.fn, t.fn_squares, (cell + 1) & pattern, signs[cell + 1])
                moved.fp = shake(t.fp, t.fp_squares, (cell + 2) & pattern, signs[cell + 2])
                missed += moved.fn
                wrong += moved.fp
                twin.classes[labels[cell // 3]] = moved
            if wrong > 0:
                for moved in twin.classes.values():  # each miss is some class's false positive
                    moved.fp *= missed / wrong
            copies.append(twin)
        return copies

    def footprint(self) -> int:
        return 2 * len(self.classes)

    def labels(self) -> set[Label]:
        return set(self.classes)

    def dump(self) -> Any:
        """If every weight of a class is 1, its squares equal its counts and are left out."""
        t: Tally
        rows = []
        for label, t in self.classes.items():
            counts, squares = [t.tp, t.fp, t.fn], [t.tp_squares, t.fp_squares, t.fn_squares]
            rows.append([label, *counts, *([] if squares == counts else squares)])
        return self.n, rows

    def load(self, data: Any) -> None:
        self.n, rows = convert(data, _CLASSES)
        for (label,), sums in convert([(row[:1], row[1:]) for row in rows], _ROWS):
            t = self.of(label)
            t.tp, t.fp, t.fn = sums[:3]
            squares = sums[3:] or sums
            if len(squares) == 1:  # version 1 kept one sum, over the class's true samples
                unit = _unit(squares[0], t.tp + t.fn) or 1.0
                squares = [t.tp * unit, t.fp * unit, t.fn * unit]
            t.tp_squares, t.fp_squares, t.fn_squares = squares
