# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Variances of the truth, the prediction and the error, and the covariance of the first two."""

from __future__ import annotations

from typing import Any

import cython
import msgspec

from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.state import Count, Finite, State, Weight

CHUNK = cython.declare(cython.Py_ssize_t, 1024)


class Spread:
    """A mean and the weighted sum `m2` of squared distances from it.

    The mean is `high + low`, two floats, so that values such as 3e9 ± 2 keep all their digits and
    a constant has a variance of exactly zero.
    """

    def __init__(self) -> None:
        self.high = self.low = self.m2 = 0.0

    def parts(self) -> tuple[float, float, float]:
        return self.high, self.low, self.m2

    def join(self, other: tuple[float, float, float], ours: float, theirs: float) -> float:
        """Chan's update with another's `parts`, given both weights. Returns the means' gap."""
        gap = (other[0] - self.high) + (other[1] - self.low)
        inverse = 1 / (ours + theirs)
        if ours >= theirs:  # a step from the heavier side is the shorter, and so rounds less
            high, low = self.high, self.low + gap * (theirs * inverse)
        else:
            high, low = other[0], other[1] - gap * (ours * inverse)
        self.high = high + low
        self.low = low - (self.high - high)
        self.m2 += other[2] + gap * (ours * inverse * theirs) * gap
        return gap


class Moments(State):
    """A `Spread` each for `y`, `p` and their `error`; `cross` is the covariance's sum."""

    def __init__(self) -> None:
        self.y, self.p, self.error = Spread(), Spread(), Spread()
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.weight = self.squares = self.cross = 0.0
        # The means may stay: the first update replaces a mean that has no weight.
        self.y.m2 = self.p.m2 = self.error.m2 = 0.0

    def join(
        self,
        weight: float,
        cross: float,
        y: tuple[float, float, float],
        p: tuple[float, float, float],
        error: tuple[float, float, float],
    ) -> None:
        ours = self.weight
        if weight > 1e-300:  # below this, the inverse overflows
            gap_y, gap_p = self.y.join(y, ours, weight), self.p.join(p, ours, weight)
            self.error.join(error, ours, weight)
            self.cross += cross + gap_y * (ours * (1 / (ours + weight)) * weight) * gap_p
            self.weight += weight

    def add(self, sample: Sample) -> None:
        y, p, w = sample.y, sample.p, sample.w
        self.n += 1
        self.squares += w * w
        self.join(w, 0.0, (y, 0.0, 0.0), (p, 0.0, 0.0), (p - y, 0.0, 0.0))

    def add_many(self, batch: Batch) -> None:
        start: cython.Py_ssize_t = 0
        while start < batch.size:
            self.add_chunk(batch, start, min(start + CHUNK, batch.size))
            start += CHUNK
        self.n += batch.size

    def add_chunk(self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> None:
        """Sums about the heaviest sample, which in so short a chunk lose three digits at most."""
        heaviest = batch.heaviest(start, stop)
        y0, p0 = batch.y[heaviest], batch.p[heaviest]
        e0 = p0 - y0
        weight = squares = y1 = p1 = e1 = y2 = p2 = e2 = cross = 0.0
        unweighted = batch.unweighted  # the compiler makes a loop for each case
        for i in range(start, stop):
            y, p, w = batch.y[i], batch.p[i], 1.0 if unweighted else batch.w[i]
            dy, dp, de = y - y0, p - p0, p - y - e0
            if not unweighted:
                weight, squares = weight + w, squares + w * w
            y1, p1, e1 = y1 + w * dy, p1 + w * dp, e1 + w * de
            y2, p2, e2 = y2 + w * dy * dy, p2 + w * dp * dp, e2 + w * de * de
            cross += w * dy * dp
        if unweighted:
            weight = squares = stop - start
        self.squares += squares
        if weight > 0:
            dy, dp, de = y1 / weight, p1 / weight, e1 / weight
            y2, p2, e2 = max(y2 - y1 * dy, 0.0), max(p2 - p1 * dp, 0.0), max(e2 - e1 * de, 0.0)
            self.join(weight, cross - y1 * dp, (y0, dy, y2), (p0, dp, p2), (e0, de, e2))

    def merge(self, other: Any) -> None:
        twin: Moments = other
        self.n += twin.n
        self.squares += twin.squares
        self.join(twin.weight, twin.cross, twin.y.parts(), twin.p.parts(), twin.error.parts())

    def scale(self, factor: float) -> None:
        self.squares *= factor * factor
        self.weight *= factor
        self.cross *= factor
        self.y.m2 *= factor
        self.p.m2 *= factor
        self.error.m2 *= factor

    def dump(self) -> Any:
        spreads = [self.y.parts(), self.p.parts(), self.error.parts()]
        return self.n, self.squares, self.weight, self.cross, *spreads

    def load(self, data: Any) -> None:
        self.n, self.squares, weight, cross, y, p, error = msgspec.convert(data, _STORED)
        self.join(weight, cross, y, p, error)


_SPREAD = tuple[Finite, Finite, Weight]
_STORED = tuple[Count, Weight, Weight, Finite, _SPREAD, _SPREAD, _SPREAD]
