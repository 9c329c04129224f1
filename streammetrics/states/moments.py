# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Variances of the truth, the prediction and the error, and the covariance of the first two."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.chunks import Chunks
from streammetrics.states.layouts import convert
from streammetrics.states.powers import Powers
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
    """A `Spread` each for `y`, `p` and their `error`; `cross` is the covariance's sum.

    Only intervals read the `powers`.
    """

    def __init__(self) -> None:
        self.y, self.p, self.error = Spread(), Spread(), Spread()
        self.powers = Powers()
        self.clear()

    def clear(self) -> None:
        self.n = 0
        self.weight = self.cross = 0.0
        self.powers.clear()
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
        if w > 1000 * self.weight:  # the samples so far, if any, hardly count
            self.powers.move(y, p - y)
        self.powers.add(y, p - y, w)
        self.join(w, 0.0, (y, 0.0, 0.0), (p, 0.0, 0.0), (p - y, 0.0, 0.0))

    def add_many(self, batch: Batch) -> None:
        chunks: Chunks = Chunks(batch, CHUNK)
        powers: Powers = Powers()
        while chunks.advance():
            self.add_chunk(chunks, powers)
        self.add_range(batch, chunks.end, batch.size)

    def add_chunk(self, chunk: Chunks, powers: Powers) -> None:
        """Sums about the heaviest sample, which in so short a chunk lose three digits at most."""
        y, p, w = chunk.y, chunk.p, chunk.w
        y0, p0 = y[chunk.heaviest], p[chunk.heaviest]
        e0 = p0 - y0
        powers.fill(chunk, y0, e0)
        self.powers.merge(powers)
        self.n += chunk.size
        sums: cython.double[16]
        if not cython.compiled:
            sums = [0.0] * 16
        for k in range(16):
            sums[k] = 0.0
        if chunk.unweighted:
            for pair in range(0, chunk.size, 2):
                for lane in range(2):
                    dy, dp = y[pair + lane] - y0, p[pair + lane] - p0
                    sums[lane] += dp
                    sums[2 + lane] += dp * dp
                    sums[4 + lane] += dy * dp
            # Here w² is w, so the powers have the other sums already.
            weight, y1, e1 = powers.sums[0], powers.sums[1], powers.sums[2]
            y2, e2 = powers.sums[3], powers.sums[5]
        else:
            for pair in range(0, chunk.size, 2):
                for lane in range(2):
                    i = pair + lane
                    dy, dp, de = y[i] - y0, p[i] - p0, p[i] - y[i] - e0
                    sums[lane] += w[i] * dp
                    sums[2 + lane] += w[i] * dp * dp
                    sums[4 + lane] += w[i] * dy * dp
                    sums[6 + lane] += w[i]
                    sums[8 + lane] += w[i] * dy
                    sums[10 + lane] += w[i] * de
                    sums[12 + lane] += w[i] * dy * dy
                    sums[14 + lane] += w[i] * de * de
            weight, y1, e1 = sums[6] + sums[7], sums[8] + sums[9], sums[10] + sums[11]
            y2, e2 = sums[12] + sums[13], sums[14] + sums[15]
        p1, p2, cross = sums[0] + sums[1], sums[2] + sums[3], sums[4] + sums[5]
        if weight > 0:
            dy, dp, de = y1 / weight, p1 / weight, e1 / weight
            y2, p2, e2 = max(y2 - y1 * dy, 0.0), max(p2 - p1 * dp, 0.0), max(e2 - e1 * de, 0.0)
            self.join(weight, cross - y1 * dp, (y0, dy, y2), (p0, dp, p2), (e0, de, e2))

    def norm(self) -> float:
        """Σw(y² + p²)."""
        means = self.y.high * self.y.high + self.p.high * self.p.high
        return self.weight * means + self.y.m2 + self.p.m2

    def merge(self, other: Any) -> None:
        twin: Moments = other
        self.n += twin.n
        self.powers.merge(twin.powers)
        self.join(twin.weight, twin.cross, twin.y.parts(), twin.p.parts(), twin.error.parts())

    def scale(self, factor: float) -> None:
        if self.weight > 0:  # the pivot's own sample is about to fade
            self.powers.move(self.y.high, self.error.high)
        self.powers.scale(factor)
        self.weight *= factor
        self.cross *= factor
        self.y.m2 *= factor
        self.p.m2 *= factor
        self.error.m2 *= factor

    def dump(self) -> Any:
        spreads = [self.y.parts(), self.p.parts(), self.error.parts()]
        return self.n, self.powers.sums[0], self.weight, self.cross, *spreads, self.powers.dump()

    def load(self, data: Any) -> None:
        stored = convert(data, _LIST)
        self.n, squares, weight, cross, y, p, error = convert(stored[:7], _STORED)
        self.join(weight, cross, y, p, error)
        if len(stored) > 7:
            (powers,) = stored[7:]
            self.powers.load(squares, powers)
        elif weight > 0:  # version 1 had no powers
            self.powers.load(squares, [y[0], error[0], *self.normal_powers(squares)[1:]])

    def normal_powers(self, squares: float) -> list[float]:
        """What the `powers` about the means would be for normal data (Isserlis' theorem)."""
        yy, ee = self.y.m2 / self.weight, self.error.m2 / self.weight
        ye = (self.cross - self.y.m2) / self.weight
        fourth = [3 * yy * yy, 3 * yy * ye, yy * ee + 2 * ye * ye, 3 * ee * ye, 3 * ee * ee]
        return [squares * mean for mean in (1, 0, 0, yy, ye, ee, 0, 0, 0, 0, *fourth)]


_LIST = list[Any]
_SPREAD = tuple[Finite, Finite, Weight]
_STORED = tuple[Count, Weight, Weight, Finite, _SPREAD, _SPREAD, _SPREAD]
