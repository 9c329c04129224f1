# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A histogram's nested ranges as bins that lie apart, from which curves are drawn."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.states.ranges import Ranges

if not cython.compiled:
    from math import fabs

    from streammetrics.states.index import score_of
    from streammetrics.states.structs import Key


@cython.no_gc
@cython.cclass
class Bins:
    """Ranges that lie apart: each range's weight is spread evenly over all of its keys.

    An exact score is one key among billions, so next to nothing is spread into it. The first
    `seen` ranges of the `source` are in, and `catch_up` adds single scores that came since.
    """

    def __init__(self, source: Ranges) -> None:
        self.source, self.seen, self.measured = source, source.ordered, False
        self.ranges = Ranges()
        self.ranges.reserve(source.ordered + source.ordered // 8 + 2)
        i: cython.Py_ssize_t = 0
        while i < source.ordered:
            i = self.spread(i, 0.0, 0.0)

    def spread(self, i: cython.Py_ssize_t, positive: float, negative: float) -> cython.Py_ssize_t:
        """Make the bins of range `i`, given the weights per key of the ranges around it.

        Returns the position of the first range that is not nested in it.
        """
        at, count = self.source.at, self.source.ordered
        low, high, nested = at[i].low, at[i].high, i + 1
        keys: float = (high - low) + 1.0
        if nested == count or at[nested].low > high:
            positive, negative = at[i].positive + positive * keys, at[i].negative + negative * keys
            self.ranges.append(low, high, positive, negative)
            return nested
        positive, negative = positive + at[i].positive / keys, negative + at[i].negative / keys
        while nested < count and at[nested].low <= high:
            if at[nested].low > low:
                self.fill(low, at[nested].low - 1, positive, negative)
            end = at[nested].high
            low, nested = end + 1, self.spread(nested, positive, negative)
            if end == high:
                return nested
        self.fill(low, high, positive, negative)
        return nested

    def fill(self, low: Key, high: Key, positive: float, negative: float) -> None:
        keys: float = (high - low) + 1.0
        if positive + negative > 0:
            self.ranges.append(low, high, positive * keys, negative * keys)

    def catch_up(self) -> None:
        at = self.source.at
        for j in range(self.seen, self.source.used):
            self.insert(at[j].low, at[j].positive, at[j].negative)
            self.measured = False
        self.seen = self.source.used

    def insert(self, key: Key, positive: float, negative: float) -> None:
        """Give a score a bin of its own, which may cut another in two."""
        bins = self.ranges
        bins.make_room(2)
        at, used = bins.at, bins.used
        i = bins.locate(key, 0, used)
        low = high = key
        around_positive = around_negative = 0.0
        inside: cython.int = i >= 0 and key <= at[i].high
        if inside:
            low, high = at[i].low, at[i].high
            keys: float = (high - low) + 1.0
            around_positive, around_negative = at[i].positive / keys, at[i].negative / keys
        more: cython.Py_ssize_t = 1 - inside
        if around_positive + around_negative > 0:
            more += (1 if low < key else 0) + (1 if key < high else 0)
        bins.move(i + 1 + more, bins, i + 1, used - i - 1 if more else 0)
        bins.used = i + 1 - inside
        if low < key:
            self.fill(low, key - 1, around_positive, around_negative)
        bins.append(key, key, positive + around_positive, negative + around_negative)
        if key < high:
            self.fill(key + 1, high, around_positive, around_negative)
        bins.used = used + more

    def measure(self, positives: float, negatives: float, unit: float) -> None:
        """Find the sum of the positives' `precisions`, and the widest `gap` between the classes.

        The positives of an exact score share one precision. Those of a wider bin lie all through
        it, so each has half of the bin above it, and itself, which weighs about `unit`.
        """
        at = self.ranges.at
        tp = fp = precisions = gap = 0.0
        for i in range(self.ranges.used - 1, -1, -1):
            positive, negative = at[i].positive, at[i].negative
            tp += positive
            fp += negative
            wide: float = at[i].low != at[i].high
            half = wide / 2
            hits = tp + half * (unit - positive)
            precisions += positive * (hits / (hits + (fp - half * negative)))
            gap = max(gap, fabs(tp * negatives - fp * positives))
        self.precisions, self.gap, self.measured = precisions, gap, True

    def rows(self) -> Any:
        at = self.ranges.at
        rows = np.empty((self.ranges.used, 4))
        view: cython.double[:, ::1] = rows
        for i in range(self.ranges.used):
            view[i, 0], view[i, 1] = score_of(at[i].low), score_of(at[i].high)
            view[i, 2], view[i, 3] = at[i].positive, at[i].negative
        return rows
