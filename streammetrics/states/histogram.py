# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Scores by true class, in bounded room. Every curve, and the area under it, comes from here."""

from __future__ import annotations

from typing import Any

import cython

from streammetrics.samples.sample import Batch, Sample
from streammetrics.states.bins import Bins
from streammetrics.states.index import Index
from streammetrics.states.layouts import convert
from streammetrics.states.ranges import Ranges
from streammetrics.states.ranks import Ranks
from streammetrics.states.state import Count, State, Weight

if not cython.compiled:
    from streammetrics.states.folding import fold
    from streammetrics.states.index import add_batch, key_of
    from streammetrics.states.packing import pack, unpack, unpack_version_1

CAPACITY = 4096
# With fewer bins than this a histogram would say next to nothing.
FEWEST_BINS = 12


@cython.no_gc
@cython.cclass
class Histogram(State):
    """Exact up to `capacity` distinct scores. Past that, neighbouring scores share a bin.

    New scores are only appended to `ranges`. They are sorted in when the histogram is read, or
    when there are twice `capacity` in all. `light` is the limit that the last fold worked to.
    """

    def __init__(self) -> None:
        self.ranges, self.capacity = Ranges(), CAPACITY
        self.cache: Any = None
        self.clear()

    def clear(self) -> None:
        self.n = self.ranges.used = self.ranges.ordered = 0
        self.positives = self.negatives = self.positive_squares = self.negative_squares = 0.0
        self.light = 0.0
        self.release()

    def release(self) -> None:
        """Drop what was derived for reading."""
        self.known_ranks: Ranks | None = None
        self.known_bins: Bins | None = None

    def add(self, sample: Sample) -> None:
        self.add_score(sample.p, sample.y, sample.w)

    def add_score(self, score: float, y: float, w: float) -> None:
        self.n += 1
        if w > 0:
            positive = w * y
            negative = w - positive
            self.positives += positive
            self.negatives += negative
            self.positive_squares += w * positive
            self.negative_squares += w * negative
            key = key_of(score)
            self.ranges.append(key, key, positive, negative)
            if self.ranges.used >= 2 * self.capacity:
                self.settle(True)

    def add_many(self, batch: Batch) -> None:
        """A large batch goes in by stages, each of which mostly fits the bins left by the last."""
        ranges, stage = self.ranges, 4 * self.capacity
        start: cython.Py_ssize_t = 0
        while batch.size - start > stage:
            index: Index | None = Index(ranges, self.light) if ranges.ordered else None
            stop = min(start + max(self.n // 2, stage), batch.size)
            while start < stop and ranges.used < stage:
                self.append(index, batch, start, min(start + 2048, stop))
                start = min(start + 2048, stop)
            self.settle(False)
        self.append(None, batch, start, batch.size)
        if ranges.used >= 2 * self.capacity:
            self.settle(True)
        if ranges.room > 2 * self.capacity:
            ranges.trim(self.capacity)

    def append(
        self, index: Index | None, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> None:
        sums = add_batch(self.ranges, index, batch, start, stop)
        self.n += stop - start
        self.positives += sums[0]
        self.negatives += sums[1]
        self.positive_squares += sums[2]
        self.negative_squares += sums[3]

    def settle(self, absorb: cython.bint) -> None:
        """Sort in the new ranges, and fold if there are too many."""
        ranges = self.ranges
        if absorb and 0 < ranges.ordered < 8 * (ranges.used - ranges.ordered):
            Index(ranges, self.light).absorb()
        ranges.order()
        if ranges.used > self.capacity:
            self.light = fold(ranges, self.capacity - self.capacity // 8)
        self.release()

    def merge(self, other: Any) -> None:
        twin: Histogram = other
        ranges, theirs = self.ranges, twin.contents()
        self.n += twin.n
        self.positives += twin.positives
        self.negatives += twin.negatives
        self.positive_squares += twin.positive_squares
        self.negative_squares += twin.negative_squares
        if not ranges.used:
            ranges.ordered, self.light = theirs.ordered, twin.light
        ranges.extend(theirs, 0, theirs.used)
        self.release()
        if ranges.used >= 2 * self.capacity:
            self.settle(True)

    def scale(self, factor: float) -> None:
        self.positives *= factor
        self.negatives *= factor
        self.positive_squares *= factor * factor
        self.negative_squares *= factor * factor
        self.ranges.scale(factor, factor)
        self.release()

    def contents(self) -> Ranges:
        return self.ranges

    def ordered(self) -> Ranges:
        ranges = self.contents()
        if ranges.ordered < ranges.used:
            self.settle(ranges.used > self.capacity)
        return ranges

    def ranks(self) -> Ranks:
        """The ranks of all the ranges, which are put in order for it."""
        ranges, ranks = self.ordered(), self.known_ranks
        if ranks is None:
            ranks = self.known_ranks = Ranks(ranges)
            if self.cache is not None:
                self.cache.admit(self, 128 * ranges.used)
        return ranks

    def area(self) -> float:
        """The weight of the pairs in which a positive scores above a negative; ties count half."""
        ranks = self.known_ranks
        if ranks is None or self.ranges.used - ranks.seen > 200 or ranks.worn():
            return self.ranks().area
        ranks.catch_up()
        return ranks.area

    def spread(self) -> Bins:
        ranges, bins = self.contents(), self.known_bins
        # Each new score moves half of the bins along, and may add two.
        most = 16 if ranges.used <= self.capacity else 0
        if bins is not None and ranges.used - bins.seen <= most:
            bins.catch_up()
            return bins
        bins = Bins(self.ordered())
        self.known_bins = bins
        if self.cache is not None:
            self.cache.admit(self, 128 * ranges.used)
        return bins

    def totals(self) -> tuple[float, float]:
        """All the positive and all the negative weight."""
        return self.positives, self.negatives

    def bins(self) -> Any:
        """Rows of (low, high, positive, negative), apart and ascending."""
        return self.spread().rows()

    def weigh(self, edges: cython.double[::1], out: cython.double[:, ::1]) -> None:
        """Add to `out[k]` the (positive, negative) weight from `edges[k - 1]` up to `edges[k]`.

        The edges ascend, and `out` has a row more. A folded bin goes whole, by its middle.
        """
        ranges = self.contents()
        count: cython.Py_ssize_t = len(edges)
        if len(out) != count + 1 or len(out[0]) != 2:
            raise ValueError("out needs two columns, and a row more than there are edges")
        for i in range(ranges.used):
            middle = ranges.at[i].low + (ranges.at[i].high - ranges.at[i].low) // 2
            row: cython.Py_ssize_t = 0
            left = count
            while left:
                half = left >> 1
                above: cython.bint = key_of(edges[row + half]) <= middle
                row, left = row + above * (left - half), half
            out[row, 0] += ranges.at[i].positive
            out[row, 1] += ranges.at[i].negative

    def footprint(self) -> int:
        return self.ranges.used

    def nbytes(self) -> int:
        derived = (self.known_ranks is not None) + (self.known_bins is not None)
        return 200 + 32 * self.ranges.room + 48 * derived * (self.cache is None) * self.ranges.used

    def bin_count(self) -> int:
        return self.ranges.used

    def shrink(self, bins: int) -> None:
        self.ranges.order()
        if self.ranges.used > max(bins, FEWEST_BINS):
            fold(self.ranges, max(bins, FEWEST_BINS))
            self.light = 0.0  # or later samples would be folded just as hard
        self.ranges.trim(1)
        self.release()

    def compact(self, cache: Any) -> None:
        if self.cache is not cache:
            self.cache = cache
            self.release()
        self.ranges.trim(self.ranges.used // 2 + 4)

    def dump(self) -> Any:
        ranges, ranks = self.ranges, self.known_ranks
        if ranks is not None and ranges.ordered < ranks.seen == ranges.used:
            ranges.order()  # without a fold, which would move the value that was just read
            self.release()
        squares = [self.positive_squares, self.negative_squares]
        short = [int(each) if each < 1e9 and each.is_integer() else each for each in squares]
        return self.n, *short, pack(self.ordered())

    def load(self, data: Any) -> None:
        if len(data) == 4:
            stored: Any = convert(data, _HISTOGRAM)
            unpack(self.ranges, stored[3])
        else:
            stored = convert(data, _HISTOGRAM_1)
            unpack_version_1(self.ranges, stored[3], stored[4], stored[5])
        self.n, self.positive_squares, self.negative_squares = stored[:3]
        self.positives, self.negatives = self.ranges.totals()


_HISTOGRAM = tuple[Count, Weight, Weight, bytes]
_HISTOGRAM_1 = tuple[Count, Weight, Weight, bytes, bytes, bytes]
