# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Promised and observed positives, in equal bins of probability."""

from __future__ import annotations

from array import array
from typing import Any, Self

import cython

from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.layouts import convert
from streammetrics.states.state import Count, State, Weight


class Calibration(State):
    """For each bin (low, high], three `sums`: of w, of w × probability and of w × truth."""

    def __init__(self, bins: int) -> None:
        self.bins = bins
        self.sums = array("d", bytes(3 * 8 * bins))
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.squares = 0.0
        for i in range(3 * self.bins):
            self.sums[i] = 0.0

    def empty(self) -> Self:
        return type(self)(self.bins)

    def add(self, sample: Sample) -> None:
        self.n += 1
        self.squares += sample.w * sample.w
        self.count_one(sample.y, sample.p, sample.w)

    def count_one(self, y: float, p: float, w: float) -> None:
        # Stepping just below the product closes the bins on the right, as scikit-learn's are.
        position = p * self.bins * (1 - 2.0**-52)
        at = 3 * cython.cast(cython.Py_ssize_t, position) if 0 < position < self.bins else 0
        self.sums[at] += w
        self.sums[at + 1] += w * p
        self.sums[at + 2] += w * y

    def add_many(self, batch: Batch) -> None:
        squares = 0.0
        for i in range(batch.size):
            w = batch.w[i]
            squares += w * w
            self.count_one(batch.y[i], batch.p[i], w)
        self.n += batch.size
        self.squares += squares

    def merge(self, other: Any) -> None:
        twin: Calibration = other
        self.n += twin.n
        self.squares += twin.squares
        for i in range(3 * min(self.bins, twin.bins)):
            self.sums[i] += twin.sums[i]

    def scale(self, factor: float) -> None:
        self.squares *= factor * factor
        for i in range(3 * self.bins):
            self.sums[i] *= factor

    def rows(self) -> list[tuple[float, float, float]]:
        return [
            (self.sums[3 * i], self.sums[3 * i + 1], self.sums[3 * i + 2]) for i in range(self.bins)
        ]

    def dump(self) -> Any:
        return self.n, self.squares, self.rows()

    def load(self, data: Any) -> None:
        self.n, self.squares, rows = convert(data, _STORED)
        if len(rows) != self.bins:
            raise ValueError("the number of bins is wrong")
        for i in range(self.bins):
            self.sums[3 * i], self.sums[3 * i + 1], self.sums[3 * i + 2] = rows[i]


_STORED = tuple[Count, Weight, list[tuple[Weight, Weight, Weight]]]
