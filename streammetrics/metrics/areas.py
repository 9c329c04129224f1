"""The formulas of a histogram of scores. What is undefined is NaN."""

from __future__ import annotations

import cython

from streammetrics.states.bins import Bins
from streammetrics.states.histogram import Histogram

if not cython.compiled:
    from math import nan as NAN


def share(part: float, whole: float) -> float:
    """Rounding may carry a part just past the whole."""
    return min(part / whole, 1.0) if whole > 0 else NAN


def measured(state: Histogram) -> Bins:
    bins = state.spread()
    if not bins.measured:
        typical_weight = state.positive_squares / max(state.positives, 1e-300)
        bins.measure(state.positives, state.negatives, typical_weight)
    return bins


def roc_auc(state: Histogram) -> float:
    return share(state.area(), state.positives * state.negatives)


def average_precision(state: Histogram) -> float:
    return share(measured(state).precisions, state.positives)


def ks(state: Histogram) -> float:
    return share(measured(state).gap, state.positives * state.negatives)


def auc_bound(state: Histogram) -> float:
    """The most by which the AUC can be off. A pair in unknown order counts half."""
    return share(state.ranks().undecided / 2, state.positives * state.negatives)


def average_precision_bound(state: Histogram) -> float:
    """The most by which average precision can be off, wherever in their bins the scores lie."""
    least, most = state.ranks().precision_limits()
    estimate = measured(state).precisions
    return share(max(estimate - least, most - estimate) if least < most else 0.0, state.positives)
