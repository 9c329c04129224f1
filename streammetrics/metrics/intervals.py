"""Confidence intervals, from the state alone.

Each takes the metric's formula, the normal quantile `z` and the state. Sample sizes are Kish's
effective ones, (Σw)² / Σw², so weights and fading widen an interval as they should.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from math import nan, sqrt
from statistics import NormalDist
from typing import Any

import msgspec

from streammetrics.lazy import np
from streammetrics.metrics.formulas import divide, mean_where_defined
from streammetrics.states.calibration import Calibration
from streammetrics.states.counts import ClassTallies, Tallied, Tally
from streammetrics.states.histogram import Histogram
from streammetrics.states.means import Mean, Term
from streammetrics.states.moments import Moments

Interval = tuple[float, float]
Formula = Callable[..., float]
UNDEFINED = (nan, nan)
_STEP = 1e-4


@functools.lru_cache(64)
def quantile(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return -NormalDist().inv_cdf((1 - level) / 2)


def none(formula: Formula, z: float, *states: Any) -> Interval:
    """For values, such as a maximum, whose uncertainty the state cannot tell."""
    return UNDEFINED


def effective(weight: float, squares: float) -> float:
    return divide(weight, squares) * weight


def wilson(share: float, n: float, z: float) -> Interval:
    if not (0 <= share <= 1 and n > 0):
        return UNDEFINED
    pull = z * z / n
    half = sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def _student(z: float, freedom: float) -> float:
    """Student's quantile, by the first terms of Fisher's expansion."""
    square = z * z
    first, second = (square + 1) / 4, (5 * square * square + 16 * square + 3) / 96
    return z * (1 + first / freedom + second / (freedom * freedom))


def of_mean(formula: Formula, z: float, state: Mean) -> Interval:
    """Student's interval, corrected for skew by Hall's transformation: losses have long tails."""
    mean, n = mean_where_defined(state), effective(state.weight, state.squares)
    variance, skew = (divide(moment, state.weight) for moment in state.moments())
    if math.isnan(formula(state)) or not (n > 1.5 and 0 <= variance < math.inf):
        return UNDEFINED
    error = sqrt(variance / (n - 1))
    bend = divide(skew, variance * sqrt(variance)) / (3 * sqrt(n))
    t = _student(z, n - 1)
    below, above = t, -t
    if 1e-6 < abs(bend) < 1:
        below, above = ((math.cbrt(1 + 3 * bend * (q - bend / 2)) - 1) / bend for q in (t, -t))
    low, high = mean - error * max(below, 0.0), mean - error * min(above, 0.0)
    return low if state.term == Term.SIGNED else max(low, 0.0), high


def of_root_mean(formula: Formula, z: float, state: Mean) -> Interval:
    low, high = of_mean(formula, z, state)
    return (sqrt(low), sqrt(high)) if high >= 0 else UNDEFINED


def of_ratio(formula: Formula, z: float, top: Mean, bottom: Mean) -> Interval:
    """Takes the two sums as independent, which errs wide where errors grow with the values."""
    spread = sum(divide(s.moments()[0], s.total * s.total) * s.weight for s in (top, bottom))
    n, value = effective(top.weight, top.squares), formula(top, bottom)
    if not (n > 1.5 and spread >= 0):
        return (value, value) if value == 0 else UNDEFINED
    factor = math.exp(min(_student(z, n - 1) * sqrt(spread / (n - 1)), 700))
    return value / factor, value * factor


def of_correlation(formula: Formula, z: float, state: Moments) -> Interval:
    """Fisher's z, which assumes normal data."""
    r, n = formula(state), effective(state.weight, state.squares)
    if not (n > 3 and abs(r) <= 1):
        return UNDEFINED
    step = min(math.tanh(z / sqrt(n - 3)), 1 - 1e-15)
    return (r - step) / (1 - r * step), (r + step) / (1 + r * step)


def of_variance_share(formula: Formula, z: float, state: Moments) -> Interval:
    """For 1 - a / b, of two correlated variances of normal data, by the logarithm of a / b."""
    value, n = formula(state), effective(state.weight, state.squares)
    if math.isnan(value) or not n > 3:
        return UNDEFINED
    y, error = state.y.m2, state.error.m2
    top = (1 - value) * y  # the error's variance, and for R² its squared mean too
    random = min(error / top, 1.0) if top > 0 else 1.0
    together = (state.cross - y) / y * (state.cross - y) / top if top > 0 else 0.0
    variance = 2 + 2 * random * (2 - random) - 4 * min(together, random)
    factor = math.exp(min(z * sqrt(max(variance, 0.0) / (n - 3)), 700))
    return 1 - (1 - value) * factor, 1 - (1 - value) / factor


