"""Intervals for R², explained variance and correlation, from the samples' own fourth moments.

Each figure moves with the sum of a quadratic in the truth y and the error e, which is its
influence function. A quadratic is written as its coefficients of 1, y, e, y², ye and e².
"""

import math
from collections.abc import Sequence
from math import sqrt

from streammetrics.metrics.intervals.basics import UNDEFINED, Formula, Interval, effective, student
from streammetrics.states.moments import Moments

Quadratic = Sequence[float]

# Where `Powers` keeps the sum for the product of each two of a quadratic's terms.
_TERMS = [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)]  # the order, and the power of e
_PRODUCTS = [[(a + b) * (a + b + 1) // 2 + i + j for b, j in _TERMS] for a, i in _TERMS]


class _Influence:
    """The variances of weighted means of quadratics in the centred truth and error."""

    def __init__(self, state: Moments) -> None:
        self.sums = state.powers.about(state.y.high, state.error.high)
        self.weight, self.n = state.weight, effective(state.weight, self.sums[0])
        self.truth = [-1.0, 0.0, 0.0, state.weight / state.y.m2, 0.0, 0.0]
        """The influence on the logarithm of the truth's variance."""

    def variance(self, quadratic: Quadratic) -> float:
        terms = [(c, i) for i, c in enumerate(quadratic) if c]
        total = sum(a * b * self.sums[_PRODUCTS[i][j]] for a, i in terms for b, j in terms)
        return total / self.weight / self.weight

    def margins(self, z: float, whole: Quadratic, error: Quadratic) -> tuple[float, float]:
        """How far the figure may lie below and above its value, on its own scale.

        `whole` is its influence, and `error` the influence on the logarithm of the unexplained
        variance. A sample with heavy tails usually lacks its largest values, and so understates
        a variance and the uncertainty of that variance together. Each side is widened for this by
        the skewness that the kurtosis implies; half of it suits lognormal values.
        """
        variance = self.variance(whole)
        if not 0 <= variance < math.inf:  # after an overflow, take the most for normal data
            variance = 4 / self.n
        margin = student(z, self.n - 3) * sqrt(variance * self.n / (self.n - 3))
        least = z * z / (self.n + z * z)
        down, up = (margin * (1 + z / 2 * self._skewness(part)) for part in (error, self.truth))
        return max(down, least), max(up, least)

    def _skewness(self, part: Quadratic) -> float:
        relative = self.variance(part)
        excess = relative * self.n - 2  # the kurtosis, less that of normal data
        return min(sqrt(relative * excess), 1.0) if excess > 0 else 0.0


def of_variance_share(formula: Formula, z: float, state: Moments) -> Interval:
    """For 1 − a / b, of two correlated variances, by the logarithm of a / b."""
    value = formula(state)
    if math.isnan(value) or not (influence := _Influence(state)).n > 3.5:
        return UNDEFINED
    unexplained = (1 - value) * state.y.m2 / state.weight
    if not unexplained > 0:
        return 1 - z * z / (influence.n + z * z), value
    # R² counts the squared mean of the error, and explained variance does not.
    squared_bias = max(unexplained - state.error.m2 / state.weight, 0.0)
    bias = math.copysign(sqrt(squared_bias), state.error.high)
    error = [c / unexplained for c in (squared_bias - unexplained, 0, 2 * bias, 0, 0, 1)]
    whole = [a - b for a, b in zip(error, influence.truth, strict=True)]
    down, up = (math.exp(min(m, 700)) for m in influence.margins(z, whole, error))
    return min(1 - (1 - value) * down, value), max(1 - (1 - value) / up, value)


def of_correlation(formula: Formula, z: float, state: Moments) -> Interval:
    """On the scale of Fisher's transformation, with the residual d of p after regression on y."""
    r = formula(state)
    if math.isnan(r) or not (influence := _Influence(state)).n > 3.5:
        return UNDEFINED
    of_y, rest = state.y.m2 / state.weight, 1 - r * r
    of_d = rest * state.p.m2 / state.weight
    if not (rest > 1e-12 and of_y * of_d > 0):
        unseen = z * z / (influence.n + z * z)
        return max(r - unseen, -1.0), min(r + unseen, 1.0)
    slope = state.cross / state.y.m2 - 1  # d is e − slope × y
    residual = [-1, 0, 0, slope * slope / of_d, -2 * slope / of_d, 1 / of_d]
    product = [c * sqrt(rest / (of_y * of_d)) for c in (0, 0, 0, -slope, 1, 0)]
    parts = zip(influence.truth, residual, product, strict=True)
    whole = [r / 2 * (truth - d) + both for truth, d, both in parts]
    weaker, stronger = influence.margins(z, whole, residual)
    down, up = (weaker, stronger) if r >= 0 else (stronger, weaker)
    return min(math.tanh(math.atanh(r) - down), r), max(math.tanh(math.atanh(r) + up), r)
