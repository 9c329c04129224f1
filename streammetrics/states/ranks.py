# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""What is derived from a histogram's ordered ranges when it is read.

Both classes can catch up with single scores that were appended since, so a read after every
sample does not start afresh.
"""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.lazy import np
from streammetrics.states.ranges import Memory, Ranges

if not cython.compiled:
    from math import fabs

    from streammetrics.states.index import score_of
    from streammetrics.states.structs import Key, Rank


def halves(positive: Key, negative: Key) -> cython.int:
    """What a pair counts for in halves: 2 in the right order, 1 in a tie, and otherwise 0."""
    above: cython.int = positive > negative
    not_below: cython.int = positive >= negative
    return above + not_below


@cython.no_gc
@cython.cclass
class Ranks(Memory):
    """The weight around each range, and from that the weight of pairs in the right order.

    `of[i + 1]` describes range `i`, and `of[0]` stands for no range. A range's cover is its own
    weight and that of the ranges in which it is nested. `area` is the weight of the pairs in which
    a positive scores above a negative. Ties count half, and so do the `undecided` pairs, whose
    ranges overlap.
    """

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.seen = count = ranges.ordered
        if cython.compiled:
            start = self.resize(count + 1, cython.sizeof(Rank), None)
            self.of: Any = cython.cast(cython.pointer[Rank], start)
        else:
            self.of = self.resize(count + 1, 0, Rank)
        at, of = ranges.at, self.of
        of[0].negatives_so_far = of[0].positive_cover = of[0].negative_cover = 0.0
        area = undecided = negatives = 0.0
        for i in range(count):
            positive, negative, parent = at[i].positive, at[i].negative, i
            while parent and at[parent - 1].high < at[i].low:
                parent = of[parent].parent
            positive_cover, negative_cover = of[parent].positive_cover, of[parent].negative_cover
            undecided += positive * negative_cover + negative * positive_cover
            wide: float = at[i].low != at[i].high
            undecided += wide * positive * negative
            area += positive * (negatives + (negative - negative_cover) / 2)
            area += negative * positive_cover / 2
            negatives += negative
            of[i + 1].parent, of[i + 1].negatives_so_far = parent, negatives
            of[i + 1].positive_cover = positive_cover + positive
            of[i + 1].negative_cover = negative_cover + negative
        self.area, self.undecided = area, undecided
        positives = negatives = 0.0
        for i in range(count, -1, -1):
            of[i].positives_after, of[i].negatives_after = positives, negatives
            if i:
                positives += at[i - 1].positive
                negatives += at[i - 1].negative

    def catch_up(self) -> None:
        """Add to `area`, and to nothing else, the pairs that the new scores make."""
        at, of, ordered = self.ranges.at, self.of, self.ranges.ordered
        for j in range(self.seen, self.ranges.used):
            key = at[j].low
            inner = last = self.ranges.locate(key, 0, ordered) + 1
            while inner and at[inner - 1].high < key:
                inner = of[inner].parent
            if at[j].positive > 0:
                twice = 2 * of[last].negatives_so_far - of[inner].negative_cover + at[j].negative
                for i in range(ordered, j):
                    twice += at[i].negative * halves(key, at[i].low)
                self.area += at[j].positive * twice / 2
            if at[j].negative > 0:
                twice = 2 * of[last].positives_after + of[inner].positive_cover
                for i in range(ordered, j):
                    twice += at[i].positive * halves(at[i].low, key)
                self.area += at[j].negative * twice / 2
        self.seen = self.ranges.used

    def precision_limits(self) -> tuple[float, float]:
        """The least and the most that the positives' precisions can add up to, by weight."""
        at, of, count = self.ranges.at, self.of, self.ranges.ordered
        least = most = 0.0
        for i in range(count):
            positive, negative = at[i].positive, at[i].negative
            if positive > 0:
                exact: float = at[i].low == at[i].high
                end = i + 1 if exact else self.ranges.locate(at[i].high, i, count) + 1
                sure_hits = of[end].positives_after + exact * positive
                sure_misses = of[end].negatives_after + exact * negative
                hits = of[i + 1].positives_after + of[i + 1].positive_cover
                misses = of[i + 1].negatives_after + of[i + 1].negative_cover
                least += positive * (sure_hits / (sure_hits + misses) if misses > 0 else 1.0)
                most += positive * (hits / (hits + sure_misses))
        return least, most


@cython.no_gc
@cython.cclass
class Bins:
    """Ranges that lie apart: each range's weight is spread evenly over all of its keys.

    An exact score is one key among billions, so next to nothing is spread into it.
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
