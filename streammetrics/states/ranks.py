# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Counts the pairs of a positive and a negative that a histogram has in the right order.

The count can catch up with single scores, so a read after every sample does not start afresh.
"""

from __future__ import annotations

from array import array
from typing import Any

import cython

from streammetrics.states.ranges import Memory, Ranges

if not cython.compiled:
    from streammetrics.states.structs import Key, Rank


def halves(positive: Key, negative: Key) -> cython.int:
    """What a pair counts for in halves: 2 in the right order, 1 in a tie, and otherwise 0."""
    above: cython.int = positive > negative
    not_below: cython.int = positive >= negative
    return above + not_below


class Arrivals:
    """The scores that came after the ranges were ordered, by their place among those ranges.

    Two Fenwick trees sum the `negatives` in all lower places and the `positives` in all higher
    ones. The scores of one place form a list: `latest` has the position of its last in the ranges
    plus one, and `earlier` the same of each one's predecessor. `steps` counts the steps along them.
    """

    def __init__(self, ranges: Ranges) -> None:
        self.ranges, self.steps = ranges, 0
        places = ranges.ordered + 1
        self.positives = array("d", bytes(8 * (places + 1)))
        self.negatives = array("d", bytes(8 * (places + 1)))
        self.latest, self.earlier = array("i", bytes(4 * places)), array("i")

    def add(self, j: cython.Py_ssize_t, place: cython.Py_ssize_t) -> float:
        """Take range `j`. Returns the weight of its pairs in the right order with earlier ones."""
        at, ordered = self.ranges.at, self.ranges.ordered
        key, positive, negative = at[j].low, at[j].positive, at[j].negative
        twice = 0.0
        i: cython.Py_ssize_t = self.latest[place] - 1
        while i >= 0:
            twice += positive * at[i].negative * halves(key, at[i].low)
            twice += negative * at[i].positive * halves(at[i].low, key)
            i, self.steps = self.earlier[i - ordered] - 1, self.steps + 1
        if j - ordered >= len(self.earlier):
            self.earlier = array("i", bytes(self.earlier).ljust(8 * (j - ordered) + 256, b"\0"))
        self.earlier[j - ordered], self.latest[place] = self.latest[place], j + 1
        if positive > 0:
            twice += 2 * positive * sum_below(self.negatives, place)
            add_at(self.positives, ordered - place, positive)
        if negative > 0:
            twice += 2 * negative * sum_below(self.positives, ordered - place)
            add_at(self.negatives, place, negative)
        return twice / 2


def sum_below(tree: cython.double[::1], place: cython.Py_ssize_t) -> float:
    total = 0.0
    while place:
        total, place = total + tree[place], place & (place - 1)
    return total


def add_at(tree: cython.double[::1], place: cython.Py_ssize_t, weight: float) -> None:
    place += 1
    while place < len(tree):
        tree[place] += weight
        place += place & -place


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
        self.arrivals: Arrivals | None = None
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
            if self.arrivals is None:
                self.arrivals = Arrivals(self.ranges)
            key, positive, negative = at[j].low, at[j].positive, at[j].negative
            inner = place = self.ranges.locate(key, 0, ordered) + 1
            while inner and at[inner - 1].high < key:
                inner = of[inner].parent
            self.area += positive * (of[place].negatives_so_far - of[inner].negative_cover / 2)
            self.area += negative * (of[place].positives_after + of[inner].positive_cover / 2)
            self.area += positive * negative / 2 + self.arrivals.add(j, place)
        self.seen = self.ranges.used

    def worn(self) -> cython.bint:
        """Whether catching up has become slower than starting afresh."""
        return self.arrivals is not None and self.arrivals.steps > 8 * self.ranges.used + 200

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
