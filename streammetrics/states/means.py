# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The weighted mean of one number per sample, and the largest error."""

from __future__ import annotations

from typing import Any, Self

import cython

from streammetrics.lazy import np
from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.chunks import Chunks
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, Finite, State, Weight

if not cython.compiled:
    from math import fabs

    from streammetrics.states.terms import Term, sum_terms, term_of, write_terms

CHUNK = cython.declare(cython.Py_ssize_t, 8192)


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
        self.add_measured(batch)

    def add_measured(self, batch: Batch) -> float:
        """Add a batch, and return Σ(y² + p²), which tells whether all of it was in range."""
        chunks: Chunks = Chunks(batch, CHUNK)
        part: Mean = Mean(self.term)
        norm = 0.0
        while chunks.advance():
            norm += part.summarise(chunks)
            self.merge(part)
        self.add_range(batch, chunks.end, batch.size)
        for i in range(chunks.end, batch.size):
            norm += batch.y[i] * batch.y[i] + batch.p[i] * batch.p[i]
        return norm

    def summarise(self, chunk: Chunks) -> float:
        """Become the state of a chunk. Returns Σ(y² + p²).

        The quickest loops let an undefined term make the total NaN, and the chunk is then summed
        again without such samples. If the chunk before had any, this one is expected to have too.
        """
        term, gaps = self.term, self.undefined > 0
        if chunk.unweighted and not gaps and term in (Term.ABSOLUTE, Term.SQUARED, Term.SIGNED):
            norm = self.fill(term, chunk.y, chunk)
            if self.total == self.total:
                return norm
            gaps = True
        terms = chunk.scratch(3)
        norm = write_terms(term, chunk.y, chunk.p, chunk.size, terms)
        if term == Term.SQUARED_LOG:
            row = chunk.spare[3, : chunk.size]
            np.square(np.log1p(row, row), row)
        elif term == Term.SURPRISE:
            row = chunk.spare[3, : chunk.size]
            np.negative(np.log(row, row), row)
        if chunk.unweighted and not gaps:
            self.fill(Term.READY, terms, chunk)
        elif not gaps:
            self.fill_weighted(terms, chunk)
        if gaps or self.total != self.total:
            self.undefined = chunk.drop_undefined(terms)
            self.fill_weighted(terms, chunk)
        return norm

    def fill(self, term: Term, y: Any, chunk: Chunks) -> float:
        """Take the sums of a chunk whose weights are 1. Returns Σ(y² + p²)."""
        sums = sum_terms(term, y, chunk.p, chunk.size)
        norm, self.total, self.pivot, self.square1, self.square2, self.cube3 = sums
        self.n, self.cube1, self.cube2 = chunk.size, self.square1, self.square2
        self.weight = self.squares = self.cubes = float(chunk.size)
        return norm

    def fill_weighted(self, terms: Any, chunk: Chunks) -> None:
        """As `add` for each sample of a chunk, in two lanes."""
        weights, pivot = chunk.w, terms[chunk.heaviest]
        sums: cython.double[18]
        if not cython.compiled:
            sums = [0.0] * 18
        for k in range(18):
            sums[k] = 0.0
        for pair in range(0, chunk.size, 2):
            for lane in range(2):
                value, w = terms[pair + lane], weights[pair + lane]
                pull = w * (value - pivot)
                sums[lane] += w
                sums[2 + lane] += w * value
                sums[4 + lane] += w * w
                sums[6 + lane] += w * pull
                sums[8 + lane] += pull * pull
                sums[10 + lane] += w * w * w
                sums[12 + lane] += w * w * pull
                sums[14 + lane] += pull * pull * w
                sums[16 + lane] += pull * pull * pull
        self.n, self.pivot = chunk.size, pivot
        self.weight, self.total = sums[0] + sums[1], sums[2] + sums[3]
        self.squares, self.square1 = sums[4] + sums[5], sums[6] + sums[7]
        self.square2, self.cubes = sums[8] + sums[9], sums[10] + sums[11]
        self.cube1, self.cube2 = sums[12] + sums[13], sums[14] + sums[15]
        self.cube3 = sums[16] + sums[17]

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

    def proves_above(self, low: float) -> bool:
        """Whether every value so far is known to be above `low`. log(1 + x) is undefined at -1."""
        return low == -1 and self.term == Term.SQUARED_LOG and self.undefined == 0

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
