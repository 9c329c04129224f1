# cython: boundscheck=False, wraparound=False, initializedcheck=False
# mypy: warn-return-any=False
"""The numbers that a `Mean` averages, for one sample and for a chunk (see `chunks.py`).

The compiler makes a loop without branches for each term that it is given as a constant. It does so
by inlining, of which it allows each module only so much: keep other code out of this one.
"""

from __future__ import annotations

from typing import Any

import cython

if not cython.compiled:
    from enum import IntEnum
    from math import fabs, log, log1p
    from math import nan as NAN

    # What is averaged. The .pxd lists the same names for the compiler.
    # `READY` stands for any term that is already computed, and is passed as `y`.
    Term = IntEnum(
        "Term", "ABSOLUTE SQUARED SIGNED SIZE SQUARED_LOG RELATIVE SYMMETRIC SURPRISE READY"
    )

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
    """The term but for its logarithm, if it has one: NumPy is quicker at those of a batch.

    No arithmetic here is conditional, since the compiler would then not vectorise it.
    """
    if term == Term.ABSOLUTE:
        return fabs(p - y)
    if term == Term.SQUARED:
        return (p - y) * (p - y)
    if term == Term.SIGNED:
        return p - y
    if term == Term.SIZE:
        return fabs(y)
    if term == Term.READY:
        return y
    if term == Term.SQUARED_LOG:
        # One logarithm of the ratio is quicker than two, and keeps its digits when p is near y.
        base = 1 + min(y, p)
        return fabs(p - y) / (base if base > 0 else NAN)
    if term == Term.RELATIVE:
        return fabs(p - y) / max(fabs(y) if y != 0 else NAN, 1e-140)
    if term == Term.SYMMETRIC:
        return 2 * fabs(p - y) / max(fabs(y) + fabs(p), 5e-324)
    chance = fabs((1 - y) - p)  # p for a positive and 1 - p for a negative, without a branch
    return min(max(chance, EPSILON), 1 - EPSILON)  # in this order, NaN stays NaN


def write_terms(term: Term, y: Any, p: Any, size: cython.Py_ssize_t, out: Any) -> float:
    """Write `before_log` of each sample to `out`. Returns Σ(y² + p²)."""
    if term == Term.ABSOLUTE:
        return _write(Term.ABSOLUTE, y, p, size, out)
    if term == Term.SQUARED:
        return _write(Term.SQUARED, y, p, size, out)
    if term == Term.SIGNED:
        return _write(Term.SIGNED, y, p, size, out)
    if term == Term.SIZE:
        return _write(Term.SIZE, y, p, size, out)
    if term == Term.SQUARED_LOG:
        return _write(Term.SQUARED_LOG, y, p, size, out)
    if term == Term.RELATIVE:
        return _write(Term.RELATIVE, y, p, size, out)
    if term == Term.SYMMETRIC:
        return _write(Term.SYMMETRIC, y, p, size, out)
    return _write(Term.SURPRISE, y, p, size, out)


@cython.cfunc  # type: ignore[untyped-decorator]
@cython.inline  # type: ignore[untyped-decorator]
@cython.exceptval(check=False)  # type: ignore[untyped-decorator]
def _write(
    term: Term,
    y: cython.p_const_double,
    p: cython.p_const_double,
    size: cython.Py_ssize_t,
    out: cython.p_double,
) -> float:
    norm: cython.double[2]
    values: cython.double[2]  # the compiler cannot tell that `out` overlaps neither column
    if not cython.compiled:
        norm, values = [0.0] * 2, [0.0] * 2
    norm[0] = norm[1] = 0.0
    for pair in range(0, size, 2):
        for lane in range(2):
            i = pair + lane
            values[lane] = before_log(term, y[i], p[i])
            norm[lane] += y[i] * y[i] + p[i] * p[i]
        out[pair], out[pair + 1] = values[0], values[1]
    return float(norm[0] + norm[1])


def sum_terms(
    term: Term, y: Any, p: Any, size: cython.Py_ssize_t
) -> tuple[float, float, float, float, float, float]:
    """Σ(y² + p²), the terms' total, the first term, and Σg, Σg², Σg³ of the distances g from it.

    The term is `ABSOLUTE`, `SQUARED`, `SIGNED` or `READY`. With `READY` the first result is 0.
    """
    if term == Term.ABSOLUTE:
        return _sum(Term.ABSOLUTE, y, p, size)
    if term == Term.SQUARED:
        return _sum(Term.SQUARED, y, p, size)
    if term == Term.SIGNED:
        return _sum(Term.SIGNED, y, p, size)
    return _sum(Term.READY, y, p, size)


@cython.cfunc  # type: ignore[untyped-decorator]
@cython.inline  # type: ignore[untyped-decorator]
@cython.exceptval(check=False)  # type: ignore[untyped-decorator]
def _sum(
    term: Term, y: cython.p_const_double, p: cython.p_const_double, size: cython.Py_ssize_t
) -> tuple[
    cython.double, cython.double, cython.double, cython.double, cython.double, cython.double
]:
    pivot = before_log(term, y[0], p[0])
    sums: cython.double[10]
    if not cython.compiled:
        sums = [0.0] * 10
    for k in range(10):
        sums[k] = 0.0
    for pair in range(0, size, 2):
        for lane in range(2):
            i = pair + lane
            value: float = before_log(term, y[i], p[i])
            pull = value - pivot
            if term != Term.READY:
                sums[lane] += y[i] * y[i] + p[i] * p[i]
            sums[2 + lane] += value
            sums[4 + lane] += pull
            sums[6 + lane] += pull * pull
            sums[8 + lane] += pull * pull * pull
    norm, total = sums[0] + sums[1], sums[2] + sums[3]
    return norm, total, pivot, sums[4] + sums[5], sums[6] + sums[7], sums[8] + sums[9]
