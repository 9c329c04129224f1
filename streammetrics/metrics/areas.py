# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The formulas of a histogram of scores. What is undefined is NaN."""

from __future__ import annotations

import cython

from streammetrics.states.histogram import Histogram

if not cython.compiled:
    from math import fabs
    from math import nan as NAN


def share(part: float, whole: float) -> float:
    return min(part / whole, 1.0) if whole > 0 else NAN


def roc_auc(state: Histogram) -> float:
    root = state.trie.root()
    return share(root.area, root.positives * root.negatives)


def average_precision(state: Histogram) -> float:
    """Positives of one exact score share one precision; those of a wider bin lie all through it."""
    bins: cython.double[:, ::1] = memoryview(state.bins())
    size: cython.Py_ssize_t = len(bins)
    unit: float = state.positive_squares / max(state.trie.root().positives, 1e-300)
    tp: float = 0.0
    fp: float = 0.0
    total: float = 0.0
    for i in range(size - 1, -1, -1):
        positive, negative = bins[i, 2], bins[i, 3]
        if positive > 0:
            if bins[i, 0] == bins[i, 1]:
                hits: float = tp + positive
                misses: float = fp + negative
            else:
                hits, misses = tp + (positive + min(unit, positive)) / 2, fp + negative / 2
            total += positive * (hits / (hits + misses))
        tp += positive
        fp += negative
    return share(total, tp)


def ks(state: Histogram) -> float:
    root = state.trie.root()
    bins: cython.double[:, ::1] = memoryview(state.bins())
    size: cython.Py_ssize_t = len(bins)
    positive: float = 0.0
    negative: float = 0.0
    widest: float = 0.0
    for i in range(size):
        positive += bins[i, 2]
        negative += bins[i, 3]
        widest = max(widest, fabs(positive * root.negatives - negative * root.positives))
    return share(widest, root.positives * root.negatives)
