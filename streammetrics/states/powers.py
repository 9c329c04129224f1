# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Joint moments of the truth and the error up to the fourth, which tell how a variance varies."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.samples.sample import Batch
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
        accumulate(self.sums, y - self.y0, e - self.e0, w * w)

    def fill(
        self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t, y0: float, e0: float
    ) -> None:
        """Become the sums of a part of a batch, which a local array keeps in registers."""
        sums: cython.double[15]
        if not cython.compiled:
            sums = [0.0] * 15
        for k in range(15):
            sums[k] = 0.0
        if batch.unweighted:
            for i in range(start, stop):
                accumulate(sums, batch.y[i] - y0, batch.p[i] - batch.y[i] - e0, 1.0)
        else:
            for i in range(start, stop):
                square = batch.w[i] * batch.w[i]
                accumulate(sums, batch.y[i] - y0, batch.p[i] - batch.y[i] - e0, square)
        self.y0, self.e0 = y0, e0
        for k in range(15):
            self.sums[k] = sums[k]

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


def accumulate(sums, y: float, e: float, square: float) -> None:  # type: ignore[no-untyped-def]
    yy, ye, ee = y * y, y * e, e * e
    wyy, wee = square * yy, square * ee
    sums[0] += square
    sums[1] += square * y
    sums[2] += square * e
    sums[3] += wyy
    sums[4] += square * ye
    sums[5] += wee
    sums[6] += wyy * y
    sums[7] += wyy * e
    sums[8] += wee * y
    sums[9] += wee * e
    sums[10] += wyy * yy
    sums[11] += wyy * ye
    sums[12] += wyy * ee
    sums[13] += wee * ye
    sums[14] += wee * ee


def shift(sums, dy: float, de: float) -> None:  # type: ignore[no-untyped-def]
    """Turn sums of yⁱ eʲ into sums of (y + dy)ⁱ (e + de)ʲ, by Pascal's rule in each variable."""
    done: cython.int
    order: cython.int
    j: cython.int
    first: cython.int  # the position of y to the power of `order`
    for done in range(4):
        for order in range(4, done, -1):
            first = order * (order + 1) // 2
            for j in range(order - done):
                sums[first + j] += dy * sums[first - order + j]
    for done in range(4):
        for order in range(4, done, -1):
            first = order * (order + 1) // 2
            for j in range(done + 1, order + 1):
                sums[first + j] += de * sums[first - order + j - 1]
