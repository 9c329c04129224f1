# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The value of each metric, as a function of its state. What is undefined is NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cython

from streammetrics.states.calibration import Calibration
from streammetrics.states.counts import Tallied, Tally
from streammetrics.states.means import Mean, Peak
from streammetrics.states.moments import Moments
from streammetrics.states.sketch import ErrorSketch
from streammetrics.states.state import NEGLIGIBLE

if not cython.compiled:
    from math import fabs, sqrt
    from math import nan as NAN


def divide(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else NAN


def clamp(correlation: float) -> float:
    """Rounding may carry a correlation just past ±1."""
    return correlation / fabs(correlation) if fabs(correlation) > 1 else correlation


# Means


def mean_where_defined(state: Mean) -> float:
    return divide(state.total, state.weight)


def mean(state: Mean) -> float:
    spoilt = state.undefined > 0 and state.undefined > state.weight * NEGLIGIBLE
    return NAN if spoilt else divide(state.total, state.weight)


def root_mean(state: Mean) -> float:
    square: float = mean(state)
    return sqrt(square) if square >= 0 else NAN


def ratio_of_sums(top: Mean, bottom: Mean) -> float:
    return divide(top.total, bottom.total)


def max_error(state: Peak) -> float:
    return state.error if state.error >= 0 else NAN


def error_quantile(level: float, state: ErrorSketch) -> float:
    return state.quantile(level)


# Variances


def r2(state: Moments) -> float:
    bias = state.error.high
    return 1 - divide(state.error.m2 + state.weight * bias * bias, state.y.m2)


def explained_variance(state: Moments) -> float:
    return 1 - divide(state.error.m2, state.y.m2)


def pearson(state: Moments) -> float:
    return clamp(divide(state.cross, sqrt(state.y.m2) * sqrt(state.p.m2)))


# One class against the rest


def accuracy(t: Tally) -> float:
    return divide(t.tp + t.tn, (t.tp + t.tn) + (t.fp + t.fn))


def precision(t: Tally) -> float:
    return divide(t.tp, t.tp + t.fp)


def recall(t: Tally) -> float:
    return divide(t.tp, t.tp + t.fn)


def specificity(t: Tally) -> float:
    return divide(t.tn, t.tn + t.fp)


def npv(t: Tally) -> float:
    return divide(t.tn, t.tn + t.fn)


def fpr(t: Tally) -> float:
    return divide(t.fp, t.tn + t.fp)


def jaccard(t: Tally) -> float:
    return divide(t.tp, t.tp + t.fp + t.fn)


def f1(t: Tally) -> float:
    return divide(2 * t.tp, 2 * t.tp + t.fp + t.fn)


def f_beta(beta: float) -> Callable[[Tally], float]:
    def formula(t: Tally) -> float:
        hits = (1 + beta * beta) * t.tp
        return divide(hits, hits + t.fp + beta * beta * t.fn)

    return formula


def cost(fp_cost: float, fn_cost: float) -> Callable[[Tally], float]:
    def formula(t: Tally) -> float:
        return divide(fp_cost * t.fp + fn_cost * t.fn, (t.tp + t.tn) + (t.fp + t.fn))

    return formula


# All classes


def averaged(rate: Callable[[Tally], float], weighted: cython.bint) -> Callable[[Tallied], float]:
    """The mean of a rate over the classes, in which a class's 0/0 counts as 0."""

    def formula(state: Tallied) -> float:
        t: Tally
        total = weights = support = 0.0
        for t in state.tallies():
            value: float = rate(t)
            weight = t.tp + t.fn if weighted else 1.0
            total += weight * value if value == value else 0.0
            weights += weight
            support += t.tp + t.fn
        return divide(total, weights) if support > 0 else NAN

    return formula


def pooled(rate: Callable[[Tally], float]) -> Callable[[Tallied], float]:
    """A rate of the counts summed over the classes: the micro average."""

    def formula(state: Tallied) -> float:
        pool: Tally = Tally()
        for t in state.tallies():
            pool.merge(t)
        return rate(pool)

    return formula


def balanced_accuracy(state: Tallied) -> float:
    t: Tally
    total = classes = 0.0
    for t in state.tallies():
        if t.tp + t.fn > 0:
            total += t.tp / (t.tp + t.fn)
            classes += 1
    return divide(total, classes)


def mcc(state: Tallied) -> float:
    """Gorodkin's form, summed class by class so that no two large squares are subtracted."""
    t: Tally
    agreement = true = predicted = 0.0
    for t in state.tallies():
        agreement += t.tp * t.tn - t.fp * t.fn
        true += (t.tp + t.fn) * (t.fp + t.tn)
        predicted += (t.tp + t.fp) * (t.fn + t.tn)
    return clamp(divide(agreement, true if true == predicted else sqrt(true) * sqrt(predicted)))


def cohen_kappa(state: Tallied) -> float:
    t: Tally
    agreement = by_chance = 0.0
    for t in state.tallies():
        agreement += t.tp * t.tn - t.fp * t.fn
        by_chance += (t.tp + t.fn) * (t.fn + t.tn)
    return divide(agreement, by_chance)


def commonest_share(state: Tallied) -> float:
    supports = [t.tp + t.fn for t in state.tallies()]
    return divide(max(supports, default=0.0), sum(supports))


# Scores


def calibration_error(state: Calibration) -> float:
    gaps = weight = 0.0
    for i in range(state.bins):
        weight += state.sums[3 * i]
        gaps += fabs(state.sums[3 * i + 1] - state.sums[3 * i + 2])
    return divide(gaps, weight)


# Suites


def all_of(members: list[tuple[str, Any, tuple[int, ...]]]) -> Callable[..., dict[str, Any]]:
    """The formula of a suite, from the key, formula and positions of each member."""
    blank = dict.fromkeys(["n", *[member[0] for member in members]])

    def formula(*parts: Any) -> dict[str, Any]:
        values: dict[str, Any] = blank.copy()  # quicker than a dict that grows
        values["n"] = parts[0].n
        member: tuple[Any, ...]
        for member in members:
            positions: tuple[int, ...] = member[2]
            first: cython.Py_ssize_t = positions[0]
            if len(positions) == 1:
                values[member[0]] = member[1](parts[first])
            elif len(positions) == 2:
                values[member[0]] = member[1](parts[first], parts[positions[1]])
            else:
                values[member[0]] = member[1](*[parts[i] for i in positions])
        return values

    return formula
