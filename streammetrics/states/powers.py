# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Joint moments of the truth and the error up to the fourth, which tell how a variance varies."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.states.chunks import Chunks
from streammetrics.states.layouts import convert
from streammetrics.states.state import Finite

_SUMS, _PIVOTS = list[float], tuple[Finite, Finite]


class Powers:
    """The 15 `sums` of w² yⁱ eʲ for i + j ≤ 4, in the order 1, y, e, y², ye, e², y³ and so on.

    Here y and e are the distances of the truth and the error from the pivots `y0` and `e0`.
    """

    def __init__(self) -> None:
        if not cython.compiled:
            self.sums = [0.0] * 15
        self.clear()

    def clear(self) -> None:
        self.y0 = self.e0 = 0.0
        for i in range(15):
            self.sums[i] = 0.0

    def add(self, y: float, e: float, w: float) -> None:
        accumulate(self.sums, 0, 1, y - self.y0, e - self.e0, w * w)

    def fill(self, chunk: Chunks, y0: float, e0: float) -> None:
        """Become the sums of a chunk. With only two lanes, GCC would not vectorise this loop."""
        y, p, w = chunk.y, chunk.p, chunk.w
        sums: cython.double[60]
        if not cython.compiled:
            sums = [0.0] * 60
        for k in range(60):
            sums[k] = 0.0
        if chunk.unweighted:
            for first in range(0, chunk.size, 4):
                for lane in range(4):
                    i = first + lane
                    accumulate(sums, lane, 4, y[i] - y0, p[i] - y[i] - e0, 1.0)
        else:
            for first in range(0, chunk.size, 4):
                for lane in range(4):
                    i = first + lane
                    accumulate(sums, lane, 4, y[i] - y0, p[i] - y[i] - e0, w[i] * w[i])
        self.y0, self.e0 = y0, e0
        for k in range(15):
            self.sums[k] = (sums[4 * k] + sums[4 * k + 1]) + (sums[4 * k + 2] + sums[4 * k + 3])

    def move(self, y0: float, e0: float) -> None:
        if self.sums[0] > 0:
            shift(self.sums, self.y0 - y0, self.e0 - e0)
        else:
            self.clear()
        self.y0, self.e0 = y0, e0

    def merge(self, other: Powers) -> None:
        """The sums end up about the pivots of the heavier side."""
        moved: cython.double[15]
        if not cython.compiled:
            moved = [0.0] * 15
        if not other.sums[0] > 0:
            return
        for k in range(15):
            moved[k] = other.sums[k]
        if other.sums[0] > self.sums[0]:
            self.move(other.y0, other.e0)
        else:
            shift(moved, other.y0 - self.y0, other.e0 - self.e0)
        for k in range(15):
            self.sums[k] += moved[k]

    def scale(self, factor: float) -> None:
        for k in range(15):
            self.sums[k] *= factor * factor

    def about(self, y0: float, e0: float) -> list[float]:
        """The sums about other pivots."""
        moved: Powers = Powers()
        moved.merge(self)
        moved.move(y0, e0)
        return [moved.sums[k] for k in range(15)]

    def dump(self) -> Any:
        """The pivots, and all sums but the first."""
        return [self.y0, self.e0, *[self.sums[k] for k in range(1, 15)]]

    def load(self, squares: float, data: Any) -> None:
        stored = convert(data, _SUMS)
        if len(stored) != 16:
            raise ValueError("the number of moments is wrong")
        self.y0, self.e0 = convert(stored[:2], _PIVOTS)
        self.sums[0] = squares
        for k in range(1, 15):
            self.sums[k] = stored[k + 1]


@cython.cfunc  # type: ignore[untyped-decorator]
@cython.inline  # type: ignore[untyped-decorator]
@cython.exceptval(check=False)  # type: ignore[untyped-decorator]
def accumulate(
    sums: cython.p_double, lane: cython.long, lanes: cython.long, y: float, e: float, square: float
) -> cython.void:
    """Add a sample to one of several interleaved copies of the sums."""
    yy, ye, ee = y * y, y * e, e * e
    wyy, wee = square * yy, square * ee
    sums[lane] += square
    sums[lane + lanes] += square * y
    sums[lane + 2 * lanes] += square * e
    sums[lane + 3 * lanes] += wyy
    sums[lane + 4 * lanes] += square * ye
    sums[lane + 5 * lanes] += wee
    sums[lane + 6 * lanes] += wyy * y
    sums[lane + 7 * lanes] += wyy * e
    sums[lane + 8 * lanes] += wee * y
    sums[lane + 9 * lanes] += wee * e
    sums[lane + 10 * lanes] += wyy * yy
    sums[lane + 11 * lanes] += wyy * ye
    sums[lane + 12 * lanes] += wyy * ee
    sums[lane + 13 * lanes] += wee * ye
    sums[lane + 14 * lanes] += wee * ee


def shift(sums: Any, dy: float, de: float) -> None:
    """Turn sums of yⁱ eʲ into sums of (y + dy)ⁱ (e + de)ʲ, one variable after the other."""
    expand(sums, dy, 0, 1, 3, 6, 10)
    expand(sums, dy, 2, 4, 7, 11, 0)
    expand(sums, dy, 5, 8, 12, 0, 0)
    expand(sums, dy, 9, 13, 0, 0, 0)
    expand(sums, de, 0, 2, 5, 9, 14)
    expand(sums, de, 1, 4, 8, 13, 0)
    expand(sums, de, 3, 7, 12, 0, 0)
    expand(sums, de, 6, 11, 0, 0, 0)


@cython.cfunc  # type: ignore[untyped-decorator]
@cython.inline  # type: ignore[untyped-decorator]
@cython.exceptval(check=False)  # type: ignore[untyped-decorator]
def expand(
    sums: cython.p_double,
    d: float,
    x0: cython.int,
    x1: cython.int,
    x2: cython.int,
    x3: cython.int,
    x4: cython.int,
) -> cython.void:
    """The binomial theorem for (x + d)ᵏ. The sums of x⁰ to x⁴ are at `x0` to `x4`; 0 means none."""
    if x4:
        sums[x4] += d * (4 * sums[x3] + d * (6 * sums[x2] + d * (4 * sums[x1] + d * sums[x0])))
    if x3:
        sums[x3] += d * (3 * sums[x2] + d * (3 * sums[x1] + d * sums[x0]))
    if x2:
        sums[x2] += d * (2 * sums[x1] + d * sums[x0])
    sums[x1] += d * sums[x0]