@functools.lru_cache(maxsize=1)
def _replicates(many: bool, contents: bytes) -> list[Tallied]:
    """A state, and then its shaken copies. A suite's metrics ask in turn for the same ones."""
    state = ClassTallies() if many else Tally()
    state.load(msgspec.msgpack.decode(contents))
    cells = 3 * len(state.classes) if isinstance(state, ClassTallies) else 4
    patterns = range(min(1 << (cells - 1).bit_length(), 64))
    return [state.shaken(0, 0.0), *(state.shaken(pattern, _STEP) for pattern in patterns)]


def of_counts(formula: Formula, z: float, state: Tallied, least: float = 0.0) -> Interval:
    """Wilson's interval, at the sample size at which a proportion would vary as this value does.

    For a proportion that size is its own denominator. `least` is the value's lower end.
    """
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    contents = msgspec.msgpack.encode(state.dump())
    centre, *shaken = map(formula, _replicates(isinstance(state, ClassTallies), contents))
    variance = sum((moved - centre) ** 2 for moved in shaken) / len(shaken) / _STEP**2
    if not variance > 0:
        return least, 1.0
    n = (centre - least) * (1 - centre) / variance
    low, high = wilson((max(value, least) - least) / (1 - least), n, z)
    return min(least + low * (1 - least), value), max(least + high * (1 - least), value)


def of_agreement(formula: Formula, z: float, state: Tallied) -> Interval:
    return of_counts(formula, z, state, least=-1.0)


def of_calibration(formula: Formula, z: float, state: Calibration) -> Interval:
    """Noise alone makes every bin's gap look larger, so the lower end allows for that too."""
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    weights, promised, _ = np.array(state.rows()).T
    variances = promised * (1 - promised / np.maximum(weights, 1e-300)).clip(0)
    variances *= state.squares / weights.sum() / weights.sum() / weights.sum()
    noise, half = sqrt(2 / math.pi) * np.sqrt(variances).sum(), z * sqrt(variances.sum())
    return max(float(value - noise - half), 0.0), min(value + half, 1.0)


def class_sizes(state: Histogram) -> tuple[float, float]:
    positives, negatives = state.totals()
    positive = effective(positives, state.positive_squares)
    return positive, effective(negatives, state.negative_squares)


def _shares(state: Histogram) -> tuple[Any, Any]:
    positive, negative = state.bins()[:, 2:].T
    return positive / positive.sum(), negative / negative.sum()


def auc_size(auc: float, state: Histogram) -> float:
    """The size at which a proportion varies as the AUC does, by DeLong's variance."""
    (positive, negative), sizes = _shares(state), class_sizes(state)
    beaten = negative.cumsum() - negative / 2  # by a positive of this bin
    beating = 1 - positive.cumsum() + positive / 2
    variance = (positive * (beaten - auc) ** 2).sum() / max(sizes[0] - 1, 1e-9)
    variance += (negative * (beating - auc) ** 2).sum() / max(sizes[1] - 1, 1e-9)
    # No AUC varies more than a proportion of the smaller class does (Birnbaum and Klose).
    tiny = min(sizes) < 10 or not variance > 1e-20
    return min(sizes) if tiny else max(auc * (1 - auc) / float(variance), min(sizes))


def of_auc(formula: Formula, z: float, state: Histogram) -> Interval:
    auc = formula(state)
    return UNDEFINED if math.isnan(auc) else wilson(auc, auc_size(auc, state), z)


def of_average_precision(formula: Formula, z: float, state: Histogram) -> Interval:
    """It varies about as a proportion of the positives does (Boyd, Eng and Page)."""
    return wilson(formula(state), class_sizes(state)[0], z)


def of_ks(formula: Formula, z: float, state: Histogram) -> Interval:
    """Newcombe's interval for the difference of the two shares at the widest gap."""
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    curves = [shares.cumsum().clip(0, 1) for shares in _shares(state)]
    at = np.abs(curves[0] - curves[1]).argmax()
    (small, n), (large, m) = sorted(
        zip([c[at].item() for c in curves], class_sizes(state), strict=True)
    )
    first, second = wilson(small, n, z), wilson(large, m, z)
    down, up = (
        math.hypot(large - second[0], first[1] - small),
        math.hypot(second[1] - large, small - first[0]),
    )
    return max(value - down, 0.0), min(value + up, 1.0)
