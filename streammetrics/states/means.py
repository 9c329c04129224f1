# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The weighted mean of one number per sample, and the largest error."""

from __future__ import annotations

from typing import Any, Self

import cython
import msgspec

from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.state import Count, Finite, State, Weight

if not cython.compiled:
    from enum import IntEnum
    from math import fabs, log, log1p
    from math import nan as NAN

    # What is averaged. The .pxd lists the same names for the compiler.
    Term = IntEnum("Term", "ABSOLUTE SQUARED SIGNED SIZE SQUARED_LOG RELATIVE SYMMETRIC SURPRISE")

CHUNK = cython.declare(cython.Py_ssize_t, 1024)
EPSILON = cython.declare(cython.double, 2.0**-52)


def term_of(term: Term, y: float, p: float) -> float:
    if term == Term.ABSOLUTE:
        return fabs(p - y)
    if term == Term.SQUARED:
        return (p - y) * (p - y)
    if term == Term.SIGNED:
        return p - y
    if term == Term.SIZE:
        return fabs(y)
    if term == Term.SQUARED_LOG:
        if min(y, p) <= -1:
            return NAN
        # One logarithm of the ratio is quicker than two, and keeps its digits when p is near y.
        distance = log1p(fabs(p - y) / (1 + min(y, p)))
        return distance * distance
    if term == Term.RELATIVE:
        return fabs(p - y) / max(fabs(y), 1e-140) if y != 0 else NAN
    if term == Term.SYMMETRIC:
        return 2 * fabs(p - y) / (fabs(y) + fabs(p)) if y != p else 0.0
    chance = fabs((1 - y) - p)  # p for a positive and 1 - p for a negative, without a branch
    return -log(min(max(chance, EPSILON), 1 - EPSILON)) if chance == chance else NAN


class Mean(State):
    """The `weight` and `total` of a term, and for intervals its central moments `m2` and `m3`.

    `squares` sums the squared weights. Samples that have no such term weigh `undefined`.
    """

    def __init__(self, term: Term) -> None:
        self.term = term
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.weight = self.squares = self.total = self.m2 = self.m3 = self.undefined = 0.0

    def empty(self) -> Self:
        return type(self)(self.term)

    def add(self, sample: Sample) -> None:
        self.n += 1
        value = term_of(self.term, sample.y, sample.p)
        if value != value:
            self.undefined += sample.w
        else:
            self.squares += sample.w * sample.w
            self.join(sample.w, sample.w * value, 0.0, 0.0)

    def join(self, weight: float, total: float, m2: float, m3: float) -> None:
        """Chan's update of the moments, with Pébay's term for the third."""
        if self.weight > 0 and weight > 0:
            gap = total / weight - self.total / self.weight
            theirs = weight / (self.weight + weight)
            ours = 1 - theirs
            between = gap * theirs * self.weight * gap
            m3 += gap * (between * (ours - theirs) + 3 * (ours * m2 - theirs * self.m2))
            m2 += between
        self.weight += weight
        self.total += total
        self.m2 += m2
        self.m3 += m3

    def add_many(self, batch: Batch) -> None:
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            self.add_chunk(batch, start, min(start + CHUNK, batch.size))
            start += CHUNK
        self.n += batch.size

    def add_chunk(self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        """Sum powers about one of the chunk's own terms, which needs no division per sample."""
        pivot = term_of(self.term, batch.y[start], batch.p[start])
        pivot = pivot if pivot == pivot else 0.0
        weight = squares = total = second = third = 0.0
        for i in range(start, stop):
            value, w = term_of(self.term, batch.y[i], batch.p[i]), batch.w[i]
            if value != value:
                self.undefined += w
                continue
            gap = value - pivot
            weight += w
            squares += w * w
            total += w * value
            second += w * gap * gap
            third += w * gap * gap * gap
        if weight > 0:
            gap = total / weight - pivot
            m2 = max(second - weight * gap * gap, 0.0)
            self.squares += squares
            self.join(weight, total, m2, third - gap * (3 * m2 + weight * gap * gap))

    def merge(self, other: Any) -> None:
        twin: Mean = other
        self.n += twin.n
        self.squares += twin.squares
        self.undefined += twin.undefined
        self.join(twin.weight, twin.total, twin.m2, twin.m3)

    def scale(self, factor: float) -> None:
        self.squares *= factor * factor
        self.weight *= factor
        self.undefined *= factor
        self.total *= factor
        # The moments of huge terms may have overflowed, and infinity times zero is NaN.
        self.m2, self.m3 = (self.m2 * factor, self.m3 * factor) if factor else (0.0, 0.0)

    def dump(self) -> Any:
        return self.n, self.weight, self.squares, self.undefined, self.total, self.m2, self.m3

    def load(self, data: Any) -> None:
        stored = msgspec.convert(data, _MEAN)
        self.n, self.weight, self.squares, self.undefined, self.total, self.m2, self.m3 = stored


_MEAN = tuple[Count, Weight, Weight, Weight, Finite, float, float]


class Peak(State):
    """The largest absolute error among samples of any weight but zero; -1 before the first."""

    def clear(self) -> None:
        self.n = 0
        self.error = -1.0

    def add(self, sample: Sample) -> None:
        self.n += 1
        if sample.w > 0:
            self.error = max(self.error, fabs(sample.p - sample.y))

    def add_many(self, batch: Batch) -> None:
        error = self.error
        for i in range(batch.size):
            if fabs(batch.p[i] - batch.y[i]) > error and batch.w[i] > 0:
                error = fabs(batch.p[i] - batch.y[i])
        self.n += batch.size
        self.error = error

    def merge(self, other: Any) -> None:
        twin: Peak = other
        self.n += twin.n
        self.error = max(self.error, twin.error)

    def scale(self, factor: float) -> None:
        """A maximum does not depend on weights."""

    def dump(self) -> Any:
        return self.n, self.error

    def load(self, data: Any) -> None:
        self.n, self.error = msgspec.convert(data, tuple[Count, Finite])
