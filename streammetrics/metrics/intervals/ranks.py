"""Intervals for the metrics of ranking, from each bin's influence on the value."""

import math
from math import sqrt

from streammetrics.lazy import Array, np
from streammetrics.metrics.areas import average_precision_bound
from streammetrics.metrics.intervals.basics import UNDEFINED, Formula, Interval, effective, wilson
from streammetrics.states.histogram import Histogram


class ClassScores:
    """One class of a histogram: each bin's `shares` of its weight, and their `variances`."""

    def __init__(self, weights: Array, squares: float) -> None:
        self.total = float(weights.sum())
        self.size = effective(self.total, squares)
        self.shares = weights / self.total if self.total > 0 else weights
        self.weighted = abs(squares - self.total) > 1e-9 * self.total
        limit = _largest_sample(self.shares, 1 / self.size) if self.weighted else 1 / self.size
        self.variances = self.shares * np.minimum(self.shares, limit)

    def variance(self, influence: Array) -> float:
        """The variance of the class's mean of a value that each bin has."""
        return float(self.variances @ (influence - self.shares @ influence) ** 2)

    def tilt(self) -> float:
        """How many times heavier the samples with the lowest scores are than the highest."""
        if not self.weighted:
            return 1.0
        filled = self.shares > 0
        units = self.variances[filled] / self.shares[filled]
        end = max(len(units) // 20, 3)
        return float(units[:end].mean() / max(units[-end:].mean(), 1e-300))


def _largest_sample(shares: Array, squares: float) -> float:
    """A histogram keeps only each class's sum of squared weights, which is spread over its bins.

    A bin lighter than the limit that this returns is taken for one sample, and a heavier one for
    samples of that weight. That is exact if no two samples share a bin, or all weigh the same.
    """
    ordered = np.sort(shares)
    lighter = np.append(0.0, (ordered * ordered).cumsum()[:-1])
    heavier = ordered[::-1].cumsum()[::-1]
    return float(((squares - lighter) / np.maximum(heavier, 1e-300)).max())


def classes_of(state: Histogram) -> tuple[ClassScores, ClassScores]:
    _, _, positive, negative = state.bins().T
    positives = ClassScores(positive, state.positive_squares)
    return positives, ClassScores(negative, state.negative_squares)


def _unseen_share(positive: ClassScores, negative: ClassScores, z: float) -> float:
    """The share of the positives that may lie unseen among the low scores.

    It matters where low scores are labelled far less often, so that each one there weighs much.
    """
    ratio = negative.tilt() / max(positive.tilt(), 1.0)
    unseen = z * ratio / positive.size if ratio > 4 else 0.0
    return unseen / (1 + unseen)


def _lowered(value: float, low: float, *margins: float) -> float:
    return max(value - math.hypot(value - low, *margins), 0.0)


def of_auc(formula: Formula, z: float, state: Histogram) -> Interval:
    """Wilson's interval, at the size at which a proportion would have DeLong's variance.

    A high AUC rests on a few badly ranked samples, and a stream without them looks certain. So
    the variance gains a term that falls with the square of each class's size.
    """
    auc = formula(state)
    if math.isnan(auc):
        return UNDEFINED
    positive, negative = classes_of(state)
    if not (positive.size > 0 and negative.size > 0):
        return UNDEFINED
    variance = 0.0
    for own, other in (positive, negative), (negative, positive):
        placements = other.shares.cumsum() - other.shares / 2
        variance += own.variance(placements) * own.size / max(own.size - 1, 1e-9)
    variance += 2 * auc * (1 - auc) * (2 * auc - 1) ** 2 * (positive.size**-2 + negative.size**-2)
    n = auc * (1 - auc) / variance if variance > 1e-20 else 0.0
    # No AUC varies more than a proportion of the smaller class does (Birnbaum and Klose).
    smaller = min(positive.size, negative.size)
    low, high = wilson(auc, smaller if smaller < 10 else max(n, smaller), z)
    return _lowered(auc, low, auc / 2 * _unseen_share(positive, negative, z)), high


def of_average_precision(formula: Formula, z: float, state: Histogram) -> Interval:
    """It varies at least as a proportion of the positives does (Boyd, Eng and Page).

    Heavy negatives, as after downsampling, add to that. The few of them that rank high decide the
    value, so the lower end also allows for one that has not been seen. Both ends allow for binning.
    """
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    positive, negative = classes_of(state)
    if not negative.size > 0:
        return wilson(value, positive.size, z)
    odds = negative.total / positive.total
    hits = positive.shares[::-1].cumsum()[::-1]
    misses = odds * negative.shares[::-1].cumsum()[::-1]
    flagged = np.maximum(hits + misses, 1e-100)
    # A sample changes the precision at each positive that scores no higher.
    pull = positive.shares / flagged / flagged
    of_positive = hits / flagged + (pull * misses).cumsum() - value
    of_negative = odds * (pull * hits).cumsum()
    variance = float(positive.variances @ of_positive**2 + negative.variances @ of_negative**2)
    n = value * (1 - value) / variance if variance > 0 and 0 < value < 1 else math.inf
    low, high = wilson(value, min(n, positive.size), z)
    top = np.flatnonzero(negative.shares)[-3:]
    unit = odds * negative.variances[top].sum() / negative.shares[top].sum()
    lost = float(positive.shares @ (hits / flagged - hits / (flagged + 0.4 * z * unit)))
    low = _lowered(value, low, lost, value * _unseen_share(positive, negative, z))
    binning = average_precision_bound(state)
    return max(low - binning, 0.0), min(high + binning, 1.0)


def of_ks(formula: Formula, z: float, state: Histogram) -> Interval:
    """Newcombe's interval for the difference of the two shares at the widest gap.

    Noise alone makes a gap somewhere, so the lower end is 0 unless Smirnov's test rejects that.
    """
    value = formula(state)
    if math.isnan(value):
        return UNDEFINED
    classes = classes_of(state)
    if not all(scores.size > 0 for scores in classes):
        return UNDEFINED
    at = np.abs((classes[0].shares - classes[1].shares).cumsum()).argmax()
    below = (np.arange(len(classes[0].shares)) <= at).astype(float)
    ends = []
    for scores in classes:
        share, variance = min(float(scores.shares @ below), 1.0), scores.variance(below)
        size = share * (1 - share) / variance if variance > 1e-20 and share < 1 else scores.size
        low, high = wilson(share, size, z)
        ends.append((share, share - low, high - share))
    small, large = sorted(ends)
    down, up = math.hypot(large[1], small[2]), math.hypot(large[2], small[1])
    down += (down / z) ** (4 / 3) / 2  # a maximum is biased upwards, by this power of its error
    noise = sqrt((z * z + 3.54) / 4 * sum(1 / scores.size for scores in classes))
    low = _lowered(value, value - down, value * _unseen_share(*classes, z))
    return low if value > noise else 0.0, min(value + up, 1.0)
