# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The weighted mean of one number per sample, and the largest error."""

from __future__ import annotations

from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, Finite, State, Weight

if not cython.compiled:
    from enum import IntEnum
    from math import fabs, log, log1p
    from math import nan as NAN

    # What is averaged. The .pxd lists the same names for the compiler.
    Term = IntEnum("Term", "ABSOLUTE SQUARED SIGNED SIZE SQUARED_LOG RELATIVE SYMMETRIC SURPRISE")

CHUNK = cython.declare(cython.Py_ssize_t, 8192)
EPSILON = cython.declare(cython.double, 2.0**-52)


def term_of(term: Term, y: float, p: float) -> float:
    value = before_log(term, y, p)
    if term == Term.SQUARED_LOG:
        value = log1p(value)
        return value * value
    return -log(value) if term == Term.SURPRISE else value


@cython.cfunc  # type: ignore[untyped-decorator]
@cython.inline  # type: ignore[untyped-decorator]
@cython.exceptval(check=False)  # type: ignore[untyped-decorator]
def before_log(term: Term, y: float, p: float) -> float:
    """The term but for its logarithm, if it has one: NumPy is quicker at those of a batch."""
    if term == Term.ABSOLUTE:
        return fabs(p - y)
    if term == Term.SQUARED:
        return (p - y) * (p - y)
    if term == Term.SIGNED:
        return p - y
    if term == Term.SIZE:
        return fabs(y)
    if term == Term.SQUARED_LOG:
        # One logarithm of the ratio is quicker than two, and keeps its digits when p is near y.
        least = min(y, p)
        return fabs(p - y) / (1 + least) if least > -1 else NAN
    if term == Term.RELATIVE:
        return fabs(p - y) / max(fabs(y), 1e-140) if y != 0 else NAN
    if term == Term.SYMMETRIC:
        return 2 * fabs(p - y) / (fabs(y) + fabs(p)) if y != p else 0.0
    chance = fabs((1 - y) - p)  # p for a positive and 1 - p for a negative, without a branch
    return min(max(chance, EPSILON), 1 - EPSILON) if chance == chance else NAN


