"""Intervals for mean losses."""

import math
from math import sqrt

from streammetrics.metrics.formulas import divide
from streammetrics.metrics.intervals.basics import UNDEFINED, Formula, Interval, effective, student
from streammetrics.states.means import Mean
from streammetrics.states.terms import Term


def of_mean(formula: Formula, z: float, state: Mean) -> Interval:
    """Student's interval, corrected for skew by Hall's transformation: losses have long tails.

    The variance is Σw²(x − mean)² / (Σw)², which holds even if the loss grows with the weight.
    """
    mean, n = divide(state.total, state.weight), effective(state.weight, state.squares)
    variance, third = state.moments()
    if math.isnan(formula(state)) or not (n > 1.5 and 0 <= variance < math.inf):
        return UNDEFINED
    error = sqrt(variance * n / (n - 1)) / state.weight
    if error * sqrt(n) <= 1e-10 * abs(mean):
        # A constant loss shows no spread, but a share of the stream may have gone unseen.
        below = above = abs(mean) * z * z / (n + z * z)
    else:
        t, bend = student(z, n - 1), divide(third, variance * sqrt(variance)) / 3
        below, above = error * max(_hall(t, bend), 0.0), error * max(-_hall(-t, bend), 0.0)
    return mean - below if state.term == Term.SIGNED else max(mean - below, 0.0), mean + above


def _hall(t: float, bend: float) -> float:
    """The quantile `t` of a studentized mean, given a third of the mean's skewness."""
    return (math.cbrt(1 + 3 * bend * (t - bend / 2)) - 1) / bend if 1e-6 < abs(bend) < 1 else t


def of_root_mean(formula: Formula, z: float, state: Mean) -> Interval:
    low, high = of_mean(formula, z, state)
    return (sqrt(low), sqrt(high)) if high >= 0 else UNDEFINED


def of_ratio(formula: Formula, z: float, top: Mean, bottom: Mean) -> Interval:
    """Takes the two sums as independent, which errs wide where errors grow with the values."""
    spread = sum(divide(state.moments()[0], state.total * state.total) for state in (top, bottom))
    n, value = effective(top.weight, top.squares), formula(top, bottom)
    if not (n > 1.5 and spread >= 0):
        return (value, value) if value == 0 else UNDEFINED
    margin = max(student(z, n - 1) * sqrt(spread * n / (n - 1)), z * z / (n + z * z))
    factor = math.exp(min(margin, 700))
    return value / factor, value * factor