class Mean(State):
    """The `weight` and `total` of a term, and the sums that its interval needs.

    With g for a term's distance from `pivot`, the variance of the mean comes from Σw², Σw²g and
    Σw²g² (`squares`, `square1`, `square2`), and its skew from Σw³ up to Σw³g³ (`cubes` to `cube3`).
    The pivot is one of the terms or their mean, which keeps the digits as Welford's update would
    and needs no division. Samples that have no such term weigh `undefined`.
    """

    def __init__(self, term: Term) -> None:
        self.term = term
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.weight = self.squares = self.total = self.undefined = 0.0
        self.pivot = self.square1 = self.square2 = 0.0
        self.cubes = self.cube1 = self.cube2 = self.cube3 = 0.0

    def empty(self) -> Self:
        return type(self)(self.term)

    def add(self, sample: Sample) -> None:
        value, w = term_of(self.term, sample.y, sample.p), sample.w
        self.n += 1
        if value != value:
            self.undefined += w
        else:
            if w > 1000 * self.weight:  # the terms so far, if any, hardly count
                self.move(value)
            pull, square = w * (value - self.pivot), w * w
            self.weight += w
            self.total += w * value
            self.squares += square
            self.square1 += w * pull
            self.square2 += pull * pull
            self.cubes += square * w
            self.cube1 += square * pull
            self.cube2 += pull * pull * w
            self.cube3 += pull * pull * pull

    def add_many(self, batch: Batch) -> None:
        """In chunks, which stay in the processor's cache and let rounding errors grow slowly."""
        chunk: Mean = Mean(self.term)
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            stop = min(start + CHUNK, batch.size)
            # Given the term as a constant, the compiler makes a loop without branches for it.
            if self.term == Term.ABSOLUTE:
                chunk.fill(Term.ABSOLUTE, None, batch, start, stop)
            elif self.term == Term.SQUARED:
                chunk.fill(Term.SQUARED, None, batch, start, stop)
            elif self.term in (Term.SQUARED_LOG, Term.SURPRISE):
                chunk.fill(Term.SURPRISE, self.logarithms(batch, start, stop), batch, start, stop)
            else:
                chunk.fill(self.term, None, batch, start, stop)
            self.merge(chunk)
            start = stop

    def logarithms(self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> Any:
        values, term = np.empty(stop - start), self.term
        view: cython.double[::1] = values
        for i in range(start, stop):
            view[i - start] = before_log(term, batch.y[i], batch.p[i])
        logs: Any = np.log1p(values) ** 2 if term == Term.SQUARED_LOG else -np.log(values)
        return memoryview(logs)

    def fill(
        self, term: Term, logs: Any, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> None:
        """Become the state of one chunk. As `add`, with the sums in the processor's registers.

        With `SURPRISE` as the term, `logs` has the terms ready.
        """
        heaviest, unweighted = batch.heaviest(start, stop), batch.unweighted
        pivot = term_of(self.term, batch.y[heaviest], batch.p[heaviest])
        pivot = pivot if pivot == pivot else 0.0
        weight = total = undefined = squares = square1 = square2 = 0.0
        cubes = cube1 = cube2 = cube3 = 0.0
        for i in range(start, stop):
            y, p, w = batch.y[i], batch.p[i], 1.0 if unweighted else batch.w[i]
            value: float = logs[i - start] if term == Term.SURPRISE else before_log(term, y, p)
            if value != value:
                undefined += w
            else:
                pull = w * (value - pivot)
                total += w * value
                square1 += w * pull
                square2 += pull * pull
                cube3 += pull * pull * pull
                if not unweighted:
                    weight += w
                    squares += w * w
                    cubes += w * w * w
                    cube1 += w * w * pull
                    cube2 += pull * pull * w
        if unweighted:
            weight = squares = cubes = stop - start - undefined
            cube1, cube2 = square1, square2
        self.n, self.weight, self.total, self.undefined = stop - start, weight, total, undefined
        self.pivot, self.squares, self.square1, self.square2 = pivot, squares, square1, square2
        self.cubes, self.cube1, self.cube2, self.cube3 = cubes, cube1, cube2, cube3

    def about(self, pivot: float) -> tuple[float, float, float, float, float]:
        """`square1`, `square2`, `cube1`, `cube2` and `cube3` about another pivot."""
        gap = self.pivot - pivot
        square1, cube1 = self.square1 + gap * self.squares, self.cube1 + gap * self.cubes
        square2 = self.square2 + gap * (self.square1 + square1)
        cube2 = self.cube2 + gap * (self.cube1 + cube1)
        cube3 = self.cube3 + gap * (2 * self.cube2 + gap * self.cube1 + cube2)
        return square1, square2, cube1, cube2, cube3

    def move(self, pivot: float) -> None:
        if self.weight > 0:
            self.square1, self.square2, self.cube1, self.cube2, self.cube3 = self.about(pivot)
        else:
            self.square1 = self.square2 = self.cube1 = self.cube2 = self.cube3 = 0.0
        self.pivot = pivot

    def moments(self) -> tuple[float, float]:
        """Σw²(x − mean)² and Σw³(x − mean)³: the variance and third moment of `total`."""
        sums = self.about(self.total / self.weight if self.weight > 0 else 0.0)
        return 0.0 if sums[1] < 0 else sums[1], sums[4]

    def merge(self, other: Any) -> None:
        twin: Mean = other
        self.n += twin.n
        self.undefined += twin.undefined
        if twin.weight > 0:
            if twin.weight > self.weight:
                self.move(twin.pivot)
            square1, square2, cube1, cube2, cube3 = twin.about(self.pivot)
            self.weight += twin.weight
            self.total += twin.total
            self.squares += twin.squares
            self.square1 += square1
            self.square2 += square2
            self.cubes += twin.cubes
            self.cube1 += cube1
            self.cube2 += cube2
            self.cube3 += cube3

    def scale(self, factor: float) -> None:
        if self.weight > 0:  # the pivot's own sample is about to fade
            self.move(self.total / self.weight)
        self.weight *= factor
        self.undefined *= factor
        self.total *= factor
        self.scale_powers(factor * factor, factor * factor * factor)

    def scale_powers(self, square: float, cube: float) -> None:
        self.squares *= square
        self.square1 *= square
        self.square2 *= square
        self.cubes *= cube
        self.cube1 *= cube
        self.cube2 *= cube
        self.cube3 *= cube

    def dump(self) -> Any:
        """If every weight is 1, the last three sums follow from the others and are left out."""
        sums = [self.n, self.weight, self.squares, self.undefined, self.total, self.pivot]
        sums += [self.square2, self.cube3, self.square1]
        if (self.cubes, self.cube1, self.cube2) != (self.squares, self.square1, self.square2):
            sums += [self.cubes, self.cube1, self.cube2]
        return sums

    def load(self, data: Any) -> None:
        stored = convert(data, _LIST)
        first, rest = convert((stored[:8], stored[8:]), _MEAN)
        self.n, self.weight, self.squares, self.undefined, self.total, self.pivot = first[:6]
        self.square2, self.cube3 = first[6:]
        self.square1 = rest[0] if rest else self.total - self.weight * self.pivot
        if len(rest) > 1:
            self.cubes, self.cube1, self.cube2 = rest[1:]
        elif rest:
            self.cubes, self.cube1, self.cube2 = self.squares, self.square1, self.square2
        elif self.weight > 0:
            # Version 1 weighted every power by w, so each sample gets the typical weight.
            unit = self.squares / self.weight
            self.squares = self.cubes = self.weight
            self.cube1, self.cube2 = self.square1, self.square2
            self.scale_powers(unit, unit * unit)


_LIST = list[Any]
_MEAN = tuple[tuple[Count, Weight, Weight, Weight, Finite, Finite, float, float], list[float]]
_PEAK = tuple[Count, Finite]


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
        self.n, self.error = convert(data, _PEAK)
